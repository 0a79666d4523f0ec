#include "kernels/cpu/attention/sight.h"

#include <cmath>

#include "kernels/cpu/parallel.h"
#include "kernels/cpu/tile.h"

namespace inlay::kernels::cpu {
namespace {

int64_t distinct_along(const View* mask, int axis) {
  return mask != nullptr && mask->strides[axis] != 0 ? mask->shape[axis] : 1;
}

// A bool mask is read as bytes.
bool allows(uint8_t entry) { return entry != 0; }
bool allows(float entry) { return entry != -INFINITY; }
bool changes_nothing(uint8_t entry) { return entry != 0; }
bool changes_nothing(float entry) { return entry == 0; }
float masked(float score, uint8_t entry) {
  constexpr float penalties[] = {-INFINITY, 0};
  return score + penalties[entry != 0 ? 1 : 0];
}
float masked(float score, float entry) { return score + entry; }

}  // namespace

Sight::Sight(const Attention& attention)
    : attention_(attention),
      queries_(attention.query.shape[3]),
      keys_(attention.key.shape[3]),
      blocks_(ceil_div(queries_, block_queries)),
      strips_(ceil_div(keys_, strip_keys)),
      distinct_{distinct_along(attention.mask, 0), distinct_along(attention.mask, 1),
                distinct_along(attention.mask, 2)},
      table_(backend(),
             attention.mask != nullptr ? distinct_[0] * distinct_[1] * distinct_[2] * blocks_ * strips_ : 0) {
  if (attention.mask == nullptr) return;
  const int64_t matrices = distinct_[0] * distinct_[1] * distinct_[2];
  parallel_for(matrices * blocks_, block_queries * keys_, [&](int64_t begin, int64_t end) {
    for (int64_t job = begin; job < end; ++job) {
      Head head(attention, 0);
      head.batch = job / blocks_ / distinct_[2] / distinct_[1];
      head.shared = job / blocks_ / distinct_[2] % distinct_[1];
      head.member = job / blocks_ % distinct_[2];
      if (attention.mask->dtype == bool_) {
        survey<uint8_t>(table_.data() + job * strips_, head, job % blocks_);
      } else {
        survey<float>(table_.data() + job * strips_, head, job % blocks_);
      }
    }
  });
}

template <class T>
void Sight::survey(Seen* strips, const Head& head, int64_t block) const {
  const View& mask = *attention_.mask;
  const int64_t rows = mask.strides[3] != 0 ? queries_in(block) : 1;
  const int64_t step = mask.strides[4];
  for (int64_t strip = 0; strip < strips_; ++strip) {
    const int64_t count = std::min(strip_keys, keys_ - strip * strip_keys);
    uint8_t any_allowed = 0;
    uint8_t all_plain = 1;
    for (int64_t row = 0; row < rows; ++row) {
      const T* entries = head.row<T>(mask, block * block_queries + row) + strip * strip_keys * step;
      for (int64_t key = 0; key < count; ++key) {
        any_allowed |= allows(entries[key * step]) ? 1 : 0;
        all_plain &= changes_nothing(entries[key * step]) ? 1 : 0;
      }
    }
    strips[strip] = any_allowed != 0 ? Seen::some : Seen::none;
    if (all_plain != 0) strips[strip] = Seen::all;
  }
}

const Sight::Seen* Sight::strips_of(const Head& head, int64_t block) const {
  if (attention_.mask == nullptr) return nullptr;
  const int64_t matrix = (head.batch % distinct_[0] * distinct_[1] + head.shared % distinct_[1]) * distinct_[2] +
                         head.member % distinct_[2];
  return table_.data() + (matrix * blocks_ + block) * strips_;
}

KeyRange Sight::next(const Head& head, int64_t block, int64_t from) const {
  const Seen* strips = strips_of(head, block);
  const int64_t end = attention_.is_causal ? std::min(keys_, block * block_queries + queries_in(block)) : keys_;
  const auto is_seen = [&](int64_t key) { return strips == nullptr || strips[key / strip_keys] != Seen::none; };
  while (from < end && !is_seen(from)) from += strip_keys;
  int64_t last = from;
  while (last < end && last - from < most_keys && is_seen(last)) last = std::min(end, last + strip_keys);
  return {from, last - from};
}

template <class T>
void Sight::apply_mask(float* scores, const Head& head, int64_t block, KeyRange keys) const {
  const View& mask = *attention_.mask;
  const int64_t step = mask.strides[4];
  for (int64_t query = 0; query < queries_in(block); ++query) {
    const T* entries = head.row<T>(mask, block * block_queries + query) + keys.first * step;
    for (int64_t key = 0; key < keys.count; ++key) {
      float& score = scores[key * block_queries + query];
      score = masked(score, entries[key * step]);
    }
  }
}

void Sight::apply(float* scores, const Head& head, int64_t block, KeyRange keys) const {
  const Seen* strips = strips_of(head, block);
  for (int64_t at = 0; strips != nullptr && at < keys.count; at += strip_keys) {
    const KeyRange strip = {keys.first + at, std::min(strip_keys, keys.count - at)};
    if (strips[strip.first / strip_keys] == Seen::all) continue;
    if (attention_.mask->dtype == bool_) {
      apply_mask<uint8_t>(scores + at * block_queries, head, block, strip);
    } else {
      apply_mask<float>(scores + at * block_queries, head, block, strip);
    }
  }
  for (int64_t at = 0; attention_.is_causal && at < keys.count; ++at) {
    const int64_t earlier_queries = keys.first + at - block * block_queries;
    if (earlier_queries > 0) std::fill_n(scores + at * block_queries, earlier_queries, -INFINITY);
  }
}

}  // namespace inlay::kernels::cpu
