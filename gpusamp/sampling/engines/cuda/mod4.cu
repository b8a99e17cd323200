// Heights mod 4 on a stencil, 128 sites to a thread. `Mod4Plan` states the rule.
//
// A chain has the strings of its low bits, and `p.upper / 2` words later those of its high bits. A bit that is no
// site has no edges, so it moves in the same way in both chains.

INLINE u32 choose(u32 mask, u32 chosen, u32 otherwise) { return (mask & chosen) | (~mask & otherwise); }

// Where a site cannot fall by 1, fall by 2, rise by 1 and rise by 2.
struct Room {
    u32 at_floor, near_floor, at_ceiling, near_ceiling;
};

struct Mod4 {
    const Strings& p;

    INLINE Room room(const u32* at, const u32* masks, int colour) const {
        const int plane = p.upper / 2;
        const u64 words = 4ull * p.places;
        Room r = {};
#pragma unroll 1
        for (int direction = 0; direction < p.directions; direction++, masks += 4 * words) {
            const int* shift = p.shifts + 2 * (colour * p.directions + direction);
            const u32 exists = masks[0], is_narrow = masks[words], least = masks[2 * words];
            const u32 beside = shifted(at, shift), borrow = choose(beside ^ least, ~at[0], least);
            const u32 odd = at[0] ^ beside ^ least;  // the excess is 1
            const u32 two = at[plane] ^ shifted(at + plane, shift) ^ masks[3 * words] ^ borrow;
            r.at_floor |= exists & ~(odd | two), r.near_floor |= exists & ~two;
            r.at_ceiling |= (exists & two) | (is_narrow & odd), r.near_ceiling |= (exists & (odd | two)) | is_narrow;
        }
        return r;
    }

    INLINE void redraw(u32* at, const Room& r, u32 coin, u32 middle) const {
        middle &= ~(r.near_floor & r.near_ceiling & (r.at_floor | r.at_ceiling));  // only of three choices
        const u32 at_end = choose(coin, r.at_ceiling, r.at_floor), near_end = choose(coin, r.near_ceiling, r.near_floor);
        const u32 by_one = choose(middle, r.at_floor | r.at_ceiling, near_end & ~at_end);
        const u32 by_two = ~(middle | near_end), up = choose(middle, r.at_floor, coin);
        at[p.upper / 2] ^= by_two | (by_one & ~(at[0] ^ up));
        at[0] ^= by_one;
    }

    INLINE bool move(u32* at, const Stream& stream, int colour, int place) const {
        const Four middle = digits_of_two(stream, place), coin = stream.block(place, 0);
        u32 gap = 0;
#pragma unroll
        for (int i = 0; i < 4; i++) {
            u32 *low = at + i, *high = low + p.upper;
            redraw(low, room(low, p.masks[place].w + i, colour), coin.w[i], middle.w[i]);
            redraw(high, room(high, p.masks[place].w + i, colour), coin.w[i], middle.w[i]);
            gap |= (low[0] ^ high[0]) | (low[p.upper / 2] ^ high[p.upper / 2]);
        }
        return gap;
    }
};
