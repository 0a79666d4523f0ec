// Seeded random programs, each run with every op lazy and with none. They must agree in bits, errors and gradients.
#include <random>
#include <thread>

#include "fusing.h"
#include "tensor/backends.h"

using namespace inlay;
using namespace testing;

namespace {

using Outcome = std::vector<std::string>;

// The same choices for the same seed, whatever happens to the tensors.
class Program {
 public:
  Program(uint64_t seed, bool differentiable) : random_(seed) {
    const std::vector<DType> inexact = {float32, float32, float64, bfloat16, complex64};
    const std::vector<DType> any = {float32, float32, float64, float16, bfloat16, int8, int32, int64, complex64};
    side_ = any_of<int64_t>({3, 3, 7, device() == Device() ? 50 : 9});
    const DType usual = any_of(differentiable ? inexact : any);
    for (int i = 0; i < 4; ++i) live_.push_back(fresh(one_in(4) ? any_of(any) : usual));
    for (int i = 0; i < 2; ++i) masks_.push_back(fresh(bool_));
    if (!differentiable && device() == Device()) {
      borrowed_.assign(side_ * side_, 1.5F);
      live_.push_back(from_blob(borrowed_.data(), {side_, side_}));
    }
    for (Tensor& t : live_) {
      if (!differentiable || is_integer(t.dtype()) || one_in(4)) continue;
      leaves_.push_back(t.clone().requires_grad_());
      t = leaves_.back() * 1;
    }
  }

  // The error, if there is one.
  std::string step() {
    try {
      statement();
    } catch (const OutOfMemoryError&) {
      throw;
    } catch (const Error& error) {
      return error.what();
    }
    return "";
  }

  // Runs the next statement with its `granted`-th allocation refused, and then again if that made it fail.
  std::string step_short_of_memory(int64_t granted) {
    const std::mt19937_64 before = random_;
    kernels::Backend& backend = core::backend_of(device());
    backend.inject_failure(granted, 2);
    try {
      std::string error = step();
      backend.inject_failure(0, 0);
      return error;
    } catch (const OutOfMemoryError&) {
      ++failures;
    }
    random_ = before;
    return step();
  }

  void add_state_to(Outcome& outcome) {
    for (const auto* list : {&live_, &masks_, &others_}) {
      for (const Tensor& t : *list) outcome.push_back(bits_of(t));
    }
    Tensor loss = zeros({}, on(float64));
    for (const Tensor& t : live_) loss = loss + real(t * 0.5 * t).sum();
    for (const Tensor& t : others_) loss = loss + real(t).sum();
    if (!loss.requires_grad()) return;
    loss.backward();
    for (const Tensor& leaf : leaves_) outcome.push_back(leaf.grad().defined() ? bits_of(leaf.grad()) : "none");
  }

  int failures = 0;

 private:
  int below(size_t count) { return static_cast<int>(random_() % count); }
  bool one_in(int count) { return below(count) == 0; }
  template <class T>
  T any_of(const std::vector<T>& items) {
    return items[below(items.size())];
  }
  // Not a copy, which would complete it.
  const Tensor& pick(const std::vector<Tensor>& items) { return items[below(items.size())]; }
  double number() { return any_of<double>({0, 1, 2, -1, 0.5, 3, 0.1}); }

  Tensor fresh(DType dtype) {
    std::vector<double> items(side_ * side_);
    for (double& item : items) item = dtype == bool_ ? below(2) : (below(4001) - 2000) / 500.0;
    return tensor(items).reshape({side_, side_}).to(dtype).to(device()).clone();
  }

  Tensor view_of(const Tensor& t) {
    switch (below(8)) {
      case 0: return t.transpose();
      case 1: return t["::-1"];
      default: return t[Ellipsis];
    }
  }

  Tensor operand() {
    const Tensor& t = pick(live_);
    switch (below(16)) {
      case 0: return t[1];
      case 1: return t[{":", "1:2"}];
      case 2: return t[{0, 0}];
      case 3: return one_in(5) ? t["1:"] : fresh(t.dtype());
      case 4: return abs(t);
      case 5: return t * number();
      default: return view_of(t);
    }
  }

  using Source = std::function<Tensor()>;

  // Every value is a temporary, as in a statement that a user writes.
  Tensor value(int depth, const Source& source) {
    if (depth == 0) return source();
    const auto inner = [&] { return value(below(depth), source); };
    switch (below(20)) {
      case 0: return inner() + inner();
      case 1: return inner() - inner();
      case 2: return inner() * inner();
      case 3: return inner() / inner();
      case 4: return number() - inner();
      case 5: return inner() * 2;
      case 6: return -inner();
      case 7: return abs(inner());
      case 8: return tanh(inner());
      case 9: return inlay::exp(inner());
      case 10: return sqrt(inner());
      case 11: return relu(inner());
      case 12: return pow(inner(), any_of<double>({1, 2, 3, 1.5}));
      case 13: return maximum(inner(), inner());
      case 14: return clamp(inner(), -1, 2);
      case 15: return where(condition(depth - 1, source), inner(), inner());
      case 16: return inner().to(any_of<DType>({float32, float64, bfloat16, int32}));
      case 17: return inner().masked_fill(condition(depth - 1, source), number());
      case 18: return gelu(inner());
      default: return sigmoid(inner()) * inner();
    }
  }

