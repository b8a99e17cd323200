// Enough of CUDA to run the kernels under g++. Each thread of a block is a fiber that runs until a barrier,
// in rising or falling order: a missing barrier shows as wrong bits in at least one of the two.
#include <sanitizer/asan_interface.h>  // its macros do nothing without ASan
#include <ucontext.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#define __device__
#define __global__
#define __shared__
#define __forceinline__ inline
#define __launch_bounds__(...)
using std::max, std::min;

static struct { unsigned x; } threadIdx, blockIdx, blockDim;

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __ffs(unsigned x) { return __builtin_ffs(x); }
inline double __dadd_rn(double a, double b) { return a + b; }
inline double __dmul_rn(double a, double b) { return a * b; }
inline double __longlong_as_double(long long bits) { double x; return memcpy(&x, &bits, 8), x; }
inline long long __double_as_longlong(double x) { long long bits; return memcpy(&bits, &x, 8), bits; }
inline unsigned long long joined(unsigned low, unsigned high) { return (unsigned long long)high << 32 | low; }
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned by) { return joined(low, high) << by % 32 >> 32; }
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned by) { return joined(low, high) >> by % 32; }
template <class T> T atomicOr(T* at, T value) { return std::exchange(*at, *at | value); }
template <class T> void atomicXor(T* at, T value) { *at ^= value; }
template <class T> void atomicAdd(T* at, T value) { *at += value; }

namespace emulator {
constexpr size_t STACK = 1 << 16, SHARED = 1 << 18;
constexpr char JUNK = 0x5A;
enum Status { FINE, WRONG_ARGUMENTS, DIVERGENT_BARRIER, SHARED_OVERRUN };

static ucontext_t scheduler, fibers[1024];
static char stacks[1024][STACK];
static std::function<void()> body;
static unsigned finished;
static bool votes, verdict;

inline Status run_block(bool backwards) {
    for (unsigned i = 0; i < blockDim.x; i++) {
        getcontext(&fibers[i]);
        fibers[i].uc_stack = {stacks[i], 0, STACK};
        fibers[i].uc_link = &scheduler;
        makecontext(&fibers[i], [] { body(), finished++; }, 0);
    }
    for (finished = 0; !finished; verdict = std::exchange(votes, false))
        for (unsigned i = 0; i < blockDim.x; i++)
            swapcontext(&scheduler, &fibers[threadIdx.x = backwards ? blockDim.x - 1 - i : i]);
    return finished == blockDim.x ? FINE : DIVERGENT_BARRIER;
}

struct Launch {
    unsigned blocks, threads, shared, backwards, count;
    void** args;
    size_t* sizes;
};

template <class... Args, size_t... i>
Status launch(void (*kernel)(Args...), const Launch& job, char* shared, std::index_sequence<i...>) {
    if (job.count != sizeof...(Args) || ((job.sizes[i] != sizeof(Args)) || ...)) return WRONG_ARGUMENTS;
    body = [&] { kernel(*(Args*)job.args[i]...); };
    blockDim.x = job.threads;
    for (unsigned b = 0; b < job.blocks; b++) {
        blockIdx.x = job.backwards ? job.blocks - 1 - b : b;
        if (!job.shared) {  // without shared memory these kernels have no barriers, and need no fibers
            for (unsigned t = 0; t < job.threads; t++) threadIdx.x = job.backwards ? job.threads - 1 - t : t, body();
            continue;
        }
        memset(shared, JUNK, job.shared + 1024);
        ASAN_POISON_MEMORY_REGION(shared + job.shared, SHARED - job.shared);
        const Status status = run_block(job.backwards);
        ASAN_UNPOISON_MEMORY_REGION(shared + job.shared, SHARED - job.shared);
        if (status) return status;
        if (std::count(shared + job.shared, shared + job.shared + 1024, JUNK) != 1024) return SHARED_OVERRUN;
    }
    return FINE;
}

template <class... Args>
Status launch(void (*kernel)(Args...), const Launch& job, void* shared) {
    return launch(kernel, job, (char*)shared, std::index_sequence_for<Args...>{});
}
}  // namespace emulator

inline bool __syncthreads_or(bool vote) {
    emulator::votes |= vote;
    swapcontext(&emulator::fibers[threadIdx.x], &emulator::scheduler);
    return emulator::verdict;
}
inline void __syncthreads() { __syncthreads_or(false); }
