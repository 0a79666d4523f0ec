// A transformer of GPT-2's design, with random weights: the model that char_model trains and the benchmark times.
#pragma once

#include <inlay/inlay.h>

#include <cmath>
#include <vector>

struct TransformerSize {
  int64_t vocabulary, context = 64, width = 64, heads = 4, layers = 2;
};

class Transformer {
  using Tensor = inlay::Tensor;

 public:
  explicit Transformer(const TransformerSize& size, inlay::Device device = {})
      : size_(size),
        device_(device),
        tokens_(random({size.vocabulary, size.width})),
        positions_(random({size.context, size.width})),
        last_norm_(new_norm()) {
    const int64_t width = size.width;
    for (int64_t layer = 0; layer < size.layers; ++layer) {
      blocks_.push_back({new_norm(), new_dense(width, 3 * width), new_dense(width, width), new_norm(),
                         new_dense(width, 4 * width), new_dense(4 * width, width)});
    }
  }

  const std::vector<Tensor>& parameters() const { return parameters_; }

  // From ids of shape [batch, length], the logits of the token that follows each.
  Tensor logits(const Tensor& ids) const {
    const int64_t length = ids.size(1);
    const Tensor future = inlay::ones({length, length}, {.dtype = inlay::bool_, .device = device_}).triu(1);
    Tensor x = embedding(ids, tokens_) + positions_[inlay::Slice(0, length)];
    for (const Block& block : blocks_) {
      x = x + dense(attention(dense(norm(x, block.first_norm), block.qkv), future), block.mix);
      x = x + dense(gelu(dense(norm(x, block.second_norm), block.up), inlay::Approximate::tanh), block.down);
    }
    return linear(norm(x, last_norm_), tokens_);
  }

  // A target of -100 is padding.
  Tensor loss(const Tensor& ids, const Tensor& targets) const {
    return cross_entropy(logits(ids).flatten(0, 1), targets.flatten());
  }

 private:
  struct Layer {
    Tensor weight, bias;
  };
  struct Block {
    Layer first_norm, qkv, mix, second_norm, up, down;
  };

  static Tensor dense(const Tensor& x, const Layer& layer) { return linear(x, layer.weight, layer.bias); }
  Tensor norm(const Tensor& x, const Layer& layer) const {
    return layer_norm(x, {size_.width}, layer.weight, layer.bias);
  }

  Tensor attention(const Tensor& qkv, const Tensor& future) const {
    const auto heads = qkv.reshape({qkv.size(0), qkv.size(1), 3, size_.heads, -1}).permute({2, 0, 3, 1, 4}).unbind();
    const Tensor scores = matmul(heads[0] / std::sqrt(heads[0].size(-1)), heads[1].transpose());
    return matmul(masked_softmax(scores, future), heads[2]).transpose(1, 2).flatten(2);
  }

  Tensor parameter(const Tensor& value) { return parameters_.emplace_back(value.to(device_).requires_grad_()); }
  Tensor random(const inlay::Shape& shape) { return parameter(inlay::randn(shape) / std::sqrt(3 * size_.width)); }
  Layer new_dense(int64_t in, int64_t out) { return {random({out, in}), parameter(inlay::zeros({out}))}; }
  Layer new_norm() { return {parameter(inlay::ones({size_.width})), parameter(inlay::zeros({size_.width}))}; }

  TransformerSize size_;
  inlay::Device device_;
  std::vector<Tensor> parameters_;
  Tensor tokens_, positions_;
  Layer last_norm_;
  std::vector<Block> blocks_;
};
