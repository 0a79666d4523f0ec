// grad, hooks, custom functions, jacobian, anomalies and gradcheck.
#include <cmath>

#include "testing.h"

using namespace inlay;
using namespace testing;
using Tensors = std::vector<Tensor>;

TEST_CASE("backward checks its arguments") {
  const Tensor x = leaf({1, 2});
  CHECK_ERROR((x * 2).backward(), "[2]", "pass a gradient");
  CHECK_ERROR((x * 2).backward(make({1.0})), "[1]", "[2]");
  CHECK_ERROR(make(1.0).backward(), "does not depend");
  CHECK_ERROR((x[0] * std::complex(0.0, 1.0)).backward(), "complex128");
  CHECK_ERROR(make({1}).requires_grad_(), "int64");
  CHECK_ERROR((x * 2).requires_grad_(false), "detach");
}

TEST_CASE("grad returns gradients, and leaves grad() and the rest of the graph alone") {
  const Tensor x = leaf(2.0), unused = leaf({1, 1}), y = exp(x), z = y * y;
  CHECK_ERROR(grad(z, {x, unused}), "input 1", "allow_unused");
  CHECK_ERROR(grad(z, {make(1.0)}), "input 0", "does not require");
  CHECK(!grad(z, {unused}, {.retain_graph = true, .allow_unused = true})[0].defined());
  CHECK(values(grad(z, {unused}, {.retain_graph = true, .materialize_grads = true})[0]) == Values{0, 0});
  CHECK(equal(grad(z, {y})[0], 2 * y));
  CHECK(equal(grad(y, {x})[0], y));
  CHECK(!x.grad().defined());
  CHECK(values(grad({x * 3, x * unused}, {x}, {make(1.0), make({2.0, 5.0})})[0]) == Values{10});
}

TEST_CASE("gradients accumulate, and can be set") {
  const Tensor x = leaf({1, 2});
  x.sum().backward();
  const Tensor held = x.grad();
  x.sum().backward();
  CHECK(values(held) == Values{2, 2});
  x.set_grad(make(10.0, float64).expand({2}));
  x.sum().backward();
  CHECK(values(x.grad()) == Values{11, 11});
  CHECK_ERROR(x.set_grad(make({1.0, 2.0})), "float32", "float64");
  x.zero_grad();
  CHECK(!x.grad().defined());
}

TEST_CASE("a value that is wholly overwritten has a gradient of zero") {
  const Tensor x = leaf({1, 2}), y = x * 2;
  y.fill_(1).sum().backward();
  CHECK(values(x.grad()) == Values{0, 0});
}

TEST_CASE("retain_grad follows a tensor through writes") {
  const Tensor x = leaf({1, 2}), y = x * 2;
  y.retain_grad();
  y[0] = 7;
  (y * y).sum().backward();
  CHECK(values(y.grad()) == Values{14, 8});
  CHECK(y.grad_fn() == "fill_");
  CHECK(x.grad_fn().empty());
}

TEST_CASE("detach shares the elements but not the history") {
  const Tensor x = leaf({1, 2}), y = x * x, cut = x.detach();
  cut[0] = 5;
  CHECK(values(x) == Values{5, 2});
  (y + cut).sum().backward();
  CHECK(values(x.grad()) == Values{2, 4});
}

TEST_CASE("hooks see, replace and can be removed") {
  const Tensor x = leaf({1, 2}), y = x * 2;
  Values seen;
  y.register_hook([&](const Tensor& g) { seen = values(g); });
  y.register_hook([](const Tensor& g) { return g * 10; });
  const int64_t id = y.register_hook([](const Tensor& g) { return g * 0; });
  x.register_hook([](const Tensor& g) { g.add_(1); });
  y[0] = 0;
  y.remove_hook(id);
  y.sum().backward();
  CHECK(seen == Values{0, 1});
  CHECK(values(x.grad()) == Values{1, 21});

  x.register_hook([](const Tensor& g) { return g[0]; });
  CHECK_ERROR(x.sum().backward(), "hook", "[]", "[2]");
}

TEST_CASE("an exception in a hook or a custom function passes through, and no gradient changes") {
  struct Stop {};
  const Tensor early = leaf(1.0), late = leaf(1.0), hooked = early * 2;
  hooked.register_hook([](const Tensor&) { throw Stop(); });
  CHECK_THROWS_AS((hooked + late).backward(), Stop);
  const CustomFunction failing(
      "failing", [](const Tensors& in) { return in.size() == 1 ? in[0] * 2 : throw Stop(); },
      [](const Tensor&, const Tensors&, const Tensor&) -> Tensors { throw Stop(); });
  CHECK_THROWS_AS(failing({early, late}), Stop);
  CHECK_THROWS_AS((failing(early) + late).backward(), Stop);
  CHECK(!late.grad().defined());
  CHECK(is_grad_enabled());
  (early + late).backward();
  CHECK(values(late.grad()) == Values{1});
}

