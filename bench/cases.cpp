// Masked and indexed work, as peers.py has it for the peers. usage: cases DEVICE main|sweep [SUBSTRING]
// Prints `name microseconds`, and for some cases their bandwidth as a share of a copy's. Each result is first checked
// against a plain loop on the host.
#include <inlay/inlay.h>

#include <cmath>
#include <cstdio>
#include <functional>
#include <string>

#include "measure.h"

using namespace inlay;

namespace {

using Floats = std::vector<float>;
using Work = std::function<Tensor()>;

std::string only;
Options on;
Tensor copy_target, copy_source;

Floats floats(const Tensor& t) { return t.to_vector<float>(); }

// A machine's bandwidth drifts, so each call is timed right after a copy. Both are the second of two calls.
double share_of_copy(const std::function<void()>& run, int64_t bytes) {
  const auto time = [](const auto& work) {
    work();
    return sample_us(work, synchronize, 1);
  };
  const int64_t copied = 2 * copy_source.numel() * element_size(copy_source.dtype());
  std::vector<double> shares(31);
  for (double& share : shares) {
    const double copy_rate = static_cast<double>(copied) / time([] { copy_target.copy_(copy_source); });
    share = static_cast<double>(bytes) / time(run) / copy_rate;
  }
  return median(shares);
}

// `run` gives its result, and `expect` what that should be, from the state before the first run. `bytes` is what it
// must move.
void measure(const std::string& name, const Work& run, const std::function<Floats()>& expect, int64_t bytes = 0) {
  if (name.find(only) == std::string::npos) return;
  const auto close = [](float a, float b) { return std::abs(a - b) <= 1e-4F * (1 + std::abs(b)); };
  if (const Floats expected = expect(); !std::ranges::equal(floats(run()), expected, close))
    throw Error(name + " is wrong");
  const auto complete = [&] { run().data<const void>(); };  // the pointer completes any lazy work
  std::printf("%s %.3f", name.c_str(), median_us(complete, synchronize));
  if (bytes > 0) std::printf(" %.3f", share_of_copy(complete, bytes));
  std::printf("\n");
  std::fflush(stdout);
}

// t, with change(x) in place of each x under the mask, in row-major order.
Floats changed(const Tensor& t, const Tensor& mask, const std::function<float(float)>& change) {
  Floats out = floats(t);
  const auto set = mask.expand(t.shape()).to_vector<uint8_t>();
  for (size_t i = 0; i < out.size(); ++i)
    if (set[i] != 0) out[i] = change(out[i]);
  return out;
}
Floats filled(const Tensor& t, const Tensor& mask, float value) {
  return changed(t, mask, [&](float) { return value; });
}
Floats merged(const Tensor& t, const Tensor& mask, const Tensor& values) {
  return changed(t, mask,
                 [from = floats(values), next = size_t{0}](float) mutable { return from[next++ % from.size()]; });
}
Floats selected(const Tensor& t, const Tensor& mask) {
  Floats out;
  changed(t, mask, [&](float x) { return out.push_back(x), x; });
  return out;
}

// The four forms of subscript. The mask covers the last axis if `last`, else the first ones.
void subscripts(const std::string& at, const Tensor& t, const Tensor& mask, bool last = false,
                bool count_bytes = false) {
  const Key key = last ? Key{Ellipsis, mask} : Key(mask);
  const Tensor cover = last || mask.dim() == t.dim() ? mask : mask.unsqueeze(1);
  const Tensor values = randint(0, 50, t[key].shape(), {t.dtype(), t.device()});
  // Such masks touch every cache line, and a line that is partly written must be read too.
  const int64_t width = count_bytes ? element_size(t.dtype()) : 0, dense = width * t.numel();
  const int64_t compact = width * values.numel(), bools = count_bytes ? mask.numel() : 0;
  measure(
      "set_scalar/" + at, [&] { return (t[key] = 7), t; }, [&] { return filled(t, cover, 7); }, bools + 2 * dense);
  measure(
      "set_values/" + at, [&] { return (t[key] = values), t; }, [&] { return merged(t, cover, values); },
      bools + 2 * dense + compact);
  measure(
      "get/" + at, [&] { return t[key]; }, [&] { return selected(t, cover); }, bools + dense + compact);
  measure(
      "add_assign/" + at, [&] { return (t[key] += 1), t; },
      [&] { return changed(t, cover, [](float x) { return x + 1; }); }, bools + 2 * dense);
}

void indices(const std::string& at, const Tensor& t, const Tensor& ids) {
  const int64_t width = t.numel() / t.size(0);
  const Tensor updates = randn(t[ids].shape(), on);
  const auto each = [&](const std::function<void(float& cell, float& entry)>& visit, bool give_entries) {
    Floats cells = floats(t), entries = floats(updates);
    const auto rows = ids.to_vector<int64_t>();
    for (size_t i = 0; i < entries.size(); ++i) visit(cells[rows[i / width] * width + i % width], entries[i]);
    return give_entries ? entries : cells;
  };
  measure(
      "index/" + at, [&] { return t[ids]; },
      [&] { return each([](float& cell, float& entry) { entry = cell; }, true); });
  measure(
      "index_put_/" + at, [&] { return (t[ids] = updates), t; },
      [&] { return each([](float& cell, float& entry) { cell = entry; }, false); });
  measure(
      "index_put_/" + at + "/accumulate", [&] { return t.index_put_(ids, updates, true); },
      [&] { return each([](float& cell, float& entry) { cell += entry; }, false); });
}

void by_density(const Tensor& t, int percent) {
  const std::string at = std::to_string(percent) + "%";
  const Tensor mask = rand_like(t) < percent / 100.0, values = randn({mask.sum().item<int64_t>()}, on),
               g = randn_like(t);
  const Tensor x = randn_like(t).requires_grad_(), v = tensor(7.0, on).requires_grad_(),
               trained = values.clone().requires_grad_();
  const auto assign_step = [&](const Tensor& value) {
    x.zero_grad(), value.zero_grad();
    const Tensor y = x.clone();
    y[mask] = value;
    y.backward(g);
    return x.grad();
  };
  const auto select_step = [&] {
    x.zero_grad();
    x[mask].backward(values);
    return x.grad();
  };
  const bool dense = percent >= 50;
  subscripts(at, t, mask, false, dense);
  measure(
      "masked_fill/" + at, [&] { return t.masked_fill(mask, 7); }, [&] { return filled(t, mask, 7); },
      dense ? 9 * t.numel() : 0);
  measure(
      "masked_scatter_/" + at, [&] { return t.masked_scatter_(mask, values); }, [&] { return merged(t, mask, values); },
      dense ? 9 * t.numel() + 4 * values.numel() : 0);
  measure(
      "set_scalar+bwd/" + at, [&] { return assign_step(v); }, [&] { return filled(g, mask, 0); });
  measure(
      "set_values+bwd/" + at, [&] { return assign_step(trained); }, [&] { return filled(g, mask, 0); });
  measure("get+bwd/" + at, select_step, [&] { return merged(zeros_like(x), mask, values); });
}

void main_cases(int64_t n) {
  const Tensor t = copy_target = randn({n}, on), source = copy_source = randn({n}, on);
  measure(
      "copy", [&] { return t.copy_(source); }, [&] { return floats(source); });
  for (const int percent : {1, 50, 99}) by_density(t, percent);

  const Tensor matrix = t.reshape({-1, 1024}), rows = rand({n / 1024}, on) < 0.1, row = randn({1024}, on);
  measure(
      "set_scalar/rows10%", [&] { return (matrix[rows] = 7), t; },
      [&] { return filled(matrix, rows.unsqueeze(1), 7); });
  measure(
      "set_row/rows10%", [&] { return (matrix[rows] = row), t; },
      [&] { return merged(matrix, rows.unsqueeze(1), row); });
  const Tensor scores = t.reshape({-1, 1024, 1024}), half = scores.to(bfloat16);
  const Tensor causal = ones({1024, 1024}, {bool_, on.device}).triu(1);
  measure(
      "masked_fill_/causal", [&] { return scores.masked_fill_(causal, 7); }, [&] { return filled(scores, causal, 7); });
  measure(
      "masked_fill_/causal/bf16", [&] { return half.masked_fill_(causal, 7); },
      [&] { return filled(half, causal, 7); });
  measure(
      "masked_fill/causal", [&] { return scores.masked_fill(causal, 8); }, [&] { return filled(scores, causal, 8); });
  indices("rows", matrix, randint(0, n / 1024, {n / 2048}, on));

  for (const int64_t steps : {200, 2000}) {
    const Tensor table = randn({steps, 1024}, on).requires_grad_();
    const auto row_loop_step = [&] {
      table.zero_grad();
      const Tensor out = zeros({steps, 1024}, on);
      for (int64_t i = 0; i < steps; ++i) out[i] = table[i] * 2;
      out.sum().backward();
      return table.grad();
    };
    measure("row_loop+bwd/" + std::to_string(steps), row_loop_step, [&] { return Floats(steps * 1024, 2); });
  }
}

void sweep(int64_t n) {
  const auto data = [](const Shape& shape, DType dtype = float32) { return randint(0, 50, shape, {dtype, on.device}); };
  const auto half_set = [](const Shape& shape) { return rand(shape, on) < 0.5; };
  for (const DType dtype : {int8, float16, float64}) subscripts(dtype_name(dtype), data({n}, dtype), half_set({n}));
  subscripts("odd_unaligned", data({n + 4})["1:"], half_set({n + 6})["3:"]);
  subscripts("stepped", data({2 * n})["::2"], half_set({n}));
  subscripts("transposed", data({n / 2048, 2048}).transpose(), half_set({2048, n / 2048}));
  subscripts("short_rows", data({n / 3, 3}), half_set({n / 3}));
  subscripts("last_axis", data({n / 1024, 1024}), half_set({1024}), true);
  subscripts("last_axis_of_3", data({n / 3, 3}), tensor({true, false, true}, on), true);
  subscripts("clustered", data({n / 500 * 500}), half_set({n / 500, 1}).expand({-1, 500}).flatten());
  const auto few_set = [](const Shape& shape) { return rand(shape, on) < 0.02; };
  const auto every_tenth = [](int64_t size) {
    const Tensor mask = zeros({size}, {bool_, on.device});
    return (mask["::10"] = true), mask;
  };
  subscripts("sparse_1e3", data({1000}), few_set({1000}));
  subscripts("sparse_1e5", data({100'000}), few_set({100'000}));
  subscripts("sparse_rows", data({n / 40, 40}), few_set({n / 40}));
  subscripts("sparse_transposed", data({n / 2048, 2048}).transpose(), few_set({2048, n / 2048}));
  subscripts("sparse_last_axis", data({n / 100, 100}), every_tenth(100), true);
  subscripts("columns_of_transposed", data({n / 2000, 2000}).transpose(), every_tenth(n / 2000), true);
  for (int digits = 3; digits <= 8; ++digits) {
    const auto size = static_cast<int64_t>(std::pow(10, digits));
    subscripts("1e" + std::to_string(digits), data({size}), half_set({size}));
  }
  indices("cells", data({n}), randint(0, n, {n / 4}, on));
  indices("int32", data({n}), randint(0, n, {n / 4}, {int32, on.device}));
  indices("short_rows", data({n / 3, 3}), randint(0, n / 3, {n / 12}, on));
  indices("100k_distinct", data({100'000}), arange(100'000, on));
  indices("100k_same", data({100'000}), zeros({100'000}, {int64, on.device}));
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string suite = argc > 2 ? argv[2] : "";
  if (suite != "main" && suite != "sweep") throw Error("usage: cases DEVICE main|sweep [SUBSTRING [ELEMENTS]]");
  on.device = argv[1];
  only = argc > 3 ? argv[3] : "";
  const int64_t usual = int64_t{1} << (on.device == Device() ? 24 : 27);
  const int64_t n = argc > 4 ? std::stoll(argv[4]) : usual;
  if (suite == "main") {
    main_cases(n);
  } else {
    sweep(n / 2);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
