// Whole statements as users write them, where the mask is made by the line that uses it, and ordinary dense ops.
// statements.py has them for the peers. usage: statements DEVICE [SUBSTRING] [ELEMENTS]
// Prints `name microseconds`, and for masked/ and chain/ the memory floor as a share of that time. The floor is the
// bytes that one hand-written loop would move, at the speed of a copy that is timed just before.
#include <inlay/inlay.h>

#include <cmath>
#include <cstdio>
#include <functional>
#include <string>

#include "measure.h"

using namespace inlay;

namespace {

using Work = std::function<Tensor()>;

std::string only;
Tensor copy_source;
Tensor copy_target;

double microseconds(const Work& run) {
  return sample_us([&] { run().data<const void>(); }, synchronize, 1);  // the pointer completes a pending result
}

// `bytes` must move for each element, where a copy moves 8. `reset` runs outside the clock.
void measure(
    const std::string& name, double bytes, const Work& run, const std::function<void()>& reset = [] {}) {
  if (name.find(only) == std::string::npos) return;
  constexpr int warm_up = 2;
  const int samples = copy_source.numel() < (1 << 22) ? 99 : 9;
  std::vector<double> times;
  std::vector<double> shares;
  for (int i = 0; i < warm_up + samples; ++i) {
    reset();
    const double copy = bytes > 0 ? microseconds([] { return copy_target.copy_(copy_source); }) : 0;
    const double time = microseconds(run);
    if (i < warm_up) continue;
    times.push_back(time);
    if (bytes > 0) shares.push_back(copy * bytes / 8 / time);
  }
  std::printf("%s %.1f", name.c_str(), median(times));
  if (bytes > 0) std::printf(" %.3f", median(shares));
  std::printf("\n");
  std::fflush(stdout);
}
void measure(const std::string& name, const Work& run) { measure(name, 0, run); }

class Cases {
 public:
  Cases(Device device, int64_t side) : on_{.device = device}, side_(side) {
    copy_source = a_.clone();
    copy_target = a_.clone();
  }

  void masked() const {
    const Tensor& a = a_;
    const Tensor& c = c_;
    const Tensor& t = t_;
    const Tensor m = b_ > 0;
    const Tensor holes = a.masked_fill(b_ > 1.3, NAN);
    write("masked/clip", 8, a, [&] { t[t > 0] = 0; });
    write("masked/nan_to_zero", 8, holes, [&] { t[isnan(t)] = 0; });
    write("masked/band", 8, a, [&] { t[(t > -0.5) & (t < 0.5)] = 0; });
    write("masked/shrink", 8, a, [&] { t[abs(t) < 0.5] *= 0.1; });
    measure("masked/filter", 6, [&] { return a[a > 0]; });
    measure("masked/count", 4, [&] { return (a > 0).sum(); });
    measure("masked/mean", 4, [&] { return holes[~isnan(holes)].mean(); });
    measure("masked/loss", 9, [&] { return pow(a[m] - c[m], 2).mean(); });
    write("masked/copy", 13, a, [&] { t[m] = c[m]; });
    write("masked/axpy", 13, a, [&] { t[m] += 0.1 * c[m]; });
    write("masked/function", 13, a, [&] { t[m] = exp(c[m]); });
    measure("masked/leaky", 8, [&] { return where(a > 0, a, 0.01 * a); });
    measure("masked/clip+bwd", 20, [&] {
      x_.zero_grad();
      const Tensor y = x_ * 2;
      y[y > 1] = 1;
      (y * b_).sum().backward();
      return x_.grad();
    });
  }

  void chains() const {
    const Tensor& a = a_;
    const Tensor& b = b_;
    const Tensor& g = grid_;
    const Tensor inner = t_.reshape(g.shape());
    measure("chain/polynomial", 8, [&] { return 2 * a * a + 3 * a + 1; });
    measure("chain/three_inputs", 16, [&] { return a * b + c_; });
    measure("chain/gaussian", 8, [&] { return exp(-0.5 * a * a) * 0.3989; });
    measure("chain/distance", 8, [&] { return sqrt(pow(a - b, 2).sum()); });
    write("chain/update", 12, a, [&] { t_ -= 0.01 * b; });
    measure("chain/standardise", 12, [&] { return (g - g.mean(0, true)) / sqrt(g.var(0, {.keepdim = true})); });
    measure("chain/stencil", 8, [&] {
      inner[{"1:-1", "1:-1"}] =
          0.25 * (g[{":-2", "1:-1"}] + g[{"2:", "1:-1"}] + g[{"1:-1", ":-2"}] + g[{"1:-1", "2:"}]);
      return t_;
    });
    measure("chain/loss+bwd", 36, [&] {
      x_.zero_grad();
      pow(tanh(x_ * b + c_) - a, 2).mean().backward();
      return x_.grad();
    });
  }

