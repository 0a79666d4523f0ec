// The inner loops of reductions.
#pragma once

#include <cstdint>

#include "kernels/cpu/tile.h"
#include "kernels/reduction.h"

namespace inlay::kernels::cpu {

// Running results, one for each output of a group.
struct Totals {
  void* values;
  int64_t* positions;  // of the extremes, where those are wanted
};

struct Reducer {
  // Folds in a tile of `input` elements with a step of 1. The first that is folded into each total has `position`.
  using Fold = void (*)(const Totals& totals, const Tile& in, int64_t width, int64_t height, int64_t position);

  DType input;
  DType total;
  bool gives_position;
  void (*start)(const Totals& totals, int64_t count);
  Fold along;   // each row into one total
  Fold across;  // each column into one total
};

// Each is for elements of a real dtype.
Reducer sum_reducer(DType type);
Reducer extreme_reducer(Extreme extreme, DType type);
// For a floating dtype.
Reducer product_reducer(DType type);
// Sums the squares of float32 elements, in float64.
Reducer squares_reducer();

// Sums float64 elements times this, where their plain sum would overflow.
inline constexpr double shrink_factor = 0x1p-64;
Reducer shrunk_sum_reducer();

}  // namespace inlay::kernels::cpu
