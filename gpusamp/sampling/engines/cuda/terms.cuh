// What the kernels on a table of terms share. plans/energies.py defines the moves, and names the constants.
//
// A sample is (site, chain) levels. Wherever rounding decides a move, the intrinsics keep a product from
// being fused with a sum, so that it rounds as on the CPU.

constexpr double MAX_GAIN = 64;
constexpr int UNIFORM_DIGITS = 52, GAIN_DIGITS = 40, FACTORS = 4, FACTOR_BITS = 12;

struct alignas(16) Term {
    int neighbour, shift, first, last;
};

struct TermTable : Table {
    const i64* term_start;
    const Term* terms;
    const double *slopes, *log_weights, *exponentials;
};

INLINE double uniform(const Four& block) {
    const u64 digits = ((u64)block.w[0] << 32 | block.w[1]) >> (64 - UNIFORM_DIGITS);
    return (2 * digits + 1) * (0.5 / (1ull << UNIFORM_DIGITS));
}

// The law of one site of one chain, given the others.
struct Law {
    const TermTable& p;
    const int* levels;  // of this chain: site v is at 2 v
    const u32 site;
    int low = 0, high = 1 << 30;
    bool alike = true;  // whether the two chains agree on all the neighbours

    INLINE Law(const TermTable& p, const int* state, u32 site, int chain) : p(p), levels(state + chain), site(site) {
#pragma unroll 1
        for (const Edge *e = p.edges + p.start[site], *end = p.edges + p.start[site + 1]; e < end; e++) {
            const int beside = levels[2u * e->neighbour];
            low = max(low, beside + e->least), high = min(high, beside + e->most);
            alike &= beside == state[2u * e->neighbour + 1 - chain];
        }
    }

    // The weight of level + 1 over that of level.
    INLINE double ratio(int level) const {
        double gain = p.log_weights[site], product = 1;
#pragma unroll 1
        for (const Term *t = p.terms + p.term_start[site], *end = p.terms + p.term_start[site + 1]; t < end; t++) {
            const Term term = *t;
            const i64 index = (i64)(level - levels[2u * term.neighbour]) + term.shift;
            gain -= p.slopes[min(max(index, (i64)term.first), (i64)term.last)];
        }
        const i64 number = (min(max(gain, -MAX_GAIN), +MAX_GAIN) + MAX_GAIN) * (1ull << GAIN_DIGITS) + 0.5;
#pragma unroll
        for (int place = 0; place < FACTORS; place++) {
            const int digit = number >> FACTOR_BITS * (FACTORS - 1 - place) & (1 << FACTOR_BITS) - 1;
            product = __dmul_rn(product, p.exponentials[(place << FACTOR_BITS) + digit]);
        }
        return product;
    }

    // Of level and level + 1 alone, whether u takes the higher.
    INLINE bool crosses(int level, double u) const { return u * ratio(level) > 1 - u; }
};
