// Elementwise loops that the compiler vectorises from the functors, once for each instruction set.
#include "kernels/cpu/elementwise/loops.h"
#include "kernels/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/elementwise/arithmetic_loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace inlay::kernels::cpu::HWY_NAMESPACE {
namespace {

template <class F, class T>
void run(void* out, const void* a, const void* b, const void* c, int64_t count) {
  apply_each<F, T>(out, a, b, c, count);
}

template <class F, class... Others>
constexpr bool is_one_of = (std::is_same_v<F, Others> || ...);

#if HWY_TARGET == HWY_AVX3
// The compiler narrows each vector of answers in steps. Joining their bits first takes half the time.
template <class F>
void compare_floats(void* out, const void* a, const void* b, const void* /*c*/, int64_t count) {
  constexpr int predicate = std::is_same_v<F, op::Less>        ? _CMP_LT_OQ
                            : std::is_same_v<F, op::LessEqual> ? _CMP_LE_OQ
                            : std::is_same_v<F, op::Equal>     ? _CMP_EQ_OQ
                                                               : _CMP_NEQ_UQ;
  const auto* left = static_cast<const float*>(a);
  const auto* right = static_cast<const float*>(b);
  auto* answers = static_cast<uint8_t*>(out);
  int64_t i = 0;
  for (; i + 64 <= count; i += 64) {
    __mmask16 bits[4];
    for (int k = 0; k < 4; ++k)
      bits[k] = _mm512_cmp_ps_mask(_mm512_loadu_ps(left + i + 16 * k), _mm512_loadu_ps(right + i + 16 * k), predicate);
    const __mmask64 all = _mm512_kunpackd(_mm512_kunpackw(bits[3], bits[2]), _mm512_kunpackw(bits[1], bits[0]));
    _mm512_storeu_si512(answers + i, _mm512_maskz_set1_epi8(all, 1));
  }
  if (i < count) run<F, float>(answers + i, left + i, right + i, nullptr, count - i);
}
#else
template <class F>
constexpr MapFunction compare_floats = run<F, float>;
#endif

// No CPU divides integers in vectors. But below 2^53 a quotient of doubles has the same whole part.
template <class F, class T>
void run_division(void* out, const void* a, const void* b, const void* /*c*/, int64_t count) {
  constexpr int64_t block = 512;
  constexpr auto limit = static_cast<T>(std::min<int64_t>(std::numeric_limits<T>::max(), int64_t{1} << 52));
  for (int64_t first = 0; first < count; first += block) {
    const int64_t length = std::min(block, count - first);
    const T* dividends = static_cast<const T*>(a) + first;
    const T* divisors = static_cast<const T*>(b) + first;
    T* results = static_cast<T*>(out) + first;
    T unsuitable = 0;
    for (int64_t i = 0; i < length; ++i)
      unsuitable |= (dividends[i] < -limit) | (dividends[i] > limit) | (divisors[i] == 0);
    if (unsuitable != 0) {
      apply_each<F, T>(results, dividends, divisors, nullptr, length);
      continue;
    }
    for (int64_t i = 0; i < length; ++i) {
      const auto quotient = static_cast<T>(static_cast<double>(dividends[i]) / static_cast<double>(divisors[i]));
      const T remainder = dividends[i] - quotient * divisors[i];
      const T excess = (remainder != 0) & ((remainder ^ divisors[i]) < 0) ? 1 : 0;
      if constexpr (std::is_same_v<F, op::Fmod>) results[i] = remainder;
      if constexpr (std::is_same_v<F, op::Remainder>) results[i] = remainder + (excess != 0 ? divisors[i] : 0);
      if constexpr (std::is_same_v<F, op::FloorDivide>) results[i] = quotient - excess;
    }
  }
}

struct Loops {
  // Types share a loop wherever they give the same bits.
  template <class F, class T>
  static constexpr MapFunction of() {
    constexpr bool bitwise = is_one_of<F, op::And, op::Or, op::Xor>;
    constexpr bool signless =
        bitwise || is_one_of<F, op::Add, op::Sub, op::Mul, op::Neg, op::Equal, op::NotEqual, op::Select>;
    if constexpr (is_one_of<F, op::Fmod, op::Remainder, op::FloorDivide> && is_one_of<T, int32_t, int64_t>) {
      return run_division<F, T>;
    } else if constexpr (is_one_of<F, op::Less, op::LessEqual, op::Equal, op::NotEqual> && std::is_same_v<T, float>) {
      return compare_floats<F>;
    } else if constexpr (!is_arithmetic<F, T>) {
      return nullptr;
    } else if constexpr (std::is_same_v<T, bool>) {
      return run<OfBytes<std::conditional_t<std::is_same_v<F, op::Add>, op::Or, F>>, uint8_t>;
    } else if constexpr (std::is_same_v<T, int8_t> && signless) {
      return run<F, uint8_t>;
    } else {
      return run<F, T>;
    }
  }
};

const MapLoop* find_loop(Op op, DType compute) { return &MapTable<Loops>::find(op, compute); }
int bytes_of_a_vector() { return HWY_MAX_BYTES; }

}  // namespace
}  // namespace inlay::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace inlay::kernels::cpu {

HWY_EXPORT(find_loop);
HWY_EXPORT(bytes_of_a_vector);

int vector_bytes() { return HWY_DYNAMIC_DISPATCH(bytes_of_a_vector)(); }

const MapLoop& find_arithmetic_loop(Op op, DType compute) { return *HWY_DYNAMIC_DISPATCH(find_loop)(op, compute); }

}  // namespace inlay::kernels::cpu
#endif
