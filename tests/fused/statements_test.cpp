// What a fused statement costs in memory, and when a pending result is completed.
#include <thread>

#include "fusing.h"
#include "tensor/backends.h"

using namespace inlay;
using namespace testing;

namespace {

Tensor done(const Tensor& t) {
  t.data<const void>();
  return t;
}

struct Large {
  static constexpr int64_t n = 1 << 16;
  static constexpr int64_t floats = 4 * n;
  static constexpr int64_t slack = n / 2;  // room for a packed mask, but not for one of bytes

  static Tensor noise() { return randn({n}, on()); }
  static int64_t bytes_in_use() { return memory_stats(device()).current_bytes; }
  static int64_t cost(const std::function<Tensor()>& statement) {
    return extra_bytes([&] { done(statement()); });
  }

  Threshold threshold{n / 2};
  Tensor a = noise();
  Tensor b = noise();
  Tensor t = noise();
  Tensor m = done(b > 0);
};

}  // namespace

TEST_CASE_METHOD(Large, "fusion: a write makes no temporary") {
  const std::function<void()> writes[] = {[&] { t[t > 0] = 0; },
                                          [&] { t[(abs(t) < 0.5) & ~isnan(a)] *= 0.1; },
                                          [&] { t[abs(t - a) > 1] = tensor(2.0); },
                                          [&] { t[m] = b[m]; },
                                          [&] { t[m] += 0.1 * exp(a[m]); },
                                          [&] { t[m] = sqrt(abs(t[m])) * a[m]; },
                                          [&] { t[t > 0] = log1p(t[t > 0]); },
                                          [&] { t[m] = where(a[m] > 0, clamp(b[m], 0, 1), 2); },
                                          [&] { t -= 0.01 * a; },
                                          [&] { t *= sigmoid(t * 2) + pow(t + 1, 2); },
                                          [&] { t["1:"] = a[":-1"] * b["1:"]; },
                                          [&] { t[":"] = where(t > 0, t, minimum(0.1 * t, a)); },
                                          [&] { t.copy_((a * b).to(bfloat16)); },
                                          [&] { t.masked_fill_(a > b, a + b); }};
  for (const auto& write : writes) {
    CAPTURE(&write - writes);
    CHECK(extra_bytes(write) < slack);
  }
}

TEST_CASE_METHOD(Large, "fusion: a reduction makes no temporary") {
  const Tensor grid = a.reshape({256, 256});
  CHECK(cost([&] { return sqrt(pow(a - b, 2).sum()); }) < slack);
  CHECK(cost([&] { return (a > 0).sum(); }) < slack);
  CHECK(cost([&] { return (a > 9).any(); }) < slack);
  CHECK(cost([&] { return abs(a - b).argmax(); }) < slack);
  CHECK(cost([&] { return (grid * grid[0]).mean(0); }) < slack);
  CHECK(cost([&] { return grid.var(1); }) < slack);
  CHECK(cost([&] { return grid.logsumexp(1); }) < slack);
  CHECK(cost([&] { return pow(a[m] - b[m], 2).mean(); }) < slack);
  CHECK(cost([&] { return a[~isnan(a)].sum(); }) < slack);
}

TEST_CASE_METHOD(Large, "fusion: a chain makes only its result") {
  CHECK(cost([&] { return 2 * a * a + 3 * b + 1; }) < floats + slack);
  CHECK(cost([&] { return inlay::exp(inlay::abs(a) + 1) * 2; }) < floats + slack);
  CHECK(cost([&] { return where(a > 0, a, 0.01 * a); }) < floats + slack);
  if (device() != Device()) return;  // a GPU gathers each operand
  const int64_t selected = 4 * m.sum().item<int64_t>();
  CHECK(cost([&] { return a[b > 0]; }) < selected + slack);
  CHECK(cost([&] { return exp(a[m]) * b[m]; }) < selected + slack);
  CHECK(cost([&] { return (a * b)[m]; }) < selected + slack);
}

TEST_CASE_METHOD(Large, "fusion: gradient rules fuse, and keep only what is costly") {
  const Tensor x = a.clone().requires_grad_();
  // The result of tanh, and the gradient.
  CHECK(extra_bytes([&] { pow(tanh(x * b + t) - a, 2).mean().backward(); }) < 2 * floats + slack);
  x.zero_grad();
  CHECK(extra_bytes([&] { (x * b * 3 + 1).sum().backward(); }) < floats + slack);
}

