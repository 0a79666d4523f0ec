// ResNets, as Hugging Face's ResNetForImageClassification: the model that resnet.cpp runs and the benchmark times.
#pragma once

#include "config.h"

namespace resnet {

using namespace inlay;

// A convolution and its norm.
struct Filter : nn::Module {
  Filter(int64_t in, int64_t out, int64_t side, int64_t stride)
      : convolution(in, out, side, {.stride = stride, .padding = side / 2, .bias = false}), norm(out) {}

  void members(nn::Members& m) override {
    m.module("convolution", convolution);
    m.module("normalization", norm);
  }
  Tensor operator()(const Tensor& x) const { return norm(convolution(x)); }

  nn::Conv2d convolution;
  nn::BatchNorm2d norm;
};

struct Residual : nn::Module {
  Residual(const Config& config, int64_t in, int64_t out, int64_t stride)
      : activation(config.activation("hidden_act", "relu")) {
    if (in != out || stride != 1) shortcut.emplace(in, out, 1, stride);
    config.require("layer_type", {"bottleneck", "basic"});
    if (config.get<std::string>("layer_type", "bottleneck") == "basic") {
      filters = {Filter(in, out, 3, stride), Filter(out, out, 3, 1)};
      return;
    }
    const int64_t neck = out / 4;
    const bool strides_first = config.flag("downsample_in_bottleneck", false);
    filters = {Filter(in, neck, 1, strides_first ? stride : 1), Filter(neck, neck, 3, strides_first ? 1 : stride),
               Filter(neck, out, 1, 1)};
  }

  void members(nn::Members& m) override {
    if (shortcut) m.module("shortcut", *shortcut);
    m.modules("layer", filters);
  }

  Tensor operator()(const Tensor& x) const {
    Tensor y = x;
    // transformers gives the layers within a block a ReLU, whatever the setting.
    for (size_t i = 0; i + 1 < filters.size(); ++i) y = relu(filters[i](y));
    return activation(filters.back()(y) + (shortcut ? (*shortcut)(x) : x));
  }

  std::optional<Filter> shortcut;
  std::vector<Filter> filters;
  Config::Activation activation;
};

struct Model : nn::Module {
  explicit Model(const Config& config)
      : widths(config.get<std::vector<int64_t>>("hidden_sizes", {256, 512, 1024, 2048})),
        stem(config.size("num_channels", 3), config.size("embedding_size", 64), 7, 2),
        classifier(widths.empty() ? 0 : widths.back(), classes_in(config)),
        activation(config.activation("hidden_act", "relu")) {
    const auto depths = config.get<std::vector<int64_t>>("depths", {3, 4, 6, 3});
    if (widths.empty() || depths.size() != widths.size()) config.refuse("depths");
    int64_t width = config.size("embedding_size", 64);
    for (size_t stage = 0; stage < depths.size(); ++stage) {
      const bool halves = stage > 0 || config.flag("downsample_in_first_stage", false);
      stages.push_back({Residual(config, width, widths[stage], halves ? 2 : 1)});
      width = widths[stage];
      while (std::ssize(stages.back()) < depths[stage]) stages.back().emplace_back(config, width, width, 1);
    }
  }

  static int64_t classes_in(const Config& config) {
    const Config::Json labels = config.get("id2label", Config::Json());
    return labels.empty() ? config.size("num_labels", 2) : std::ssize(labels);
  }

  void members(nn::Members& m) override {
    m.module("resnet.embedder.embedder", stem);
    for (size_t stage = 0; stage < stages.size(); ++stage)
      m.modules("resnet.encoder.stages." + std::to_string(stage) + ".layers", stages[stage]);
    m.module("classifier.1", classifier);
  }

  // From images of [batch, channels, height, width], their logits.
  Tensor operator()(const Tensor& images) const {
    Tensor x = nn::max_pool2d(activation(stem(images)), 3, 2, 1);
    for (const std::vector<Residual>& stage : stages) {
      for (const Residual& block : stage) x = block(x);
    }
    return classifier(x.mean({2, 3}));
  }

  std::vector<int64_t> widths;
  Filter stem;
  std::vector<std::vector<Residual>> stages;
  nn::Linear classifier;
  Config::Activation activation;
};

inline Model load(const std::string& folder, Device device) {
  const nn::ShapesOnly shapes_only;
  Model model(Config(folder, "resnet"));
  nn::State weights = nn::load_weights(folder);
  for (const auto& [name, buffer] : model.named_buffers()) {
    if (name.ends_with("num_batches_tracked")) weights.try_emplace(name, tensor(0));  // some files lack them
  }
  model.load_state_dict(std::move(weights), {.device = device});
  return model;
}

}  // namespace resnet
