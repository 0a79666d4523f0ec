// Modules, and their state. The files in tests/data/modules come from PyTorch.
#include <inlay/all.h>

#include "scratch.h"
#include "testing.h"

using namespace inlay;
using namespace testing;

namespace {

// tests/data/modules/generate.py has the same in PyTorch.
struct Zoo : nn::Module {
  void members(nn::Members& m) override {
    m.module("tokens", tokens);
    m.module("attention", attention);
    m.module("layers", layers);
    m.module("head", head);
  }
  Tensor operator()(const Tensor& ids) const {
    const Tensor later = ones({ids.size(0), ids.size(0)}, {bool_, ids.device()}).triu(1);
    const Tensor x = attention(tokens(ids), {.key_padding_mask = ids.t() == 0, .attn_mask = later});
    return head(layers(x.permute({1, 2, 0})));
  }

  nn::Embedding tokens{7, 4, 0};
  nn::MultiheadAttention attention{4, 2};
  nn::Sequential layers{nn::Conv1d(4, 6, 3, {.padding = "same", .groups = 2}),
                        nn::BatchNorm1d(6),
                        nn::SiLU(),
                        nn::ConvTranspose1d(6, 4, 2, {.stride = 2, .bias = false}),
                        nn::GroupNorm(2, 4),
                        [](const Tensor& x) { return x.transpose(); },
                        nn::LayerNorm(4),
                        nn::Dropout(0),
                        nn::RMSNorm(4)};
  nn::Linear head{4, 7};
};

struct Tied : nn::Module {
  Tied() { second.weight = first.weight; }
  void members(nn::Members& m) override {
    m.module("first", first);
    m.module("second", second);
    m.buffer("count", count);
  }

  nn::Linear first{2, 2};
  nn::Linear second{2, 2, false};
  Tensor count = tensor(3);
};

std::vector<std::string> names_in(const nn::NamedTensors& tensors) {
  std::vector<std::string> names;
  for (const auto& [name, tensor] : tensors) names.push_back(name);
  return names;
}

}  // namespace

TEST_CASE("PyTorch's state loads, and gives its results and gradients in both modes") {
  const auto expected = load_safetensors("tests/data/modules/expected.safetensors", device());
  const auto is_as_expected = [&](const Tensor& t, const std::string& name) {
    return allclose(t, expected.at(name), {.rtol = 1e-4, .atol = 1e-5});
  };
  Zoo zoo;
  zoo.to(device());
  zoo.load("tests/data/modules");
  const Tensor out = zoo(expected.at("ids"));
  CHECK(is_as_expected(out, "training"));
  out.sin().sum().backward();
  for (const auto& [name, parameter] : zoo.named_parameters()) {
    INFO(name);
    CHECK(is_as_expected(parameter.grad(), name));
  }
  zoo.eval();
  CHECK_FALSE(zoo.layers.at<nn::Dropout>(7).is_training());
  CHECK(is_as_expected(zoo(expected.at("ids")), "evaluation"));
  CHECK_VALUES(zoo.layers.at<nn::BatchNorm>(1).num_batches_tracked, {1});
  CHECK_ERROR(zoo.layers.at<nn::Linear>(1), "Sequential::at", "modules_test.cpp:");
  const nn::AttentionMasks of_integers = {ones({1, 2}, on(int64)), ones({2, 2}, on(bool_))};
  CHECK_ERROR(zoo.attention(ones({2, 1, 4}, on()), of_integers), "int64");
}

TEST_CASE("a tied tensor is listed once, and stays tied through to, clone and loading") {
  Tied model;
  CHECK(names_in(model.named_parameters()) == std::vector<std::string>{"first.weight", "first.bias"});
  CHECK(names_in(model.named_buffers()) == std::vector<std::string>{"count"});
  CHECK(model.state_dict().size() == 4);
  model.first.bias.sum().backward();
  model.to(float64);
  CHECK(model.second.weight.dtype() == float64);
  CHECK(model.count.dtype() == int64);
  CHECK_VALUES(model.first.bias.grad(), {1, 1});
  CHECK(model.parameters().size() == 2);

  const Tied shallow = model;
  const Tied deep = nn::clone(model);
  model.load_state_dict({{"second.weight", eye(2)}, {"first.bias", zeros({2})}, {"count", tensor(9)}});
  CHECK_VALUES(shallow.first.weight, {1, 0, 0, 1});
  CHECK_VALUES(deep.count, {3});
  CHECK(deep.parameters().size() == 2);
  CHECK(deep.second.weight.is_leaf());
}

