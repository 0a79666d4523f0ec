// What the kernels that take a byte mask share.
#pragma once

#include <optional>

#include "kernels/cuda/units.cuh"

namespace inlay::kernels::cuda {

// Stands in for Tiles in the commonest case, where it halves the instructions of a kernel by having constant strides.
// The operands before the mask are consecutive vectors of V elements, and any after it are one element. The mask is
// consecutive too, and may start again at the start of a warp's range, as a causal mask under a batch does.
template <int N, int Mask, int V>
struct FlatTiles {
  static constexpr int range = warp_size * in_flight;

  static std::optional<FlatTiles> of(const Elementwise<N>& operands, const Tiles<N>& vectors) {
    const Loop<N>& loop = operands.loop();
    const int64_t period = vectors.lines.length;
    if (operands.repeats(Mask) || loop.rank > 2) return std::nullopt;
    if (loop.rank == 2 && (loop.stride[1][Mask] != 0 || loop.size[0] % (range * V) != 0)) return std::nullopt;
    FlatTiles flat = {.count = period * vectors.lines.count, .period = Divider::by(period), .periodic = loop.rank == 2};
    for (int k = 0; k < N; ++k) {
      if (k < Mask && !loop.is_dense(k)) return std::nullopt;
      if (k > Mask && !loop.is_constant(k)) return std::nullopt;
      flat.data[k] = vectors.data[k];
    }
    return flat;
  }
  int64_t threads() const { return ceil_div(count, range) * warp_size; }

  __device__ Cursor<N> cursor() const {
    const int64_t first =
        int64_t{blockIdx.x} * (block_size * in_flight) + (threadIdx.x / warp_size * range + lane_index());
    int64_t laps = first;
    const int64_t in_mask = periodic ? period.split_off(laps) : first;
    const int64_t left = count - first;
    Cursor<N> cursor;
    for (int k = 0; k < N; ++k) {
      int64_t step = 0;
      if (k < Mask) step = vector_bytes;
      if (k == Mask) step = V;
      cursor.at[k] = data[k] + (k == Mask ? in_mask : first) * step;
      cursor.jump[k] = step * warp_size;
    }
    cursor.units = left >= range ? in_flight : (static_cast<int>(left) + warp_size - 1) >> 5;
    return cursor;
  }

  std::byte* data[N];
  int64_t count;
  Divider period;
  bool periodic;
};

// Calls f(unit, tiles) for each part of the operands, the first of which holds Ts.
template <class T, int Mask, int N, class F>
void for_each_masked_part(const Elementwise<N>& operands, F&& f) {
  if (operands.has_vectors()) {
    const Tiles<N> vectors = operands.vectors(in_flight);
    if (const auto flat = FlatTiles<N, Mask, per_vector<T>>::of(operands, vectors)) {
      f(Vector<sizeof(T)>{}, *flat);
    } else {
      f(Vector<sizeof(T)>{}, vectors);
    }
  }
  if (operands.has_singles()) f(Single<T>{}, operands.singles(in_flight));
}

}  // namespace inlay::kernels::cuda
