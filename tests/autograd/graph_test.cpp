// Graphs that assignment cannot break.
#include <pthread.h>

#include <cmath>
#include <thread>

#include "tensor/backends.h"
#include "testing.h"

using namespace inlay;
using namespace testing;

namespace {

int64_t copied_bytes(const Trace& trace) {
  int64_t bytes = 0;
  for (const TraceEvent& event : trace.events()) bytes += event.bytes;
  return bytes;
}

void on_small_stack(std::function<void()> run) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 2 << 20);
  pthread_t thread{};
  const auto start = [](void* function) -> void* {
    return (*static_cast<std::function<void()>*>(function))(), nullptr;
  };
  REQUIRE(pthread_create(&thread, &attributes, start, &run) == 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

}  // namespace

TEST_CASE("a write after an op that saved its result") {
  const Tensor x = leaf({0, 1, 0}), y = exp(x);
  y[make({false, true, false})] = 0;
  y[0] *= 3;
  y.backward(make({2, 3, 5}));
  CHECK(values(x.grad()) == Values{6, 0, 5});
}

TEST_CASE("gradients are taken at the forward values") {
  const Tensor x = leaf({3.0}), mask = make({false});
  const Tensor loss = (x * x).masked_fill(mask, 0);
  mask[0] = true;
  {
    const NoGrad guard;
    x += 10;
  }
  loss.backward();
  CHECK(values(x.grad()) == Values{6});
}

TEST_CASE("a saved value is copied once, and only if a write may reach it") {
  const Tensor w = leaf(2.0), t = ones({4, 100}, on(float64));
  const Tensor loss = (t[0] * w + t[0] * w).sum();
  const Trace trace;
  t[3] = 5;
  CHECK(copied_bytes(trace) == 0);
  t[0] = 5;
  t[0] = 6;
  CHECK(copied_bytes(trace) == 800);
  loss.backward();
  CHECK(values(w.grad()) == Values{200});
}

TEST_CASE("a recurrence over its own buffer has right gradients") {
  const auto unroll = [](Tensor x, Tensor w) {
    Tensor h = zeros_like(x);
    for (int i = 1; i < 4; ++i) h[i] = tanh(h[i - 1] * w + x[i]);
    h[real(h) > 0.9] = 0;
    return h;
  };
  const Tensor x = make({{0.1, 0.2}, {0.3, -0.4}, {0.5, 3.0}, {-0.7, 0.1}}), w = make({0.5, -0.6});
  CHECK(gradcheck(unroll, {x, w}, {.order = 2}).message == "");
  CHECK(gradcheck(unroll, {x * std::complex(1.0, 0.2), w}, {.order = 2}).message == "");
}

TEST_CASE("a loop over slices copies only slices, and makes only a few whole gradients") {
  constexpr int64_t rows = 300, width = 64, whole = rows * width * 8;
  const Tensor x = ones({width, rows}, on(float64)).requires_grad_(), w = leaf(0.5);
  const Tensor h = zeros({width, rows}, on(float64));
  const Trace trace;
  for (int64_t i = 1; i < rows; ++i) h.transpose()[i] = h[{":", i - 1}] * w + x.transpose()[{{i}}];
  CHECK(copied_bytes(trace) <= whole);

  const Tensor loss = h[{":", -1}].sum();
  const int64_t before = core::backend_of(device()).total_bytes();
  loss.backward();
  CHECK(core::backend_of(device()).total_bytes() - before < 20 * whole);
  CHECK(values(x.grad()[{0, "-3:"}]) == Values{0.25, 0.5, 1});
}

TEST_CASE("what is masked out cannot poison a gradient") {
  const Tensor x = leaf({-9, 0, 4});
  where(x > 0, sqrt(x), 2 * x).sum().backward();
  CHECK(values(x.grad()) == Values{2, 2, 0.25});

  const Tensor guess = leaf({3, 3}), labels = make({1.0, NAN}), error = guess - labels;
  (error * error)[~isnan(labels)].sum().backward();
  CHECK(values(guess.grad()) == Values{4, 0});

  const Tensor z = leaf({0, 4});
  const Tensor first = grad(where(z > 0, log(sqrt(z)), z * z).sum(), {z}, {.create_graph = true})[0];
  CHECK(values(grad(first.sum(), {z})[0]) == Values{2, -0.03125});
}

TEST_CASE("every elementwise rule absorbs a zero gradient, at both orders") {
  using Function = Tensor (*)(const Tensor&);
  const Function functions[] = {
      [](const Tensor& x) { return exp(x) + log(x) + log1p(x) + sqrt(x) + rsqrt(x); },
      [](const Tensor& x) { return sin(x) + cos(x) + tanh(x) + sigmoid(x) + abs(x); },
      [](const Tensor& x) { return x * x + 1 / x + x / x + pow(x, x) + pow(x, -1.5) + pow(2, x); },
      [](const Tensor& x) { return erf(real(x)) + gelu(real(x)) + gelu(real(x), Approximate::tanh) + relu(real(x)); },
      [](const Tensor& x) { return maximum(real(x), 1) + minimum(real(x), real(x)) + clamp(real(x), -1, 1); },
      [](const Tensor& x) {
        Tensor y = x.clone();
        y[y != 5] *= INFINITY;
        return y;
      }};
  for (const Function f : functions) {
    for (const DType dtype : {float32, complex128}) {
      const Tensor x = make({0.0, -1.0, INFINITY, -INFINITY, NAN, 1e30}, dtype).requires_grad_();
      const auto loss = [&] { return real(where(make(false), f(x), x).sum()); };
      CHECK(equal(grad(loss(), {x})[0], ones_like(x)));
      const Tensor first = grad(loss(), {x}, {.create_graph = true})[0];
      CHECK(equal(first, ones_like(x)));
      if (first.requires_grad())
        CHECK(equal(grad(real(first.sum()), {x}, {.materialize_grads = true})[0], zeros_like(x)));
    }
  }
}

