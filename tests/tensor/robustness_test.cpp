// No call through the API corrupts memory or data: limits, failed allocations, odd lifetimes and fork.
#include <malloc.h>
#include <sys/wait.h>
#include <unistd.h>

#include <memory>
#include <thread>

#include "tensor/backends.h"
#include "testing.h"

using namespace inlay;
using namespace testing;

namespace {

// A read stays lazy only in the handle that its subscript made.
struct Pending {
  explicit Pending(const Tensor& t) : read(t[t > 5]) {}
  Tensor read;
};

// Destroyed after main has returned, with a graph, a pending read and a block from the cache.
Tensor outlives_main;
std::optional<Pending> pending_after_main;

int64_t bytes_in_use() { return memory_stats(device()).current_bytes; }
int64_t heap_bytes() { return static_cast<int64_t>(mallinfo2().uordblks); }

// Fails each allocation of `attempt` in turn, on fresh state from `prepare`, and gives how many there were.
int fail_each_allocation(const std::function<void()>& prepare, const std::function<void()>& attempt,
                         const std::function<void()>& check_unchanged) {
  kernels::Backend& backend = core::backend_of(device());
  for (int granted = 0;; ++granted) {
    INFO("after " << granted << " allocations");
    prepare();
    backend.inject_failure(granted, 2);  // the retry too
    bool was_reached = true;
    const std::string error = error_of([&] {
      attempt();
      was_reached = !backend.failure_is_pending();
      backend.inject_failure(0, 0);  // before the wait, which finishes the work of other ops too
    });
    backend.inject_failure(0, 0);
    if (!was_reached) return granted;
    CHECK(missing(error, {"out of memory", "wanted", "bytes"}) == "");
    check_unchanged();
  }
}

}  // namespace

TEST_CASE("ranks and sizes have stated limits") {
  const Tensor deepest = ones(std::vector<int>(max_rank, 1), on());
  deepest[deepest > 0] = 2;
  CHECK(values(deepest[deepest > 0]) == Values{2});
  CHECK_ERROR(deepest.unsqueeze(0), "16 axes");
  CHECK_ERROR(zeros({2, -1}), "[2, -1]", "negative");
  constexpr int64_t big = int64_t{1} << 40;
  CHECK_ERROR(zeros({big, big}), "too large");
  CHECK_ERROR(zeros({0, big, big}), "too large");
  CHECK_ERROR(ones({1}).expand({big, big}), "too large");
  CHECK_ERROR(ones({1}).reshape({big, big, -1}), "too large");
  CHECK_ERROR(ones({1}).expand({big, 1}) + ones({1}).expand({big}), "too large");
  CHECK(zeros({big, 1000}, {.device = "meta"})["::-3"].numel() == (big / 3 + 1) * 1000);
}

TEST_CASE("an allocation that cannot be had is an error with its size") {
  CHECK_THROWS_AS(empty({int64_t{1} << 55}, on(int8)), OutOfMemoryError);
  CHECK_ERROR(empty({int64_t{1} << 55}, on(int8)), "36028797018963968 bytes", "robustness_test.cpp:");
}

TEST_CASE("the cache is emptied, and the allocation tried again, before it fails") {
  zeros({1 << 20}, on());
  kernels::Backend& backend = core::backend_of(device());
  const int64_t cached = memory_stats(device()).cached_bytes;
  backend.inject_failure(0, 1);
  CHECK(values(ones({1}, on())) == Values{1});
  CHECK(!backend.failure_is_pending());
  CHECK(memory_stats(device()).cached_bytes <= (device() == Device() ? 0 : cached));
}

