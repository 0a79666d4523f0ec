// Published networks, and attention over a long sequence. networks.py has them in transformers and PyTorch.
// usage: networks DEVICE MODELS [SUBSTRING], where MODELS holds SmolLM2-135M-Instruct and resnet-50.
// Prints `name microseconds`, or bytes. For decoding it adds the time to read the weights once, as a share of that.
#include <cstdio>
#include <string>

#include "../examples/llama.h"
#include "../examples/resnet.h"
#include "measure.h"

using namespace inlay;

namespace {

std::string only;

bool is_wanted(const std::string& name) { return name.find(only) != std::string::npos; }

template <class Run>
void measure(const std::string& name, const Run& run) {
  if (!is_wanted(name)) return;
  std::printf("%s %.0f\n", name.c_str(), median_us(run, synchronize));
  std::fflush(stdout);
}

// One token of 64, after a prompt of 32.
void time_decoding(const std::string& folder, DType dtype, Device device) {
  const std::string name = std::string("llama/token/") + dtype_name(dtype);
  if (!is_wanted(name)) return;
  constexpr int64_t prompt = 32;
  constexpr int64_t more = 64;
  const NoGrad no_grad;
  const llama::Model model = llama::load(folder, dtype, device);
  const Tensor cache = model.new_cache(1, prompt + more);
  const Tensor first = model(arange(prompt, {.device = device})[None], 0, cache)[{":", "-1:"}].argmax(-1);
  const auto decode = [&] {
    Tensor token = first;
    for (int64_t place = prompt; place < prompt + more; ++place) token = model(token, place, cache).argmax(-1);
  };
  const double time = median_us(decode, synchronize) / more;

  int64_t bytes = 0;
  for (const Tensor& parameter : model.parameters()) bytes += parameter.numel() * element_size(dtype);
  const Tensor as_large = ones({bytes / 4}, {.device = device});
  std::printf("%s %.0f %.3f\n", name.c_str(), time, median_us([&] { as_large.sum(); }, synchronize) / time);
}

void time_resnet(const std::string& folder, Device device) {
  resnet::Model model = resnet::load(folder, device);
  const Tensor images = randn({16, 3, 224, 224}, {.device = device});
  model.eval();
  for (const int64_t batch : {1, 16}) {
    const NoGrad no_grad;
    measure("resnet/forward/" + std::to_string(batch), [&] { model(images[Slice(0, batch)]); });
  }

  model.train();
  SGD optimizer(model.parameters(), {.lr = 1e-4, .momentum = 0.9});
  const Tensor labels = arange(16, {.device = device});
  reset_peak_memory(device);
  measure("resnet/step", [&] {
    optimizer.zero_grad();
    cross_entropy(model(images), labels).backward();
    optimizer.step();
  });
  if (is_wanted("resnet/step"))
    std::printf("resnet/step/bytes %.0f\n", static_cast<double>(memory_stats(device).peak_bytes));
}

// 8 heads of 64, forward and backward. The window and the documents each keep a tenth of the scores.
void time_attention(Device device) {
  constexpr int64_t length = 4096;
  const std::vector<Tensor> inputs = randn({3, 1, 8, length, 64}, {.device = device}).unbind();
  const Tensor places = arange(length, {.device = device});
  const Tensor gaps = places.unsqueeze(1) - places;
  const Tensor documents = places.floor_divide(410);
  const std::pair<const char*, Tensor> masks[] = {{"causal", {}},
                                                  {"window", ((gaps >= 0) & (gaps < 432)).clone()},
                                                  {"documents", (documents.unsqueeze(1) == documents).clone()}};
  for (const auto& named : masks) {
    const Tensor& mask = named.second;
    std::vector<Tensor> x;
    x.reserve(inputs.size());
    for (const Tensor& input : inputs) x.push_back(input.clone().requires_grad_());
    measure(std::string("attention/") + named.first, [&] {
      grad({nn::scaled_dot_product_attention(x[0], x[1], x[2], mask, 0, !mask.defined())}, x, {inputs[0]});
    });
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 3) throw Error("usage: networks DEVICE MODELS [SUBSTRING]");
  const Device device = argv[1];
  const std::string models = argv[2];
  if (argc > 3) only = argv[3];
  for (const DType dtype : {float32, bfloat16}) time_decoding(models + "/SmolLM2-135M-Instruct", dtype, device);
  time_resnet(models + "/resnet-50", device);
  time_attention(device);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
