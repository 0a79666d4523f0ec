// The elementwise kernel for any strides and any mix of dtypes. One holds every common functor, and one every rare one.
#pragma once

#include "kernels/cuda/elementwise/map.cuh"

namespace inlay::kernels::cuda {

struct DTypes {
  DType out;
  DType in[max_arity];
};

// A kernel holds its functors once for each unit, so those whose functors are long take few units.
template <class T, bool Rare>
constexpr int units_of() {
  if (Rare || is_complex_v<T>) return 1;
  return std::is_same_v<T, float> ? 4 : 2;
}

// Leaves the result in place of the first input. Every result is exact in the type that it was computed in.
template <class F, bool Rare, class T, int U>
__device__ void apply_if(Op op, T (&x)[max_arity][U]) {
  if constexpr (computes_in<F, T> && F::is_rare == Rare) {
    if (op != op_of<F>) return;
#pragma unroll
    for (int k = 0; k < U; ++k) x[0][k] = convert<T>(apply<F>(convert<FirstInput<F, T>>(x[0][k]), x[1][k], x[2][k]));
  }
}

template <class T, bool Rare, class... F>
__global__ void map_any(const __grid_constant__ MapTiles tiles, Op op, DTypes types, Immediates<T> immediates) {
  constexpr int units = units_of<T, Rare>();
  const MapCursor cursor = tiles.cursor();
  if (cursor.units == 0) return;
  T x[max_arity][units];
#pragma unroll
  for (int j = 0; j < max_arity; ++j) {
    for (T& element : x[j]) element = immediates.value[j];
    if (cursor.at[j + 1] == nullptr) continue;
    with_type(types.in[j], [&](auto tag) {
      for (int k = 0; k < units; ++k)
        x[j][k] = convert<T>(load_element<decltype(tag)>(cursor.unit(j + 1, k < cursor.units ? k : 0)));
    });
  }
  (apply_if<F, Rare>(op, x), ...);
  with_type(types.out, [&](auto tag) {
    for (int k = 0; k < units; ++k)
      if (k < cursor.units) at<decltype(tag)>(cursor.unit(0, k)) = convert<decltype(tag)>(x[0][k]);
  });
}

template <class T, bool Rare, class... F>
auto map_any_of(op::List<F...> /*functors*/) {
  return map_any<T, Rare, F...>;
}

// Runs the part of an op that is not in vectors.
template <bool Rare>
void map_singles(Gpu& gpu, Op op, DType compute, const MapOperands& operands, DTypes types, std::span<const View> in) {
  with_type_of_kind<Rare ? integers | reals : all_kinds>(compute, [&]<class T>(T) {
    if constexpr (std::is_same_v<T, Computed<T>>) {
      const MapTiles tiles = operands.singles(units_of<T, Rare>());
      launch(gpu, map_any_of<T, Rare>(op::Functors{}), tiles.threads(), tiles, op, types, Immediates<T>::of(in));
    }
  });
}

void map_rare_singles(Gpu& gpu, Op op, DType compute, const MapOperands& operands, DTypes types,
                      std::span<const View> in);

}  // namespace inlay::kernels::cuda
