// The inner loops of elementwise ops, over consecutive elements. See Note [Tiles].
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <iterator>

#include "kernels/functors.h"

namespace inlay::kernels::cpu {

// An op of fewer than three operands ignores the others. `out` may be an input whose elements are as wide.
using MapFunction = void (*)(void* out, const void* a, const void* b, const void* c, int64_t count);

struct MapLoop {
  MapFunction run = nullptr;
  // The same with stores that bypass the cache, for an `out` that starts a cache line. Only costly functions have one:
  // their arithmetic then hides the wait for memory.
  MapFunction run_past_cache = nullptr;
  DType result = bool_;
  bool takes_mask = false;
  int cost = 0;  // of one element, as parallel_for counts it

  DType input_dtype(size_t input, DType compute) const { return input == 0 && takes_mask ? bool_ : compute; }
};

const MapLoop& find_loop(Op op, DType compute);
// Each gives an empty loop for what it leaves to the next.
const MapLoop& find_arithmetic_loop(Op op, DType compute);  // what the compiler can vectorise
const MapLoop& find_math_loop(Op op, DType compute);        // transcendental functions of reals, vectorised by hand

// Of the instruction set that these loops use.
int vector_bytes();

// Whether F is a few instructions on a T, with no call.
template <class F, class T>
inline constexpr bool is_arithmetic = !is_complex_v<T> && !F::is_costly;

// F of bools, which are read as bytes, since that vectorises. See Note [Bool bytes].
template <class F>
struct OfBytes : F {
  template <class... Byte>
  INLAY_HD static uint8_t apply(Byte... bytes) {
    return F::apply(std::min<uint8_t>(bytes, 1)...);
  }
};

// The body of a MapFunction, to be inlined into a function that is compiled for some instruction set.
template <class F, class T>
INLAY_HD void apply_each(void* out, const void* a, const void* b, const void* c, int64_t count) {
  // A mask is read as the bytes that it is, which vectorises.
  const auto* first = static_cast<const std::conditional_t<F::takes_mask, uint8_t, T>*>(a);
  const auto* second = static_cast<const T*>(b);
  const auto* third = static_cast<const T*>(c);
  auto* results = static_cast<ResultOf<F, T>*>(out);
#ifndef __clang__
#pragma GCC ivdep
#endif
  for (int64_t i = 0; i < count; ++i)
    results[i] = apply<F>(first[i], F::arity > 1 ? second[i] : T{}, F::arity > 2 ? third[i] : T{});
}

// A loop for each functor and dtype, found in constant time. `Loops::of<F, T>()` gives the function, or null.
template <class Loops>
class MapTable {
 public:
  static const MapLoop& find(Op op, DType compute) {
    static constexpr auto table = rows(op::Functors{});
    return table[static_cast<size_t>(op)][static_cast<size_t>(compute)];
  }

 private:
  using Row = std::array<MapLoop, std::size(detail::dtype_table)>;

  template <class... F>
  static constexpr std::array<Row, sizeof...(F)> rows(op::List<F...> /*functors*/) {
    return {row<F>()...};
  }

  template <class F>
  static constexpr Row row() {
    Row loops{};
    add<F, bool>(loops, bool_);
    add<F, int8_t>(loops, int8);
    add<F, uint8_t>(loops, uint8);
    add<F, int16_t>(loops, int16);
    add<F, int32_t>(loops, int32);
    add<F, int64_t>(loops, int64);
    add<F, float>(loops, float32);
    add<F, double>(loops, float64);
    add<F, Complex<float>>(loops, complex64);
    add<F, Complex<double>>(loops, complex128);
    return loops;
  }

  template <class F, class T>
  static constexpr void add(Row& loops, DType type) {
    if constexpr (computes_in<F, T>) {
      MapLoop& loop = loops[static_cast<size_t>(type)];
      loop.run = Loops::template of<F, T>();
      if constexpr (requires { Loops::template of<F, T, true>(); })
        loop.run_past_cache = Loops::template of<F, T, true>();
      loop.result = std::is_same_v<ResultOf<F, T>, T> ? type : real_dtype(type);
      if (std::is_same_v<ResultOf<F, T>, bool>) loop.result = bool_;
      loop.takes_mask = F::takes_mask;
      loop.cost = static_cast<int>(sizeof(T)) * (is_arithmetic<F, T> ? F::arity + 1 : 12);
    }
  }
};

}  // namespace inlay::kernels::cpu
