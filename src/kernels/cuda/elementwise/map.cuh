// Elementwise ops on 16-byte vectors of one dtype. The kernels are instantiated in map_*.cu, which compile in parallel.
#pragma once

#include "kernels/cuda/units.cuh"

namespace inlay::kernels::cuda {

// Operand 0 is the output, and operand j + 1 is input j. An op ignores the inputs that it does not have.
using MapOperands = Elementwise<max_arity + 1>;
using MapTiles = Tiles<max_arity + 1>;
using MapCursor = Cursor<max_arity + 1>;

template <class T>
struct Immediates {
  static Immediates of(std::span<const View> in) {
    Immediates immediates = {};
    for (size_t j = 0; j < in.size(); ++j)
      if (in[j].immediate) immediates.value[j] = load_as<T>(in[j].data, in[j].dtype);
    return immediates;
  }
  T value[max_arity];
};

template <class F, class T>
inline constexpr bool gives_bool = std::is_same_v<ResultOf<F, T>, bool>;
static_assert(gives_bool<op::Less, float>);

// Two vectors of wide elements, or one of narrow ones: enough loads in flight, and few copies of the functor.
template <class T>
inline constexpr int map_units = sizeof(T) >= 4 ? 2 : 1;

template <class F, class T>
__global__ void map_vector(const __grid_constant__ MapTiles tiles, Immediates<Computed<T>> immediates) {
  using C = Computed<T>;
  using Result = std::conditional_t<gives_bool<F, C>, bool, T>;
  constexpr int vector = per_vector<T>;
  constexpr int units = map_units<T>;
  const MapCursor cursor = tiles.cursor();
  if (cursor.units == 0) return;

  // Every load comes before the first conversion. A thread that lacks a unit loads its first one again.
  Pack<T, vector> loaded[max_arity][units] = {};
  for (int j = 0; j < F::arity; ++j) {
    for (int k = 0; k < units; ++k)
      if (!cursor.repeats(j + 1)) loaded[j][k] = Pack<T, vector>::load(cursor.unit(j + 1, k < cursor.units ? k : 0));
    if (cursor.repeats(j + 1) && cursor.at[j + 1] != nullptr)
      immediates.value[j] = convert<C>(load_element<T>(cursor.at[j + 1]));
  }
#pragma unroll
  for (int k = 0; k < units; ++k) {
    Pack<Result, vector> result;
#pragma unroll
    for (int i = 0; i < vector; ++i) {
      const auto input = [&](int j) {
        return cursor.repeats(j + 1) ? immediates.value[j] : convert<C>(loaded[j][k].element[i]);
      };
      result.element[i] = convert<Result>(apply<F>(input(0), input(1), input(2)));
    }
    if (k < cursor.units) result.store(cursor.unit(0, k));
  }
}

// Runs the vector part of an op whose inputs, but for immediates, are all of type T.
template <class T>
void map_vectors(Gpu& gpu, Op op, const MapOperands& operands, std::span<const View> in) {
  with_functor(op, [&](auto functor) {
    using F = decltype(functor);
    if constexpr (computes_in<F, Computed<T>> && !F::takes_mask && !F::is_rare) {
      const MapTiles tiles = operands.vectors(map_units<T>);
      launch(gpu, map_vector<F, T>, tiles.threads(), tiles, Immediates<Computed<T>>::of(in));
    }
  });
}

// The same for a dtype of each family.
void map_float_vectors(Gpu& gpu, DType type, Op op, const MapOperands& operands, std::span<const View> in);
void map_half_vectors(Gpu& gpu, DType type, Op op, const MapOperands& operands, std::span<const View> in);
void map_integer_vectors(Gpu& gpu, DType type, Op op, const MapOperands& operands, std::span<const View> in);

}  // namespace inlay::kernels::cuda