TEST_CASE("a write that runs out of memory at any point changes nothing and leaks nothing") {
  using Write = void (*)(const Tensor& t, const Tensor& v);
  const Write writes[] = {
      [](const Tensor& t, const Tensor&) { t[t > 2] = 0; },
      [](const Tensor& t, const Tensor& v) { t["::-1"] = t * v; },
      [](const Tensor& t, const Tensor&) { t["1:"] = t[":-1"]; },
      [](const Tensor& t, const Tensor& v) { t[t > 4] = v[":2"].to(float32); },
      [](const Tensor& t, const Tensor& v) { t[t > 4] *= v[":2"]; },
      [](const Tensor& t, const Tensor& v) {
        t[{{0, 1, 0}, {2, 2, 2}}] = v;
      },
      [](const Tensor& t, const Tensor& v) {
        t[{{true, true}, {1, 2}}] += v[0];
      },
      [](const Tensor& t, const Tensor& v) {
        t.index_put_({{1, 1}}, v, true);
      },
      [](const Tensor& t, const Tensor&) { t.masked_scatter_(t > 2, t.transpose()); },
      [](const Tensor& t, const Tensor& v) { t.mul_(v); },
  };
  const int64_t before = bytes_in_use();
  for (const Write write : writes) {
    for (const DType dtype : {float64, float16}) {
      Tensor x, v, t, saved;
      std::unique_ptr<Pending> pending;
      const auto prepare = [&] {
        x = make({{1, 2, 3}, {4, 5, 6}}, dtype).requires_grad_(), v = leaf({7, 8, 9});
        t = x * 1, saved = t * t, pending = std::make_unique<Pending>(t);
      };
      const auto check = [&] {
        CHECK(values(t) == Values{1, 2, 3, 4, 5, 6});
        CHECK(values(pending->read) == Values{6});
        (saved + t).sum().backward();
        CHECK(values(x.grad()) == Values{3, 5, 7, 9, 11, 13});
      };
      CHECK(fail_each_allocation(
                prepare, [&] { write(t, v); }, check) >= 2);
    }
  }
  CHECK(bytes_in_use() == before);
}

TEST_CASE("a backward pass that runs out of memory at any point changes no gradient and leaks nothing") {
  const int64_t before = bytes_in_use();
  for (const bool create_graph : {false, true}) {
    Tensor x, v, loss, reads_gradient;
    const auto prepare = [&] {
      x = leaf({{1, 2, 3}, {4, 5, 6}}), v = leaf({7, 8});
      x.set_grad(ones_like(x));
      reads_gradient = x.grad() * v[0];
      const Tensor y = tanh(x / 9);
      y[x > 4] = v, y[x < 2] = v[0], y[{{0, 0}, {1, 1}}] = v, y[1] *= y[0];
      loss = softmax(matmul(y, x.transpose()))[{{0, 1}, {1, 0}}].sum() + y[x > 2].sum();
    };
    const auto check = [&] {
      CHECK(values(x.grad()) == Values(6, 1));
      CHECK(!v.grad().defined());
    };
    CHECK(fail_each_allocation(
              prepare, [&] { loss.backward({.create_graph = create_graph}); }, check) > 10);
  }
  CHECK(bytes_in_use() == before);
}

TEST_CASE("an optimizer step that runs out of memory at any point moves no parameter") {
  const auto check_steps = [](const auto& make_optimizer) {
    std::vector<Tensor> parameters;
    Tensor saves_them;
    std::optional<decltype(make_optimizer(parameters))> optimizer;
    const auto prepare = [&] {
      parameters = {leaf({1, 2}), make({{1, 2}, {1, 2}}, float16).transpose().detach().requires_grad_(), leaf({1, 2})};
      for (const Tensor& parameter : parameters) parameter.set_grad(ones_like(parameter));
      saves_them = parameters[0] * parameters[2];
      optimizer.emplace(make_optimizer(parameters));
    };
    prepare();
    const Tensor start = cat({parameters[0], parameters[1].flatten(), parameters[2]});
    optimizer->step();
    const Tensor after_one_step = cat({parameters[0], parameters[1].flatten(), parameters[2]});
    const auto check = [&] {
      CHECK(equal(cat({parameters[0], parameters[1].flatten(), parameters[2]}), start));
      optimizer->step();
      CHECK(equal(cat({parameters[0], parameters[1].flatten(), parameters[2]}), after_one_step));
    };
    CHECK(fail_each_allocation(
              prepare, [&] { optimizer->step(); }, check) >= 5);
  };
  check_steps([](const std::vector<Tensor>& parameters) {
    return SGD(parameters, {.lr = 0.5, .momentum = 0.5, .dampening = 0.5});
  });
  check_steps([](const std::vector<Tensor>& parameters) { return AdamW(parameters, {.lr = 0.5}); });
}

