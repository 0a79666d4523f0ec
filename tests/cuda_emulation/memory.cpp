// Device memory. A protection key, where the processor has them, keeps the host out of it. The kernels are compiled
// with GCC's address-sanitizer calls, which land here and are checked against a state for every byte.
#include <execinfo.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <mutex>
#include <span>
#include <unordered_map>
#include <vector>

#include "emulation.h"

// The linker's marks for this module's start, and for its zeroed data, which is where __shared__ variables are.
extern "C" const std::byte __ehdr_start[], __bss_start[], _end[];  // NOLINT: the names are the linker's

namespace emulation {
namespace {

constexpr size_t block_alignment = 256;
constexpr size_t address_range = 4 * device_bytes;
enum ByteState : uint8_t { unallocated, fresh, written };

bool within(const void* address, const void* start, size_t bytes) {
  return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(start) < bytes;
}

std::byte* reserve_addresses() {
  void* start = mmap(nullptr, device_count * address_range, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) fail("could not reserve addresses");
  return static_cast<std::byte*>(start);
}

struct Heap {
  size_t top = block_alignment;
  size_t used = 0;
  std::unordered_map<size_t, std::deque<std::byte*>> freed;  // by room; the oldest is reused first
};

struct SharedAccess {
  uint64_t write_phase;
  uint64_t read_phase;
  unsigned writer;
  unsigned reader;
  bool several_readers;
};

struct Memory {
  Memory() { pkey_mprotect(data, device_count * address_range, PROT_READ | PROT_WRITE, key); }
  uint8_t* state_of(const void* address) const { return states + (static_cast<const std::byte*>(address) - data); }

