#include "kernels/cpu/attention/loops.h"

#include "kernels/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/attention/loops.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/rowwise/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace inlay::kernels::cpu::HWY_NAMESPACE {
namespace {

// What to subtract from scores: their largest, unless all so far are left out.
HWY_INLINE Vec<float> shift_for(Vec<float> largest) {
  return hn::IfThenZeroElse(largest == splat<float>(-HUGE_VAL), largest);
}

// exp(x) for x <= 0, or NaN. It is 0 below 2^-100, since products with such a share would be slow, and add nothing.
HWY_INLINE Vec<float> share_for(Vec<float> x) {
  const auto vanishes = x < splat<float>(-69);
  const math::ExpParts<float> parts(hn::IfThenZeroElse(vanishes, x));
  const Vec<float> power =
      math::from_bits<float>(hn::ShiftLeft<Series<float>::digits>(parts.exponent(Series<float>::bias)));
  return hn::IfThenZeroElse(vanishes, hn::MulAdd(parts.fraction, power, power));
}

void take_scores(Softmaxes& so_far, float* scores, int64_t keys, float* totals, int64_t width) {
  for (WholeVector<float> part{0}; part.at < block_queries; part.at += lanes<float>) {
    const Vec<float> before = part.load(so_far.largest);
    Vec<float> largest = before;
    for (int64_t key = 0; key < keys; ++key) largest = hn::Max(largest, part.load(scores + key * block_queries));
    const Vec<float> shift = shift_for(largest);
    Vec<float> sum = splat<float>(0);
    for (float* row = scores; row < scores + keys * block_queries; row += block_queries) {
      const Vec<float> term = share_for(part.load(row) - shift);
      part.store(term, row);
      sum = sum + term;
    }
    const Vec<float> fading = share_for(before - shift);
    part.store(largest, so_far.largest);
    part.store(hn::MulAdd(part.load(so_far.sum), fading, sum), so_far.sum);
    for (float* row = totals; row < totals + width * block_queries; row += block_queries)
      part.store(part.load(row) * fading, row);
  }
}

void differentiate(const Softmaxes& whole, const float* centres, float* scores, float* grads, int64_t keys) {
  for (WholeVector<float> part{0}; part.at < block_queries; part.at += lanes<float>) {
    const Vec<float> shift = shift_for(part.load(whole.largest));
    const Vec<float> scale = part.load(whole.sum);
    const Vec<float> centre = part.load(centres);
    for (int64_t at = 0; at < keys * block_queries; at += block_queries) {
      const Vec<float> share = share_for(hn::Min(part.load(scores + at) - shift, splat<float>(0))) * scale;
      part.store(share, scores + at);
      part.store(share * (part.load(grads + at) - centre), grads + at);
    }
  }
}

// What the mask adds to one score.
HWY_INLINE float added_by(const View* mask, const Head& head, int64_t query, int64_t key) {
  if (mask == nullptr) return 0;
  if (mask->dtype != bool_) return head.row(*mask, query)[key * mask->strides[4]];
  return head.row<uint8_t>(*mask, query)[key * mask->strides[4]] != 0 ? 0 : -INFINITY;
}

void attend_one(const Attention& a, const Head& head, int64_t query, float* scores) {
  const int64_t keys = a.is_causal ? std::min(query + 1, a.key.shape[3]) : a.key.shape[3];
  const float* asking = head.row(a.query, query);
  const float* offered = head.row(a.key, 0);
  for (int64_t key = 0; key < keys; ++key, offered += a.key.strides[3]) {
    scores[key] = added_by(a.mask, head, query, key);
    if (scores[key] == -INFINITY) continue;
    Vec<float> sum = splat<float>(0);
    for_each_vector<float>(a.query.shape[4],
                           [&](auto part) HWY_ATTR { sum = hn::MulAdd(part.load(asking), part.load(offered), sum); });
    scores[key] += sum_of_lanes(sum) * a.scale;
  }
  const float largest = row_max(scores, keys);
  const double sum = sum_of_exps(scores, scores, largest == -INFINITY ? 0 : largest, keys);
  const auto scale = static_cast<float>(sum == 0 ? 0 : 1 / sum);
  head.row(a.stats, query)[0] = largest;
  head.row(a.stats, query)[1] = scale;

  float* out = head.row(a.out, query);
  const float* value = head.row(a.value, 0);
  std::fill_n(out, a.out.shape[4], 0.0F);
  for (int64_t key = 0; key < keys; ++key, value += a.value.strides[3]) {
    if (scores[key] == 0) continue;
    const Vec<float> share = splat<float>(scores[key] * scale);
    for_each_vector<float>(a.out.shape[4], [=](auto part) HWY_ATTR {
      part.store(hn::MulAdd(share, part.load(value), part.load(out)), out);
    });
  }
}

bool are_below(const float* data, int64_t rows, int64_t row_step, int64_t width, float limit) {
  const auto is_beyond = [=](Vec<float> x) HWY_ATTR { return hn::Not(hn::Abs(x) < splat<float>(limit)); };
  for (int64_t row = 0; row < rows; ++row) {
    if (find_first(data + row * row_step, width, is_beyond) < width) return false;
  }
  return true;
}

const AttentionLoops* find_loops() {
  static constexpr AttentionLoops loops = {take_scores, differentiate, attend_one, are_below};
  return &loops;
}

}  // namespace
}  // namespace inlay::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace inlay::kernels::cpu {

HWY_EXPORT(find_loops);

const AttentionLoops& attention_loops() { return *HWY_DYNAMIC_DISPATCH(find_loops)(); }

}  // namespace inlay::kernels::cpu
#endif