TEST_CASE("an undefined or moved-from tensor throws") {
  Tensor source = make({1.0});
  const Tensor t = std::move(source);
  for (const Tensor& none : {Tensor(), source}) {  // NOLINT(bugprone-use-after-move)
    CHECK(!none.defined());
    CHECK_ERROR(none.shape(), "undefined", "robustness_test.cpp:");
    CHECK_ERROR(none[0], "undefined");
    CHECK_ERROR(t[none], "undefined");
    CHECK_ERROR(t[0] = none, "undefined", "robustness_test.cpp:");
    CHECK_ERROR(Tensor(none) += 1, "undefined");
    CHECK_ERROR(none.backward(), "undefined");
    CHECK_ERROR(none.grad(), "undefined");
    CHECK_ERROR(none.item<int>(), "undefined");
    CHECK_ERROR(none.data<float>(), "undefined");
    CHECK_ERROR(grad(t, {none}), "grad");
  }
}

TEST_CASE("a tensor may outlive main") {
  outlives_main = exp(zeros({100'000}, on()).requires_grad_());
  pending_after_main.emplace(outlives_main);
  CHECK(outlives_main.requires_grad());
}

TEST_CASE("a thread that ends leaves no memory behind, and its tensors stay usable", "[threads]") {
  Tensor total = zeros({4});
  const auto run_threads = [&](int count) {
    for (int i = 0; i < count; ++i) {
      std::thread([&] {
        thread_local Tensor freed_last;
        freed_last = ones({4}) * 2 - 1;
        total = total + freed_last;
      }).join();
    }
    return heap_bytes();
  };
  const int64_t early = run_threads(10), late = run_threads(300);
  CHECK(late - early < 20'000);
  CHECK(values(total) == Values(4, 310));
}

TEST_CASE("a child of fork computes after its parent's threads have run") {
  const int threads = num_threads();
  set_num_threads(2);
  const auto work = [] {
    const Tensor t = ones({512, 512});
    t[t > 0] = 2;
    return matmul(t, t).sum().item<double>() == 4.0 * 512 * 512 * 512;
  };
  REQUIRE(work());
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(work() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
  set_num_threads(threads);
}

TEST_CASE("memory is flat over a long training run") {
  const Tensor w = leaf({1, 2, 3}), mask = make({true, false, true}), constant = make({1, 1, 1}, float64);
  SGD optimizer({w}, {.lr = 0.1});
  const auto train = [&](int steps) {
    for (int step = 0; step < steps; ++step) {
      optimizer.zero_grad();
      const Tensor y = w * constant;
      y[mask] = w[1];
      (y * y)[mask].sum().backward();
      optimizer.step();
    }
    return std::pair{bytes_in_use(), heap_bytes()};
  };
  const auto [tensors_early, heap_early] = train(100);
  const auto [tensors_late, heap_late] = train(device() == Device() ? 100'000 : 500);
  CHECK(tensors_late == tensors_early);
  CHECK(heap_late - heap_early < 50'000);  // under a byte a step
}

TEST_CASE("the cache is bounded and can be emptied") {
  empty_cache();
  reset_peak_memory();
  const int64_t before = memory_stats().current_bytes;
  for (int64_t mebibytes = 1; mebibytes <= 100; ++mebibytes) empty({mebibytes << 20}, {int8});
  CHECK(memory_stats().peak_bytes - before == 100 << 20);
  CHECK(memory_stats().cached_bytes < 250 << 20);
  empty_cache();
  CHECK(memory_stats().cached_bytes == 0);
}
