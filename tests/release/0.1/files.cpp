// With "save", release 0.1 wrote the files in this folder. With "check", they must load whole, and the same seed must
// draw the same numbers again. usage: files.cpp save|check FOLDER
#include <inlay/inlay.h>
using namespace inlay;

bool same(const Tensor& a, const Tensor& b) { return a.dtype() == b.dtype() && equal(a, b); }

int main(int, char** argv) {
  const std::string folder = argv[2];
  manual_seed(2026);
  std::map<std::string, Tensor> drawn = {{"scalar", tensor(2.5)}, {"empty", zeros({0, 3})}};
  for (const DType dtype : {bool_, int8, uint8, int16, int32, int64})
    drawn[dtype_name(dtype)] = randint(0, dtype == bool_ ? 2 : 100, {2, 5}, {.dtype = dtype});
  for (const DType dtype : {float16, bfloat16, float32, float64, complex64})
    drawn[dtype_name(dtype)] = rand({3, 3}, {.dtype = dtype}).transpose();
  drawn["dropout"] = dropout(ones({40}), 0.5);
  const Tensor normal = randn({9}, {.dtype = complex128});
  const std::map<std::string, std::string> metadata = {{"note", "naïve"}};

  if (std::string(argv[1]) == "save") {
    save_safetensors(folder + "/drawn.safetensors", drawn, metadata);
    save_npy(folder + "/float16.npy", drawn["float16"]);
    save_npy(folder + "/normal.npy", normal);
    return 0;
  }
  const auto loaded = load_safetensors(folder + "/drawn.safetensors");
  if (loaded.size() != drawn.size()) print("the number of tensors differs");
  for (const auto& [name, tensor] : drawn)
    if (!same(loaded.at(name), tensor)) print(name, "differs");
  if (load_safetensors_metadata(folder + "/drawn.safetensors") != metadata) print("the metadata differs");
  if (!same(load_npy(folder + "/float16.npy"), drawn["float16"])) print("float16.npy differs");
  if (!allclose(load_npy(folder + "/normal.npy"), normal, {.rtol = 1e-13, .atol = 0})) print("normal.npy differs");
  print("done");
}
