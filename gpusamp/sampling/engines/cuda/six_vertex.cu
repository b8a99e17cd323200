// The six-vertex model on parity bits, 128 sites to a thread. `SixVertexPlan` states the rule.
//
// The two chains compare the same uniform numbers with thresholds of their own, digit by digit, and only at sites
// that have a choice. Here `p.masks` is (9, places), and `p.digits` is (53, m, k) single words.

// 32 sites of one chain, while their coins are tossed.
struct Toss {
    u32 tied;       // the site has a choice, and its number equals its threshold so far
    u32 flips;      // the site flips, if a number that is still tied reaches the threshold
    u32 raised[4];  // m >= 1, m = 2, k >= 1 and k = 2

    INLINE u32 by_k(const u32* digit) const { return digit[0] ^ (raised[2] & digit[1]) ^ (raised[3] & digit[2]); }

    INLINE void read(u32 drawn, const u32* digit) {
        const u32 wanted = by_k(digit) ^ (raised[0] & by_k(digit + 3)) ^ (raised[1] & by_k(digit + 6));
        flips ^= tied & wanted & ~drawn, tied &= ~(drawn ^ wanted);
    }
};

struct SixVertex {
    const Strings& p;

    INLINE Toss survey(const u32* at, const u32* masks, int colour) const {
        const u64 words = 4ull * p.places;
        u32 seen[8];  // where a neighbour at the side is above the site, and where a diagonal one differs from it
#pragma unroll
        for (int d = 0; d < 8; d++) seen[d] = shifted(at, p.shifts + 2 * (8 * colour + d)) ^ at[0] ^ masks[d * words];
        const u32 is_low = seen[0], uneven = (is_low ^ seen[1]) | (is_low ^ seen[2]) | (is_low ^ seen[3]);
        const u32 is_free = masks[8 * words] & ~uneven;
        const u32 one = seen[4] ^ ~is_low, two = seen[5] ^ ~is_low, three = seen[6] ^ ~is_low, four = seen[7] ^ ~is_low;
        return {is_free, is_free & is_low, {one | two, one & two, three | four, three & four}};
    }

    INLINE bool move(u32* at, const Stream& stream, int colour, int place) const {
        u32 tied = 0, gap = 0;
        Toss low[4], high[4];
#pragma unroll
        for (int i = 0; i < 4; i++) {
            low[i] = survey(at + i, p.masks[place].w + i, colour);
            high[i] = survey(at + p.upper + i, p.masks[place].w + i, colour);
            tied |= low[i].tied | high[i].tied;
        }
#pragma unroll 1
        for (int d = 0; d < DIGITS && tied; d++) {
            const Four drawn = stream.block(place, d);
            const u32* digit = (const u32*)p.digits + 9 * d;
            tied = 0;
#pragma unroll
            for (int i = 0; i < 4; i++) {
                low[i].read(drawn.w[i], digit), high[i].read(drawn.w[i], digit);
                tied |= low[i].tied | high[i].tied;
            }
        }
#pragma unroll
        for (int i = 0; i < 4; i++) {
            at[i] ^= low[i].flips, at[p.upper + i] ^= high[i].flips;
            gap |= at[i] ^ at[p.upper + i];
        }
        return gap;
    }
};
