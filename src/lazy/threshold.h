// Which results are lazy.
#pragma once

#include <atomic>

#include "tensor/input.h"

namespace inlay::core {

// Negative until it is first needed, when the environment is read.
extern constinit std::atomic<int64_t> threshold_of_fusion;
int64_t known_threshold();

// Whether an op of this thread may give a lazy result with so many elements.
inline bool may_be_lazy(int64_t numel) {
  const int64_t threshold = threshold_of_fusion.load(std::memory_order_relaxed);
  if (numel < threshold || (threshold < 0 && numel < known_threshold())) return false;
  // A result that is likely to be too large for memory should say so at its own line.
  constexpr int64_t most = int64_t{1} << 35;
  const bool is_on = thread_state.fusion && !thread_state.anomaly;  // DetectAnomaly looks at each result
  return numel > 0 && numel < most && is_on;
}

// Formulas have no steps for the dtypes that are for storage only, and meta computes nothing.
inline bool suits_formulas(Inputs inputs, DType result, Device device) {
  for (const Input& input : inputs) {
    const bool has_another_dtype = input.tensor != nullptr && input.tensor->dtype != result;
    if (has_another_dtype && is_storage_only(input.tensor->dtype)) return false;
  }
  return !is_meta(device) && !is_storage_only(result);
}

inline bool should_be_lazy(const Shape& shape, DType dtype, Device device, Inputs inputs) {
  int64_t numel = 1;
  for (const int64_t size : shape) {
    if (__builtin_mul_overflow(numel, size, &numel)) return false;
  }
  return may_be_lazy(numel) && suits_formulas(inputs, dtype, device);
}

}  // namespace inlay::core
