// The usual modules. Their members have PyTorch's names, and start from its distributions, in the default dtype on
// the CPU.
#pragma once

#include "inlay/functional.h"
#include "inlay/module.h"

#pragma GCC visibility push(default)
namespace inlay::nn {

struct Linear : Module {
  Linear(int64_t in_features, int64_t out_features, bool has_bias = true, Caller = {});
  Tensor operator()(const Tensor& x, Caller caller = {}) const { return linear(x, weight, bias, caller); }
  void members(Members& members) override;
  std::string label() const override;

  Tensor weight, bias;
};

struct Embedding : Module {
  /// The row `padding` starts as zeros, and gets no gradient.
  Embedding(int64_t count, int64_t width, std::optional<int64_t> padding = {}, Caller = {});
  Tensor operator()(const Tensor& ids, Caller = {}) const;
  void members(Members& members) override;
  std::string label() const override;

  Tensor weight;
  std::optional<int64_t> padding_idx;
};

struct ConvOptions {
  Sides stride = 1;
  Padding padding = {};
  Sides output_padding = 0;  ///< only for a transposed one
  Sides dilation = 1;
  int64_t groups = 1;
  bool bias = true;
};

/// What the six below share.
class Convolution : public Module {
 public:
  Tensor operator()(const Tensor& x, Caller = {}) const;
  void members(Members& members) override;
  std::string label() const override;

  Tensor weight, bias;

 protected:
  Convolution(int sides, bool is_transposed, int64_t in_channels, int64_t out_channels, const Sides& taps,
              const ConvOptions& options, Caller caller);

 private:
  int sides_;
  bool is_transposed_;
  ConvOptions options_;
};

template <int SideCount, bool IsTransposed>
struct ConvolutionOf : Convolution {
  ConvolutionOf(int64_t in_channels, int64_t out_channels, const Sides& kernel_size, const ConvOptions& options = {},
                Caller caller = {})
      : Convolution(SideCount, IsTransposed, in_channels, out_channels, kernel_size, options, caller) {}
};
using Conv1d = ConvolutionOf<1, false>;
using Conv2d = ConvolutionOf<2, false>;
using Conv3d = ConvolutionOf<3, false>;
using ConvTranspose1d = ConvolutionOf<1, true>;
using ConvTranspose2d = ConvolutionOf<2, true>;
using ConvTranspose3d = ConvolutionOf<3, true>;

struct BatchNormOptions {
  double eps = 1e-5;
  double momentum = 0.1;
  bool affine = true;
  bool track_running_stats = true;
};

/// For any number of sides.
struct BatchNorm : Module {
  explicit BatchNorm(int64_t channels, const BatchNormOptions& settings = {}, Caller = {});
  Tensor operator()(const Tensor& x, Caller = {}) const;
  void members(Members& members) override;

  BatchNormOptions options;
  Tensor weight, bias, running_mean, running_var, num_batches_tracked;
};
using BatchNorm1d = BatchNorm;
using BatchNorm2d = BatchNorm;
using BatchNorm3d = BatchNorm;

struct NormOptions {
  double eps = 1e-5;
  bool affine = true;
  bool bias = true;
};

struct LayerNorm : Module {
  explicit LayerNorm(const Sides& last_sizes, const NormOptions& options = {}, Caller = {});
  Tensor operator()(const Tensor& x, Caller caller = {}) const {
    return layer_norm(x, shape, weight, bias, eps, caller);
  }
  void members(Members& members) override;

  Shape shape;
  double eps;
  Tensor weight, bias;
};

struct GroupNorm : Module {
  GroupNorm(int64_t group_count, int64_t channels, const NormOptions& options = {}, Caller = {});
  Tensor operator()(const Tensor& x, Caller caller = {}) const {
    return group_norm(x, groups, weight, bias, eps, caller);
  }
  void members(Members& members) override;

  int64_t groups;
  double eps;
  Tensor weight, bias;
};

struct RMSNorm : Module {
  explicit RMSNorm(const Sides& last_sizes, std::optional<double> epsilon = {}, bool affine = true, Caller = {});
  Tensor operator()(const Tensor& x, Caller caller = {}) const { return rms_norm(x, shape, weight, eps, caller); }
  void members(Members& members) override;

  Shape shape;
  std::optional<double> eps;
  Tensor weight;
};

struct Dropout : Module {
  explicit Dropout(double probability = 0.5) : p(probability) {}
  Tensor operator()(const Tensor& x, Caller caller = {}) const { return dropout(x, p, is_training(), caller); }

