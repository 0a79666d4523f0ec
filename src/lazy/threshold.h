// Which results are lazy.
#pragma once

#include <atomic>

#include "tensor/input.h"

namespace inlay::core {

// Negative until it is first needed, when the environment is read.
extern constinit std::atomic<int64_t> threshold_of_fusion;
bool fusion_allows(int64_t numel);

// Whether an op of this thread may give a lazy result with so many elements.
inline bool may_be_lazy(int64_t numel) {
  return numel >= threshold_of_fusion.load(std::memory_order_relaxed) && fusion_allows(numel);
}

// Formulas have no steps for the dtypes that are for storage only, and meta computes nothing.
bool suits_formulas(Inputs inputs, DType result, Device device);

inline bool should_be_lazy(const Shape& shape, DType dtype, Device device, Inputs inputs) {
  int64_t numel = 1;
  for (const int64_t size : shape) {
    if (__builtin_mul_overflow(numel, size, &numel)) return false;
  }
  return may_be_lazy(numel) && suits_formulas(inputs, dtype, device);
}

}  // namespace inlay::core
