// For data that is not in the cache: prefetching, and stores that bypass it, which saves reading what they replace.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "inlay/dtype.h"

namespace inlay::kernels::cpu {

// Where an op's data lies: near the core, far enough to be worth prefetching, or so far that a result would not stay in
// the last-level cache anyway, and may as well bypass it.
enum class Reach { near, far, beyond_cache };

constexpr Reach reach_of(int64_t bytes_touched) {
  constexpr int64_t kib = 1024;
  if (bytes_touched >= 24 * kib * kib) return Reach::beyond_cache;
  return bytes_touched >= 1536 * kib ? Reach::far : Reach::near;
}
// For an output that is read again at once.
constexpr Reach without_bypass(Reach reach) { return reach == Reach::near ? reach : Reach::far; }

// Asks for the bytes that a loop will read `distance` bytes later. The hardware's own prefetching stops at each page,
// and while other work is done.
[[gnu::always_inline]] inline void prefetch_ahead_of(const void* reading, int64_t bytes, int64_t distance = 2048) {
  const uintptr_t ahead = reinterpret_cast<uintptr_t>(reading) + distance;  // not a pointer: it may lie beyond a tensor
  for (int64_t line = 0; line < bytes; line += 64)                          // NOLINTNEXTLINE(performance-no-int-to-ptr)
    __builtin_prefetch(reinterpret_cast<const void*>(ahead + line), 0, 2);
}

// The one loop that repeats an element. `out` need not be aligned.
template <class T>
void repeat_element(std::byte* out, T element, int64_t count) {
  for (int64_t i = 0; i < count; ++i) std::memcpy(out + i * sizeof(T), &element, sizeof(T));
}

// One thread's share of an op. Streamed stores are unordered, so it ends with a fence.
class Streaming {
 public:
  explicit Streaming(Reach reach) : reach_(reach) {}
  explicit Streaming(int64_t bytes_touched) : reach_(reach_of(bytes_touched)) {}
  Streaming(const Streaming&) = delete;
  Streaming& operator=(const Streaming&) = delete;
  ~Streaming();

  Reach reach() const { return reach_; }
  bool on() const { return reach_ == Reach::beyond_cache; }
  void copy(std::byte* out, const std::byte* in, int64_t bytes) const;
  // Repeats one element, of a type or of a dtype.
  template <class T>
  void fill(std::byte* out, T element, int64_t count) const {
    const auto bytes = static_cast<int64_t>(count * sizeof(T));
    if (bytes <= longest_short_run) {
      repeat_element(out, element, count);
      return;
    }
    std::byte pattern[pattern_bytes];
    repeat_element(pattern, element, pattern_bytes / sizeof(T));
    fill_from_pattern(out, pattern, bytes);
  }
  void fill(std::byte* out, const std::byte* element, DType dtype, int64_t count) const;

 private:
  static constexpr int64_t longest_short_run = 512;  // in bytes; it is not worth aligning to cache lines
  static constexpr int64_t pattern_bytes = 128;      // two cache lines
  void fill_from_pattern(std::byte* out, const std::byte* pattern, int64_t bytes) const;

  Reach reach_;
};

}  // namespace inlay::kernels::cpu
