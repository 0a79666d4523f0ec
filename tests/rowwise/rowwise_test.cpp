// The fused ops on rows, against the formulas that they stand for.
#include <cmath>

#include "testing.h"

using namespace inlay;
using namespace testing;

namespace {

using Function = std::function<Tensor(const Tensor&)>;

struct Fused {
  const char* name;
  Function fused, formula;
};

Tensor ramp(const Tensor& x) { return cos(arange(x.size(-1), on(float64))).to(x.dtype()); }
Tensor every_third(const Tensor& x) { return ramp(x) < -0.5; }
Tensor labels(const Tensor& x) { return minimum(arange(x.size(0), on(int64)), x.size(1) - 1).unsqueeze(1); }
Tensor log_shares(const Tensor& x) { return x - log(exp(x).sum(-1, true)); }

// clang-format off
const Fused fused_ops[] = {
    {"softmax", [](const Tensor& x) { return softmax(x); }, [](const Tensor& x) { return exp(log_shares(x)); }},
    {"log_softmax", [](const Tensor& x) { return log_softmax(x); }, log_shares},
    {"masked_softmax", [](const Tensor& x) { return masked_softmax(x, every_third(x)); },
     [](const Tensor& x) { return exp(log_shares(x.masked_fill(every_third(x), -1000))); }},
    {"layer_norm", [](const Tensor& x) { return layer_norm(x, {x.size(-1)}, ramp(x), ramp(x), 0.1); },
     [](const Tensor& x) { return ((x - x.mean(-1, true)) * rsqrt(x.var(-1, {0, true}) + 0.1) + 1) * ramp(x); }},
    {"cross_entropy", [](const Tensor& x) { return cross_entropy(x, labels(x).flatten(), {.reduction = LossReduction::none}).unsqueeze(1); },
     [](const Tensor& x) { return -log_shares(x).gather(1, labels(x)); }},
};
// clang-format on

Tensor gradient(const Function& f, const Tensor& at, const Tensor& incoming, bool create_graph = false) {
  const Tensor x = at.clone().requires_grad_(), y = f(x);
  return grad({y}, {x}, {incoming[{":", Slice(0, y.size(1))}].to(y.dtype())}, {.create_graph = create_graph})[0];
}

}  // namespace

TEST_CASE("fused ops and both their gradient rules match their formulas at every row length") {
  const auto [dtype, precision] = GENERATE(std::pair{float64, 1e-13}, std::pair{float32, 2e-6},
                                           std::pair{float16, 3e-3}, std::pair{bfloat16, 3e-2});
  manual_seed(3);
  for (const Fused& op : fused_ops) {
    for (const int64_t length : {1, 3, 16, 37, 2111}) {
      INFO(op.name << " in " << dtype_name(dtype) << " on rows of " << length);
      const Tensor x = randn({3, length}, on(dtype)), incoming = randn_like(x), wide = x.to(float64);
      const auto error = [](const Tensor& got, const Tensor& exact) {
        return (abs(got - exact).max() / (abs(exact).max() + 1)).item<double>();
      };
      CHECK(error(op.fused(x), op.formula(wide)) < precision);
      const Tensor exact = gradient(op.formula, wide, incoming);
      CHECK(error(gradient(op.fused, x, incoming), exact) < precision);
      CHECK(error(gradient(op.fused, x, incoming, true), exact) < precision);
    }
  }
}

TEST_CASE("a row that gets no gradient cannot poison one, unless the rule is switched off") {
  const bool create_graph = GENERATE(false, true);
  const Tensor x = make({{1.0, 2.0, 4.0}, {NAN, INFINITY, 0.0}}), incoming = make({{1.0, -2.0, 0.5}, {0.0, 0.0, 0.0}});
  std::vector<Function> functions = {[](const Tensor& t) { return t.var(1, {.keepdim = true}); },
                                     [](const Tensor& t) { return t.logsumexp(1, true); }};
  for (const Fused& op : fused_ops) functions.push_back(op.fused);
  for (const Function& f : functions) {
    const Tensor absorbed = gradient(f, x, incoming, create_graph);
    CHECK(values(absorbed[1]) == Values{0, 0, 0});
    CHECK(isfinite(absorbed).all().item<bool>());
  }
  const Tensor weight = ones({3}, on()).requires_grad_();
  CHECK(isfinite(grad({layer_norm(x, {3}, weight)}, {weight}, {incoming}, {.create_graph = create_graph})[0])
            .all()
            .item<bool>());
}

TEST_CASE("masked_softmax ignores what is masked, and gives zeros where all is") {
  const Tensor x = make({{NAN, 5.0, 5.0}, {1.0, 2.0, 3.0}, {-INFINITY, -INFINITY, 1.0}, {NAN, 1.0, 1.0}});
  const Tensor mask = make({{true, false, false}, {true, true, true}, {false, false, true}, {false, false, true}});
  const Tensor y = masked_softmax(x, mask);
  CHECK(values(y[":3"]) == Values{0, 0.5, 0.5, 0, 0, 0, 0, 0, 0});
  CHECK(values(isnan(y[3])) == Values{1, 1, 0});
  CHECK(values(masked_softmax(x.transpose(), mask.transpose(), 0)[{":", 0}]) == Values{0, 0.5, 0.5});
  const Tensor incoming = make({INFINITY, 1.0, 3.0}).expand({4, 3});
  const Tensor slopes =
      gradient([&](const Tensor& t) { return masked_softmax(t, mask); }, x, incoming, GENERATE(false, true));
  CHECK(values(slopes[":3"]) == Values{0, -0.5, 0.5, 0, 0, 0, 0, 0, 0});
  CHECK(isnan(softmax(full({3}, -INFINITY, on()))).all().item<bool>());
  CHECK_ERROR(masked_softmax(x, mask[{":", 0}]), "masked_softmax", "[4]", "[4, 3]");
  CHECK_ERROR(masked_softmax(x, x), "bool");
}

