// Stores that bypass the cache, which saves reading the lines that they replace.
#pragma once

#include <cstddef>
#include <cstdint>

#include "inlay/dtype.h"

namespace inlay::kernels::cpu {

// Where an op's data lies: near the core, far enough to be worth prefetching, or so far that a result would not stay in
// the last-level cache anyway, and may as well bypass it.
enum class Reach { near, far, beyond_cache };

constexpr Reach reach_of(int64_t bytes_touched) {
  return bytes_touched >= int64_t{24} << 20 ? Reach::beyond_cache : bytes_touched >= 3 << 19 ? Reach::far : Reach::near;
}
// For an output that is read again at once.
constexpr Reach without_bypass(Reach reach) { return reach == Reach::near ? reach : Reach::far; }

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
  // Repeats one element.
  void fill(std::byte* out, const std::byte* element, DType dtype, int64_t bytes) const;

 private:
  Reach reach_;
};

}  // namespace inlay::kernels::cpu
