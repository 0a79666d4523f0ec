// The ops that have one form for each number of sides.
#pragma once

#include <optional>

#include "inlay/tensor.h"

namespace inlay::core {

Tensor convolution(int sides, const Tensor& x, const Tensor& weight, const Tensor& bias, const nn::Sides& stride,
                   const nn::Padding& padding, const nn::Sides& dilation, int64_t groups);
Tensor transposed_convolution(int sides, const Tensor& x, const Tensor& weight, const Tensor& bias,
                              const nn::Sides& stride, const nn::Sides& padding, const nn::Sides& output_padding,
                              int64_t groups, const nn::Sides& dilation);

Tensor max_pool(int sides, const Tensor& x, const nn::Sides& window, const nn::Sides& stride, const nn::Sides& padding,
                const nn::Sides& dilation, bool ceil_mode);
Tensor avg_pool(int sides, const Tensor& x, const nn::Sides& window, const nn::Sides& stride, const nn::Sides& padding,
                bool ceil_mode, bool count_include_pad, std::optional<int64_t> divisor);

enum class Taking { mean, largest };
Tensor adaptive_pool(int sides, const Tensor& x, const nn::Sides& size, Taking taking);

}  // namespace inlay::core
