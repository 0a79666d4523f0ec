// SGD and AdamW.
#include "testing.h"

using namespace inlay;
using namespace testing;

namespace {

template <class Optimizer, class Settings>
Tensor after_four_steps(const Tensor& x, const Settings& settings) {
  Optimizer optimizer({x.requires_grad_()}, settings);
  for (int step = 0; step < 4; ++step) {
    optimizer.zero_grad();
    const Tensor parts = is_complex(x.dtype()) ? stack({real(x), imag(x)}) : x;
    (parts * parts * parts).sum().backward();
    optimizer.step();
  }
  return x;
}

template <class Optimizer, class Settings>
void check_steps(const Settings& settings, const Values& expected) {
  const Tensor exact = tensor(expected, {.device = device()});
  const auto run = [&](const Tensor& x) { return after_four_steps<Optimizer>(x, settings); };
  CHECK(allclose(run(make({1.0, -0.25}, float64)), exact, {.rtol = 1e-12, .atol = 0}));
  CHECK(allclose(run(make({1.0, -0.25}, float32).expand({21, 2}).clone()).to(float64), exact));
  CHECK(allclose(run(make({1.0, -0.25}, float16)).to(float64), exact, {.rtol = 0.01, .atol = 0.002}));
  CHECK(allclose(run(make({{1.0, 1.0}, {-0.25, -0.25}}, float64).transpose().detach()), exact));
  CHECK(allclose(imag(run(make(std::complex(1.0, -0.25), complex128))), exact[1]));
}

}  // namespace

TEST_CASE("optimizers take the steps that PyTorch 2.13 takes") {
  check_steps<SGD>(SGDOptions{.lr = 0.1}, {0.397429810959013, -0.34562462488447837});
  check_steps<SGD>(SGDOptions{.lr = 0.1, .momentum = 0.9, .dampening = 0.2, .weight_decay = 0.05},
                   {-0.41546925227585524, -0.4201381983439161});
  check_steps<SGD>(SGDOptions{.lr = 0.1, .momentum = 0.9, .nesterov = true},
                   {-0.4443871822475543, -0.6242224014443254});
  check_steps<AdamW>(AdamWOptions{}, {0.9959605211816198, -0.25399166297945136});
  check_steps<AdamW>(AdamWOptions{.lr = 0.1, .beta1 = 0.8, .beta2 = 0.9, .eps = 0.01, .weight_decay = 0.3},
                     {0.5203728457279799, -0.5830024769883623});
}

TEST_CASE("a step skips unused parameters, follows a schedule, and spares a graph that is still wanted") {
  const Tensor used = leaf({2.0}), unused = leaf({5.0}), square = used * used;
  AdamW optimizer({used, unused}, {.weight_decay = 0});
  optimizer.options().lr = 0.5;
  used.sum().backward();
  optimizer.step();
  CHECK(used.item<double>() == Approx(1.5));
  CHECK(unused.item<double>() == 5);
  CHECK(grad(square, {used})[0].item<double>() == 4);
  optimizer.options().lr = -1;
  CHECK_ERROR(optimizer.step(), "AdamW::step", "lr", "-1");
}

TEST_CASE("optimizers refuse what they cannot train") {
  const Tensor x = leaf({1.0});
  CHECK_ERROR(SGD(std::vector<Tensor>()), "SGD", "no parameters");
  CHECK_ERROR(SGD({x, x}), "parameter 1", "twice");
  CHECK_ERROR(SGD({exp(x)}), "exp", "leaf");
  CHECK_ERROR(SGD({x}, {.nesterov = true}), "nesterov", "momentum");
  CHECK_ERROR(AdamW({x}, {.beta2 = 1}), "AdamW", "beta2");
}
