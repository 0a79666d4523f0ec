// The vector loops of attention. Matrices have rows of block_queries, one column for each query, so that a vector holds
// several queries and no sum runs across its lanes.
#pragma once

#include "kernels/cpu/attention/sight.h"

namespace inlay::kernels::cpu {

// A softmax so far: for each query, its largest score and the sum of exp(score - that).
struct Softmaxes {
  alignas(64) float largest[block_queries];
  alignas(64) float sum[block_queries];
};

struct AttentionLoops {
  // Takes in more scores, which become their exponentials. `totals` is scaled as the sums so far are.
  void (*take_scores)(Softmaxes& so_far, float* scores, int64_t keys, float* totals, int64_t width);
  // With whole softmaxes, whose sums are inverted: scores become shares, and the shares' gradients those of the scores.
  void (*differentiate)(const Softmaxes& whole, const float* centres, float* scores, float* grads, int64_t keys);
  // All of attention for one query. It reads no key that is left out. `scores` has room for every key.
  void (*attend_one)(const Attention& attention, const Head& head, int64_t query, float* scores);
  // Whether rows of a view hold only numbers below a limit.
  bool (*are_below)(const float* data, int64_t rows, int64_t row_step, int64_t width, float limit);
};

// Those for the best instruction set that this CPU has.
const AttentionLoops& attention_loops();

}  // namespace inlay::kernels::cpu
