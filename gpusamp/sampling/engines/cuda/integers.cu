// Heat-bath on integer levels, four samples side by side.

struct IntegerTable : Table {  // the added fields are read only if `weighted`
    const double* geometric;   // (sites, bits, 2)
    const bool* rising;
    int bits;
};

// The u-quantile of the weights 1, r, ..., r^(width-1). The intrinsics round as the CPU does: never fused.
INLINE u32 geometric_below(double u, u32 width, const double* geometric, int bits) {
    double whole = 0, below = 0, weight = 1;
#pragma unroll 1
    for (int bit = bits - 1; bit >= 0; bit--)
        if (width >> bit & 1) whole = __dadd_rn(__dmul_rn(whole, geometric[2 * bit]), geometric[2 * bit + 1]);
    const double target = __dmul_rn(u, whole);
    u32 value = 0;
#pragma unroll 1
    for (int bit = bits - 1; bit >= 0; bit--) {
        const double further = __dadd_rn(below, __dmul_rn(weight, geometric[2 * bit + 1]));
        if (value + (1u << bit) < width && further <= target)
            value += 1u << bit, below = further, weight = __dmul_rn(weight, geometric[2 * bit]);
    }
    return value;
}

struct Integer : Member<IntegerTable> {
    using Member::Member;

    INLINE u32 choose(const Stream& stream, u32 site, int sample, u32 first, u32 second, u32 width) const {
        if (!p.weighted) return uniform_below(first, width, stream, site, sample);
        const u32 flip = -(u32)p.rising[site];
        const double u = leading_digits(first ^ flip, second ^ flip) * (1.0 / (1ull << DIGITS));
        const u32 value = geometric_below(u, width, p.geometric + (u64)site * 2 * p.bits, p.bits);
        return flip ? width - 1 - value : value;
    }

    INLINE void run(u32* state, const Stream& stream, int phase, Four& differ) const {
        Four* sites = (Four*)state;
        for (u32 site = p.colour_start[phase] + index; site < p.colour_start[phase + 1]; site += team) {
            const Four first = stream.block(site, 0), second = p.weighted ? stream.block(site, 1) : Four{};
#pragma unroll 1
            for (int chain = 0; chain < 2; chain++) {
                int low[4] = {}, high[4] = {1 << 30, 1 << 30, 1 << 30, 1 << 30};
#pragma unroll 1
                for (const Edge *e = p.edges + p.start[site], *end = p.edges + p.start[site + 1]; e < end; e++) {
                    const Four beside = sites[2u * e->neighbour + chain];
#pragma unroll
                    for (int i = 0; i < 4; i++) {
                        low[i] = max(low[i], (int)beside.w[i] + e->least);
                        high[i] = min(high[i], (int)beside.w[i] + e->most);
                    }
                }
                Four next;
#pragma unroll
                for (int i = 0; i < 4; i++)
                    next.w[i] = low[i] + choose(stream, site, i, first.w[i], second.w[i], high[i] - low[i] + 1);
                sites[2 * site + chain] = next;
            }
#pragma unroll
            for (int i = 0; i < 4; i++) differ.w[0] |= (sites[2 * site].w[i] != sites[2 * site + 1].w[i]) << i;
        }
    }
};