  std::byte* data = reserve_addresses();
  uint8_t* states = reinterpret_cast<uint8_t*>(reserve_addresses());
  int key = pkey_alloc(0, PKEY_DISABLE_ACCESS);
  bool checks_initialisation = std::getenv("INLAY_EMULATION_INITCHECK") != nullptr;
  std::mutex mutex;
  Heap heaps[device_count];
  std::unordered_map<void*, size_t> sizes;
  std::vector<std::span<const std::byte>> mapped;
  std::vector<SharedAccess> shared = std::vector<SharedAccess>(_end - __bss_start);
  int active_device = 0;
};
Memory& memory = *new Memory;
[[gnu::tls_model("initial-exec")]] thread_local bool is_device = false;
Running kernel_state = {};

size_t room_for(size_t bytes) { return std::bit_ceil(bytes + block_alignment); }  // always with a gap after the block

void check_shared(const Image& image, const std::byte* address, bool write) {
  SharedAccess& last = memory.shared.at(address - image.zeroed);
  const unsigned thread = thread_in_block().x;
  const uint64_t phase = kernel_state.phase;
  const bool read_by_other = last.read_phase == phase && (last.several_readers || last.reader != thread);
  if ((last.write_phase == phase && last.writer != thread) || (write && read_by_other))
    fail("two threads used shared memory with no barrier between", address);
  if (write) {
    last.write_phase = phase;
    last.writer = thread;
  } else {
    if (last.write_phase < kernel_state.block_start)
      fail("a block read shared memory that it had not written", address);
    last.several_readers = read_by_other;
    last.read_phase = phase;
    last.reader = thread;
  }
}

inline void check_access(const std::byte* address, size_t bytes, bool write) {
  if (within(address, kernel_state.stacks, kernel_state.stack_bytes) || !is_device) return;
  if (within(address, memory.data, device_count * address_range)) return touch(address, bytes, write);
  const Kernel& kernel = *kernel_state.kernel;
  const Image image = kernel.image != nullptr ? *kernel.image : Image{__ehdr_start, __bss_start, _end};
  if (within(address, image.zeroed, image.end - image.zeroed)) {
    for (size_t byte = 0; byte < bytes; ++byte) check_shared(image, address + byte, write);
    return;
  }
  if (!write && (within(address, kernel.arguments, kernel.argument_bytes) ||
                 within(address, image.start, image.zeroed - image.start)))
    return;
  for (const auto range : memory.mapped)
    if (within(address, range.data(), range.size())) return;
  fail("a kernel used host memory", address);
}

void check_allocated(const void* address, size_t bytes) {
  if (!within(address, memory.data + memory.active_device * address_range, address_range))
    fail("memory is not on the current GPU", address);
  const uint8_t* states = memory.state_of(address);
  if (states[0] == unallocated || states[bytes - 1] == unallocated ||
      (bytes > block_alignment && std::memchr(states, unallocated, bytes) != nullptr))
    fail("an access is outside every allocation", address);
}

}  // namespace

void fail(const char* what, const void* address) {
  std::fprintf(stderr, "CUDA emulation: %s (address %p, block %u, thread %u)\n", what, address, block_in_grid().x,
               thread_in_block().x);
  void* frames[32];
  backtrace_symbols_fd(frames, backtrace(frames, 32), 2);
  std::abort();
}

Running& running() { return kernel_state; }

AsDevice::AsDevice() {
  memory.mutex.lock();
  memory.active_device = current_device();
  is_device = true;
  pkey_set(memory.key, 0);
}

AsDevice::~AsDevice() {
  pkey_set(memory.key, PKEY_DISABLE_ACCESS);
  is_device = false;
  memory.mutex.unlock();
}

void* allocate(int device, size_t bytes) {
  const AsDevice access;
  Heap& heap = memory.heaps[device];
  const size_t room = room_for(bytes);
  std::deque<std::byte*>& freed = heap.freed[room];
  if (heap.used + bytes > device_bytes || (freed.empty() && heap.top + room > address_range)) return nullptr;
  if (freed.empty()) {
    freed.push_back(memory.data + device * address_range + heap.top);
    heap.top += room;
  }
  std::byte* block = freed.front();
  freed.pop_front();
  std::memset(block, 0xff, bytes);  // NaN, -1, and no bool
  std::memset(memory.state_of(block), fresh, bytes);
  memory.sizes[block] = bytes;
  heap.used += bytes;
  return block;
}

void release(void* block) {
  const AsDevice access;
  const auto entry = memory.sizes.extract(block);
  if (entry.empty()) fail("freed what was not allocated", block);
  check_allocated(block, 1);
  Heap& heap = memory.heaps[memory.active_device];
  std::memset(memory.state_of(block), unallocated, entry.mapped());
  heap.used -= entry.mapped();
  heap.freed[room_for(entry.mapped())].push_back(static_cast<std::byte*>(block));
}

size_t used_bytes(int device) {
  const AsDevice access;
  return memory.heaps[device].used;
}

void map_to_devices(const void* host, size_t bytes) {
  const AsDevice access;
  memory.mapped.emplace_back(static_cast<const std::byte*>(host), bytes);
}

bool is_page_locked(const void* host) {
  const AsDevice access;
  return std::ranges::any_of(memory.mapped, [&](auto range) { return within(host, range.data(), range.size()); });
}

void touch(const void* address, size_t bytes, bool write) {
  check_allocated(address, bytes);
  if (!memory.checks_initialisation) return;
  if (write) std::memset(memory.state_of(address), written, bytes);
  if (!write && std::memchr(memory.state_of(address), fresh, bytes) != nullptr)
    fail("read memory that was never written", address);
}

void check_kernel_access(const std::byte* address, size_t bytes, bool write) { check_access(address, bytes, write); }

void copy_on_device(void* to, const void* from, size_t bytes) {
  check_allocated(to, bytes);
  check_allocated(from, bytes);
  if (within(to, from, bytes) || within(from, to, bytes)) fail("a copy overlaps its source", to);
  std::memcpy(to, from, bytes);
  std::memcpy(memory.state_of(to), memory.state_of(from), bytes);
}

}  // namespace emulation

// NOLINTBEGIN(bugprone-reserved-identifier)
#define EMULATION_CHECKS(bytes)                                                                                    \
  extern "C" void __asan_load##bytes##_noabort(const std::byte* at) { emulation::check_access(at, bytes, false); } \
  extern "C" void __asan_store##bytes##_noabort(const std::byte* at) { emulation::check_access(at, bytes, true); }
EMULATION_CHECKS(1)
EMULATION_CHECKS(2)
EMULATION_CHECKS(4)
EMULATION_CHECKS(8)
EMULATION_CHECKS(16)
extern "C" void __asan_loadN_noabort(const std::byte* at, size_t bytes) { emulation::check_access(at, bytes, false); }
extern "C" void __asan_storeN_noabort(const std::byte* at, size_t bytes) { emulation::check_access(at, bytes, true); }
extern "C" void __asan_handle_no_return() {}
extern "C" void __asan_before_dynamic_init(const char* /*module*/) {}
extern "C" void __asan_after_dynamic_init() {}
// NOLINTEND(bugprone-reserved-identifier)
