// What the kernels on a table of edges share: the table, and exact uniform choices.
//
// A site is two 16-byte vectors, its lower and its upper chain: four integer samples or 128
// parity bits, which is what one random block serves. The threads of a team share each colour's sites.

constexpr int DIGITS = 53;  // of a weighted choice

struct Edge {
    int neighbour, least, most;  // least <= g[site] - g[neighbour] <= most
};

struct Table {
    const i64 *colour_start, *start;
    const Edge* edges;
    const u64* thresholds;  // read only if `weighted`
    int size, weighted;
};

// Thread `index` of a team. The rules derive from this.
template <class Tables>
struct Member {
    using Plan = Tables;
    const Plan& p;
    const Tile& tile;
    const int index, team;

    INLINE Member(const Plan& p, const Tile& tile, int index, int team) : p(p), tile(tile), index(index), team(team) {}
};

INLINE u32 word_of(const Four& block, int i) {
    return i < 2 ? (i ? block.w[1] : block.w[0]) : (i == 2 ? block.w[2] : block.w[3]);
}

// Exactly floor(u * width), where `digit` is the first of u in base 2^32. The later ones add less than
// `width`, and are read only for as long as they could still cause a carry.
INLINE u32 uniform_below(u32 digit, u32 width, const Stream& stream, u64 place, int word) {
    const u64 scaled = (u64)digit * width;
    i64 lacking = (1ll << 32) - (u32)scaled;
    for (int draw = 1; 0 < lacking && lacking < width; draw++)
        lacking = (lacking << 32) - (i64)word_of(stream.block(place, draw), word) * width;
    return (scaled >> 32) + (lacking <= 0);
}

INLINE u64 leading_digits(u32 first, u32 second) { return ((u64)first << 32 | second) >> (64 - DIGITS); }
