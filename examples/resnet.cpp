// Runs a ResNet checkpoint, as Hugging Face publishes it, on some images, and finds which pixels decide each answer.
//
//   resnet MODEL_DIR IMAGES.npy OUT.safetensors [DEVICE]
//
// IMAGES.npy holds normalised pixels of shape [batch, channels, height, width]. The output has the `logits`, and
// `input.grad`: the gradient of the sum of each image's top logit.
#include "resnet.h"

#include <iostream>

using namespace inlay;

int main(int argc, char** argv) try {
  if (argc != 4 && argc != 5) {
    std::cerr << "usage: resnet MODEL_DIR IMAGES.npy OUT.safetensors [DEVICE]\n";
    return 2;
  }
  const Device device = argc == 5 ? argv[4] : "cpu";
  const Tensor pixels = load_npy(argv[2], device);
  if (pixels.dim() != 4 || pixels.numel() == 0 || !is_floating_point(pixels.dtype()))
    throw Error(std::string(argv[2]) + " must hold images: floating numbers of shape [batch, channels, height, width]");
  resnet::Model model = resnet::load(argv[1], device);
  model.eval();
  model.requires_grad_(false);

  const Tensor images = pixels.to(float32).requires_grad_();
  const Tensor logits = model(images);
  const auto [top, classes] = logits.max(1);
  top.sum().backward();

  save_safetensors(argv[3], {{"logits", logits}, {"input.grad", images.grad()}});
  print("classes", classes.to_vector<int64_t>(), "saved to", argv[3]);
} catch (const std::exception& error) {
  std::cerr << "resnet: " << error.what() << '\n';
  return 1;
}
