// Vector forms from glibc's libmvec, which has them on x86-64 from version 2.35, to within 4 units in the last place.
// Compiled once for each instruction set, so the guard toggles.
#if defined(INLAY_LIBMVEC_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INLAY_LIBMVEC_INL_H
#undef INLAY_LIBMVEC_INL_H
#else
#define INLAY_LIBMVEC_INL_H
#endif

#include "kernels/cpu/vectors-inl.h"
#include "kernels/functors.h"

#if (HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2) && defined(__GLIBC__) && __GLIBC_MINOR__ >= 35

// The x86-64 vector function ABI puts the instruction set, the lanes and a "v" for each argument in a symbol's name.
#if HWY_TARGET == HWY_AVX3
#define INLAY_OF_FLOATS "_ZGVeN16"
#define INLAY_OF_DOUBLES "_ZGVeN8"
#else
#define INLAY_OF_FLOATS "_ZGVdN8"
#define INLAY_OF_DOUBLES "_ZGVdN4"
#endif

HWY_BEFORE_NAMESPACE();
namespace inlay::kernels::cpu::HWY_NAMESPACE {

using Floats = decltype(Vec<float>::raw);
using Doubles = decltype(Vec<double>::raw);

// NOLINTBEGIN(bugprone-macro-parentheses)
#define INLAY_UNARY(Functor, name)                              \
  Floats name##_of(Floats) asm(INLAY_OF_FLOATS "v_" #name "f"); \
  Doubles name##_of(Doubles) asm(INLAY_OF_DOUBLES "v_" #name);  \
  template <class V>                                            \
  HWY_INLINE V vector_form(op::Functor, V x, V) {               \
    return V{name##_of(x.raw)};                                 \
  }
#define INLAY_BINARY(Functor, name)                                      \
  Floats name##_of(Floats, Floats) asm(INLAY_OF_FLOATS "vv_" #name "f"); \
  Doubles name##_of(Doubles, Doubles) asm(INLAY_OF_DOUBLES "vv_" #name); \
  template <class V>                                                     \
  HWY_INLINE V vector_form(op::Functor, V a, V b) {                      \
    return V{name##_of(a.raw, b.raw)};                                   \
  }
// NOLINTEND(bugprone-macro-parentheses)

INLAY_UNARY(Exp2, exp2)
INLAY_UNARY(Expm1, expm1)
INLAY_UNARY(Log2, log2)
INLAY_UNARY(Log10, log10)
INLAY_UNARY(Tan, tan)
INLAY_UNARY(Asin, asin)
INLAY_UNARY(Acos, acos)
INLAY_UNARY(Atan, atan)
INLAY_UNARY(Sinh, sinh)
INLAY_UNARY(Cosh, cosh)
INLAY_UNARY(Asinh, asinh)
INLAY_UNARY(Acosh, acosh)
INLAY_UNARY(Atanh, atanh)
INLAY_UNARY(Erfc, erfc)
INLAY_BINARY(Atan2, atan2)
INLAY_BINARY(Hypot, hypot)
INLAY_BINARY(Pow, pow)

}  // namespace inlay::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#undef INLAY_UNARY
#undef INLAY_BINARY
#undef INLAY_OF_FLOATS
#undef INLAY_OF_DOUBLES
#endif
#endif
