// Ops on 8 elements, where only the library's overhead counts. With WITH_LIBTORCH it times libtorch instead.
// Prints `name microseconds`.
#include <cstdio>
#include <stdexcept>

#include "measure.h"

#ifdef WITH_LIBTORCH
#include <torch/torch.h>
using torch::Tensor, torch::arange, torch::ones;
#define ASSIGN(t, index, value) (t).index_put_({index}, value)
#else
#include <inlay/inlay.h>
using inlay::Tensor, inlay::arange, inlay::ones;
#define ASSIGN(t, index, value) ((t)[index] = (value))
#endif

namespace {

template <class Run, class Sum>
void measure(const char* name, const Run& run, const Sum& sum, float expected) {
  const double time = median_us(run, [] {});
  if (sum().sum().template item<float>() != expected) throw std::runtime_error(std::string(name) + " is wrong");
  std::printf("%s %.4f\n", name, time);
}

// Per node, and without the time to build the chain or to free it.
void measure_backward() {
  constexpr int nodes = 1000;
  std::vector<double> times;
  for (int sample = 0; sample < 51; ++sample) {
    Tensor x = ones({8}).requires_grad_(), constant = ones({8}), y = x;
    for (int i = 0; i < nodes; ++i) y = y + constant;
    const Tensor loss = y.sum();
    times.push_back(sample_us([&] { loss.backward(); }, [] {}, 1) / nodes);
    if (x.grad().sum().item<float>() != 8) throw std::runtime_error("backward is wrong");
  }
  std::printf("backward_per_add %.4f\n", median(times));
}

}  // namespace

int main() try {
  Tensor a = ones({8}), b = ones({8}), trained = ones({8}).requires_grad_(), t = a * 0, out;
  const Tensor mask = arange(8) > 3, values = ones({4}) * 2;
  measure(
      "a+b", [&] { out = a + b; }, [&] { return out; }, 16);
  measure(
      "a+b/graph", [&] { out = trained + b; }, [&] { return out; }, 16);
  measure(
      "t[mask]=1", [&] { ASSIGN(t, mask, 1); }, [&] { return t; }, 4);
  measure(
      "t[mask]=values", [&] { ASSIGN(t, mask, values); }, [&] { return t; }, 8);
  measure(
      "t[3]=1", [&] { ASSIGN(t, 3, 1); }, [&] { return t; }, 9);
  measure_backward();
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