TEST_CASE_METHOD(Large, "fusion: each switch turns it off") {
  const auto statement = [&] { t -= 0.01 * a; };
  CHECK(extra_bytes(statement) < slack);
  {
    const NoFusion guard;
    CHECK(extra_bytes(statement) >= floats);
  }
  const Threshold off(never);
  CHECK(fusion_threshold() == never);
  CHECK(extra_bytes(statement) >= floats);
  CHECK_ERROR(set_fusion_threshold(-1), "set_fusion_threshold", "-1");
}

TEST_CASE_METHOD(Large, "fusion: operands have the values that they had at the call") {
  const Tensor before = a.clone();
  const Tensor twice = a * 2;
  const Tensor read = exp(a[m]);
  const Tensor was_positive = a > 0;
  a["1:"] = a[":-1"] + 1;
  CHECK(equal(twice, before * 2));
  CHECK(equal(read, exp(before.masked_select(m))));
  CHECK(equal(a["1:"], before[":-1"] + 1));

  a.copy_(before);
  a[a["::-1"] > 0] = -1;
  CHECK(equal(a, before.masked_fill(was_positive.flip(0), -1)));

  // A key or an operand that has a name outlives its statement.
  a.copy_(before);
  const Key key = a > 0;
  const Operand half = a / 2;
  a[key] = 0;
  a -= half;
  t[key] = 7;
  CHECK(equal(t == 7, was_positive));
  CHECK(equal(half.tensor(), before / 2));
}

TEST_CASE("fusion: memory that a pointer can write is read at the call") {
  const Threshold threshold(0);
  std::vector<float> memory = {1, 2, 3};
  const Tensor borrowed = from_blob(memory.data(), {3});
  const Tensor own = tensor({1.0, 2.0, 3.0});
  const Tensor first = borrowed * 2 + 1;
  const Tensor second = own * 2 + 1;
  memory[0] = 100;
  own.data<float>()[0] = 100;
  CHECK_VALUES(first, {3, 5, 7});
  CHECK_VALUES(second, {3, 5, 7});
}

TEST_CASE_METHOD(Large, "fusion: a result keeps no input alive that the program has let go") {
  const int64_t before = bytes_in_use();
  std::vector<Tensor> kept;
  kept.reserve(4);
  kept.push_back(noise() > 0);
  kept.push_back(noise()["::-1"] * 2 > 0);
  const auto from_a_local = [] {
    const Tensor local = noise();
    return local < 1;
  };
  const Tensor named = from_a_local();
  CHECK(bytes_in_use() - before == 3 * n);
}

TEST_CASE_METHOD(Large, "fusion: a costly result is kept once it has a name or a second use, or the program waits") {
  const int64_t selected = 4 * m.sum().item<int64_t>();
  const int64_t before = bytes_in_use();
  const Tensor used_twice = exp(a);
  const Tensor named = tanh(a + b);
  const Tensor cheap = a + b;
  const Tensor unused = a - b;
  const Tensor unread = a[m];
  CHECK(bytes_in_use() == before);
  used_twice.sum();
  CHECK(bytes_in_use() == before);
  used_twice.amax();
  CHECK(bytes_in_use() - before == floats);
  (named * cheap).sum();
  CHECK(bytes_in_use() - before == 2 * floats);
  synchronize();
  CHECK(bytes_in_use() - before == 4 * floats + selected);
}

TEST_CASE_METHOD(Large, "fusion: nor one that a graph, a gradient or an op has let go") {
  const Tensor w = noise().requires_grad_();
  const std::function<Tensor()> steps[] = {[&] {
                                             (w * w).sum().backward();
                                             Tensor outliers = abs(w.grad()[w.grad() > 8]);
                                             w.zero_grad();
                                             return outliers;
                                           },
                                           [&] {
                                             const Tensor logits = done(w * 2);
                                             Tensor predicted = logits > 0;
                                             (logits * logits).mean().backward();
                                             w.zero_grad();
                                             return predicted;
                                           },
                                           [&] { return Tensor(noise()[m & (a > 3)]); }};
  for (const auto& step : steps) {
    const int64_t before = bytes_in_use();
    std::vector<Tensor> kept(8);
    std::ranges::generate(kept, step);
    CHECK(bytes_in_use() - before <= 8 * n);
  }
}

