// What jvp costs beside its function, and vmap beside a loop. Prints `name microseconds ratio`.
#include <inlay/inlay.h>

#include <cstdio>
#include <functional>

#include "measure.h"

using namespace inlay;

namespace {

using Function = std::function<Tensor(Tensor)>;

void compare(const char* name, const std::function<Tensor()>& run, const std::function<Tensor()>& reference) {
  const auto time_of = [](const std::function<Tensor()>& f) {
    return median_us([&] { f().data<const void>(); }, [] {});  // the pointer completes a lazy result
  };
  const double time = time_of(run);
  std::printf("%s %.1f %.3g\n", name, time, time / time_of(reference));
}

void measure_along(const char* name, const Function& f, const Tensor& dx) {
  const Tensor x = randn(dx.shape());
  const auto both = [&] {
    const auto [y, dy] = jvp(f, x, dx);
    y.data<const void>();
    return dy;
  };
  compare(name, both, [&] { return f(x); });
}

void measure_jvp(const char* name, const Function& f, const Shape& shape) { measure_along(name, f, randn(shape)); }

void measure_vmap(const char* name, const Function& f, const Shape& shape) {
  const Tensor xs = randn(shape);
  const auto loop = [&] {
    std::vector<Tensor> results;
    for (const Tensor& x : xs.unbind()) results.push_back(f(x));
    return stack(results);
  };
  compare(
      name, [&] { return vmap(f)(xs); }, loop);
}

Tensor simulate(Tensor x) {
  for (int step = 0; step < 10; ++step) {
    x = sin(x) + 0.5 * x;
    x[x > 1.5] *= 0.5;
  }
  return x;
}

Tensor masked_update(const Tensor& x) {
  Tensor y = x.clone();
  const Tensor mask = x > 0;
  y[mask] += sqrt(x[mask]) * y[mask];
  return y;
}

Tensor masked_fill_of_product(const Tensor& x) {
  Tensor y = x * 2;
  y[y > 1] = 0;
  return y;
}

Tensor decay(const Tensor& start) {
  Tensor y = start.clone();
  for (int step = 0; step < 10; ++step) {
    y -= 0.1 * y;
    y *= start;
  }
  return y;
}

Tensor diffuse(const Tensor& start) {
  Tensor u = start.clone();
  for (int step = 0; step < 10; ++step) u["1:-1"] += 0.1 * (u["2:"] - 2 * u["1:-1"] + u[":-2"]);
  return u;
}

}  // namespace

