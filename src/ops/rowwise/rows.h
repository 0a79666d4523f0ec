// What the ops on rows share. Each has kernels for its result and its first gradient, and the same formulas in ordinary
// ops, for a back end that declines the kernel and for a gradient that is to be differentiated again.
#pragma once

#include "ops/composing.h"

namespace inlay::core {

// A tensor's elements in row-major order, with no history. An undefined tensor gives a null view.
class RowMajor {
 public:
  explicit RowMajor(const Tensor& t) {
    if (!t.defined()) return;
    const Impl& given = impl(t);
    array_ = given.layout.is_row_major() ? Array(given) : given.copy(given.dtype, given.device());
    view_ = array_.view();
  }
  RowMajor(const RowMajor&) = delete;
  RowMajor& operator=(const RowMajor&) = delete;

  operator const kernels::View&() const { return view_; }
  const kernels::View* if_defined() const { return array_.storage ? &view_ : nullptr; }

 private:
  Array array_;
  kernels::View view_;
};

}  // namespace inlay::core
