// The compiled kernels of one GPU, and the choice of which statements get one.
#pragma once

#include <mutex>
#include <optional>
#include <unordered_map>

#include "kernels/cuda/fused/compiled/plan.h"
#include "kernels/cuda/gpu.h"

namespace inlay::kernels::cuda::compiled {

class Cache {
 public:
  explicit Cache(Gpu& gpu) : gpu_(gpu) {}

  // Queues the plan's kernel, if it has one or has now earned one. If not, the caller interprets the statement.
  bool launch(const Plan& plan);

 private:
  using Function = void*;  // the driver's CUfunction

  Function find_or_compile(const Plan& plan);
  Function compile(const Plan& plan);

  Gpu& gpu_;
  std::mutex mutex_;
  bool has_given_up_ = false;
  std::unordered_map<std::string, Function> kernels_;
  std::unordered_map<std::string, int64_t> interpreted_elements_;
};

}  // namespace inlay::kernels::cuda::compiled
