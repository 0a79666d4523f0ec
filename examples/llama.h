// The Llama family, as Hugging Face's LlamaForCausalLM: the model that llama.cpp runs and the benchmark times.
#pragma once

#include <cmath>
#include <numbers>

#include "config.h"

namespace llama {

using namespace inlay;

struct Sizes {
  explicit Sizes(const Config& config)
      : width(config.size("hidden_size", 4096)),
        heads(config.size("num_attention_heads", 32)),
        shared_heads(config.size("num_key_value_heads", heads)),
        head_width(config.size("head_dim", width / heads)) {
    if (heads % shared_heads != 0) config.refuse("num_key_value_heads");
    if (head_width % 2 != 0) config.refuse("head_dim");
  }

  int64_t width;
  int64_t heads;
  int64_t shared_heads;  // of the keys and values
  int64_t head_width;
};

// The angle by which each pair of a head's features turns from one place to the next.
inline Tensor rotary_speeds(const Config& config, int64_t head_width) {
  // transformers 5 has these settings under one name, and earlier versions under another.
  const bool has_older_name = !config.get("rope_scaling", Config::Json::object_t()).empty();
  const std::string rope = has_older_name ? "rope_scaling/" : "rope_parameters/";
  config.require(rope + "full_attention", {nullptr});  // settings for each type of layer
  for (const std::string& prefix : {std::string(), rope}) config.require(prefix + "partial_rotary_factor", {1});
  for (const char* name : {"rope_type", "type"}) config.require(rope + name, {"default", "linear", "llama3"});
  const auto type = config.get(rope + "rope_type", config.get<std::string>(rope + "type", "default"));
  const double base = config.get(rope + "rope_theta", config.get("rope_theta", 1e4));
  Tensor speeds = 1 / pow(base, arange(0, head_width, 2, {.dtype = float32}) / head_width);
  if (type == "default") return speeds;
  const double factor = config.get(rope + "factor", 0.0);
  if (factor <= 0) config.refuse(rope + "factor");
  Tensor slowed = speeds / factor;
  if (type == "linear") return slowed;

  // Llama 3 slows only the pairs that made few turns over the length that it was first trained on.
  const std::string original = "original_max_position_embeddings";
  const int64_t length =
      config.size(original, config.size(rope + original, config.size("max_position_embeddings", 2048)));
  const double few = config.get(rope + "low_freq_factor", 1.0);
  const double many = config.get(rope + "high_freq_factor", 4.0);
  if (few <= 0) config.refuse(rope + "low_freq_factor");
  if (many < few) config.refuse(rope + "high_freq_factor");
  const Tensor turns = speeds * length / (2 * std::numbers::pi);
  return slowed.lerp(speeds, ((turns - few) / (many - few)).clamp(0, 1));
}

// The places of the tokens that a call is given, and what attention needs to know of them.
struct Places {
  Places(int64_t start, int64_t count, const Tensor& speeds, const Options& like) : first(start), end(start + count) {
    const Tensor angles = outer(arange(first, end, {.dtype = float32}), speeds).to(*like.device);
    cosines = cat({angles, angles}, 1).cos().to(*like.dtype);
    sines = cat({-angles, angles}, 1).sin().to(*like.dtype);
    if (first > 0 && count > 1) allowed = ones({count, end}, {bool_, like.device}).tril(first);
  }

  Tensor rotated(const Tensor& x) const { return x * cosines + x.roll(x.size(-1) / 2, -1) * sines; }

  int64_t first;
  int64_t end;
  Tensor cosines;
  Tensor sines;
  Tensor allowed;  // undefined if the first tokens are given, or just one
};

struct Attention : nn::Module {
  Attention(const Sizes& s, bool has_bias)
      : head_width(s.head_width),
        q_proj(s.width, s.heads * s.head_width, has_bias),
        k_proj(s.width, s.shared_heads * s.head_width, has_bias),
        v_proj(s.width, s.shared_heads * s.head_width, has_bias),
        o_proj(s.heads * s.head_width, s.width, has_bias) {}

  void members(nn::Members& m) override {
    m.module("q_proj", q_proj);
    m.module("k_proj", k_proj);
    m.module("v_proj", v_proj);
    m.module("o_proj", o_proj);
  }

