// Heat-bath with an energy: a thread moves one site of one sample.
//
// `nearby` reads only the levels near the present one that have any weight, with a bound on the rest. If u is
// further than that bound from the nearest cut between two levels, then the definition gives the same level.

// A tail is left out once it weighs less than this share of the likeliest level. With at most 2^18 levels,
// rounding errors stay below that too.
constexpr double TAIL = 1.0 / (1 << 12);
constexpr int UNDECIDED = -1;

// By bisection: `above` falls with the level and `below` rises, exactly.
INLINE int by_definition(const Law& law, double u) {
    int least = law.low, most = law.high;
    while (least < most) {
        const int middle = least + (most - least) / 2;
        double above = 0, below = 1;
#pragma unroll 1
        for (int level = law.high - 1; level >= middle; level--) above = __dmul_rn(law.ratio(level), 1 + above);
#pragma unroll 1
        for (int level = law.low; level < middle; level++) below = 1 + below / law.ratio(level);
        if (u * above > (1 - u) * below) least = middle + 1;
        else most = middle;
    }
    return least;
}

// Weights are relative to `level`. Ratios only fall, so a geometric series bounds each tail. An overflow
// leaves the level undecided.
INLINE int nearby(const Law& law, int level, double u) {
    double above = 0, below = 0, peak = 1;
    int highest = level, lowest = level;
    for (double weight = 1; highest < law.high;) {
        const double ratio = law.ratio(highest++);
        weight *= ratio, above += weight, peak = max(peak, weight);
        if (weight * ratio < TAIL * peak * (1 - ratio)) break;
    }
    for (double weight = 1; lowest > law.low;) {
        const double ratio = law.ratio(--lowest);
        weight /= ratio, below += weight, peak = max(peak, weight);
        if (weight < TAIL * peak * (ratio - 1)) break;
    }
    double rest = u * (below + 1 + above) - below, weight = 1;  // how far u reaches into the weight of `level`
    while (rest > weight && level < highest) rest -= weight, weight *= law.ratio(level++);
    while (rest < 0 && level > lowest) weight /= law.ratio(--level), rest += weight;
    return 2 * TAIL * peak < rest && rest < weight - 2 * TAIL * peak ? level : UNDECIDED;
}

struct Energies : Member<TermTable> {
    using Member::Member;

    INLINE void run(u32* state, const Stream& stream, int phase, Four& differ) const {
        int* levels = (int*)state;
        for (u32 site = p.colour_start[phase] + index; site < p.colour_start[phase + 1]; site += team) {
            const double u = uniform(stream.block(site, 0));
#pragma unroll 1
            for (int chain = 0; chain < 2; chain++) {
                const Law law(p, levels, site, chain);
                int level = law.high - law.low == 1 ? law.low + law.crosses(law.low, u)
                                                    : nearby(law, levels[2 * site + chain], u);
                if (level == UNDECIDED) level = by_definition(law, u);
                levels[2 * site + chain] = level;
                if (law.alike) {
                    levels[2 * site + 1] = level;
                    break;
                }
            }
            differ.w[0] |= levels[2 * site] != levels[2 * site + 1];
        }
    }
};