TEST_CASE("a parameter keeps its identity, hooks and gradient through to() and loading") {
  Tied model = [] {
    const nn::ShapesOnly shapes_only;
    return Tied();
  }();
  const Tied shallow = model;
  const Tensor weight = model.first.weight;
  const Tensor bias = model.first.bias;
  const int64_t hook = weight.register_hook([](const Tensor& g) { return 3 * g; });
  bias.register_hook([](const Tensor& g) { return 5 * g; });
  bias.requires_grad_(false);
  model.load_state_dict({{"first.weight", eye(2)}, {"first.bias", zeros({2})}, {"count", tensor(9)}});
  model.second.weight.sum().backward();
  model.to(float64);
  model.to(device());
  CHECK(!bias.requires_grad());
  bias.requires_grad_();
  shallow.first(ones({1, 2}, on(float64))).sum().backward();
  CHECK(weight.grad().dtype() == float64);
  CHECK_VALUES(weight.grad(), {6, 6, 6, 6});
  CHECK_VALUES(bias.grad(), {5, 5});
  weight.remove_hook(hook);
  CHECK_VALUES(grad(model.second.weight.sum(), {weight})[0], {1, 1, 1, 1});
}

TEST_CASE("a member that is a view of another stays one through to(), clone and loading") {
  struct Transposed : nn::Module {
    void members(nn::Members& m) override {
      m.buffer("column", column);
      m.module("layer", layer);
    }
    nn::Linear layer{2, 2, false};
    Tensor column = layer.weight.t()[1];
  };
  Transposed model = [] {
    const nn::ShapesOnly shapes_only;
    return Transposed();
  }();
  model.load_state_dict({{"layer.weight", tensor({{1, 2}, {3, 4}}, {float32})}}, {.strict = false});
  model.to(float64);
  model.to(device());
  for (const Transposed& one : {nn::clone(model), model}) {
    one.column.square().sum().backward();
    SGD(one.layer.parameters(), {.lr = 1}).step();
    CHECK_VALUES(one.column, {-2, -4});
    CHECK(one.column.dtype() == float64);
  }
}

TEST_CASE("views and graphs from before to() keep their values, and lose no write or gradient in silence") {
  for (const bool is_frozen : {false, true}) {
    nn::Linear layer(3, 2, false);
    layer.weight = arange(12.0).reshape({4, 3})["2:"].detach().requires_grad_(!is_frozen);
    const Tensor x = ones({3}).requires_grad_();
    const Tensor row = layer.weight[1];
    const Tensor picked = layer.weight[tensor({0})];
    const Tensor loss = layer(x).sum();
    layer.to(float64);
    CHECK_VALUES(row, {9, 10, 11});
    CHECK_VALUES(picked, {6, 7, 8});
    CHECK_VALUES(grad(loss, {x}, {.retain_graph = true})[0], {15, 17, 19});
    CHECK_ERROR(row.add_(x), "before its module's to()");
    CHECK_ERROR(row["1:"] = 0, "before its module's to()");
    if (is_frozen) continue;
    CHECK_ERROR(loss.backward(), "before its module's to()");
    CHECK_ERROR(row["1:"].sum().backward(), "before its module's to()");
    CHECK(!x.grad().defined());
    CHECK(!layer.weight.grad().defined());
  }
}

