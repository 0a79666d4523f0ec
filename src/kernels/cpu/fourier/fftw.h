// FFTW, or any library with its interface and its file names, which is loaded at the first transform. The build does
// not need it, so its few functions are declared here.
#pragma once

#include <memory>

#include "kernels/number.h"

namespace inlay::kernels::cpu {

// So many lines of complex numbers, whose starts lie `pitch` apart.
struct FftwProblem {
  bool operator==(const FftwProblem&) const = default;

  int length;
  int pitch;
  int lines;
  bool is_inverse;
};

// T is float or double. Any number of threads may run one plan at once.
template <class T>
class FftwPlan {
 public:
  // Null if FFTW is not installed, or has no plan for the problem.
  static std::shared_ptr<const FftwPlan> find(const FftwProblem& problem);
  // A plan serves only arrays that are aligned as those that it was made for.
  static bool is_aligned(const void* data) { return reinterpret_cast<uintptr_t>(data) % 16 == 0; }

  explicit FftwPlan(const FftwProblem& problem);
  FftwPlan(const FftwPlan&) = delete;
  FftwPlan& operator=(const FftwPlan&) = delete;
  ~FftwPlan();

  // The two do not overlap.
  void run(Complex<T>* out, const Complex<T>* in) const;

 private:
  void* plan_ = nullptr;
};

}  // namespace inlay::kernels::cpu