  // The cache is [keys or values, batch, heads, place, head width].
  Tensor operator()(const Tensor& x, const Places& places, const Tensor& cache) const {
    const auto by_head = [&](const Tensor& t) { return t.unflatten(-1, {-1, head_width}).transpose(1, 2); };
    cache[{0, ":", ":", Slice(places.first, places.end)}] = places.rotated(by_head(k_proj(x)));
    cache[{1, ":", ":", Slice(places.first, places.end)}] = by_head(v_proj(x));
    const Tensor known = cache[{Ellipsis, Slice(0, places.end), ":"}];
    const Tensor mixed = nn::scaled_dot_product_attention(places.rotated(by_head(q_proj(x))), known[0], known[1],
                                                          places.allowed, 0, places.first == 0);
    return o_proj(mixed.transpose(1, 2).flatten(2));
  }

  int64_t head_width;
  nn::Linear q_proj, k_proj, v_proj, o_proj;
};

struct Layer : nn::Module {
  Layer(const Config& config, const Sizes& sizes, int64_t inner, bool mlp_has_bias)
      : attention(sizes, config.flag("attention_bias", false)),
        first_norm(sizes.width, config.get("rms_norm_eps", 1e-6)),
        second_norm(sizes.width, first_norm.eps),
        gate(sizes.width, inner, mlp_has_bias),
        up(sizes.width, inner, mlp_has_bias),
        down(inner, sizes.width, mlp_has_bias),
        activation(config.activation("hidden_act", "silu")) {}

  void members(nn::Members& m) override {
    m.module("self_attn", attention);
    m.module("input_layernorm", first_norm);
    m.module("post_attention_layernorm", second_norm);
    m.module("mlp.gate_proj", gate);
    m.module("mlp.up_proj", up);
    m.module("mlp.down_proj", down);
  }

  Tensor operator()(Tensor x, const Places& places, const Tensor& cache) const {
    x = x + attention(first_norm(x), places, cache);
    const Tensor normal = second_norm(x);
    return x + down(activation(gate(normal)) * up(normal));
  }

  Attention attention;
  nn::RMSNorm first_norm, second_norm;
  nn::Linear gate, up, down;
  Config::Activation activation;
};

struct Model : nn::Module {
  explicit Model(const Config& config)
      : sizes(config),
        speeds(rotary_speeds(config, sizes.head_width)),
        tokens(config.size("vocab_size", 32000), sizes.width),
        norm(sizes.width, config.get("rms_norm_eps", 1e-6)),
        head(sizes.width, tokens.weight.size(0), false) {
    config.require("rope_interleaved", {false});
    for (const std::string& type : config.get("layer_types", std::vector<std::string>())) {
      if (type != "full_attention") config.refuse("layer_types");
    }
    for (int64_t layer = 0; layer < config.size("num_hidden_layers", 32); ++layer)
      layers.emplace_back(config, sizes, config.size("intermediate_size", 11008), config.flag("mlp_bias", false));
    if (config.flag("tie_word_embeddings", false)) head.weight = tokens.weight;
  }

  void members(nn::Members& m) override {
    m.module("model.embed_tokens", tokens);
    m.modules("model.layers", layers);
    m.module("model.norm", norm);
    m.module("lm_head", head);
  }

  Tensor new_cache(int64_t batch, int64_t length) const {
    return zeros({std::ssize(layers), 2, batch, sizes.shared_heads, length, sizes.head_width}, like());
  }

  // For ids of [batch, count] that follow the `first` tokens in the cache, the logits of the token after each.
  Tensor operator()(const Tensor& ids, int64_t first, const Tensor& cache) const {
    const Places places(first, ids.size(1), speeds, like());
    Tensor x = tokens(ids);
    for (size_t layer = 0; layer < layers.size(); ++layer) x = layers[layer](x, places, cache[layer]);
    return head(norm(x));
  }

  Options like() const { return {tokens.weight.dtype(), tokens.weight.device()}; }

  Sizes sizes;
  Tensor speeds;
  nn::Embedding tokens;
  std::vector<Layer> layers;
  nn::RMSNorm norm;
  nn::Linear head;
};

inline Model load(const std::string& folder, DType dtype, Device device) {
  const nn::ShapesOnly shapes_only;
  Model model(Config(folder, "llama"));
  model.to(dtype);
  nn::State weights = nn::load_weights(folder);
  std::erase_if(weights,
                [](const auto& entry) { return entry.first.ends_with("rotary_emb.inv_freq"); });  // old files have them
  model.load_state_dict(std::move(weights), {.device = device});
  return model;
}

}  // namespace llama
