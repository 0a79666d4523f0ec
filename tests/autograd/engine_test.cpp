// What the engine promises to ops and hooks: several results, early hooks, and rules that serve twice.
#include "autograd/record.h"
#include "testing.h"

using namespace inlay;
using namespace testing;

namespace {

using Tensors = std::vector<Tensor>;

// sin(x) and cos(x) as one op, whose rule uses both of its results.
Tensors sine_and_cosine(const Tensor& x, int& rule_runs) {
  const core::Scope scope("sine_and_cosine", {});
  Tensors results = {sin(x.detach()), cos(x.detach())};
  const core::Input input(x);
  if (core::JointRecord record{results, {&input, 1}}) {
    record([&rule_runs, sine = record.save(results[0]), cosine = record.save(results[1])](core::Backward& b) {
      ++rule_runs;
      const Tensor from_sine = b.grad(0).defined() ? b.grad(0) * b.result(cosine, 1) : make(0.0);
      b.give(0, b.grad(1).defined() ? from_sine - b.grad(1) * b.result(sine, 0) : from_sine);
    });
  }
  return results;
}

}  // namespace

TEST_CASE("an op with several results runs its rule once, and is differentiable twice") {
  int rule_runs = 0;
  const Tensor x = leaf({0.0});
  const Tensors both = sine_and_cosine(x, rule_runs);
  CHECK(both[1].grad_fn() == "sine_and_cosine");
  both[1].retain_grad();
  (2 * both[0] + 3 * both[1]).backward();
  CHECK(rule_runs == 1);
  CHECK_VALUES(x.grad(), {2});
  CHECK_VALUES(both[1].grad(), {3});
  CHECK_ERROR(both[0].backward(), "retain_graph");

  const Tensor at = make({0.3, -1.2});
  CHECK(gradcheck([&](const Tensor& a) { return sine_and_cosine(a, rule_runs); }, {at}, {.order = 2}).message == "");
  // The other result is gone by the time that the rule wants it.
  CHECK(gradcheck([&](const Tensor& a) { return sine_and_cosine(a, rule_runs)[0]; }, {at}, {.order = 2}).message == "");
}

TEST_CASE("a leaf's hooks run as soon as its gradient is complete") {
  const Tensor early = leaf({2.0});
  const Tensor late = leaf({3.0});
  const Tensor hidden = early * 5;
  const Tensor loss = hidden * 2 * late + late;
  std::vector<std::string> order;
  early.register_hook([&](const Tensor&) { order.emplace_back("early"); });
  hidden.register_hook([&](const Tensor&) { order.emplace_back("hidden"); });
  late.register_hook([&](const Tensor& gradient) {
    CHECK_VALUES(gradient, {21});
    CHECK(!late.grad().defined());
    order.emplace_back("late");
  });
  loss.backward({.retain_graph = true});
  CHECK(order == std::vector<std::string>{"late", "hidden", "early"});

  late.zero_grad();
  early.register_hook([](const Tensor&) { throw std::logic_error("the user's own"); });
  CHECK_THROWS_AS(loss.backward(), std::logic_error);
  CHECK(!late.grad().defined());
}

TEST_CASE("many hooks run in order, and any can be removed") {
  const Tensor x = leaf({1.0});
  std::vector<int> calls;
  std::vector<int> expected;
  for (int hook = 0; hook < 5000; ++hook) {
    const int64_t id = x.register_hook([&calls, hook](const Tensor&) { calls.push_back(hook); });
    if (hook % 3 == 0) x.remove_hook(id);
    if (hook % 3 != 0) expected.push_back(hook);
  }
  x.backward();
  CHECK(calls == expected);
}

TEST_CASE("an op that saves nothing serves in any number of passes") {
  using Function = Tensor (*)(const Tensor&);
  const Function functions[] = {
      [](const Tensor& x) { return x.mean(0); }, [](const Tensor& x) { return x.sum(1) * 2 / 3 - 1; },
      [](const Tensor& x) { return (-x).cumsum(0); }, [](const Tensor& x) { return floor(x) + x.to(float32); },
      [](const Tensor& x) {
        return cat({x.flip(0), x.tril()});
      }};
  for (const Function& function : functions) {
    CAPTURE(&function - functions);
    const Tensor x = leaf({{1, 2}, {3, 4}});
    const Tensor y = function(x);
    const Values first = values(grad(y.sum(), {x})[0]);
    CHECK_VALUES(grad(y.sum(), {x})[0], first);
  }
}

TEST_CASE("no alias of what a custom function is given can be written") {
  using Alias = Tensor (*)(const Tensor&);
  const Alias aliases[] = {[](const Tensor& t) { return t.detach(); },
                           [](const Tensor& t) { return t.detach().reshape({-1})["::-1"].detach(); },
                           [](const Tensor& t) { return t.contiguous().to(t.dtype()); }};
  for (const Alias alias : aliases) {
    const CustomFunction meddler(
        "meddler", [](const Tensors& in) { return in[0] * 1; },
        [&](const Tensor& g, const Tensors& in, const Tensor&) {
          alias(in[0]).zero_();
          return Tensors{g};
        });
    const Tensor x = leaf({3, 3});
    CHECK_ERROR(meddler(x * 1).sum().backward(), "cannot write");
    CHECK(!x.grad().defined());
  }
}

TEST_CASE("a lazy read knows its dtype, its graph and as much of its shape as the data allows") {
  const Tensor x = zeros({100, 1000}, on()).requires_grad_();
  const Tensor ids = zeros({50}, on(int64));
  const Tensor mask = ones({100}, on(bool_));
  const int64_t extra = extra_bytes([&] {
    CHECK(x[ids].shape() == Shape{50, 1000});
    CHECK(x[mask].dim() == 2);
    CHECK(x[mask].dtype() == float32);
    CHECK(x[mask].requires_grad());
    CHECK(!x[ids].is_leaf());
  });
  CHECK(extra < 4000);  // one row
}
