// The config.json of a Hugging Face folder.
#pragma once

#include <inlay/all.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <system_error>
#include <vector>

class Config {
 public:
  using Json = nlohmann::json;

  Config(const std::string& folder, const std::string& model_type) : json_(read(folder + "/config.json")) {
    require("model_type", {model_type});
    // With these, transformers computes something else, whatever the model.
    for (const char* name : {"quantization_config", "compression_config", "configuration_files", "sliding_window",
                             "attention_chunk_size", "kv_sharing_modes"})
      require(name, {nullptr});
    require("per_layer_config", {Json::object()});
    if (!flag("is_causal", true)) refuse("is_causal");
    for (const auto& [kind, code] : get("auto_map", std::map<std::string, Json>())) {
      if (kind.starts_with("AutoModel")) refuse("auto_map/" + kind);  // the model is Python code in the folder
    }
    if (std::filesystem::exists(folder + "/adapter_config.json"))
      throw inlay::Error(folder + " has an adapter, which this program would ignore; merge it into the weights");
  }

  // A setting, or the default of transformers if it is absent or null. "a/b" names one within another.
  template <class T>
  T get(const std::string& name, const T& usual) const try {
    const Json found = find(name);
    return found.is_null() ? usual : found.get<T>();
  } catch (const Json::exception&) {
    refuse(name);
  }

  // Python takes null for false.
  bool flag(const std::string& name, bool usual) const { return json_.contains(name) ? get(name, false) : usual; }

  int64_t size(const std::string& name, int64_t usual) const {
    const double found = get(name, static_cast<double>(usual));
    if (found < 1 || found > 0x1p53 || found != std::floor(found)) refuse(name);
    return static_cast<int64_t>(found);
  }

  // The setting must be absent, or one of those that the program implements.
  void require(const std::string& name, const std::vector<Json>& implemented) const {
    if (std::ranges::count(implemented, get(name, implemented[0])) == 0) refuse(name);
  }

  [[noreturn]] void refuse(const std::string& name) const {
    throw inlay::Error("config.json: " + name + " is " + find(name).dump() + ", which this program does not implement");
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
  static Json read(const std::string& path) try {
    std::ifstream file(path);
    const std::error_code cause(errno, std::generic_category());
    if (!file && cause == std::errc::no_such_file_or_directory && std::filesystem::is_symlink(path))
      throw inlay::FileError(path + " is a link to " + std::filesystem::read_symlink(path).string() +
                             ", which does not exist; download it again, or copy its folder with cp -rL");
    if (!file) throw inlay::FileError("cannot open " + path + ": " + cause.message());
    Json json = Json::parse(file);
    if (!json.is_object()) throw inlay::FileError(path + " is not a JSON object");
    return json;
  } catch (const Json::exception& error) {
    const std::string message = error.what();  // it opens with its kind, and then gives the line and the column
    throw inlay::FileError(path + " is not valid JSON: " + message.substr(message.find(' ') + 1));
  }

  Json find(const std::string& name) const { return json_.value(Json::json_pointer("/" + name), Json()); }

  Json json_;
};