TEST_CASE("a custom function sees its forward values, and is differentiable twice") {
  const CustomFunction scaled_exp(
      "scaled_exp", [](const Tensors& in) { return exp(in[0]) * in[1]; },
      [](const Tensor& g, const Tensors& in, const Tensor& out) {
        return Tensors{g * out, g * exp(in[0])};
      });
  const auto f = [&](Tensor x, Tensor w) {
    Tensor y = scaled_exp({x, w});
    x[0] = 0, y[1] = 0;
    return y;
  };
  CHECK(gradcheck(f, {make({0.5, 1.0, -1.0}), make(2.0)}, {.order = 2}).message == "");

  const CustomFunction identity(
      "identity", [](const Tensors& in) { return in[0]; },
      [](const Tensor&, const Tensors&, const Tensor&) { return Tensors{}; });
  const Tensor x = leaf({1.0}), y = identity(x);
  y[0] = 5;
  CHECK(values(x) == Values{1});
  CHECK_ERROR(y.backward(), "identity", "0 gradients for 1");
}

TEST_CASE("a custom function cannot write to what it is given") {
  const Tensor x = leaf({3.0});
  const auto first = [](const Tensor&, const Tensors& in, const Tensor&) { return Tensors{in[0][":"].mul_(2)}; };
  CHECK_ERROR(CustomFunction(
                  "f", [](const Tensors& in) { return in[0].mul_(2); }, first)(x),
              "custom function");
  CHECK_ERROR(CustomFunction(
                  "f", [](const Tensors& in) { return in[0] * 2; }, first)(x)
                  .backward(),
              "custom function");
  CHECK(values(x) == Values{3});
}

TEST_CASE("a leaf keeps its hooks while it is frozen") {
  const Tensor x = leaf(1.0);
  x.register_hook([](const Tensor& g) { return g * 10; });
  x.requires_grad_(false).requires_grad_().backward();
  CHECK(values(x.grad()) == Values{10});
}

TEST_CASE("grad frees only the part of the graph that it runs") {
  const Tensor a = leaf(0.0), b = leaf(0.0), sum = exp(a) + 2 * exp(b);
  CHECK(values(grad(sum, {a})[0]) == Values{1});
  CHECK(values(grad(sum, {b})[0]) == Values{2});
  CHECK_ERROR(grad(sum, {a}), "retain_graph");
}

TEST_CASE("a long chain of views gives each link its gradient") {
  const Tensor x = ones({40}, on()).requires_grad_();
  Tensor rest = x, middle, total = make(0.0);
  for (int i = 0; i < 40; ++i, rest = rest["1:"]) {
    if (i == 20) middle = rest;
    total = total + rest[0] * i;
  }
  const auto gradients = grad(total, {x, middle});
  CHECK(equal(gradients[0], arange(40, on())));
  CHECK(equal(gradients[1], arange(20, 40, on())));
}

TEST_CASE("jacobian and hessian") {
  const Tensor x = make({2, 3}, float64);
  const Tensor first = jacobian([](Tensor a) { return (a[0] *= a[1]), stack({a, a * 0 + 1}); }, x);
  CHECK(first.shape() == Shape{2, 2, 2});
  CHECK(values(first) == Values{3, 2, 0, 1, 0, 0, 0, 0});
  const auto cubic = [](Tensor a) { return a[0] * a[0] * a[1]; };
  CHECK(values(hessian(cubic, x)) == Values{6, 4, 4, 0});
  CHECK(values(hessian([](Tensor a) { return a.sum(); }, x)) == Values{0, 0, 0, 0});
  CHECK(gradcheck([&](Tensor a) { return jacobian(cubic, a, {.create_graph = true}); }, {x}).message == "");
  CHECK_ERROR(hessian([](Tensor a) { return a; }, x), "one element", "[2]");
}

TEST_CASE("anomaly mode names the op that first made a NaN or an infinity") {
  const Tensor x = leaf({0, 4});
  const DetectAnomaly guard;
  CHECK_ERROR(log(x - 1), "log", "NaN", "api_test.cpp:" + std::to_string(__LINE__));
  CHECK_ERROR(x.clone().div_(0.0 * x + make({1, 0})), "div_", "infinity");
  const Tensor root = sqrt(x);
  CHECK_ERROR(root.sum().backward(), "gradient of sqrt", "infinity", "api_test.cpp:" + std::to_string(__LINE__ - 1));
  // What was put there on purpose, or absorbed, is nobody's fault.
  CHECK(error_of([&] { (exp(x.masked_fill(x > 1, -INFINITY)) + where(x > 0, sqrt(x), x)).sum().backward(); }) == "");
}

