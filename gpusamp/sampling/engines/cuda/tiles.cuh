// Sweeps of a sample that is cut into tiles, as tiles.py describes. A block copies one tile and its halo to shared
// memory, runs some sweeps there, and writes back the cells that the tile owns. Wrong values spread inwards from the
// edge of the halo, but have not reached those cells by then. The random bits depend on position and time alone, so
// all the tiles that hold a cell draw the same ones for it.
//
// A rule that can be tiled moves the cells of any `Tile`, marks only those that it owns, and says where they are:
//
//   static void each_word(plan, home, tile, index, team, visit)
//
// calls `visit(offset in the tile, offset in the sample, role)` for this thread's share of the words. `plan` has the
// strides of a tile, and `home` those of the sample. The words that it leaves out are zero.

struct Launch {
    const u32* source;  // (groups, words) before these sweeps
    u32* target;        // and after them, apart from `source` because other tiles still read that
    const Span *rows, *cols;
    u64 time;
    int row_count, col_count, words;  // of the spans, and of a tile
    int number, sweeps;
    u32 watched;  // the bit of the last sweep of launch `number - 2`, or 0 if every sweep must be run
};

// Launch n records the sweeps after which a sample's chains differ as the bits of word n % 4 of its `differ`. Each
// bit is counted by the tile that sets it first. If the chains had met by the end of launch n - 2, then they have met
// in both buffers, and nothing is left to do.
extern "C" __global__ void __launch_bounds__(MAX_THREADS, 1)
tiled(Batch batch, Rule::Plan plan, Rule::Plan home, Launch launch) {
    extern __shared__ Four shared[];
    const int index = threadIdx.x, team = blockDim.x, tiles = launch.row_count * launch.col_count;
    const int number = blockIdx.x % tiles;
    const u64 group = blockIdx.x / tiles, first = group * batch.words;
    u32 *marks = batch.differ + 4 * group, *state = shared[1].w;
    if (number == 0 && index == 0) marks[(launch.number + 1) % 4] = 0;
    if (launch.watched & ~marks[(launch.number + 2) % 4]) return;

    const Tile tile = {launch.rows[number % launch.row_count], launch.cols[number / launch.row_count], number, true};
    for (int i = index; i <= launch.words / 4; i += team) shared[i] = {};
    __syncthreads();
    Rule::each_word(plan, home, tile, index, team, [&](u32 here, u64 there, Role role) {
        state[here] = (role == FIXED ? batch.state : launch.source)[first + there];
    });
    Rule rule(plan, tile, index, team);
    Stream stream = {batch.keys, batch.bases[group], launch.time};
    __syncthreads();

    for (int sweep = 0; sweep < launch.sweeps; sweep++, stream.time -= SWEEP) {
        Four found = {};
        for (int phase = 0; phase < batch.phases; phase++) {
            rule.run(state, stream, phase, found);
            if (phase < batch.phases - 1) __syncthreads();
        }
        if (__syncthreads_or(found.w[0]) && index == 0) shared[0].w[0] |= 1u << sweep;
    }

    Rule::each_word(plan, home, tile, index, team, [&](u32 here, u64 there, Role role) {
        if (role == OWNED) launch.target[first + there] = state[here];
    });
    if (index == 0) {
        const u32 differed = shared[0].w[0];
        atomicAdd(batch.apart + group, (u64)__popc(differed & ~atomicOr(marks + launch.number % 4, differed)));
    }
}