TEST_CASE("a gradient that happens to be zero keeps its derivative") {
  const Tensor x = leaf(0.0), s = sin(x);
  CHECK(values(grad(grad(s * s, {x}, {.create_graph = true})[0], {x})[0]) == Values{2});
}

TEST_CASE("third derivatives pass through writes") {
  const Tensor x = leaf({2, 3});
  Tensor y = x * x;
  y["::-1"][0] *= x[1] * x[0];  // x1^3 * x0
  y = y[1];
  for (int order = 0; order < 3; ++order) y = grad(y, {x}, {.create_graph = true})[0][1];
  CHECK(values(y) == Values{12});
}

TEST_CASE("a view follows its base, whenever it was made") {
  const Tensor x = leaf({1, 2, 3}), base = zeros({3}, on(float64)), early = base["1:"];
  Tensor hidden;
  base[Ellipsis] = x;
  {
    const NoGrad guard;
    hidden = base[":2"];
  }
  CHECK(!hidden.requires_grad());
  hidden *= x[2];
  early.sum().backward();
  CHECK(values(x.grad()) == Values{0, 3, 3});
}

TEST_CASE("a view has a gradient of its own") {
  const Tensor x = leaf({1, 2, 3}), view = x["1:"], wide = view.expand({2, 2});
  const auto gradients = grad(wide[{1, 0}] * 5, {wide, view, x});
  CHECK(values(gradients[0]) == Values{0, 0, 5, 0});
  CHECK(values(gradients[1]) == Values{5, 0});
  CHECK(values(gradients[2]) == Values{0, 5, 0});
}

TEST_CASE("a reshape that only the root's strides allow is still a view") {
  const Tensor x = leaf({2, 3}), root = zeros({2, 2}, on(float64)).transpose().detach();
  root.transpose().reshape({4})["1:3"] = x;
  CHECK(values(root) == Values{0, 3, 2, 0});
  root.backward(make({{1, 2}, {3, 4}}));
  CHECK(values(x.grad()) == Values{3, 2});
}

TEST_CASE("a leaf, and any view of it, is written only under NoGrad") {
  const Tensor x = leaf({1, 2});
  CHECK_ERROR(x[x > 1] = 0, "leaf", "NoGrad", "graph_test.cpp:");
  CHECK_ERROR(x["1:"].add_(1), "view of a leaf");
  CHECK(values(x) == Values{1, 2});
  const NoGrad guard;
  x[x > 1] = 0;
  CHECK(values(x) == Values{1, 0});
  CHECK(x.is_leaf());
}

TEST_CASE("the engine never writes into a gradient that another can see") {
  const Tensor a = leaf({1, 2}), b = leaf({1, 2}), y = a.clone(), z = b.clone(), seed = make({2, 3}, float64);
  y[make({true, false})] = 0;
  z[1] = 0;
  (y + z).backward(seed);
  CHECK(values(a.grad()) == Values{0, 3});
  CHECK(values(b.grad()) == Values{2, 0});
  CHECK(values(seed) == Values{2, 3});

  a.zero_grad(), b.zero_grad();
  (a + b).backward(seed);
  a.grad() *= 2;
  CHECK(values(b.grad()) == Values{2, 3});
  CHECK(values(seed) == Values{2, 3});
}

TEST_CASE("backward frees the graph") {
  const Tensor x = ones({10'000}, on()).requires_grad_(), shared_view = x["::-1"];
  const int64_t before = memory_stats(device()).current_bytes;
  const Tensor loss = exp(sin(shared_view)).sum();
  loss.backward({.retain_graph = true});
  loss.backward();
  x.zero_grad();
  CHECK(memory_stats(device()).current_bytes - before < 100);
  CHECK_ERROR(loss.backward(), "retain_graph", "graph_test.cpp:");
  CHECK_ERROR((loss * 2).backward(), "retain_graph");
  CHECK(!x.grad().defined());
  shared_view.sum().backward();
  CHECK(x.grad().defined());
}

TEST_CASE("no graph keeps itself alive") {
  const int64_t before = memory_stats(device()).current_bytes;
  {
    const Tensor x = leaf({1, 2}), y = exp(x);
    y[0] = y[1] * y[0];
    y.retain_grad();
    (y * y).sum().backward({.create_graph = true});
    CHECK(x.grad().requires_grad());
  }
  CHECK(memory_stats(device()).current_bytes == before);
}

TEST_CASE("a deep graph runs and is freed on a small stack") {
  const int steps = device() == Device() ? 100'000 : 2'000;
  const Tensor x = leaf({1, 2});
  on_small_stack([&] {
    for (const bool differentiate : {true, false}) {
      const Tensor y = x.clone();
      Tensor view = y;
      for (int i = 0; i < steps; ++i) y[0] += x[1];
      for (int i = 0; i < steps; ++i) view = view[":"];
      if (differentiate) view.sum().backward();
    }
  });
  CHECK(values(x.grad()) == Values{1, steps + 1.0});
}

TEST_CASE("threads share leaves, views of them, masks and deferred reads", "[threads]") {
  const Tensor w = leaf({1, 2}), reversed = w["::-1"], mask = make({true, false}), constant = make({3.0, 4.0})[mask];
  {
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int i = 0; i < 200; ++i) {
          const Tensor y = w * reversed * constant;
          y[mask] = 0;
          (y.sum() + w[mask]).backward();
        }
      });
    }
  }
  CHECK(values(w.grad()) == Values{800 * 7, 800 * 3});
}
