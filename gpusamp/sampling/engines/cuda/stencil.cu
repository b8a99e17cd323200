// Parity bits on a stencil, 128 sites to a thread. A bit that is no site has no edges: it flips in both chains alike.

struct Stencil {
    const Strings& p;

    INLINE bool move(u32* at, const Stream& stream, int colour, int place) const {
        const auto digits = [&](int d) { return p.digits[(u64)d * p.places + place]; };
        const Four coin = p.weighted ? weighted_coins(stream, place, digits) : stream.block(place, 0);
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
        u32 gap = 0;
#pragma unroll
        for (int i = 0; i < 4; i++) {
            own[0].w[i] ^= ~stopped[0].w[i], own[1].w[i] ^= ~stopped[1].w[i];
            gap |= own[0].w[i] ^ own[1].w[i];
        }
        *(Four*)at = own[0], *(Four*)(at + p.upper) = own[1];
        return gap;
    }
};
