// Tensors to and from .npy and safetensors files.
#include <algorithm>

#include "inlay/creation.h"
#include "inlay/io.h"
#include "io/file.h"
#include "io/npy_header.h"
#include "io/safetensors_layout.h"

namespace inlay {
namespace {

using namespace io;

// Reverses the bytes of each number; a complex element is two.
void swap_bytes(uint8_t* bytes, int64_t count, DType dtype) {
  const int64_t width = element_size(dtype) / (is_complex(dtype) ? 2 : 1);
  for (int64_t i = 0; i < count; i += width) std::reverse(bytes + i, bytes + i + width);
}

Tensor read_block(const Source& file, const Block& block, bool big_endian, Device device) {
  if (device.type() == Device::Type::meta) return empty(block.shape, {.dtype = block.dtype, .device = device});
  const Tensor tensor = empty(block.shape, {.dtype = block.dtype});
  const int64_t count = block.bytes();
  tensor.with_data<void>([&](void* elements) {
    auto* bytes = static_cast<uint8_t*>(elements);
    file.read(block.offset, count, bytes);
    if (big_endian) swap_bytes(bytes, count, block.dtype);
    // Kernels rely on a bool being 0 or 1.
    if (block.dtype == bool_) std::transform(bytes, bytes + count, bytes, [](uint8_t byte) { return byte != 0; });
  });
  return tensor.to(device);
}

Block block_for(const Tensor& tensor, std::string_view name) {
  if (!tensor.defined()) refuse("{} is undefined", name);
  if (tensor.device().type() == Device::Type::meta) refuse("{} is on the meta device, which has no data", name);
  const Shape shape = tensor.shape();
  return {tensor.dtype(), {shape.begin(), shape.end()}};
}

void write_elements(OutputFile& file, const Tensor& tensor) {
  const Tensor flat = tensor.detach().to(Device()).contiguous();
  const auto count = static_cast<size_t>(flat.numel() * element_size(flat.dtype()));
  file.write({static_cast<const char*>(flat.data<const void>()), count});
}

}  // namespace

Tensor load_npy(const std::string& path, Device device, Caller caller) {
  Tensor tensor;
  with_file("load_npy", path, caller, [&] {
    const InputFile file(path);
    const NpyHeader header = read_npy_header(file);
    tensor = read_block(file, header.block, header.big_endian, device);
    if (!header.fortran_order) return;
    Shape reversed;
    for (int64_t axis = tensor.dim() - 1; axis >= 0; --axis) reversed.push_back(axis);
    tensor = tensor.permute(reversed).clone();
  });
  return tensor;
}

void save_npy(const std::string& path, const Tensor& tensor, Caller caller) {
  with_file("save_npy", path, caller, [&] {
    const std::string header = npy_header_bytes(block_for(tensor, "the tensor"));
    OutputFile file(path);
    file.write(header);
    write_elements(file, tensor);
    file.commit();
  });
}

std::map<std::string, Tensor> load_safetensors(const std::string& path, Device device, Caller caller) {
  std::map<std::string, Tensor> tensors;
  with_file("load_safetensors", path, caller, [&] {
    const InputFile file(path);
    const SafetensorsLayout layout = read_safetensors_layout(file);
    if (!layout.unknown_dtypes.empty()) {
      const auto& [name, code] = *layout.unknown_dtypes.begin();
      refuse("entry {}: inlay has no dtype for {}", excerpt(name), excerpt(code));
    }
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
    // Wide elements go first, so that every tensor is aligned although the format allows no gaps.
    std::multimap<int64_t, std::string, std::greater<>> order;
    for (const auto& [name, tensor] : tensors) {
      layout.blocks[name] = block_for(tensor, "entry " + excerpt(name));
      order.emplace(element_size(tensor.dtype()), name);
    }
    int64_t end = 0;
    for (const auto& [width, name] : order) {
      Block& block = layout.blocks[name];
      block.offset = end;
      if (__builtin_add_overflow(end, block.bytes(), &end))
        refuse("the tensors' sizes overflow a 64-bit count of bytes");
    }
    const std::string header = safetensors_header_bytes(layout);
    OutputFile file(path);
    file.write(header);
    for (const auto& [width, name] : order) write_elements(file, tensors.at(name));
    file.commit();
  });
}

}  // namespace inlay
