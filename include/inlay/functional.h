// What PyTorch has in torch.nn.functional, beyond <inlay/nn.h>.
// This header may gain names in a later release.
#pragma once

#include <string_view>
#include <vector>

#include "inlay/tensor.h"

#pragma GCC visibility push(default)
namespace inlay::nn {

/// `sizes` has a pair (before, after) for the last axis, then for the one before it, and so on. A negative size cuts.
/// The mode is "constant", "reflect", "replicate" or "circular".
Tensor pad(const Tensor& x, const std::vector<int64_t>& sizes, std::string_view mode = "constant",
           const Scalar& value = 0, Caller = {});

}  // namespace inlay::nn
#pragma GCC visibility pop
