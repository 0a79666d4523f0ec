// What PyTorch has in torch.nn.functional, with its arguments in its order. A tensor that may be None there may be
// undefined here. This header may gain names in a later release.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "inlay/elementwise.h"
#include "inlay/nn.h"
#include "inlay/tensor.h"

#pragma GCC visibility push(default)
namespace inlay::nn {

using inlay::cross_entropy, inlay::dropout, inlay::embedding, inlay::gelu, inlay::layer_norm, inlay::linear;
using inlay::log_softmax, inlay::relu, inlay::sigmoid, inlay::softmax, inlay::tanh;

// ---- Convolution. `x` is [batch, channels, sides...], and may lack the batch. ----

/// One number for each side, or one for them all.
using Sides = Axes;

/// Sides, or "valid" for none, or "same" for as much as keeps the size at a stride of 1.
struct Padding {
  Padding(const Sides& each = 0) : sides(each) {}
  template <detail::AxisNumber First, detail::AxisNumber... Rest>
  Padding(First first, Rest... rest) : sides(first, rest...) {}
  Padding(std::string_view word, Caller = {});
  Padding(const char* word, Caller caller = {}) : Padding(std::string_view(word), caller) {}

  Sides sides;
  bool is_same = false;
};

/// The weight is [output channels, input channels / groups, sides...].
Tensor conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias = {}, const Sides& stride = 1,
              const Padding& padding = {}, const Sides& dilation = 1, int64_t groups = 1, Caller = {});
Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {}, const Sides& stride = 1,
              const Padding& padding = {}, const Sides& dilation = 1, int64_t groups = 1, Caller = {});
Tensor conv3d(const Tensor& x, const Tensor& weight, const Tensor& bias = {}, const Sides& stride = 1,
              const Padding& padding = {}, const Sides& dilation = 1, int64_t groups = 1, Caller = {});

/// The weight is [input channels, output channels / groups, sides...].
Tensor conv_transpose1d(const Tensor& x, const Tensor& weight, const Tensor& bias = {}, const Sides& stride = 1,
                        const Sides& padding = 0, const Sides& output_padding = 0, int64_t groups = 1,
                        const Sides& dilation = 1, Caller = {});
Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {}, const Sides& stride = 1,
                        const Sides& padding = 0, const Sides& output_padding = 0, int64_t groups = 1,
                        const Sides& dilation = 1, Caller = {});
Tensor conv_transpose3d(const Tensor& x, const Tensor& weight, const Tensor& bias = {}, const Sides& stride = 1,
                        const Sides& padding = 0, const Sides& output_padding = 0, int64_t groups = 1,
                        const Sides& dilation = 1, Caller = {});

// ---- Pooling and resizing. An empty stride is the window's size. ----

/// NaN wins, and among ties the first gets the gradient.
Tensor max_pool1d(const Tensor& x, const Sides& window, const Sides& stride = {}, const Sides& padding = 0,
                  const Sides& dilation = 1, bool ceil_mode = false, Caller = {});
Tensor max_pool2d(const Tensor& x, const Sides& window, const Sides& stride = {}, const Sides& padding = 0,
                  const Sides& dilation = 1, bool ceil_mode = false, Caller = {});
Tensor max_pool3d(const Tensor& x, const Sides& window, const Sides& stride = {}, const Sides& padding = 0,
                  const Sides& dilation = 1, bool ceil_mode = false, Caller = {});

Tensor avg_pool1d(const Tensor& x, const Sides& window, const Sides& stride = {}, const Sides& padding = 0,
                  bool ceil_mode = false, bool count_include_pad = true, Caller = {});
Tensor avg_pool2d(const Tensor& x, const Sides& window, const Sides& stride = {}, const Sides& padding = 0,
                  bool ceil_mode = false, bool count_include_pad = true, std::optional<int64_t> divisor = {},
                  Caller = {});
Tensor avg_pool3d(const Tensor& x, const Sides& window, const Sides& stride = {}, const Sides& padding = 0,
                  bool ceil_mode = false, bool count_include_pad = true, std::optional<int64_t> divisor = {},
                  Caller = {});

/// `size` is that of the result.
Tensor adaptive_avg_pool1d(const Tensor& x, const Sides& size, Caller = {});
Tensor adaptive_avg_pool2d(const Tensor& x, const Sides& size, Caller = {});
Tensor adaptive_avg_pool3d(const Tensor& x, const Sides& size, Caller = {});
Tensor adaptive_max_pool1d(const Tensor& x, const Sides& size, Caller = {});
Tensor adaptive_max_pool2d(const Tensor& x, const Sides& size, Caller = {});
Tensor adaptive_max_pool3d(const Tensor& x, const Sides& size, Caller = {});

/// Resizes the axes after the first two, to a size or by factors; the other is empty. The mode is "nearest",
/// "nearest-exact", "linear", "bilinear", "trilinear", "bicubic" or "area".
Tensor interpolate(const Tensor& x, const Sides& size, const std::vector<double>& scale_factor = {},
                   std::string_view mode = "nearest", bool align_corners = false, Caller = {});