TEST_CASE_METHOD(Large, "fusion: copying or dropping a handle runs no kernel") {
  const kernels::Backend& backend = core::backend_of(device());
  Tensor input = noise();
  const int64_t allocated = backend.total_bytes();
  const Tensor sum = input + a;
  std::vector<Tensor> copies = {sum, input[m]};
  input = Tensor();
  CHECK(backend.total_bytes() == allocated);
  CHECK(equal(copies[0][m], copies[1] + a[m]));
}

TEST_CASE("an assignment to borrowed memory reads nothing, however it is laid out in lines") {
  std::vector<float> memory = {1, 2, 3};
  const Tensor borrowed = from_blob(memory.data(), {3});
  const Tensor ends = tensor({true, false, true});
  const Trace trace;
  // clang-format off
  borrowed[ends] =
      7;
  CHECK(std::ranges::count(trace.ops(), "masked_select") == 0);
  // A read in a function that the left side calls is still a read.
  const auto first_is_seven = [&] { const Tensor read = borrowed[ends]; memory[0] = 0; return read[0] == 7; }; borrowed[ends & first_is_seven()] = 9;
  // clang-format on
  CHECK(memory == std::vector<float>{9, 2, 9});
}

TEST_CASE("fusion: a long loop holds bounded memory and computes each step once") {
  const Threshold threshold(0);
  const int steps = device() == Device() ? 1'000'000 : 100;
  const Tensor y = ones({3}, on(float64));
  Tensor x = zeros({3}, on(float64));
  const kernels::Backend& backend = core::backend_of(device());
  const int64_t allocated = backend.total_bytes();
  const int64_t most = extra_bytes([&] {
    for (int step = 0; step < steps; ++step) x = x + y;
  });
  CHECK(most <= 2 * 24);
  CHECK(backend.total_bytes() - allocated <= int64_t{24} * steps);
  CHECK_VALUES(x, Values(3, steps));

  for (int step = 0; step < 1000; ++step) x = std::move(x) - y;
  CHECK_VALUES(x, Values(3, steps - 1000));
}

TEST_CASE_METHOD(Large, "fusion: errors name the op and the line of the user's") {
  const auto here = [](int line) { return "statements_test.cpp:" + std::to_string(line); };
  CHECK_ERROR((a * 2) + a["1:"], "add", "[65536]", "[65535]", here(__LINE__));
  CHECK_ERROR(exp(a[m]) & 1, "bitwise_and", "float32", here(__LINE__));
  CHECK_ERROR(exp(a[m]).sum(1), "sum", "axis 1", here(__LINE__));
  CHECK_ERROR(exp(a[m]) = 1, "would be lost");
  const Tensor whole = zeros({n}, on(int32));
  CHECK_ERROR(whole[m] += a[m], "float32", "int32", here(__LINE__));

  const int line = __LINE__ + 1;
  const Tensor late = tanh(a + 1);
  core::backend_of(device()).inject_failure(0, 2);
  CHECK_ERROR(late.cumsum(0), "out of memory");
  core::backend_of(device()).inject_failure(0, 2);
  CHECK_ERROR(late.data<const void>(), "tanh", "out of memory", here(line));
  CHECK(equal(late, tanh(done(a + 1))));
}

TEST_CASE_METHOD(Large, "fusion: a Trace shows the kernels that ran, and DetectAnomaly sees each op") {
  const Trace trace;
  CHECK(extra_bytes([&] { t[m] += 0.1 * exp(a[m]); }) < slack);
  CHECK(trace.ops() == std::vector<std::string>{"exp", "mul", "index_put_"});
  const std::vector<TraceEvent> events = trace.events();
  const auto fused = std::ranges::find(events, TraceEvent::Kind::fused, &TraceEvent::kind);
  REQUIRE(fused != events.end());
  CHECK(fused->name == "exp, mul");
  const DetectAnomaly guard;
  CHECK_ERROR((log(a * 2) + 1).sum(), "log", "NaN", "statements_test.cpp");
}