TEST_CASE("gradcheck names the input, the element, both values and the tolerance") {
  const Tensor x = make({{1.0, 2.0}, {3.0, 4.0}});
  const auto wrong = [](Tensor a, Tensor b) {
    b[{1, 0}] = b[{1, 0}] * b[{1, 0}].detach();
    return Tensors{a, b};
  };
  const GradcheckResult result = gradcheck(wrong, {x, x});
  CHECK(!result);
  CHECK(missing(result.message, {"output 1", "input 1, element [1, 0]", "3 analytic", "6 numeric", "tolerance"}) == "");
  CHECK(result.message.find("kink") == std::string::npos);
  CHECK(missing(gradcheck(wrong, {x, x}, {.fast = true}).message, {"input 1, element [1, 0]"}) == "");
  CHECK(values(x) == Values{1, 2, 3, 4});
}

TEST_CASE("gradcheck tells the orders apart") {
  const auto tangent = [](Tensor a) { return a.detach() * a.detach() + 2 * a.detach() * (a - a.detach()); };
  const Tensor x = make({-1.0, 4.0});
  CHECK(gradcheck(tangent, {x}).message == "");
  CHECK(missing(gradcheck(tangent, {x}, {.order = 2}).message, {"second order", "gradient of input 0"}) == "");
}

TEST_CASE("gradcheck catches a missing conjugate") {
  const CustomFunction square(
      "square", [](const Tensors& in) { return in[0] * in[0]; },
      [](const Tensor& g, const Tensors& in, const Tensor&) { return Tensors{g * 2 * in[0]}; });
  CHECK(gradcheck(square, {make({0.5})}).message == "");
  CHECK(missing(gradcheck(square, {make({std::complex(0.5, 1.0)})}).message, {"imaginary part"}) == "");
}

TEST_CASE("complex gradients follow PyTorch's convention") {
  const Tensor z = make(std::complex(3.0, 4.0), complex128).requires_grad_();
  CHECK(grad(real(z * conj(z)), {z})[0].item<std::complex<double>>() == std::complex(6.0, 8.0));
  CHECK(grad(imag(z * z), {z})[0].item<std::complex<double>>() == std::complex(8.0, 6.0));
}

TEST_CASE("gradcheck says when the cause is a kink, a flipping mask or the function itself") {
  const Tensor x = make({1.0, 0.0});
  for (const bool fast : {false, true}) {
    CHECK(missing(gradcheck([](Tensor a) { return relu(a); }, {x}, {.fast = fast}).message, {"kink", "[1]"}) == "");
    CHECK(missing(gradcheck([](Tensor a) { return (a[a > 0] = 7), a; }, {x}, {.fast = fast}).message, {"mask flips"}) ==
          "");
    CHECK(missing(gradcheck([](Tensor a) { return a[a > 0]; }, {x}, {.fast = fast}).message, {"mask flips", "[1]"}) ==
          "");
  }
  CHECK(missing(gradcheck([](Tensor a) { return a * 0.3 + 1e9; }, {x}).message, {"raise eps"}) == "");
  CHECK(missing(gradcheck([](Tensor a) { return log(a - 2); }, {x}).message, {"is NaN"}) == "");
  CHECK(gradcheck([](Tensor a) { return a + make({0.0, -INFINITY}); }, {x}).message == "");
  CHECK(gradcheck(inlay::tanh, {x}).message == "");
  CHECK(missing(gradcheck([](Tensor a) { return a * rand_like(a); }, {x}).message, {"different results"}) == "");
  CHECK(missing(gradcheck([](Tensor a) { return a.to(float32); }, {x}).message, {"double precision"}) == "");
}

TEST_CASE("gradcheck takes a vector, passes other inputs through, and has a fast mode for large ones") {
  const Tensors inputs = {linspace(-1, 1, 30'000, on()), arange(30'000, on(int64)) > 10};
  const auto f = [](const Tensors& in) { return sin(in[0]).masked_fill(~in[1], -INFINITY); };
  CHECK(gradcheck(f, inputs, {.order = 2, .fast = true}).message == "");
  CHECK_ERROR(gradcheck(f, inputs), "fast");
  const auto one_wrong = [](Tensor a) { return (a[12'345] = a[12'345].detach()), a; };
  CHECK(missing(gradcheck(one_wrong, {inputs[0]}, {.fast = true}).message, {"[12345]"}) == "");
  CHECK_ERROR(gradcheck([](Tensor a) { return a; }, {inputs[1]}), "nothing to check");
}
