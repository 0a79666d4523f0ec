// Times two whole models, as models_torch.py does for PyTorch. usage: models [DEVICE [gpt2|char]]
// Prints lines of `name value`: median microseconds, or bytes.
#include <inlay/inlay.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <string>
#include <vector>

#include "../examples/transformer.h"

using namespace inlay;

namespace {

// `step` gives its loss, and reading that waits for the device.
template <class Step>
double median_us(int warm_ups, int runs, const Step& step) {
  std::vector<double> times;
  for (int run = -warm_ups; run < runs; ++run) {
    const auto start = std::chrono::steady_clock::now();
    if (const Tensor loss = step(); !std::isfinite(loss.item<double>())) throw Error("the loss is not finite");
    synchronize();
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    if (run >= 0) times.push_back(time.count());
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

void time_gpt2(Device device) {
  transformer::Model model({.vocabulary = 50257, .context = 1024, .width = 768, .heads = 12, .layers = 12});
  model.to(device);
  const Tensor ids = randint(0, 50257, {4, 256}, {.device = device});
  const Tensor targets = randint_like(ids, 0, 50257);
  reset_peak_memory(device);
  const double time = median_us(1, 3, [&] {
    model.zero_grad();
    Tensor loss = model.loss(ids, targets);
    loss.backward();
    return loss;
  });
  std::printf("gpt2_step %.0f\ngpt2_peak_bytes %.0f\n", time, static_cast<double>(memory_stats(device).peak_bytes));
}

void time_char_model(Device device) {
  transformer::Model model({.vocabulary = 96});
  model.to(device);
  const Tensor ids = randint(0, 96, {32, 64}, {.device = device});
  const Tensor targets = randint_like(ids, 0, 96);
  targets[arange(64, {.device = device}) >= randint(32, 65, {32, 1}, {.device = device})] = -100;
  AdamW optimizer(model.parameters());
  std::printf("char_step %.0f\n", median_us(10, 101, [&] {
                Tensor loss = model.loss(ids, targets);
                optimizer.zero_grad();
                loss.backward();
                optimizer.step();
                return loss;
              }));
}

}  // namespace

int main(int argc, char** argv) try {
  const Device device = argc > 1 ? argv[1] : "cpu";
  const std::string only = argc > 2 ? argv[2] : "";
  if (!only.empty() && only != "gpt2" && only != "char") throw Error("usage: models [DEVICE [gpt2|char]]");
  if (only != "char") time_gpt2(device);
  if (only != "gpt2") time_char_model(device);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