  void single_ops() const {
    const Tensor& a = a_;
    const Tensor& grid = grid_;
    const Tensor positive = abs(a) + 0.1;
    const Tensor half = a.to(bfloat16);
    const Tensor wide = a.to(float64);
    const Tensor short_rows = a.reshape({-1, 4});
    const Tensor gain = ones({side_}, on_);
    measure("op/add", [&] { return a + b_; });
    measure("op/add_bf16", [&] { return half + half; });
    measure("op/add_transposed", [&] { return grid + grid.transpose(); });
    measure("op/add_short_rows", [&] { return short_rows + gain[":4"]; });
    measure("op/exp", [&] { return exp(a); });
    measure("op/exp_f64", [&] { return exp(wide); });
    measure("op/log", [&] { return log(positive); });
    measure("op/sin", [&] { return sin(a); });
    measure("op/sin_f64", [&] { return sin(wide); });
    measure("op/tanh", [&] { return tanh(a); });
    measure("op/pow", [&] { return pow(positive, b_); });
    measure("op/gelu", [&] { return gelu(a); });
    measure("op/to_bf16", [&] { return a.to(bfloat16); });
    measure("op/transpose", [&] { return grid.transpose().contiguous(); });
    measure("op/cat", [&] { return cat({grid, grid}, 1); });
    measure("op/sum", [&] { return a.sum(); });
    measure("op/sum_columns", [&] { return grid.sum(0); });
    measure("op/sum_short_rows", [&] { return short_rows.sum(1); });
    measure("op/amax", [&] { return grid.amax(1); });
    measure("op/argmax", [&] { return grid.argmax(1); });
    measure("op/var", [&] { return grid.var(1); });
    measure("op/logsumexp", [&] { return grid.logsumexp(1); });
    measure("op/cumsum", [&] { return grid.cumsum(1); });
    measure("op/softmax", [&] { return softmax(grid, -1); });
    measure("op/softmax_columns", [&] { return softmax(grid, 0); });
    measure("op/layer_norm", [&] { return layer_norm(grid, {side_}, gain, gain); });
    measure("op/randn", [&] { return randn({a.numel()}, on_); });
  }

  void products() const {
    product("1024", {1024, 1024}, {1024, 1024}, float32);
    product("1024_f64", {1024, 1024}, {1024, 1024}, float64);
    product("1024_bf16", {1024, 1024}, {1024, 1024}, bfloat16);
    product("one_row", {1, 4096}, {4096, 4096}, float32);
    product("one_row_bf16", {1, 4096}, {4096, 4096}, bfloat16);
    product("8_rows", {8, 4096}, {4096, 4096}, float32);
    product("heads", {48, 256, 64}, {48, 64, 256}, float32);
    product("3x3_batch", {100000, 3, 3}, {100000, 3, 3}, float32);
  }

 private:
  // A statement that writes to t, which starts as a copy of `start`.
  void write(const std::string& name, double bytes, const Tensor& start, const std::function<void()>& statement) const {
    const auto run = [&] {
      statement();
      return t_;
    };
    measure(name, bytes, run, [&] { t_.copy_(start); });
  }

  void product(const std::string& name, const Shape& left, const Shape& right, DType dtype) const {
    const Tensor a = randn(left, on_).to(dtype);
    const Tensor b = randn(right, on_).to(dtype);
    measure("matmul/" + name, [&] { return matmul(a, b); });
  }

  Options on_;
  int64_t side_;
  Tensor a_ = randn({side_ * side_}, on_);
  Tensor b_ = randn({side_ * side_}, on_);
  Tensor c_ = randn({side_ * side_}, on_);
  Tensor t_ = a_.clone();
  Tensor x_ = a_.clone().requires_grad_();
  Tensor grid_ = a_.reshape({side_, side_});
};

}  // namespace

int main(int argc, char** argv) try {
  const Device device(argc > 1 ? argv[1] : "cpu");
  only = argc > 2 ? argv[2] : "";
  const double usual_elements = device == Device("cpu") ? 0x1p24 : 0x1p26;
  const double elements = argc > 3 ? std::stod(argv[3]) : usual_elements;
  const Cases cases(device, static_cast<int64_t>(std::sqrt(elements)) / 2 * 2);
  cases.masked();
  cases.chains();
  cases.single_ops();
  cases.products();
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
