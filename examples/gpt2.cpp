// Runs a GPT-2 checkpoint, as Hugging Face publishes it, forwards and backwards over a batch of token ids.
//
//   gpt2 MODEL_DIR IDS.npy OUT.safetensors [DEVICE]
//
// MODEL_DIR holds config.json and model.safetensors, and IDS.npy integers of shape [batch, length]. The output has the
// `logits`, the next-token `loss`, and the token embedding's gradient as `wte.grad`, all in float32.
#include <cmath>
#include <iostream>

#include "config.h"

using namespace inlay;
using std::string;

namespace {

// A linear layer whose weight is stored as [in, out].
struct Dense : nn::Module {
  Dense(int64_t in, int64_t out)
      : weight(empty({in, out}, {.device = "meta"})), bias(empty({out}, {.device = "meta"})) {}

  void members(nn::Members& m) override {
    m.parameter("weight", weight);
    m.parameter("bias", bias);
  }
  Tensor operator()(const Tensor& x) const { return linear(x, weight.t(), bias); }

  Tensor weight, bias;
};

struct Block : nn::Module {
  Block(const Config& config, int64_t width, int64_t layer)
      : heads(config.size("num_attention_heads", config.size("n_head", 12))),
        first_norm(width, {.eps = config.get("layer_norm_epsilon", 1e-5)}),
        second_norm(width, {.eps = first_norm.eps}),
        qkv(width, 3 * width),
        mix(width, width),
        up(width, config.size("n_inner", 4 * width)),
        down(up.weight.size(1), width),
        activation(config.activation("activation_function", "gelu_new")) {
    if (width % heads != 0) config.refuse("n_head");
    if (config.flag("scale_attn_weights", true))
      scale /= std::sqrt(static_cast<double>(width) / static_cast<double>(heads));
    if (config.flag("scale_attn_by_inverse_layer_idx", false)) scale /= static_cast<double>(layer + 1);
  }

  void members(nn::Members& m) override {
    m.module("ln_1", first_norm);
    m.module("attn.c_attn", qkv);
    m.module("attn.c_proj", mix);
    m.module("ln_2", second_norm);
    m.module("mlp.c_fc", up);
    m.module("mlp.c_proj", down);
  }

  Tensor operator()(Tensor x) const {
    const Tensor parts = qkv(first_norm(x)).unflatten(-1, {3, heads, -1}).permute({2, 0, 3, 1, 4});
    const Tensor mixed = nn::scaled_dot_product_attention(parts[0], parts[1], parts[2], {}, 0, true, scale);
    x = x + mix(mixed.transpose(1, 2).flatten(2));
    return x + down(activation(up(second_norm(x))));
  }

  int64_t heads;
  double scale = 1;
  nn::LayerNorm first_norm, second_norm;
  Dense qkv, mix, up, down;
  Config::Activation activation;
};

struct GPT2 : nn::Module {
  explicit GPT2(const Config& config)
      : width(config.size("hidden_size", config.size("n_embd", 768))),
        tokens(config.size("vocab_size", 50257), width),
        places(config.size("max_position_embeddings", config.size("n_positions", 1024)), width),
        last_norm(width, {.eps = config.get("layer_norm_epsilon", 1e-5)}),
        head(width, tokens.weight.size(0), false) {
    config.require("pruned_heads", {Config::Json::object()});
    for (int64_t layer = 0; layer < config.size("num_hidden_layers", config.size("n_layer", 12)); ++layer)
      blocks.emplace_back(config, width, layer);
    if (config.flag("tie_word_embeddings", true)) head.weight = tokens.weight;
  }

  void members(nn::Members& m) override {
    m.module("wte", tokens);
    m.module("wpe", places);
    m.modules("h", blocks);
    m.module("ln_f", last_norm);
    m.module("lm_head", head);
  }

  Tensor operator()(const Tensor& ids) const {
    const int64_t length = ids.size(1);
    const int64_t longest = places.weight.size(0);
    if (length > longest)
      throw Error("the ids are " + std::to_string(length) + " long, but the model takes " + std::to_string(longest));
    Tensor x = tokens(ids) + places.weight[Slice(0, length)];
    for (const Block& block : blocks) x = block(x);
    return head(last_norm(x));
  }

  int64_t width;
  nn::Embedding tokens, places;
  std::vector<Block> blocks;
  nn::LayerNorm last_norm;
  nn::Linear head;
};

GPT2 load(const string& folder, Device device) {
  const nn::ShapesOnly shapes_only;
  GPT2 model(Config(folder, "gpt2"));
  // Some checkpoints give the names a prefix, and have masks or cross-attention, which this computation does not use.
  const string prefix = "transformer.";
  nn::State weights;
  for (const auto& [name, weight] : nn::load_weights(folder)) {
    const bool is_unused =
        name.ends_with(".attn.bias") || name.ends_with(".masked_bias") || name.find("cross") != string::npos;
    if (!is_unused) weights[name.starts_with(prefix) ? name.substr(prefix.size()) : name] = weight;
  }
  model.load_state_dict(std::move(weights), {.device = device});
  model.requires_grad_(false);
  return model;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4 && argc != 5) {
    std::cerr << "usage: gpt2 MODEL_DIR IDS.npy OUT.safetensors [DEVICE]\n";
    return 2;
  }
  const Device device = argc == 5 ? argv[4] : "cpu";
  const Tensor ids = load_npy(argv[2], device);
  if (ids.dim() != 2 || ids.numel() == 0 || !is_integer(ids.dtype()))
    throw Error(string(argv[2]) + " must hold token ids: integers of shape [batch, length]");
  const GPT2 model = load(argv[1], device);
  const Tensor wte = model.tokens.weight.requires_grad_();

  const Tensor logits = model(ids);
  const Tensor targets = full_like(ids, -100, {.dtype = int64});  // nothing follows the last token, so it is ignored
  targets[{":", ":-1"}] = ids[{":", "1:"}];
  const Tensor loss = cross_entropy(logits.flatten(0, 1), targets.flatten());
  loss.backward();

  save_safetensors(argv[3], {{"logits", logits}, {"loss", loss}, {"wte.grad", wte.grad()}});
  std::cout << "loss " << loss.item<double>() << ", saved to " << argv[3] << '\n';
} catch (const std::exception& error) {
  std::cerr << "gpt2: " << error.what() << '\n';
  return 1;
}