TEST_CASE("fusion: a formula nested to the right may have more inputs than a kernel takes") {
  const Threshold threshold(0);
  std::vector<Tensor> terms(40);
  for (int i = 0; i < 40; ++i) terms[i] = full({3}, i, on()).clone();
  Tensor total = terms[0];
  for (const Tensor& term : terms) total = term + total;
  CHECK_VALUES(total, {780, 780, 780});
}

TEST_CASE("fusion: threads share a pending result while another writes what it reads", "[threads]") {
  const Threshold threshold(0);
  for (int round = 0; round < (device() == Device() ? 200 : 3); ++round) {
    const Tensor source = arange(600, on());
    const Tensor mask = (source >= 300).clone();
    const Tensor dense = source * 2 + 1;
    const Tensor read = source[mask] - 300;
    double totals[4] = {};
    {
      const std::jthread threads[] = {std::jthread([&] { totals[0] = dense.sum().item<double>(); }),
                                      std::jthread([&] { totals[1] = (-abs(dense)).sum().item<double>(); }),
                                      std::jthread([&] { totals[2] = abs(read).sum().item<double>(); }),
                                      std::jthread([&] { totals[3] = read.amax().item<double>(); }),
                                      std::jthread([&] { source[source > 5] = -1; }),
                                      std::jthread(synchronize)};
    }
    REQUIRE(Values(totals, totals + 4) == Values{360'000, -360'000, 44'850, 299});
  }
}

TEST_CASE_METHOD(Large, "fusion: a temporary handle to a named result does not use that result up") {
  const Tensor named = a + 1;
  t.copy_(named.detach());
  t.copy_(named);
  CHECK(equal(named, done(a + 1)));

  const Tensor mask = a > 0;
  t[mask.detach()] = 1;
  t[mask] = 2;
  CHECK(equal(mask, done(a > 0)));
}

TEST_CASE_METHOD(Large, "fusion: a write that completes a named mask still fuses its own value") {
  const Tensor before = t.clone();
  const Tensor positive = t > 0;
  CHECK(extra_bytes([&] { t[positive] = 2 * t[positive] + a[positive]; }) < n + slack);
  CHECK(equal(t, where(before > 0, 2 * before + a, before)));
}

TEST_CASE("a read on the left side of an assignment has the values of its call") {
  const Tensor mask = tensor({true, false, true});
  const Tensor t = zeros({4});
  Tensor ids = tensor({0, 1, 2});
  Tensor kept;
  const auto overwritten = [&](const Tensor& read) {
    ids.fill_(3);
    return read;
  };
  t[overwritten(ids[mask])] = 1;
  CHECK_VALUES(t, {1, 0, 1, 0});

  // It may outlive its statement, and the tensor that it reads.
  const auto keeping = [&](const Tensor& read) {
    kept = read;
    return 1;
  };
  t[keeping(ids[mask])] = 2;
  ids = Tensor();
  synchronize();
  CHECK_VALUES(kept, {3, 3});
  CHECK_VALUES(t, {1, 2, 1, 0});
}

TEST_CASE("fusion: threads assign to their own rows of one tensor, from shared leaves", "[threads]") {
  const Threshold threshold(0);
  constexpr int threads = 4;
  const int rounds = device() == Device() ? 200 : 3;
  const Tensor steps = arange(8, on(float32));
  const Tensor weight = ones({8}, on()).requires_grad_();
  const Tensor upper = steps > 3;
  const Tensor grid = zeros({threads, 8}, on());
  const auto work = [&](int index) {
    const Tensor row = grid[index];
    for (int round = 0; round < rounds; ++round) {
      row[upper] += 2 * steps[upper];
      row[row < 1] = 0.5;
      (weight * steps).sum().backward();
      if (round % 16 == index) synchronize();
    }
  };
  {
    std::vector<std::jthread> running(threads);
    for (int index = 0; index < threads; ++index) running[index] = std::jthread(work, index);
  }
  CHECK(equal(grid, where(upper, 2 * rounds * steps, 0.5).expand({threads, 8})));
  CHECK(equal(weight.grad(), threads * rounds * steps));
}
