// Loops over whole vectors and then a partial one. Compiled once for each instruction set, so the guard toggles.
#if defined(INLAY_VECTORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INLAY_VECTORS_INL_H
#undef INLAY_VECTORS_INL_H
#else
#define INLAY_VECTORS_INL_H
#endif

#include "kernels/cpu/targets.h"
// After the line above, which configures it.
#include <hwy/highway.h>

#include <cstdint>

HWY_BEFORE_NAMESPACE();
namespace inlay::kernels::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Vec = hn::Vec<hn::ScalableTag<T>>;
template <class V>
using LaneOf = hn::TFromV<V>;
template <class T>
inline constexpr int64_t lanes = static_cast<int64_t>(hn::MaxLanes(hn::ScalableTag<T>()));

template <class T>
HWY_INLINE Vec<T> splat(double value) {
  return hn::Set(hn::ScalableTag<T>(), static_cast<T>(value));
}

// The elements from `at` that fill a vector.
template <class T>
struct WholeVector {
  static constexpr hn::ScalableTag<T> d{};
  static constexpr int64_t count = lanes<T>;
  int64_t at;

  HWY_INLINE Vec<T> load(const T* row) const { return hn::LoadU(d, row + at); }
  HWY_INLINE void store(Vec<T> v, T* row) const { hn::StoreU(v, d, row + at); }
  HWY_INLINE Vec<T> pad(Vec<T> v, Vec<T> /*beyond*/) const { return v; }
};

// The last few. They go through the same arithmetic as the rest, so an element's place never changes its result.
template <class T>
struct PartialVector {
  static constexpr hn::ScalableTag<T> d{};
  int64_t at;
  int64_t count;

  // The lanes beyond the end are 0.
  HWY_INLINE Vec<T> load(const T* row) const {
#if HWY_TARGET != HWY_AVX3 && HWY_TARGET != HWY_AVX2  // a masked load does not touch the lanes that are left out
    HWY_ALIGN T part[lanes<T>] = {};
    for (int64_t i = 0; i < count; ++i) part[i] = row[at + i];
    return hn::Load(d, part);
#else
    return hn::MaskedLoad(hn::FirstN(d, count), d, row + at);
#endif
  }
  HWY_INLINE void store(Vec<T> v, T* row) const {
#if HWY_MEM_OPS_MIGHT_FAULT
    HWY_ALIGN T part[lanes<T>];
    hn::Store(v, d, part);
    for (int64_t i = 0; i + 1 < lanes<T>; ++i)
      if (i < count) row[at + i] = part[i];
#else
    hn::BlendedStore(v, hn::FirstN(d, count), d, row + at);
#endif
  }
  // Replaces the lanes beyond the end.
  HWY_INLINE Vec<T> pad(Vec<T> v, Vec<T> beyond) const { return hn::IfThenElse(hn::FirstN(d, count), v, beyond); }
};

// Calls body with a WholeVector or PartialVector for each part of `count` elements.
template <class T, class Body>
HWY_INLINE void for_each_vector(int64_t count, const Body& body) {
  int64_t at = 0;
  for (; at + lanes<T> <= count; at += lanes<T>) body(WholeVector<T>{at});
  if constexpr (lanes<T> != 1)
    if (at < count) body(PartialVector<T>{at, count - at});
}

template <class V>
HWY_INLINE LaneOf<V> sum_of_lanes(V v) {
  return hn::GetLane(hn::SumOfLanes(hn::DFromV<V>(), v));
}

}  // namespace inlay::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