  double p;
};

/// For a Sequential, where a lambda serves for any other function.
struct ReLU : Module {
  Tensor operator()(const Tensor& x, Caller caller = {}) const { return relu(x, caller); }
};
struct GELU : Module {
  Tensor operator()(const Tensor& x, Caller caller = {}) const { return gelu(x, Approximate::none, caller); }
};
struct SiLU : Module {
  Tensor operator()(const Tensor& x, Caller caller = {}) const { return silu(x, caller); }
};

struct Tanh : Module {
  Tensor operator()(const Tensor& x, Caller caller = {}) const { return tanh(x, caller); }
};
struct Sigmoid : Module {
  Tensor operator()(const Tensor& x, Caller caller = {}) const { return sigmoid(x, caller); }
};

struct RecurrentOptions {
  int64_t num_layers = 1;
  bool bias = true;
  bool batch_first = false;  ///< whether inputs are [batch, length, width], rather than [length, batch, width]
  double dropout = 0;        ///< between layers
  bool bidirectional = false;
  int64_t proj_size = 0;  ///< only for an LSTM: the width to which its output is projected
};

/// A step that the lengths or the mask leave out keeps the state, gives zeros, and may hold anything, even NaN.
struct RecurrentInputs {
  Tensor h0 = {};       ///< [layers * directions, batch, width]; zeros by default
  Tensor c0 = {};       ///< only for an LSTM
  Tensor lengths = {};  ///< [batch] integers: how many steps of each sequence count
  Tensor mask = {};     ///< bool, in the input's shape without the width: set where a step counts
};

/// What LSTM and GRU share. An input may lack the batch.
class Recurrent : public Module {
 public:
  /// Those of one layer in one direction.
  struct Weights {
    Tensor weight_ih, weight_hh, bias_ih, bias_hh, weight_hr;
  };

  void members(Members& members) override;
  std::string label() const override;

  std::vector<Weights> weights;  ///< by layer, and then by direction

 protected:
  Recurrent(bool is_lstm, int64_t input_size, int64_t hidden_size, const RecurrentOptions& options, Caller caller);
  // The output, the last h, and for an LSTM the last c.
  std::vector<Tensor> run(const Tensor& x, const RecurrentInputs& inputs, Caller caller) const;

 private:
  const char* name() const { return is_lstm_ ? "LSTM" : "GRU"; }

  bool is_lstm_;
  int64_t input_size_, hidden_size_;
  RecurrentOptions options_;
};

struct LSTM : Recurrent {
  struct Result {
    Tensor output, h_n, c_n;
  };
  LSTM(int64_t input_size, int64_t hidden_size, const RecurrentOptions& options = {}, Caller caller = {})
      : Recurrent(true, input_size, hidden_size, options, caller) {}
  /// The last layer's output at every step, and every layer's state after the last step that counts.
  Result operator()(const Tensor& x, const RecurrentInputs& inputs = {}, Caller = {}) const;
};

struct GRU : Recurrent {
  struct Result {
    Tensor output, h_n;
  };
  GRU(int64_t input_size, int64_t hidden_size, const RecurrentOptions& options = {}, Caller caller = {})
      : Recurrent(false, input_size, hidden_size, options, caller) {}
  /// The last layer's output at every step, and every layer's state after the last step that counts.
  Result operator()(const Tensor& x, const RecurrentInputs& inputs = {}, Caller = {}) const;
};

struct AttentionOptions {
  double dropout = 0;
  bool bias = true;
  bool batch_first = false;  ///< whether inputs are [batch, length, width], rather than [length, batch, width]
};

/// As in PyTorch, and unlike in scaled_dot_product_attention, a bool here is set where attention is forbidden.
struct AttentionMasks {
  Tensor key_padding_mask = {};  ///< [batch, keys]
  Tensor attn_mask = {};         ///< [queries, keys], or [batch * heads, queries, keys]
  bool is_causal = false;
};

struct MultiheadAttention : Module {
  MultiheadAttention(int64_t width, int64_t head_count, const AttentionOptions& settings = {}, Caller = {});
  /// The inputs may lack the batch. It gives no weights of attention, since it never holds them.
  Tensor operator()(const Tensor& query, const Tensor& key, const Tensor& value, const AttentionMasks& masks = {},
                    Caller = {}) const;
  Tensor operator()(const Tensor& x, const AttentionMasks& masks = {}, Caller caller = {}) const {
    return (*this)(x, x, x, masks, caller);
  }
  void members(Members& members) override;

  int64_t heads;
  AttentionOptions options;
  Tensor in_proj_weight, in_proj_bias;
  Linear out_proj;
};

}  // namespace inlay::nn
#pragma GCC visibility pop
