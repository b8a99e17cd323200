// Parity bits on a table, 128 samples across the bits. `ParityPlan` states the rule.

// Which of 128 uniform numbers reach their thresholds. `digits(d)` has the thresholds' d-th binary digits.
template <class Digits>
INLINE Four weighted_coins(const Stream& stream, u64 place, Digits digits) {
    Four above = {}, tied = {{~0u, ~0u, ~0u, ~0u}};
    for (int d = 0; d < DIGITS && (tied.w[0] | tied.w[1] | tied.w[2] | tied.w[3]); d++) {
        const Four bits = stream.block(place, d), digit = digits(d);
#pragma unroll
        for (int i = 0; i < 4; i++)
            above.w[i] |= tied.w[i] & bits.w[i] & ~digit.w[i], tied.w[i] &= ~(bits.w[i] ^ digit.w[i]);
    }
#pragma unroll
    for (int i = 0; i < 4; i++) above.w[i] |= tied.w[i];
    return above;
}

// An edge stops a site's flip where neighbour ^ own ^ least ^ ~coin is set, with `least` (0 or -1) as a mask.
struct Parity : Member<Table> {
    using Member::Member;

    INLINE void run(u32* state, const Stream& stream, int phase, Four& differ) const {
        Four* sites = (Four*)state;
        for (u32 site = p.colour_start[phase] + index; site < p.colour_start[phase + 1]; site += team) {
            const auto digits = [&](int d) {
                const u32 mask = -(u32)(p.thresholds[site] >> (DIGITS - 1 - d) & 1);
                return Four{{mask, mask, mask, mask}};
            };
            const Four coin = p.weighted ? weighted_coins(stream, site, digits) : stream.block(site, 0);
            Four own[2] = {sites[2 * site], sites[2 * site + 1]}, stopped[2] = {};
#pragma unroll 1
            for (const Edge *e = p.edges + p.start[site], *end = p.edges + p.start[site + 1]; e < end; e++) {
#pragma unroll
                for (int chain = 0; chain < 2; chain++) {
                    const Four beside = sites[2u * e->neighbour + chain];
#pragma unroll
                    for (int i = 0; i < 4; i++)
                        stopped[chain].w[i] |= beside.w[i] ^ own[chain].w[i] ^ e->least ^ ~coin.w[i];
                }
            }
#pragma unroll
            for (int i = 0; i < 4; i++) {
                own[0].w[i] ^= ~stopped[0].w[i], own[1].w[i] ^= ~stopped[1].w[i];
                differ.w[i] |= own[0].w[i] ^ own[1].w[i];
            }
            sites[2 * site] = own[0], sites[2 * site + 1] = own[1];
        }
    }
};

// Turn the low bits of levels into levels, along `ParityPlan.tree`, one thread for each row of `levels`.
extern "C" __global__ void unpack_parity(const int* tree, const i64* address, i64 plane_bits, const u32* state,
                                         u64 words, int samples, const i64* picks, int* levels, int rows, int size) {
    const u64 row = (u64)blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    const u32* bits = state + picks[row] / samples * words;
    const int sample = picks[row] % samples;
    int* level = levels + row * (size + 1);
    for (const int* link = tree; link < tree + (u64)3 * size; link += 3) {
        const i64 bit = address[link[0]] + sample;
        const int ending = (bits[bit / 32] >> bit % 32 & 1) + 2 * (bits[(bit + plane_bits) / 32] >> bit % 32 & 1);
        const int least = level[link[1]] + link[2];
        level[link[0]] = least + ((ending - least) & (plane_bits ? 3 : 1));
    }
}
