// Bits on a stencil, with sites across the bits. `StencilPlan` describes the strings.
//
// A cell is the 128 bits at one place in the string of each colour, and the cells are one column. A tile is laid out
// like a sample with shorter strings.

struct Strings {
    const int* shifts;   // (colour, direction, 2)
    const Four* masks;   // (direction, 2, places)
    const Four* digits;  // (53, places), if `weighted`
    int places, colours, planes, directions, weighted;
    int margin, stride, upper;  // the words before the first string, from one to the next, and before the upper chain
};

// The neighbours of the 32 sites at `at`, in the direction that has this pair of `shifts`.
INLINE u32 shifted(const u32* at, const int* shift) {
    return __funnelshift_r(at[shift[0]], at[shift[0] + 1], shift[1]);
}

// `Sites{p}.move(at, stream, colour, place)` moves the 128 sites at `at`, and returns whether the chains then differ.
template <class Sites>
struct OnStrings : Member<Strings> {
    using Member::Member;

    INLINE void run(u32* state, const Stream& stream, int colour, Four& differ) const {
        for (int i = index; i < tile.rows.count; i += team) {
            u32* at = state + p.margin + colour * p.stride + 4 * i;
            const int place = colour * tile.rows.total + tile.rows.first + i;
            if (Sites{p}.move(at, stream, colour, place) && tile.owns(i, 0)) differ.w[0] = 1;
        }
    }

    template <class Visit>
    INLINE static void each_word(const Strings& p, const Strings& home, const Tile& tile, int index, int team,
                                 Visit visit) {
        for (int set = 0; set < 2 * p.planes; set++)
            for (int colour = 0; colour < p.colours; colour++) {
                const auto string = [&](const Strings& s) {
                    return (u64)set * (s.upper / s.planes) + s.margin + colour * s.stride;
                };
                for (int word = index; word < 4 * tile.rows.count; word += team)
                    visit(string(p) + word, string(home) + 4 * tile.rows.first + word,
                          tile.owns(word / 4, 0) ? OWNED : HALO);
            }
    }
};
