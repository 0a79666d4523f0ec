// examples/gpt2.cpp on a tiny checkpoint, against what transformers computed from it.
#ifdef INLAY_GPT2_PROGRAM

#include "scratch.h"
#include "testing.h"

using namespace inlay;
using namespace testing;

namespace {

constexpr const char* published = "tests/data/gpt2";

std::string fixture(const std::string& name) { return std::string(published).append("/").append(name); }

// Empty if it succeeds; else what it printed.
std::string run_gpt2(const Scratch& scratch, const std::string& model, const std::string& ids = fixture("ids.npy")) {
  std::string command;
  for (const std::string& word : {std::string(INLAY_GPT2_PROGRAM), model, ids, scratch / "out", device().name()})
    command.append("'").append(word).append("' ");
  command.append("> '").append(scratch / "log").append("' 2>&1");
  return std::system(command.c_str()) == 0 ? "" : contents(scratch / "log").append("(failed)");
}

void check_outputs(const Scratch& scratch) {
  const auto got = load_safetensors(scratch / "out");
  for (const auto& [name, expected] : load_safetensors(fixture("expected.safetensors"))) {
    INFO(name);
    REQUIRE(got.at(name).shape() == expected.shape());
    CHECK(allclose(got.at(name), expected, {.rtol = 1e-5, .atol = 1e-6}));
  }
}

}  // namespace

TEST_CASE("the GPT-2 example agrees with transformers, with or without the prefix on names") {
  const Scratch prefixed, bare;
  REQUIRE(run_gpt2(prefixed, published).empty());
  check_outputs(prefixed);

  std::map<std::string, Tensor> weights;
  for (const auto& [name, weight] : load_safetensors(fixture("model.safetensors")))
    weights[name.substr(name.find('.') + 1)] = weight;
  save_safetensors(bare / "model.safetensors", weights);
  bare.file(contents(fixture("config.json")), "config.json");
  REQUIRE(run_gpt2(bare, bare / "").empty());
  check_outputs(bare);
}

TEST_CASE("the GPT-2 example names what it cannot run") {
  const Scratch scratch;
  scratch.file(contents(fixture("model.safetensors")), "model.safetensors");
  // A later setting takes the place of an earlier one.
  const std::string usual = contents(fixture("config.json"));
  const std::pair<const char*, const char*> configs[] = {
      {R"({"model_type": "llama"})", "llama"},
      {R"({"activation_function": "mish"})", "mish"},
      {R"({"pruned_heads": {"0": [1]}})", "pruned_heads"},
      {R"({"n_head": 4})", "n_head"},
      {R"({"n_head": 3, "n_layer": 3})", "h.2."},
      {R"({"n_head": 3, "n_layer": 2, "tie_word_embeddings": false})", "lm_head"},
      {R"({"is_causal": false})", "is_causal is false"},
      {R"({"is_causal": null})", "is_causal is null"},
      {R"({"n_head": 3.5})", "n_head is 3.5"},
      {R"({"per_layer_config": {"0": {"n_head": 1}}})", "per_layer_config"},
      {R"({"auto_map": {"AutoModelForCausalLM": "own.Model"}})", "own.Model"},
      {R"({"transformers_weights": "tuned.safetensors"})", "tuned.safetensors"},
      {"{", "config.json is not valid JSON: parse error at line 34"}};
  for (const auto& [config, cause] : configs) {
    scratch.file(usual.substr(0, usual.rfind('}')) + ',' + (config + 1), "config.json");
    CHECK(missing(run_gpt2(scratch, scratch / ""), {cause}).empty());
  }
  const std::pair<Tensor, const char*> inputs[] = {{full({1, 9}, 0), "takes 8"},
                                                   {full({1, 2}, 13), "index 13"},
                                                   {zeros({1, 2}), "integers"},
                                                   {arange(3), "[batch, length]"}};
  for (const auto& [ids, cause] : inputs) {
    save_npy(scratch / "ids.npy", ids);
    CHECK(missing(run_gpt2(scratch, published, scratch / "ids.npy"), {cause}).empty());
  }
  CHECK(!std::filesystem::exists(scratch / "out"));
}

#endif