TEST_CASE("a missing, extra or misshapen entry is named, and changes nothing") {
  Tied model;
  const Tensor before = model.first.weight.clone();
  const auto load_with = [&](const std::string& name, const Tensor& entry) {
    nn::State state = {{"first.weight", eye(2)}, {"first.bias", zeros({2})}, {"count", tensor(9)}};
    state[name] = entry;
    if (!entry.defined()) state.erase(name);
    return model.load_state_dict(state);
  };
  CHECK_ERROR(load_with("first.bias", {}), "lacks \"first.bias\"", "modules_test.cpp:");
  CHECK_ERROR(load_with("third.bias", zeros({2})), "has no \"third.bias\"");
  CHECK_ERROR(load_with("count", tensor({9})), "\"count\"", "[1]", "[]");
  CHECK_ERROR(load_with("first.bias", zeros({2}, {int8})), "\"first.bias\"", "int8");
  CHECK_ERROR(load_with("second.weight", ones({2, 2})), "ties \"second.weight\"");
  model.count = tensor({3}).expand({2});
  CHECK_ERROR(load_with("count", tensor({1, 2})), "\"count\" overlaps itself");
  model.count = tensor(3);
  CHECK(equal(model.first.weight, before));

  const auto [absent, extra] = model.load_state_dict({{"count", tensor(9)}, {"other", tensor(1)}}, {.strict = false});
  CHECK(absent == std::vector<std::string>{"first.weight", "first.bias"});
  CHECK(extra == std::vector<std::string>{"other"});
  CHECK_VALUES(model.count, {9});
}

TEST_CASE("shards are read by their index, and a broken set is refused with its cause") {
  const Scratch folder;
  CHECK_ERROR(nn::load_weights(folder / ""), "neither model.safetensors");
  save_safetensors(folder / "one", {{"weight", ones({3, 2}, {bfloat16})}});
  save_safetensors(folder / "two", {{"bias", full({3}, 2.0)}});
  const auto with_index = [&](const std::string& text) {
    folder.file(text, "model.safetensors.index.json");
    return folder / "";
  };
  const int64_t bytes = memory_stats().current_bytes;
  const nn::ShapesOnly shapes_only;
  nn::Linear layer(2, 3);
  CHECK(memory_stats().current_bytes == bytes);
  layer.load(with_index(R"({"weight_map": {"weight": "one", "bias": "two"}})"), {.device = device()});
  CHECK_VALUES(layer(make({1., 2.})), {5, 5, 5});
  CHECK(layer.weight.requires_grad());

  CHECK_ERROR(layer.load(with_index(R"({"weight_map": {"weight": "one", "bias": "one"}})")),
              "\"bias\" is not in its shard");
  CHECK_ERROR(layer.load(with_index(R"({"weight_map": {"weight": "one", "bias": "three"}})")), "three", "No such file");
  CHECK_ERROR(layer.load(with_index(R"({"weight_map": {"weight": "one", "bias": "./one"}})")), "more than one shard");
  CHECK_ERROR(layer.load(with_index(R"({"weight_map": []})")), "weight_map");
  CHECK_ERROR(layer.load(with_index(R"({"weight_map": {"bias": 2}})")), "\"bias\"", "number");
  CHECK_ERROR(layer.load(with_index("{\n\"weight_map\": {},\n}")), "index.json", "line 3, column 1");
}

TEST_CASE("a model folder without its weights is told what it lacks") {
  const Scratch folder;
  const auto load = [&] { return nn::load_weights(folder / ""); };
  CHECK_ERROR(load(), "download the weights");
  folder.file("", "pytorch_model.bin");
  CHECK_ERROR(load(), "convert \"pytorch_model.bin\"");
  save_safetensors(folder / "tuned.safetensors", {{"w", ones({1})}});
  CHECK_ERROR(load(), "\"tuned.safetensors\", name that file");
  folder.file("", "model-00001-of-00002.safetensors");
  CHECK_ERROR(load(), "download the index");
  std::filesystem::create_symlink("../../blobs/1f", folder / "model.safetensors");
  CHECK_ERROR(load(), "model.safetensors: it is a link to \"../../blobs/1f\"", "cp -rL");

  folder.file(R"({"transformers_weights": "tuned.safetensors"})", "config.json");
  CHECK_VALUES(load().at("w"), {1});
  folder.file(R"({"transformers_weights": "a/../../tuned.safetensors"})", "config.json");
  CHECK_ERROR(load(), "config.json", "in its folder");
}

TEST_CASE("a summary shows the tree and counts each parameter once") {
  const nn::Sequential model{nn::Conv2d(3, 80, {5, 1}), nn::ReLU(), nn::Sequential{nn::Linear(4, 2)}};
  CHECK(nn::summary(model) ==
        "Sequential               1,290 parameters\n"
        "  0: Conv2d(3, 80, 5x1)  1,280\n"
        "  1: ReLU\n"
        "  2: Sequential             10\n"
        "    0: Linear(4, 2)         10");
  CHECK(nn::summary(Tied()).starts_with("Tied                    6 parameters"));
}
