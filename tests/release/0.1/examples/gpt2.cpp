// Runs a GPT-2 checkpoint, as Hugging Face publishes it, forwards and backwards over a batch of token ids.
//
//   gpt2 MODEL_DIR IDS.npy OUT.safetensors [DEVICE]
//
// MODEL_DIR holds config.json and model.safetensors, and IDS.npy integers of shape [batch, length]. The output has the
// `logits`, the next-token `loss`, and the token embedding's gradient as `wte.grad`, all in float32.
#include <inlay/inlay.h>

#include <cmath>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>
#include <set>

using namespace inlay;
using nlohmann::json;
using std::string;

namespace {

using Activation = Tensor (*)(const Tensor&);

Activation activation_named(const string& name) {
  if (name == "gelu_new" || name == "gelu_fast" || name == "gelu_pytorch_tanh")
    return [](const Tensor& x) { return gelu(x, Approximate::tanh); };
  if (name == "gelu") return [](const Tensor& x) { return gelu(x); };
  if (name == "relu") return [](const Tensor& x) { return relu(x); };
  if (name == "tanh") return [](const Tensor& x) { return tanh(x); };
  if (name == "silu" || name == "swish") return [](const Tensor& x) { return x * sigmoid(x); };
  throw Error("config.json: the activation_function '" + name + "' is not supported");
}

json read_json(const string& path) {
  std::ifstream file(path);
  if (!file) throw FileError("cannot open " + path);
  json contents = json::parse(file, nullptr, false);
  if (!contents.is_object()) throw FileError(path + " is not a JSON object");
  return contents;
}

// The options of transformers' GPT2Config that change a float32 result, with its defaults. The sizes that are not here
// are those of the weights.
struct Config {
  explicit Config(const json& config)
      : layers(config.value("num_hidden_layers", config.value("n_layer", 12))),
        heads(config.value("num_attention_heads", config.value("n_head", 12))),
        epsilon(config.value("layer_norm_epsilon", 1e-5)),
        activation(activation_named(config.value("activation_function", "gelu_new"))),
        scale_by_head_size(config.value("scale_attn_weights", true)),
        scale_by_layer(config.value("scale_attn_by_inverse_layer_idx", false)),
        tied(config.value("tie_word_embeddings", true)) {
    if (const string type = config.value("model_type", "gpt2"); type != "gpt2")
      throw Error("config.json: the model_type is '" + type + "', not 'gpt2'");
    for (const string option : {"pruned_heads", "quantization_config"})
      if (!config.value(option, json()).empty()) throw Error("config.json: " + option + " is not supported");
  }

  int layers, heads;
  double epsilon;
  Activation activation;
  bool scale_by_head_size, scale_by_layer, tied;
};

// Names lose the prefix that some checkpoints give them. A large checkpoint may come in shards, with an index.
std::map<string, Tensor> load_weights(const string& directory, Device device) {
  std::set<string> files = {"model.safetensors"};
  const string index = directory + "/model.safetensors.index.json", prefix = "transformer.";
  if (std::filesystem::exists(index)) {
    const auto file_of = read_json(index).at("weight_map").get<std::map<string, string>>();
    files.clear();
    for (const auto& [name, file] : file_of) files.insert(file);
  }
  std::map<string, Tensor> weights;
  for (const string& file : files)
    for (const auto& [name, weight] : load_safetensors(std::filesystem::path(directory) / file, device))
      weights[name.starts_with(prefix) ? name.substr(prefix.size()) : name] = weight.to(float32);
  return weights;
}

class GPT2 {
 public:
  GPT2(const string& directory, Device device)
      : config_(read_json(directory + "/config.json")), weights_(load_weights(directory, device)) {
    // A file holds tied weights under either name.
    if (config_.tied && weights_.contains("lm_head.weight"))
      weights_.try_emplace("wte.weight", weight("lm_head.weight"));
    if (config_.heads < 1 || weight("wte.weight").size(-1) % config_.heads != 0)
      throw Error("config.json: n_head must divide the embedding's width");
  }

  Tensor weight(const string& name) const {
    if (!weights_.contains(name)) throw Error("the checkpoint has no tensor named " + name);
    return weights_.at(name);
  }

  Tensor logits(const Tensor& ids) const {
    const int64_t length = ids.size(1), longest = weight("wpe.weight").size(0);
    if (length > longest)
      throw Error("the ids are " + std::to_string(length) + " long, but the model takes " + std::to_string(longest));
    const Tensor future = ones({length, length}, {.dtype = bool_, .device = ids.device()}).triu(1);
    Tensor x = embedding(ids, weight("wte.weight")) + weight("wpe.weight")[Slice(0, length)];
    for (int layer = 0; layer < config_.layers; ++layer) {
      const string h = "h." + std::to_string(layer);
      x = x + dense(attention(dense(norm(x, h + ".ln_1"), h + ".attn.c_attn"), future, layer), h + ".attn.c_proj");
      x = x + dense(config_.activation(dense(norm(x, h + ".ln_2"), h + ".mlp.c_fc")), h + ".mlp.c_proj");
    }
    return linear(norm(x, "ln_f"), weight(config_.tied ? "wte.weight" : "lm_head.weight"));
  }

 private:
  // GPT-2 stores these weights as [in, out].
  Tensor dense(const Tensor& x, const string& name) const {
    return linear(x, weight(name + ".weight").transpose(), weight(name + ".bias"));
  }

  Tensor norm(const Tensor& x, const string& name) const {
    return layer_norm(x, {x.size(-1)}, weight(name + ".weight"), weight(name + ".bias"), config_.epsilon);
  }

  Tensor attention(const Tensor& qkv, const Tensor& future, int layer) const {
    const int64_t batch = qkv.size(0), length = qkv.size(1);
    const Tensor heads = qkv.reshape({batch, length, 3, config_.heads, -1}).permute({2, 0, 3, 1, 4});
    const Tensor query = heads[0], key = heads[1], value = heads[2];
    Tensor scores = matmul(query, key.transpose());
    if (config_.scale_by_head_size) scores /= std::sqrt(query.size(-1));
    if (config_.scale_by_layer) scores /= layer + 1;
    scores[{Ellipsis, future}] = -INFINITY;
    return matmul(softmax(scores), value).transpose(1, 2).flatten(2);
  }

  Config config_;
  std::map<string, Tensor> weights_;
};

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
  const GPT2 model(argv[1], device);
  const Tensor wte = model.weight("wte.weight").requires_grad_();

  const Tensor logits = model.logits(ids);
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