int main() try {
  const Tensor w = randn({256, 256}) / 16;
  const Tensor gain = ones({256});
  const Tensor kernel = randn({16, 16, 3, 3});
  const Tensor matrix = randn({100, 100}) + 20 * eye(100);
  const Tensor ids = randperm(100'000);
  const Tensor labels = randint(0, 512, {256});
  const Tensor other = randn({256, 512});
  Tensor unit = zeros({128, 256});
  unit[{0, 0}] = 1;
  const Function network = [&](const Tensor& x) {
    return log_softmax(linear(gelu(layer_norm(linear(relu(linear(x, w)), w), {256}, gain, gain)), w));
  };
  measure_jvp("jvp/simulate/8", simulate, {8});
  measure_jvp("jvp/simulate/1e4", simulate, {10'000});
  measure_jvp("jvp/simulate/1e5", simulate, {100'000});
  measure_jvp("jvp/simulate/1e6", simulate, {1'000'000});
  measure_jvp("jvp/masked_update/1e5", masked_update, {100'000});
  measure_jvp("jvp/masked_update/1e6", masked_update, {1'000'000});
  measure_jvp("jvp/masked_fill/1e6", masked_fill_of_product, {1'000'000});
  measure_jvp("jvp/masked_mean/1e6", [](const Tensor& x) { return log(x[x > 0]).mean(); }, {1'000'000});
  measure_jvp("jvp/masked_var/1e6", [](const Tensor& x) { return x[x > 0].var(); }, {1'000'000});
  measure_jvp("jvp/in_place/1e5", decay, {100'000});
  measure_jvp("jvp/diffuse/1e5", diffuse, {100'000});
  measure_jvp("jvp/network", network, {128, 256});
  measure_along("jvp/network/unit", network, unit);
  measure_jvp("jvp/cross_entropy", [&](const Tensor& x) { return cross_entropy(x, labels); }, {256, 512});
  measure_jvp("jvp/relu", [](const Tensor& x) { return relu(x); }, {256, 512});
  measure_jvp("jvp/relu6", [](const Tensor& x) { return nn::relu6(x); }, {256, 512});
  measure_jvp("jvp/lerp", [&](const Tensor& x) { return lerp(x, other, x); }, {256, 512});
  measure_jvp("jvp/pad", [](const Tensor& x) { return nn::pad(x, {1, 1, 1, 1}); }, {256, 512});
  measure_jvp("jvp/mv", [&](const Tensor& x) { return mv(x, other[0]); }, {256, 512});
  measure_jvp("jvp/payoff", [](const Tensor& x) { return clamp_min(exp(x * 0.2) - 1, 0).mean(); }, {100'000});
  measure_jvp("jvp/softmax", [](const Tensor& x) { return softmax(x); }, {256, 512});
  measure_jvp("jvp/log_softmax", [](const Tensor& x) { return log_softmax(x); }, {256, 512});
  measure_jvp("jvp/logsumexp", [](const Tensor& x) { return x.logsumexp(1); }, {256, 512});
  measure_jvp("jvp/norm", [](const Tensor& x) { return x.norm(2, 1); }, {256, 512});
  measure_jvp("jvp/var", [](const Tensor& x) { return x.var(1); }, {256, 512});
  measure_jvp("jvp/amax", [](const Tensor& x) { return x.amax(1); }, {256, 512});
  measure_jvp("jvp/amax/columns", [](const Tensor& x) { return x.amax(0); }, {256, 512});
  measure_jvp("jvp/prod", [](const Tensor& x) { return (1 + 0.01 * x).prod(1); }, {256, 512});
  measure_jvp("jvp/sum", [](const Tensor& x) { return x.sum(1); }, {256, 512});
  measure_jvp("jvp/layer_norm", [&](const Tensor& x) { return layer_norm(x, {256}, gain, gain); }, {512, 256});
  measure_jvp("jvp/gelu", [](const Tensor& x) { return gelu(x); }, {256, 512});
  measure_jvp("jvp/distance", [](const Tensor& x) { return x / sqrt(x * x + 1); }, {256, 512});
  measure_jvp("jvp/matmul", [&](const Tensor& x) { return matmul(x, w); }, {256, 256});
  measure_jvp("jvp/cumsum", [](const Tensor& x) { return x.cumsum(1); }, {256, 512});
  measure_jvp("jvp/cumprod", [](const Tensor& x) { return (1 + 0.01 * x).cumprod(1); }, {256, 512});
  measure_jvp("jvp/index_put", [&](const Tensor& x) { return x.index_put({ids}, x * 2); }, {100'000});
  measure_jvp("jvp/max_pool2d", [](const Tensor& x) { return nn::max_pool2d(x, 2); }, {8, 16, 32, 32});
  measure_jvp("jvp/sort", [](const Tensor& x) { return x.sort(1).values; }, {256, 512});
  measure_jvp("jvp/conv2d", [&](const Tensor& x) { return nn::conv2d(x, kernel); }, {8, 16, 32, 32});
  measure_jvp("jvp/solve", [&](const Tensor& x) { return linalg::solve(matrix + x, x[0]); }, {100, 100});
  measure_vmap("vmap/simulate", simulate, {256, 64});
  measure_vmap("vmap/masked_update", masked_update, {256, 64});
  measure_vmap("vmap/network", network, {128, 256});
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
