// What the kernels on rows share. Compiled once for each instruction set, so the guard toggles.
#if defined(INLAY_ROWS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INLAY_ROWS_INL_H
#undef INLAY_ROWS_INL_H
#else
#define INLAY_ROWS_INL_H
#endif

#include <algorithm>
#include <cmath>

#include "kernels/cpu/cache_bypass.h"
#include "kernels/cpu/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace inlay::kernels::cpu::HWY_NAMESPACE {

// For a pass that works on a row in the cache, and would leave the memory idle.
template <class T, class Part>
HWY_INLINE void prefetch_next_row(const T* row, Part part, int64_t length) {
  prefetch_ahead_of(row + part.at, 1, length * sizeof(T));
}

// The sum of term(part) over the parts of a row. Short ranges are added up as doubles, so any length is accurate.
template <class T, class Term>
HWY_INLINE double row_sum(int64_t length, const Term& term) {
  constexpr int64_t range = 128 * lanes<T>;
  double total = 0;
  Vec<T> sum = splat<T>(0);
  int64_t at = 0;
  while (true) {
    const int64_t end = std::min(length, at + range);
    for (; at + lanes<T> <= end; at += lanes<T>) sum = sum + term(WholeVector<T>{at});
    if (end == length) break;
    total += sum_of_lanes(sum);
    sum = splat<T>(0);
  }
  if (const PartialVector<T> rest{at, length - at}; rest.count > 0) sum = sum + rest.pad(term(rest), splat<T>(0));
  return total + sum_of_lanes(sum);
}

// It may or may not be a NaN that the row holds.
template <class T>
HWY_INLINE T row_max(const T* row, int64_t length) {
  const Vec<T> lowest = splat<T>(-HUGE_VAL);
  Vec<T> most = lowest;
  for_each_vector<T>(length, [&](auto part) HWY_ATTR { most = hn::Max(most, part.pad(part.load(row), lowest)); });
  return hn::GetLane(hn::MaxOfLanes(hn::ScalableTag<T>(), most));
}

// The place of the first element for which test(vector) is set; `length` if there is none.
template <class T, class Test>
HWY_INLINE int64_t find_first(const T* row, int64_t length, const Test& test) {
  const hn::ScalableTag<T> d;
  int64_t at = 0;
  for (; at + lanes<T> <= length; at += lanes<T>) {
    const auto found = test(WholeVector<T>{at}.load(row));
    if (!hn::AllFalse(d, found)) return at + hn::FindFirstTrue(d, found);
  }
  const intptr_t lane = hn::FindFirstTrue(d, test(PartialVector<T>{at, length - at}.load(row)));
  return lane >= 0 ? std::min<int64_t>(at + lane, length) : length;
}

template <class T>
HWY_INLINE bool is_all_zero(const T* row, int64_t length) {
  return find_first(row, length, [](Vec<T> x) HWY_ATTR { return hn::Not(x == splat<T>(0)); }) == length;
}

// The sum of exp(in - shift), whose terms also go to `out` unless it is null.
template <class T>
HWY_NOINLINE double sum_of_exps(T* out, const T* in, T shift, int64_t length) {
  return row_sum<T>(length, [=](auto part) HWY_ATTR {
    const Vec<T> term = math::exp(part.load(in) - splat<T>(shift));
    if (out != nullptr) {
      prefetch_next_row(in, part, length);
      prefetch_next_row(out, part, length);
      part.store(term, out);
    }
    return term;
  });
}

// The same without one entry. See Note [Nearly certain].
template <class T>
HWY_NOINLINE double sum_of_other_exps(const T* in, int64_t left_out, T shift, int64_t length) {
  const hn::ScalableTag<T> d;
  return row_sum<T>(length, [=](auto part) HWY_ATTR {
    const Vec<T> term = math::exp(part.load(in) - splat<T>(shift));
    const int64_t lane = left_out - part.at;
    if (lane < 0 || lane >= lanes<T>) return term;
    return hn::IfThenZeroElse(hn::Iota(d, 0) == splat<T>(static_cast<double>(lane)), term);
  });
}

}  // namespace inlay::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
