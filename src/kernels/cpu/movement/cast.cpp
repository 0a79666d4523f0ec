// Casts of consecutive elements. Only those between float32 and the other floats gain from wider vectors than the
// baseline's, so only they are compiled for each instruction set. The 18 dtypes make so many pairs that those which
// give the same bits share their loops.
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

Cast find_float_cast(DType other, bool to_float) {
  if (other == float64) return to_float ? cast<float, double> : cast<double, float>;
  if (other == float16) return to_float ? cast_float16<float, Half> : cast_float16<Half, float>;
  return to_float ? cast<float, BFloat16> : cast<BFloat16, float>;
}

}  // namespace
}  // namespace inlay::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace inlay::kernels::cpu {
namespace {

HWY_EXPORT(find_float_cast);

template <class T>
constexpr bool is_narrow_float = is_half_v<T> || is_float8_v<T>;

template <class To, class From>
Cast loop_for();

[[gnu::noinline]] void cast_twice(Cast to_float, Cast from_float, std::byte* out, int64_t out_width,
                                  const std::byte* in, int64_t in_width, int64_t count) {
  constexpr int64_t block = 1024;
  float floats[block];
  for (int64_t at = 0; at < count; at += block) {
    const int64_t length = std::min(block, count - at);
    to_float(floats, in + at * in_width, length);
    from_float(out + at * out_width, floats, length);
  }
}

// A float holds every From, so the two casts round as one would.
template <class To, class From>
void cast_through_float(void* out, const void* in, int64_t count) {
  cast_twice(loop_for<float, From>(), loop_for<To, float>(), static_cast<std::byte*>(out), sizeof(To),
             static_cast<const std::byte*>(in), sizeof(From), count);
}

template <class To, class From>
Cast loop_for() {
  constexpr bool has_float = std::is_same_v<To, float> || std::is_same_v<From, float>;
  using Other = std::conditional_t<std::is_same_v<To, float>, From, To>;
  constexpr bool fits_float = is_narrow_float<From> || (is_narrow_float<To> && sizeof(From) < sizeof(float));
  // An integer wraps into an unsigned type as into a signed one. Only uint64 takes floats that its twin does not.
  constexpr bool is_unsigned = std::is_unsigned_v<To> && !std::is_same_v<To, bool>;
  if constexpr (has_float && (is_half_v<Other> || std::is_same_v<Other, double>)) {
    const DType other = std::is_same_v<Other, double> ? float64 : (std::is_same_v<Other, Half> ? float16 : bfloat16);
    return HWY_DYNAMIC_DISPATCH(find_float_cast)(other, std::is_same_v<To, float>);
  } else if constexpr (std::is_same_v<From, Int4>) {
    return loop_for<To, int8_t>();
  } else if constexpr (is_unsigned && (std::is_integral_v<From> || sizeof(To) < sizeof(uint64_t))) {
    return loop_for<std::make_signed_t<To>, From>();
  } else if constexpr (fits_float && !has_float && !std::is_same_v<To, From>) {
    return cast_through_float<To, From>;
  } else if constexpr (std::is_same_v<From, bool>) {
    return HWY_STATIC_DISPATCH(cast_bools)<To>;
  } else {
    return HWY_STATIC_DISPATCH(cast)<To, From>;
  }
}

}  // namespace

Cast find_cast(DType to, DType from) {
  return with_type(
      to, [&]<class To>(To) { return with_type(from, []<class From>(From) { return loop_for<To, From>(); }); });
}

}  // namespace inlay::kernels::cpu
#endif
