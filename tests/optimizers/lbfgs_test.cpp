// LBFGS and Adam, and their saved runs.
#include <inlay/layers.h>
#include <inlay/training.h>

#include "oracle.h"
#include "scratch.h"

using namespace inlay;
using namespace testing;

namespace {

std::function<Tensor()> closure_of(const std::function<Tensor()>& loss) {
  return [loss] {
    Tensor value = loss();
    value.backward();
    return value;
  };
}

Tensor rosenbrock(const Tensor& x) { return (100 * square(x["1:"] - square(x[":-1"])) + square(1 - x[":-1"])).sum(); }

template <class Method>
struct SmallFit {
  explicit SmallFit(int seed)
      : model((manual_seed(seed), nn::Sequential{nn::Linear(1, 4), nn::Tanh(), nn::Linear(4, 1)})) {
    model.to(device());
  }
  void step() {
    const Tensor x = linspace(-2, 2, 16, on()).unsqueeze(1);
    const auto loss = closure_of([&] { return nn::mse_loss(model(x), sin(2 * x)); });
    if constexpr (std::same_as<Method, LBFGS>) {
      optimizer.options().max_iter = 3;
      optimizer.step(loss);
    } else {
      optimizer.zero_grad();
      loss();
      optimizer.step();
    }
  }
  nn::Run run() { return {model, optimizer}; }

  nn::Sequential model;
  Method optimizer{model.parameters()};
};

template <class Method>
void check_resumes(const std::string& path) {
  SmallFit<Method> first(1), second(2);
  first.optimizer.lr() = 0.5;
  for (int step = 0; step < 3; ++step) first.step();
  nn::save_run(path, first.run(), 3);
  second.step();
  CHECK(nn::load_run(path, second.run()) == 3);
  for (int step = 0; step < 3; ++step) {
    first.step();
    second.step();
  }
  for (const auto& [name, values] : first.model.state_dict()) CHECK(equal(values, second.model.state_dict()[name]));
}

}  // namespace

TEST_CASE("optimizers: Adam steps as PyTorch's does") {
  const Tensor weight = leaf({1, -2, 0.5});
  Adam optimizer({weight}, {.lr = 0.1, .weight_decay = 0.3});
  for (int step = 0; step < 5; ++step) {
    optimizer.zero_grad();
    weight.sin().sum().backward();
    optimizer.step();
  }
  CHECK(relative_error(weight, oracle("solvers")["adam"]) < 1e-14);
  CHECK_ERROR(Adam({weight}, {.beta2 = 1}), "Adam:", "beta2");
}

TEST_CASE("optimizers: LBFGS finds the floor of a curved valley in few calls") {
  const Tensor x = tensor({-1.2, 1., -1.2, 1., -1.2, 1.}, on(float64)).requires_grad_();
  LBFGS optimizer({x}, {.max_iter = 200, .tolerance_change = 0});
  int calls = 0;
  const double before = rosenbrock(x).item();
  CHECK(optimizer.step(closure_of([&] { return ++calls, rosenbrock(x); })).item() == before);
  CHECK_VALUES(x.detach(), {1, 1, 1, 1, 1, 1}, 1e-7);
  CHECK(calls < 90);
}

TEST_CASE("optimizers: LBFGS takes complex, strided, unused and mixed parameters, with or without its search") {
  const Tensor z = zeros({2}, on(complex128)).requires_grad_(), unused = leaf(3);
  const Tensor turned = zeros({2, 3}, on()).t().detach().requires_grad_(), goal = arange(6, on()).reshape({3, 2});
  LBFGS optimizer({z, unused, turned}, {.history_size = 3, .line_search_fn = GENERATE("strong_wolfe", "none")});
  const auto loss = [&] { return 3 * abs(z - std::complex(1., 2.)).square().sum() + square(turned - goal).sum(); };
  optimizer.step(closure_of(loss));
  CHECK(loss().item() < 1e-8);
  CHECK(unused.item() == 3);
}

TEST_CASE("optimizers: LBFGS backs away from NaN, and a failure leaves the last good point") {
  const Tensor x = leaf({0.5});
  LBFGS optimizer({x});
  optimizer.step(closure_of([&] { return (100 * x - log(x)).sum(); }));
  CHECK_VALUES(x.detach(), {0.01}, 1e-4);

  const double before = x.item();
  int calls = 0;
  const auto failing = [&] {
    if (++calls == 2) throw Error("the closure failed");
    return square(x - 5).sum();
  };
  CHECK_ERROR(optimizer.step(closure_of(failing)), "the closure failed");
  CHECK_ERROR(optimizer.step(closure_of([&] { return log(-x).sum(); })), "LBFGS::step", "not finite");
  CHECK_ERROR(optimizer.step([&] { return x.sum(); }), "backward()");
  CHECK_ERROR(optimizer.step([] { return Tensor(); }), "return the loss");
  CHECK(x.item() == before);
  CHECK_ERROR(LBFGS({x}, {.line_search_fn = "armijo"}), "LBFGS", "strong_wolfe", "armijo");
}

TEST_CASE("a run with Adam or LBFGS resumes with the same bits") {
  const Scratch folder;
  const std::string path = folder / "run.safetensors";
  check_resumes<Adam>(path);
  CHECK_ERROR(nn::load_run(path, SmallFit<AdamW>(0).run()), "Adam", "AdamW");
  check_resumes<LBFGS>(path);

  auto entries = load_safetensors(path);
  entries["optimizer.history.1.move"] *= -1;
  save_safetensors(path, entries, load_safetensors_metadata(path));
  CHECK_ERROR(nn::load_run(path, SmallFit<LBFGS>(0).run()), "optimizer.history.1", "positive");
  entries.erase("optimizer.history.0.move");
  save_safetensors(path, entries, load_safetensors_metadata(path));
  CHECK_ERROR(nn::load_run(path, SmallFit<LBFGS>(0).run()), "lacks", "optimizer.history.0.move");
}
