#include "kernels/cpu/memory.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdlib>
#include <mutex>

#include "kernels/sanitizers.h"

namespace inlay::kernels::cpu {
namespace {

constexpr int64_t alignment = 64;
constexpr int64_t huge_page = int64_t{2} << 20;
// A reused block would hide overruns and uses after free from the sanitizer.
constexpr int64_t smallest_cached = under_address_sanitizer ? INT64_MAX : int64_t{1} << 16;

// Eight sizes to each doubling.
int64_t rounded(int64_t bytes) {
  const int64_t step = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes))) / 8;
  return (bytes + step - 1) / step * step;
}

void* map_anywhere(int64_t bytes, int more_flags = 0) {
  void* mapped = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | more_flags, -1, 0);
  return mapped != MAP_FAILED ? mapped : nullptr;  // NOLINT(performance-no-int-to-ptr)
}

// A large block starts on a huge page.
void* map_pages(int64_t bytes) {
  if (bytes < huge_page) return map_anywhere(bytes);
  void* mapped = map_anywhere(bytes + huge_page);
  if (mapped == nullptr) return nullptr;
  const auto skipped = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(mapped) % huge_page);
  std::byte* block = static_cast<std::byte*>(mapped) + skipped;
  if (skipped > 0) munmap(mapped, skipped);
  munmap(block + bytes, huge_page - skipped);
  madvise(block, bytes, MADV_HUGEPAGE);
  return block;
}

// Free blocks, newest first, linked through their own memory.
class BlockCache {
 public:
  BlockCache() {
    pthread_atfork([] { get().mutex_.lock(); }, [] { get().mutex_.unlock(); }, [] { get().mutex_.unlock(); });
  }
  static BlockCache& get() {
    static auto* const cache = new BlockCache;
    return *cache;
  }

  void* take(int64_t bytes) {
    const std::lock_guard lock(mutex_);
    Free* block = ring_.older;
    while (block != &ring_ && block->bytes != bytes) block = block->older;
    void* taken = block != &ring_ ? unlink(block) : nullptr;
    if (taken == nullptr) {
      // Blocks of the wrong sizes may add only a quarter to what the program has needed at once.
      const int64_t needed = std::max(most_in_use_, in_use_ + bytes);
      shrink_to(needed / 4 + free_allowance + (needed - in_use_ - bytes));
      taken = map_pages(bytes);
      if (taken == nullptr) return nullptr;
    }
    in_use_ += bytes;
    most_in_use_ = std::max(most_in_use_, in_use_);
    return taken;
  }
  void give(void* memory, int64_t bytes) noexcept {
    const std::lock_guard lock(mutex_);
    auto* block = new (memory) Free{&ring_, ring_.older, bytes};
    block->older->newer = block;
    ring_.older = block;
    cached_ += bytes;
    in_use_ -= bytes;
    ++blocks_;
    shrink_to(limit_);
  }
  void clear() {
    const std::lock_guard lock(mutex_);
    shrink_to(0);
    most_in_use_ = in_use_;
  }
  int64_t cached() {
    const std::lock_guard lock(mutex_);
    return cached_;
  }

 private:
  struct Free {
    Free* newer;
    Free* older;
    int64_t bytes;
  };
  static constexpr int64_t free_allowance = int64_t{64} << 20;
  static constexpr int64_t most_blocks = 1024;

  Free* unlink(Free* block) {
    block->newer->older = block->older;
    block->older->newer = block->newer;
    cached_ -= block->bytes;
    --blocks_;
    return block;
  }
  void shrink_to(int64_t bytes) {
    while (cached_ > bytes || blocks_ > most_blocks) {
      Free* oldest = unlink(ring_.newer);
      munmap(oldest, oldest->bytes);
    }
  }

  std::mutex mutex_;
  Free ring_{&ring_, &ring_, 0};
  int64_t cached_ = 0;
  int64_t blocks_ = 0;
  int64_t in_use_ = 0;
  int64_t most_in_use_ = 0;
  const int64_t limit_ = std::min(int64_t{4} << 30, sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 8);
};

}  // namespace

void* take_block(int64_t bytes) {
  if (bytes >= smallest_cached) return BlockCache::get().take(rounded(bytes));
  // aligned_alloc takes several times as long as malloc. The byte before the block says where malloc's began.
  auto* start = static_cast<std::byte*>(std::malloc(bytes + alignment));
  if (start == nullptr) return nullptr;
  const auto skipped = alignment - reinterpret_cast<uintptr_t>(start) % alignment;
  start[skipped - 1] = static_cast<std::byte>(skipped);
  return start + skipped;
}

void give_block(void* block, int64_t bytes) noexcept {
  if (bytes >= smallest_cached) {
    BlockCache::get().give(block, rounded(bytes));
    return;
  }
  auto* data = static_cast<std::byte*>(block);
  std::free(data - static_cast<int>(data[-1]));
}

void free_cached_blocks() { BlockCache::get().clear(); }
int64_t bytes_in_cached_blocks() { return BlockCache::get().cached(); }

bool has_room_for(int64_t bytes) {
  void* trial = map_anywhere(bytes, MAP_NORESERVE);
  if (trial != nullptr) munmap(trial, bytes);
  return trial != nullptr;
}

}  // namespace inlay::kernels::cpu
