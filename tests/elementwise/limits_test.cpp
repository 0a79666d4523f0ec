// The activations at infinity.
#include <inlay/functional.h>

#include <cmath>

#include "testing.h"

using namespace inlay;
using namespace testing;

TEST_CASE("an activation and its derivatives have their limits at infinity") {
  using X = const Tensor&;
  struct Limits {
    const char* name;
    Tensor (*f)(X);
    Values values = {0, INFINITY};
    Values slopes = {0, 1};
  };
  const Limits all[] = {
      {"silu", [](X x) { return nn::silu(x); }},
      {"mish", [](X x) { return nn::mish(x); }},
      {"gelu", [](X x) { return gelu(x); }},
      {"gelu by tanh", [](X x) { return gelu(x, Approximate::tanh); }},
      {"hardswish", [](X x) { return nn::hardswish(x); }},
      {"softplus", [](X x) { return nn::softplus(x); }},
      {"softplus with no threshold", [](X x) { return nn::softplus(x, 2, INFINITY); }},
      {"leaky_relu with no leak", [](X x) { return nn::leaky_relu(x, 0); }},
      {"leaky_relu", [](X x) { return nn::leaky_relu(x, 0.5); }, {-INFINITY, INFINITY}, {0.5, 1}},
      {"elu", [](X x) { return nn::elu(x); }, {-1, INFINITY}},
      {"logsigmoid", [](X x) { return nn::logsigmoid(x); }, {-INFINITY, 0}, {1, 0}},
      {"hardsigmoid", [](X x) { return nn::hardsigmoid(x); }, {0, 1}, {0, 0}},
      {"glu",
       [](X x) {
         return nn::glu(cat({ones_like(x), x}));
       },
       {0, 1},
       {0, 0}},
  };
  for (const Limits& limits : all) {
    for (const DType dtype : {float16, float32, float64}) {
      CAPTURE(limits.name, dtype);
      const Tensor x = make({-INFINITY, INFINITY}, dtype).requires_grad_();
      CHECK_VALUES(limits.f(x), limits.values);
      CHECK_VALUES(slope(limits.f, x), limits.slopes);
      const Tensor first = grad(limits.f(x).sum(), {x}, {.create_graph = true})[0];
      CHECK_VALUES(first, limits.slopes);
      if (first.requires_grad()) CHECK_VALUES(grad(first.sum(), {x}, {.materialize_grads = true})[0], {0, 0});
      CHECK_VALUES(limits.f(make({NAN}, dtype)), {NAN});
    }
  }
  CHECK_VALUES(nn::softplus(make({3e38}), 2, INFINITY), {3e38}, 1e-6);
}