/// `sizes` has a pair (before, after) for the last axis, then for the one before it, and so on. A negative size cuts.
/// The mode is "constant", "reflect", "replicate" or "circular".
Tensor pad(const Tensor& x, const std::vector<int64_t>& sizes, std::string_view mode = "constant",
           const Scalar& value = 0, Caller = {});

// ---- Norms. The channels are axis 1. ----

/// In training it uses the statistics of the batch, and moves the running ones, if they are given, towards those.
Tensor batch_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_var, const Tensor& weight = {},
                  const Tensor& bias = {}, bool training = false, double momentum = 0.1, double eps = 1e-5,
                  Caller = {});
Tensor group_norm(const Tensor& x, int64_t groups, const Tensor& weight = {}, const Tensor& bias = {},
                  double eps = 1e-5, Caller = {});
/// Over the last axes, whose sizes are `shape`. By default eps is the epsilon of float32, or of float64 for that dtype.
Tensor rms_norm(const Tensor& x, const Shape& shape, const Tensor& weight = {}, std::optional<double> eps = {},
                Caller = {});
/// x / max(its p-norm along the axis, eps).
Tensor normalize(const Tensor& x, double p = 2, int64_t axis = 1, double eps = 1e-12, Caller = {});
Tensor cosine_similarity(const Tensor& a, const Tensor& b, int64_t axis = 1, double eps = 1e-8, Caller = {});

// ---- Attention and embeddings ----

/// softmax(query @ key.T * scale + mask) @ value, in memory that is linear in the lengths. The three are
/// [..., heads, length, width]; key and value may have fewer heads, each for a group of the query's. The mask is bool,
/// and set where attention is allowed, or is added, and forbids with -infinity. `is_causal` also forbids each key after
/// the query's own place. A row with nothing allowed gives zeros, and what is forbidden reaches nothing, even a NaN.
Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const Tensor& mask = {}, double dropout_p = 0, bool is_causal = false,
                                    std::optional<double> scale = {}, Caller = {});

/// That row of the weight gets no gradient.
Tensor embedding(const Tensor& ids, const Tensor& weight, int64_t padding_idx, Caller = {});
/// As int64. With no number of classes, it is one more than the largest id.
Tensor one_hot(const Tensor& ids, int64_t classes = -1, Caller = {});

// ---- Activations ----

Tensor silu(const Tensor& x, Caller = {});
Tensor mish(const Tensor& x, Caller = {});
Tensor softplus(const Tensor& x, double beta = 1, double threshold = 20, Caller = {});
Tensor logsigmoid(const Tensor& x, Caller = {});
Tensor leaky_relu(const Tensor& x, double negative_slope = 0.01, Caller = {});
Tensor elu(const Tensor& x, double alpha = 1, Caller = {});
Tensor selu(const Tensor& x, Caller = {});
Tensor hardtanh(const Tensor& x, double low = -1, double high = 1, Caller = {});
Tensor relu6(const Tensor& x, Caller = {});
Tensor hardsigmoid(const Tensor& x, Caller = {});
Tensor hardswish(const Tensor& x, Caller = {});
/// The first half along the axis, times the sigmoid of the second.
Tensor glu(const Tensor& x, int64_t axis = -1, Caller = {});

// ---- Losses. The reduction is "mean", "sum" or "none". The two shapes must be the same, since a broadcast between
// them is nearly always a mistake. ----

Tensor mse_loss(const Tensor& x, const Tensor& target, std::string_view reduction = "mean", Caller = {});
Tensor l1_loss(const Tensor& x, const Tensor& target, std::string_view reduction = "mean", Caller = {});
Tensor smooth_l1_loss(const Tensor& x, const Tensor& target, std::string_view reduction = "mean", double beta = 1,
                      Caller = {});
Tensor huber_loss(const Tensor& x, const Tensor& target, std::string_view reduction = "mean", double delta = 1,
                  Caller = {});
/// Of probabilities. Each logarithm is at least -100.
Tensor binary_cross_entropy(const Tensor& x, const Tensor& target, const Tensor& weight = {},
                            std::string_view reduction = "mean", Caller = {});
Tensor binary_cross_entropy_with_logits(const Tensor& x, const Tensor& target, const Tensor& weight = {},
                                        std::string_view reduction = "mean", const Tensor& pos_weight = {},
                                        Caller = {});
/// `x` holds logarithms. The reduction may also be "batchmean".
Tensor kl_div(const Tensor& x, const Tensor& target, std::string_view reduction = "mean", bool log_target = false,
              Caller = {});
/// As cross_entropy for class numbers, but of logarithms of probabilities.
Tensor nll_loss(const Tensor& x, const Tensor& target, const Tensor& weight = {}, int64_t ignore_index = -100,
                std::string_view reduction = "mean", Caller = {});

}  // namespace inlay::nn
#pragma GCC visibility pop