  Tensor condition(int depth, const Source& source) {
    switch (below(depth > 0 ? 5 : 3)) {
      case 0: return value(depth, source) > number();
      case 1: return value(depth, source) != value(depth, source);
      case 2: return isfinite(value(depth, source));
      case 3: return condition(depth - 1, source) & condition(depth - 1, source);
      default: return ~condition(depth - 1, source);
    }
  }

  Tensor dense(int depth = 3) {
    return value(depth, [&] { return operand(); });
  }
  Tensor new_mask() {
    return condition(1, [&] { return view_of(pick(live_)); });
  }
  Tensor under(const Tensor& mask, int depth = 2) {
    return value(depth, [&] { return view_of(pick(live_))[mask]; });
  }

  void keep(Tensor t) {
    (t.dim() == 2 && t.shape() == live_[0].shape() && t.dtype() != bool_ ? live_ : others_).push_back(std::move(t));
  }

  void statement() {
    const Tensor target = view_of(pick(live_));
    const Tensor& mask = pick(masks_);
    switch (below(18)) {
      case 0: target[Ellipsis] = dense(); break;
      case 1: target += dense(); break;
      case 2: target.mul_(dense()); break;
      case 3: target[new_mask()] = number(); break;
      case 4: target[new_mask()] *= 2; break;
      case 5: target[mask] = under(mask, below(3)); break;
      case 6: target[mask] -= under(mask, below(3)); break;
      case 7: target[target != 0] = target[target != 0] * 2; break;
      case 8: target.masked_fill_(new_mask(), dense(1)); break;
      case 9: target["1:"] = target[":-1"] + pick(live_)["1:"]; break;
      case 10: mask[Ellipsis] = new_mask() ^ mask; break;
      case 11: keep(dense().sum(below(2))); break;
      case 12: keep(dense().amax()); break;
      case 13: keep(under(mask)); break;
      case 14: keep(dense(2)[new_mask()]); break;
      case 15:
        if (!borrowed_.empty()) borrowed_[below(borrowed_.size())] += 1;
        break;
      default: keep(dense());
    }
  }

  std::mt19937_64 random_;
  int64_t side_;
  std::vector<float> borrowed_;
  std::vector<Tensor> live_;  // of one shape
  std::vector<Tensor> masks_;
  std::vector<Tensor> others_;
  std::vector<Tensor> leaves_;
};

constexpr int steps = 10;

Outcome outcome_of(uint64_t seed) {
  Program program(seed, seed % 2 == 1);
  Outcome outcome;
  for (int step = 0; step < steps; ++step) outcome.push_back(program.step());
  program.add_state_to(outcome);
  return outcome;
}

Outcome unfused_outcome_of(uint64_t seed) {
  const NoFusion guard;
  return outcome_of(seed);
}

void require_same(const Outcome& fused, const Outcome& apart) {
  REQUIRE(fused.size() == apart.size());
  for (int step = 0; step < steps; ++step) REQUIRE(fused[step] == apart[step]);
  for (size_t tensor = steps; tensor < fused.size(); ++tensor) {
    CAPTURE(tensor - steps, fused.size() - steps);
    REQUIRE((fused[tensor] == apart[tensor]));
  }
}

uint64_t seeds(uint64_t on_cpu) { return device() == Device() ? on_cpu : on_cpu / 40; }

}  // namespace

TEST_CASE("random statements give the same bits, errors and gradients fused as not") {
  const Threshold threshold(0);
  uint64_t refused = 0;
  const uint64_t count = seeds(1200);
  for (uint64_t seed = 0; seed < count; ++seed) {
    CAPTURE(seed);
    const Outcome apart = unfused_outcome_of(seed);
    require_same(outcome_of(seed), apart);
    refused += steps - std::count(apart.begin(), apart.begin() + steps, "");
  }
  CHECK(refused > count * steps / 50);
  CHECK(refused < count * steps / 2);
}

TEST_CASE("a fused statement that runs out of memory changes nothing") {
  const Threshold threshold(0);
  uint64_t failures = 0;
  for (uint64_t seed = 0; seed < seeds(400); ++seed) {
    CAPTURE(seed);
    Program program(seed, seed % 2 == 1);
    Outcome outcome;
    for (int step = 0; step < steps; ++step)
      outcome.push_back(program.step_short_of_memory(static_cast<int64_t>(seed + step) % 3));
    program.add_state_to(outcome);
    require_same(outcome, unfused_outcome_of(seed));
    failures += program.failures;
  }
  CHECK(failures > seeds(400));
}

TEST_CASE("random statements fuse on several threads, while another finishes their work", "[threads]") {
  const Threshold threshold(0);
  for (uint64_t seed = 0; seed < seeds(120); seed += 3) {
    Outcome outcomes[3];
    {
      const std::jthread finisher([](const std::stop_token& stop) {
        while (!stop.stop_requested()) {
          synchronize();
          std::this_thread::yield();
        }
      });
      std::jthread threads[3];
      for (int k = 0; k < 3; ++k) threads[k] = std::jthread([&, k] { outcomes[k] = outcome_of(seed + k); });
    }
    for (int k = 0; k < 3; ++k) require_same(outcomes[k], unfused_outcome_of(seed + k));
  }
}
