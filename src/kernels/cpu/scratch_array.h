// Row-major memory that a kernel needs for the length of a call, with a view of it.
#pragma once

#include <algorithm>

#include "kernels/cpu/backend.h"

namespace inlay::kernels::cpu {

class ScratchArray {
 public:
  // In the shape of `like`.
  ScratchArray(const View& like, DType dtype) : block_(backend(), like.numel() * element_size(dtype)) {
    std::copy_n(like.shape, like.rank, shape_);
    write_row_major_strides(strides_, shape_, like.rank);
    view_ = {block_.data(), dtype, like.rank, shape_, strides_};
  }

  const View& view() const { return view_; }

 private:
  Scratch<std::byte> block_;
  int64_t shape_[max_rank];
  int64_t strides_[max_rank];
  View view_;
};

}  // namespace inlay::kernels::cpu