TEST_CASE("fused ops and variances keep their digits far from zero") {
  const Tensor near = make({{0.0, 1.0, 2.0}}), far = near + 1e6;
  CHECK(equal(log_softmax(far), log_softmax(near)));
  CHECK(equal(cross_entropy(far, make({0})), cross_entropy(near, make({0}))));
  CHECK(equal(layer_norm(far, {3}), layer_norm(near, {3})));
  CHECK(!layer_norm(full({2, 37}, 1.1e30, on()), {37}).any().item<bool>());
  CHECK(far.var().item<double>() == 1);
  CHECK(full({100000}, 60000, on(float16)).mean().item<double>() == 60000);
  CHECK(values(make({{1000.0, 0.0}, {INFINITY, 0.0}, {-INFINITY, -INFINITY}}).logsumexp(1)) ==
        Values{1000, INFINITY, -INFINITY});
}

TEST_CASE("layer_norm sums its parameters' gradients over many rows") {
  const Tensor x = randn({5, 41, 2, 3}, on(float64)), incoming = randn_like(x);
  const Tensor weight = ones({2, 3}, on(float64)).requires_grad_(), bias = zeros_like(weight).requires_grad_();
  const Tensor y = layer_norm(x, {2, 3}, weight, bias);
  y.backward(incoming);
  CHECK(allclose(weight.grad(), (incoming * y).sum({0, 1})));
  CHECK(allclose(bias.grad(), incoming.sum({0, 1})));
  CHECK(layer_norm(x.to(float16), {2, 3}, weight.to(float32)).dtype() == float16);
  CHECK_ERROR(layer_norm(x, {2}), "layer_norm", "[2]", "[5, 41, 2, 3]");
  CHECK_ERROR(layer_norm(x, {3}, weight), "weight", "[3]", "[2, 3]");
}

TEST_CASE("cross_entropy skips ignored targets, whatever their logits") {
  const Tensor logits = leaf({{0.0, 0.0}, {NAN, NAN}, {0.0, std::log(3.0)}});
  const Tensor loss = cross_entropy(logits, make({1, -100, 0}));
  CHECK(loss.item<double>() == Approx(std::log(8.0) / 2));
  const Tensor slopes = grad(loss, {logits}, {.create_graph = GENERATE(false, true)})[0];
  CHECK(allclose(slopes, make({{0.25, -0.25}, {0.0, 0.0}, {-0.375, 0.375}}, float64)));
  const Tensor nothing = cross_entropy(logits, tensor({1, 1, 1}), {.ignore_index = 1});
  CHECK(std::isnan(nothing.item<double>()));
  CHECK(values(grad(nothing, {logits})[0]) == Values(6, 0));
  CHECK_ERROR(cross_entropy(logits, make({0, 2, 0})), "cross_entropy", "target 2", "2 classes");
  CHECK_ERROR(cross_entropy(logits, make({0, 1})), "[3, 2]", "[3]", "[2]");
  CHECK_ERROR(cross_entropy(logits, make({0.0, 1.0, 0.0})), "integers", "float32");
  CHECK_ERROR(embedding(make({3}), logits), "embedding", "index 3", "size 3");
}

TEST_CASE("ties share the gradient of amax, but that of max follows its index") {
  const Tensor x = leaf({{1.0, 3.0, 3.0}, {2.0, NAN, 0.0}});
  CHECK(values(grad(x.amax(1).sum(), {x})[0]) == Values{0, 0.5, 0.5, 0, 1, 0});
  const auto [largest, where] = x.max(1);
  CHECK(values(where) == Values{1, 1});
  CHECK(values(grad(largest.sum(), {x})[0]) == Values{0, 1, 0, 0, 1, 0});
  CHECK_ERROR(zeros({2, 0}, on()).argmax(1), "argmax", "[2, 0]");
  CHECK(zeros({2, 0}, on()).amax(0).shape() == Shape{0});
  CHECK(values(zeros({2, 0}, on()).all(1)) == Values{1, 1});
  CHECK(values(zeros({2, 0}, on()).any(1)) == Values{0, 0});
}

TEST_CASE("a layer norm too large for the cache has the bits of its parts", "[.][large]") {
  for (const int64_t width : {1024, 1031}) {
    const Tensor x = randn({4200, width}, on());
    const Tensor gain = randn({width}, on());
    const auto normalized = [&](const Tensor& rows) { return layer_norm(rows, {width}, gain, gain); };
    CHECK(equal(normalized(x), cat({normalized(x[":2100"]), normalized(x["2100:"])})));
  }
}
