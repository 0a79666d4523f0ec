// The real or imaginary parts of a complex view, as a view of their own.
#pragma once

#include "kernels/number.h"
#include "kernels/view.h"

namespace inlay::kernels::cpu {

class ComplexPart {
 public:
  // `part` is 0 for the real ones, and 1 for the imaginary ones.
  ComplexPart(const View& whole, int part) : view_(whole) {
    view_.dtype = real_dtype(whole.dtype);
    view_.data += part * view_.width();
    for (int axis = 0; axis < whole.rank; ++axis) strides_[axis] = 2 * whole.strides[axis];
    view_.strides = strides_;
  }
  ComplexPart(const ComplexPart&) = delete;
  ComplexPart& operator=(const ComplexPart&) = delete;

  const View& view() const { return view_; }

 private:
  int64_t strides_[max_rank];
  View view_;
};

}  // namespace inlay::kernels::cpu
