// Casts of consecutive elements. Only those between float32 and the other floats gain from wider vectors than the
// baseline's, so only they are compiled for each instruction set.
#include "kernels/cpu/targets.h"
#include "kernels/cpu/tile.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/movement/cast.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace inlay::kernels::cpu::HWY_NAMESPACE {
namespace {

template <class To, class From>
void cast(void* out, const void* in, int64_t count) {
  To* __restrict to = static_cast<To*>(out);
  const From* __restrict from = static_cast<const From*>(in);
  for (int64_t i = 0; i < count; ++i) to[i] = convert<To>(from[i]);
}

// See Note [Bool bytes]. The minimum vectorises, where a conversion from bool does not.
template <class To>
void cast_bools(void* out, const void* in, int64_t count) {
  To* __restrict to = static_cast<To*>(out);
  const auto* __restrict from = static_cast<const uint8_t*>(in);
  for (int64_t i = 0; i < count; ++i) to[i] = convert<To>(std::min<uint8_t>(from[i], 1));
}

// Highway's casts of float16 are exact only where they are one instruction.
template <class To, class From>
void cast_float16(void* out, const void* in, int64_t count) {
  int64_t i = 0;
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  namespace hn = hwy::HWY_NAMESPACE;
  const hn::ScalableTag<float> wide;
  const hn::Rebind<hwy::float16_t, decltype(wide)> narrow;
  for (constexpr auto step = static_cast<int64_t>(hn::MaxLanes(wide)); i + step <= count; i += step) {
    if constexpr (std::is_same_v<To, float>) {
      const auto halves = hn::LoadU(narrow, static_cast<const hwy::float16_t*>(in) + i);
      hn::StoreU(hn::PromoteTo(wide, halves), wide, static_cast<float*>(out) + i);
    } else {
      const auto floats = hn::LoadU(wide, static_cast<const float*>(in) + i);
      hn::StoreU(hn::DemoteTo(narrow, floats), narrow, static_cast<hwy::float16_t*>(out) + i);
    }
  }
#endif
  cast<To, From>(static_cast<To*>(out) + i, static_cast<const From*>(in) + i, count - i);
}

Cast find_float_cast(DType to, DType from) {
  if (to == float64 || from == float64) return to == float64 ? cast<double, float> : cast<float, double>;
  if (to == float32) return from == float16 ? cast_float16<float, Half> : cast<float, BFloat16>;
  return to == float16 ? cast_float16<Half, float> : cast<BFloat16, float>;
}

}  // namespace
}  // namespace inlay::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace inlay::kernels::cpu {
namespace {

HWY_EXPORT(find_float_cast);

}  // namespace

Cast find_cast(DType to, DType from) {
  const DType other = to == float32 ? from : to;
  const bool is_of_floats = other == float16 || other == bfloat16 || other == float64;
  if ((to == float32 || from == float32) && is_of_floats) return HWY_DYNAMIC_DISPATCH(find_float_cast)(to, from);
  return with_type(to, [&]<class To>(To) {
    return with_type(from, []<class From>(From) -> Cast {
      if constexpr (std::is_same_v<From, bool>) {
        return HWY_STATIC_DISPATCH(cast_bools)<To>;
      } else {
        using Read = std::conditional_t<std::is_same_v<From, Int4>, int8_t, From>;  // it needs no loops of its own
        return HWY_STATIC_DISPATCH(cast)<To, Read>;
      }
    });
  });
}

}  // namespace inlay::kernels::cpu
#endif
