// Parity bits on a stencil. `StencilPlan` describes the strings of bits.

struct Strings {
    const int* shifts;   // (colour, direction, 2)
    const Four* masks;   // (direction, 2, places)
    const Four* digits;  // (53, places), if `weighted`
    int places, length, margin, upper, directions, weighted;  // `length` is the places of one string
};

// The neighbours of the 32 sites at `at`, in the direction that has this pair of `shifts`.
INLINE u32 shifted(const u32* at, const int* shift) {
    return __funnelshift_r(at[shift[0]], at[shift[0] + 1], shift[1]);
}

// Sites across the bits, 128 to a thread. A bit that is no site has no edges: it flips in both chains alike.
struct Stencil : Member<Strings> {
    using Member::Member;

    INLINE void run(u32* state, const Stream& stream, int colour, Four& differ) const {
        for (int place = colour * p.length + index; place < (colour + 1) * p.length; place += team) {
            const auto digits = [&](int d) { return p.digits[(u64)d * p.places + place]; };
            const Four coin = p.weighted ? weighted_coins(stream, place, digits) : stream.block(place, 0);
            u32* at = state + 4 * place + (colour + 1) * p.margin;
            Four own[2] = {*(Four*)at, *(Four*)(at + p.upper)}, stopped[2] = {};
#pragma unroll 1
            for (int direction = 0; direction < p.directions; direction++) {
                const int* shift = p.shifts + 2 * (colour * p.directions + direction);
                const Four* masks = p.masks + (u64)2 * direction * p.places + place;
                const Four exists = masks[0], least = masks[p.places];
#pragma unroll
                for (int chain = 0; chain < 2; chain++) {
#pragma unroll
                    for (int i = 0; i < 4; i++) {
                        const u32 beside = shifted(at + chain * p.upper + i, shift);
                        stopped[chain].w[i] |= exists.w[i] & (beside ^ own[chain].w[i] ^ least.w[i] ^ ~coin.w[i]);
                    }
                }
            }
#pragma unroll
            for (int i = 0; i < 4; i++) {
                own[0].w[i] ^= ~stopped[0].w[i], own[1].w[i] ^= ~stopped[1].w[i];
                if (own[0].w[i] != own[1].w[i]) differ.w[0] = 1;
            }
            *(Four*)at = own[0], *(Four*)(at + p.upper) = own[1];
        }
    }
};
