// Which keys each block of queries may attend to.
#pragma once

#include <algorithm>

#include "kernels/attention.h"
#include "kernels/cpu/backend.h"

namespace inlay::kernels::cpu {

inline constexpr int64_t block_queries = 64;
inline constexpr int64_t most_keys = 144;  // in one range

// One head of the queries.
struct Head {
  // Of all of them, in row-major order.
  Head(const Attention& a, int64_t number)
      : batch(number / (a.query.shape[1] * a.query.shape[2])),
        shared(number / a.query.shape[2] % a.query.shape[1]),
        member(number % a.query.shape[2]) {}

  // A row of this head's matrix, in any view of an Attention.
  template <class T = float>
  T* row(const View& view, int64_t index) const {
    const int64_t in_group = view.shape[2] > 1 ? member * view.strides[2] : 0;
    return view.as<T>() + batch * view.strides[0] + shared * view.strides[1] + in_group + index * view.strides[3];
  }

  int64_t batch;
  int64_t shared;  // the head of the keys
  int64_t member;  // its place in that one's group
};

// Consecutive keys, for a block of queries.
struct KeyRange {
  int64_t first;
  int64_t count;
};

class Sight {
 public:
  // It reads each distinct matrix of the mask once.
  explicit Sight(const Attention& attention);

  // The first range from a key on of which the block sees any. It is empty if there is none.
  KeyRange next(const Head& head, int64_t block, int64_t from) const;
  // Applies both masks to scores that have a row of block_queries for each key.
  void apply(float* scores, const Head& head, int64_t block, KeyRange keys) const;

 private:
  // How much of a strip of keys a block sees. An added mask is never `all`, unless it is zeros.
  enum class Seen : uint8_t { none, some, all };
  static constexpr int64_t strip_keys = 48;

  int64_t queries_in(int64_t block) const { return std::min(block_queries, queries_ - block * block_queries); }
  // As the mask alone has it.
  const Seen* strips_of(const Head& head, int64_t block) const;
  template <class T>
  void survey(Seen* strips, const Head& head, int64_t block) const;
  template <class T>
  void apply_mask(float* scores, const Head& head, int64_t block, KeyRange keys) const;

  const Attention& attention_;
  int64_t queries_;
  int64_t keys_;
  int64_t blocks_;
  int64_t strips_;
  int64_t distinct_[3];  // the mask's matrices along each of its first axes
  Scratch<Seen> table_;
};

}  // namespace inlay::kernels::cpu
