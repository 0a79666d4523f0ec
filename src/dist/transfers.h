// The three ways in which tensors of any strides and device travel. Each is one check and one call of a transport, and
// records nothing.
#pragma once

#include <functional>

#include "dist/process_group.h"

namespace inlay::dist {

struct Moved {
  Tensor tensor;        // new and row-major
  bool needs_gradient;  // whether the input does, on any rank
};

bool needs_gradient(const Tensor& x);

// Whether a transport can sum this dtype.
bool is_summed_by_transport(DType dtype);
Moved send_sum(ProcessGroup& process_group, const Tensor& x);
Moved send_from(ProcessGroup& process_group, const Tensor& x, int root);

struct Exchange {
  Tensor result;
  // By rank, this one included: views of the input, and the views of the result that the other side's fill.
  std::vector<Tensor> sends, receives;
  std::string description;
};
// `plan` runs as part of the check, and is given x without its history.
Moved send_blocks(ProcessGroup& process_group, const Tensor& x, const std::function<Exchange(const Tensor& x)>& plan);

}  // namespace inlay::dist
