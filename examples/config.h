// The config.json of a Hugging Face folder.
#pragma once

#include <inlay/all.h>

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

class Config {
 public:
  using Json = nlohmann::json;

  Config(const std::string& folder, const std::string& model_type) {
    const std::string path = folder + "/config.json";
    std::ifstream file(path);
    if (!file) throw inlay::FileError("cannot open " + path);
    json_ = Json::parse(file, nullptr, false);
    if (!json_.is_object()) throw inlay::FileError(path + " is not a JSON object");
    require("model_type", {model_type});
    require("quantization_config", {nullptr});
  }

  // A setting, or the default of transformers if it is absent or null. "a/b" names one within another.
  template <class T>
  T get(const std::string& name, const T& usual) const try {
    const Json found = json_.value(Json::json_pointer("/" + name), Json());
    return found.is_null() ? usual : found.get<T>();
  } catch (const Json::exception&) {
    refuse(name);
  }

  int64_t size(const std::string& name, int64_t usual) const {
    const int64_t found = get(name, usual);
    if (found < 1) refuse(name);
    return found;
  }

  // The setting must be absent, or one of those that the program implements.
  void require(const std::string& name, const std::vector<Json>& implemented) const {
    if (std::ranges::count(implemented, get(name, implemented[0])) == 0) refuse(name);
  }

  [[noreturn]] void refuse(const std::string& name) const {
    const Json found = json_.value(Json::json_pointer("/" + name), Json());
    throw inlay::Error("config.json: " + name + " is " + found.dump() + ", which this program does not implement");
  }

  using Activation = inlay::Tensor (*)(const inlay::Tensor&);
  Activation activation(const std::string& setting, const std::string& usual) const {
    using inlay::Tensor;
    const std::string name = get(setting, usual);
    if (name == "gelu_new" || name == "gelu_fast" || name == "gelu_pytorch_tanh")
      return [](const Tensor& x) { return gelu(x, inlay::Approximate::tanh); };
    if (name == "gelu") return [](const Tensor& x) { return gelu(x); };
    if (name == "relu") return [](const Tensor& x) { return relu(x); };
    if (name == "tanh") return [](const Tensor& x) { return tanh(x); };
    if (name == "silu" || name == "swish") return [](const Tensor& x) { return inlay::nn::silu(x); };
    refuse(setting);
  }

 private:
  Json json_;
};
