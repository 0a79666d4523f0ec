// The inner loops of reductions.
#pragma once

#include <cstdint>

#include "kernels/cpu/tile.h"
#include "kernels/reduction.h"

namespace inlay::kernels::cpu {

// Note [Order of a sum]. A row of floats is added up in float64, by so many vectors that take its terms in turn: the
// chains. What is left over joins them afterwards. So the chains and that rest, as a short row, have the same sum as
// the whole, bit for bit, which lets an emitted loop do the first part.
inline constexpr int sum_chains = 4;

inline constexpr int reduction_prefetch_distance = 8192;  // in bytes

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
  enum class Sum { of_other, of_terms, of_squares } sum = Sum::of_other;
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
