// What the parts of the emulation offer each other. This is not a GPU: see "The emulation" in docs/cuda.md.
#pragma once

#include <cstddef>
#include <cstdint>

// What a cudaStream_t points to. A test may make its own.
struct Stream {
  int device = 0;
  bool has_failed = false;
};

namespace emulation {

inline constexpr int device_count = 2;

// One stream was made to wait for another, as that was after so many launches.
struct StreamWait {
  const void* waiter;
  const void* awaited;
  int64_t launches;
};

// What the back end has asked for so far. The module exports `inlay_emulation_counts`, which returns these.
struct Counts {
  int64_t launches;
  int64_t waits;
  int64_t allocations;  // from the system, as opposed to a pool's cache
  int64_t contexts[device_count];
  StreamWait last_stream_wait;
  int64_t finished_launches = 0;  // those that the host has waited for
  int64_t compilations = 0;       // by NVRTC
  int64_t compiled_launches = 0;  // of what it made
  int64_t solver_calls = 0;       // of routines that factorise or solve
  int64_t unstaged_uploads = 0;   // asynchronous ones from ordinary memory, which CUDA need not read before it returns
};

// Whether INLAY_EMULATION_PRETEND names this kind of machine: "old_driver", "no_pools", "one_gpu", "other_nvrtc",
// "failing_nvrtc", "failing_jacobi", or "own_gpus", on which no two processes share a GPU.
bool pretends(const char* kind);

[[noreturn]] void fail(const char* what, const void* address = nullptr);

// Set by the stand-in for NCCL, which alone leaves work on another stream than the legacy one.
inline void (*finish_second_stream)() = nullptr;

// ---- threads.cpp: a block's threads are fibers, which give way at barriers and warp operations ----

struct Index {
  unsigned x;
};
// A loaded file. Its zeroed data is where __shared__ variables are.
struct Image {
  const std::byte* start;
  const std::byte* zeroed;
  const std::byte* end;
};
struct Kernel {
  void (*run)(const void* arguments);
  const void* arguments;
  size_t argument_bytes;
  const Image* image = nullptr;  // for one that is not in this module
};
void run_grid(unsigned blocks, unsigned threads, const Kernel& kernel);
Index thread_in_block();
Index block_in_grid();
Index blocks_in_grid();
void barrier();
bool barrier_with_vote(bool vote);
uint64_t value_of_lane(unsigned mask, uint64_t mine, int lane);
unsigned lanes_with_value(unsigned mask, uint64_t mine);

// ---- driver.cpp: contexts ----

// The GPU of this thread's context. As in CUDA, a thread that has none is given the primary context of GPU 0.
int current_device();
void use_primary_context(int device);
int device_of(const Stream* stream);

// ---- unfinished.cpp: what a real GPU might still be doing ----

void start_upload(const void* host, size_t bytes);
int64_t uploads_started();
// The host has waited for so many of the current GPU's. Fails if the source of one has changed.
void finish_uploads(int64_t count);
// A test calls `inlay_emulation_use` to say that a stream of its own has queued a use of a block.
void finish_other_streams();
void require_unused_by_other_streams(const void* block);

// ---- memory.cpp: device memory, and a check on every access that a kernel makes ----

inline constexpr size_t device_bytes = size_t{16} << 30;

void* allocate(int device, size_t bytes);  // null if there is no room
void release(void* block);
size_t used_bytes(int device);
void map_to_devices(const void* host, size_t bytes);
bool is_page_locked(const void* host);
// Fails unless the range is allocated on the current device. A write marks it as initialised.
void touch(const void* address, size_t bytes, bool write);
// The same for any access of the running kernel's, which may also be to shared memory or its arguments.
void check_kernel_access(const std::byte* address, size_t bytes, bool write);
// Checks both ranges. The destination becomes as initialised as its source.
void copy_on_device(void* to, const void* from, size_t bytes);

// While one exists, this thread is the GPU: it alone may use device memory.
class AsDevice {
 public:
  AsDevice();
  AsDevice(const AsDevice&) = delete;
  AsDevice& operator=(const AsDevice&) = delete;
  ~AsDevice();
};

// The state of the running kernel, for the checks.
struct Running {
  const Kernel* kernel;
  const std::byte* stacks;
  size_t stack_bytes;
  uint64_t block_start;
  uint64_t phase;  // it moves on at each block and barrier
};
Running& running();
Counts& counts();

}  // namespace emulation
