// The files that releases wrote, in a folder for each. Add to them, but never change one.
#include <inlay/all.h>

#include "testing.h"

using namespace inlay;
using namespace testing;

namespace {

void check_same(const std::map<std::string, Tensor>& loaded, const std::map<std::string, Tensor>& expected) {
  REQUIRE(loaded.size() == expected.size());
  for (const auto& [name, value] : expected) {
    INFO(name);
    CHECK(loaded.at(name).dtype() == value.dtype());
    CHECK(equal(loaded.at(name), value));
  }
}

// The stored runs were made so, after manual_seed(5), and saved after 4 steps.
template <class Method>
struct Training {
  explicit Training(Method (*make)(const std::vector<Tensor>&)) : optimizer(make(model.parameters())) {}

  void train(int steps) {
    for (int step = 0; step < steps; ++step) {
      const Tensor x = items[batches.next()];
      optimizer.zero_grad();
      nn::mse_loss(model(x), x.sum(1, true)).backward();
      optimizer.step();
      schedule.step(optimizer);
    }
  }
  nn::Run run() { return {model, optimizer, &schedule, &batches}; }

  nn::Sequential model{nn::Linear(3, 4), nn::GELU(), nn::BatchNorm(4), nn::Dropout(0.25), nn::Linear(4, 1)};
  Tensor items = arange(36.0).sin().reshape({12, 3}).to(float32);
  Method optimizer;
  nn::Schedule schedule{optimizer, nn::cosine_decay(12, 2)};
  nn::Batches batches{12, 4, {.seed = 3}};
};

AdamW adamw(const std::vector<Tensor>& parameters) { return AdamW(parameters, {.lr = 0.05}); }
SGD sgd(const std::vector<Tensor>& parameters) { return SGD(parameters, {.lr = 0.05, .momentum = 0.9}); }

// What the stored archives were given.
std::map<std::string, Tensor> archived() {
  return {{"mask", tensor({true, false, true})},
          {"counts", tensor({{INT64_MIN, int64_t{-1}}, {int64_t{2}, INT64_MAX}}).transpose()},
          {"half", tensor({0.5, -65504.0}, {.dtype = float16})},
          {"layer/weight", tensor({0.1, 1e300}, {.dtype = float64})},
          {"complex", tensor(std::complex(1.5, -2.0), {.dtype = complex64})},
          {"empty", zeros({0, 3})}};
}

// The release printed the last layer's weights when it saved, and after 5 more steps. Those depend on the optimizer's
// state, the schedule, the order of the batches and the generator.
template <class Method>
void check_run(Training<Method> training, const std::string& path, const Values& saved, const Values& later) {
  CHECK(nn::load_run(path, training.run()) == 4);
  CHECK(training.schedule.steps() == 4);
  CHECK(training.batches.epoch() == 1);
  CHECK(training.optimizer.options().lr == Approx(0.04522542485937369));
  CHECK_VALUES(training.model.state_dict().at("4.weight"), saved, 1e-8);
  training.train(5);
  CHECK_VALUES(training.model.state_dict().at("4.weight"), later, 1e-4);
}

}  // namespace

TEST_CASE("the files of release 0.1 load, and its seed draws the same numbers") {
  const std::string folder = "tests/release/0.1/";
  manual_seed(2026);
  std::map<std::string, Tensor> drawn = {{"scalar", tensor(2.5)}, {"empty", zeros({0, 3})}};
  for (const DType dtype : {bool_, int8, uint8, int16, int32, int64})
    drawn[dtype_name(dtype)] = randint(0, dtype == bool_ ? 2 : 100, {2, 5}, {.dtype = dtype});
  for (const DType dtype : {float16, bfloat16, float32, float64, complex64})
    drawn[dtype_name(dtype)] = rand({3, 3}, {.dtype = dtype}).transpose();
  drawn["dropout"] = dropout(ones({40}), 0.5);
  const Tensor normal = randn({9}, {.dtype = complex128});

  check_same(load_safetensors(folder + "drawn.safetensors"), drawn);
  const std::map<std::string, std::string> metadata = {{"note", "naïve"}};
  CHECK(load_safetensors_metadata(folder + "drawn.safetensors") == metadata);
  check_same({{"float16", load_npy(folder + "float16.npy")}}, {{"float16", drawn["float16"]}});
  CHECK(allclose(load_npy(folder + "normal.npy"), normal, {.rtol = 1e-13, .atol = 0}));
}

TEST_CASE("the archives of release 3006345 load") {
  check_same(load_npz("tests/release/3006345/plain.npz"), archived());
  check_same(load_npz("tests/release/3006345/compressed.npz"), archived());
}

TEST_CASE("the runs of release 3006345 resume, and go on as they did then") {
  check_run(Training(adamw), "tests/release/3006345/adamw_run.safetensors",
            {0.206611201, -0.303341895, -0.513950229, -0.287663609},
            {0.197557122, -0.28250581, -0.524553776, -0.266641885});
  check_run(Training(sgd), "tests/release/3006345/sgd_run.safetensors",
            {0.114046857, -0.322973669, -0.549803913, -0.226310328},
            {0.0667342171, -0.10018371, -0.526632309, -0.0826508477});
}
