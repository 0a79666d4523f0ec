// A transformer of GPT-2's design, with random weights: the model that char_model trains and the benchmark times.
#pragma once

#include <inlay/all.h>

#include <cmath>
#include <vector>

namespace transformer {

using namespace inlay;

struct Size {
  int64_t vocabulary;
  int64_t context = 64;
  int64_t width = 64;
  int64_t heads = 4;
  int64_t layers = 2;
};

struct Block : nn::Module {
  explicit Block(const Size& s)
      : norm(s.width),
        attention(s.width, s.heads, {.batch_first = true}),
        mlp{nn::LayerNorm(s.width), nn::Linear(s.width, 4 * s.width),
            [](const Tensor& x) { return gelu(x, Approximate::tanh); }, nn::Linear(4 * s.width, s.width)} {}

  void members(nn::Members& m) override {
    m.module("norm", norm);
    m.module("attention", attention);
    m.module("mlp", mlp);
  }

  Tensor operator()(Tensor x) const {
    x = x + attention(norm(x), {.is_causal = true});
    return x + mlp(x);
  }

  nn::LayerNorm norm;
  nn::MultiheadAttention attention;
  nn::Sequential mlp;
};

struct Model : nn::Module {
  explicit Model(const Size& s)
      : tokens(small({s.vocabulary, s.width})), places(small({s.context, s.width})), norm(s.width) {
    for (int64_t layer = 0; layer < s.layers; ++layer) blocks.push_back(Block(s));
  }

  static Tensor small(const Shape& shape) { return (randn(shape) / std::sqrt(3 * shape[1])).requires_grad_(); }

  void members(nn::Members& m) override {
    m.parameter("tokens", tokens);
    m.parameter("places", places);
    m.module("blocks", blocks);
    m.module("norm", norm);
  }

  // From ids of shape [batch, length], the logits of the token that follows each.
  Tensor operator()(const Tensor& ids) const {
    return linear(norm(blocks(embedding(ids, tokens) + places[Slice(0, ids.size(1))])), tokens);
  }

  // A target of -100 is padding.
  Tensor loss(const Tensor& ids, const Tensor& targets) const {
    return cross_entropy((*this)(ids).flatten(0, 1), targets.flatten());
  }

  Tensor tokens, places;
  nn::Sequential blocks;
  nn::LayerNorm norm;
};

}  // namespace transformer
