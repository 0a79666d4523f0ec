// Tensors to and from .npy and safetensors files.
#include "inlay/io.h"
#include "io/elements.h"
#include "io/file.h"
#include "io/npy_header.h"
#include "io/safetensors_layout.h"

namespace inlay {

using namespace io;

Tensor load_npy(const std::string& path, Device device, Caller caller) {
  Tensor tensor;
  with_file("load_npy", path, caller, [&] { tensor = read_npy(InputFile(path), device); });
  return tensor;
}

void save_npy(const std::string& path, const Tensor& tensor, Caller caller) {
  with_file("save_npy", path, caller, [&] {
    const std::string header = npy_header_bytes(block_for(tensor, "the tensor"));
    OutputFile file(path);
    file.write(header);
    file.write(Elements(tensor).bytes());
    file.commit();
  });
}

std::map<std::string, Tensor> load_safetensors(const std::string& path, Device device, Caller caller) {
  std::map<std::string, Tensor> tensors;
  with_file("load_safetensors", path, caller, [&] {
    const InputFile file(path);
    const SafetensorsLayout layout = read_safetensors_layout(file);
    require_known_dtypes(layout);
    for (const auto& [name, block] : layout.blocks) tensors[name] = read_block(file, block, false, device);
  });
  return tensors;
}

std::map<std::string, std::string> load_safetensors_metadata(const std::string& path, Caller caller) {
  SafetensorsLayout layout;
  with_file("load_safetensors_metadata", path, caller, [&] { layout = read_safetensors_layout(InputFile(path)); });
  return layout.metadata;
}

void save_safetensors(const std::string& path, const std::map<std::string, Tensor>& tensors,
                      const std::map<std::string, std::string>& metadata, Caller caller) {
  with_file("save_safetensors", path, caller, [&] {
    SafetensorsLayout layout{.blocks = {}, .metadata = metadata};
    for (const auto& [name, tensor] : tensors) layout.blocks[name] = block_for(tensor, "entry " + excerpt(name));
    const std::vector<std::string> order = arrange(layout);
    const std::string header = safetensors_header_bytes(layout);
    OutputFile file(path);
    file.write(header);
    for (const std::string& name : order) file.write(Elements(tensors.at(name)).bytes());
    file.commit();
  });
}

}  // namespace inlay
