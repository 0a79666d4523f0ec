// Runs a Llama checkpoint, as Hugging Face publishes it, on a prompt, and continues that with the likeliest tokens.
//
//   llama MODEL_DIR IDS.npy OUT.safetensors [--generate N] [--dtype bfloat16] [--device cuda]
//
// IDS.npy holds integers of shape [batch, length] or [length]. The output has the prompt's `logits`, in float32, and
// `tokens`: the prompt and N more.
#include "llama.h"

#include <charconv>
#include <iostream>
#include <map>

using namespace inlay;
using std::string;

namespace {

int64_t count_in(const string& text) {
  int32_t count = -1;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, count).ptr != end || count < 0)
    throw Error("--generate takes a count, not '" + text + "'");
  return count;
}

DType dtype_named(const string& name) {
  for (const DType dtype : {float32, bfloat16, float16, float64}) {
    if (name == dtype_name(dtype)) return dtype;
  }
  throw Error("--dtype takes float32, bfloat16, float16 or float64, not '" + name + "'");
}

}  // namespace

int main(int argc, char** argv) try {
  std::map<string, string> flags = {{"--generate", "0"}, {"--dtype", "float32"}, {"--device", "cpu"}};
  std::vector<string> paths;
  for (int i = 1; i < argc; ++i) {
    if (flags.contains(argv[i]) && i + 1 < argc) {
      flags[argv[i]] = argv[i + 1];
      ++i;
    } else {
      paths.emplace_back(argv[i]);
    }
  }
  if (paths.size() != 3) {
    std::cerr << "usage: llama MODEL_DIR IDS.npy OUT.safetensors [--generate N] [--dtype bfloat16] [--device cuda]\n";
    return 2;
  }
  const int64_t more = count_in(flags["--generate"]);
  const Device device = flags["--device"];
  const Tensor ids = load_npy(paths[1], device);
  if (ids.dim() < 1 || ids.dim() > 2 || ids.numel() == 0 || !is_integer(ids.dtype()))
    throw Error(paths[1] + " must hold token ids: integers of shape [batch, length] or [length]");

  const NoGrad no_grad;
  const llama::Model model = llama::load(paths[0], dtype_named(flags["--dtype"]), device);
  const int64_t length = ids.size(-1);
  const Tensor tokens = nn::pad(ids.to(int64).reshape({-1, length}), {0, more});
  const Tensor cache = model.new_cache(tokens.size(0), tokens.size(1));
  const Tensor logits = model(tokens[{":", Slice(0, length)}], 0, cache);
  for (int64_t place = length; place < length + more; ++place) {
    const Tensor latest = place == length ? logits : model(tokens[{":", Slice(place - 1, place)}], place - 1, cache);
    tokens[{":", place}] = latest[{":", -1}].argmax(-1);
  }

  const auto like_ids = [&](const Tensor& t) { return ids.dim() == 1 ? t[0] : t; };
  save_safetensors(paths[2], {{"logits", like_ids(logits).to(float32)}, {"tokens", like_ids(tokens)}});
  std::cout << "saved the logits of " << length << " tokens, and " << more << " more tokens, to " << paths[2] << '\n';
} catch (const std::exception& error) {
  std::cerr << "llama: " << error.what() << '\n';
  return 1;
}
