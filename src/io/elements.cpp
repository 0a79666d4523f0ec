#include "io/elements.h"

#include <algorithm>

#include "inlay/creation.h"
#include "io/npy_header.h"
#include "tensor/backends.h"
#include "tensor/dry_run.h"

namespace inlay::io {
namespace {

// Reverses the bytes of each number; a complex element is two.
void swap_bytes(uint8_t* bytes, int64_t count, DType dtype) {
  const int64_t width = element_size(dtype) / (is_complex(dtype) ? 2 : 1);
  for (int64_t i = 0; i < count; i += width) std::reverse(bytes + i, bytes + i + width);
}

}  // namespace

Tensor read_block(const Source& file, const Block& block, bool big_endian, Device device) {
  if (core::is_meta(core::actual_device(device))) return empty(block.shape, {.dtype = block.dtype, .device = device});
  const Tensor tensor = empty(block.shape, {.dtype = block.dtype});
  const int64_t count = block.bytes();
  tensor.with_data<void>([&](void* elements) {
    auto* bytes = static_cast<uint8_t*>(elements);
    file.read(block.offset, count, bytes);
    if (big_endian) swap_bytes(bytes, count, block.dtype);
    // So that the program may read them as C++ bools.
    if (block.dtype == bool_) std::transform(bytes, bytes + count, bytes, [](uint8_t byte) { return byte != 0; });
  });
  return tensor.to(device);
}

Tensor read_npy(const Source& file, Device device) {
  const NpyHeader header = read_npy_header(file);
  Tensor tensor = read_block(file, header.block, header.big_endian, device);
  if (!header.fortran_order) return tensor;
  Shape reversed;
  for (int64_t axis = tensor.dim() - 1; axis >= 0; --axis) reversed.push_back(axis);
  return tensor.permute(reversed).clone();
}

Block block_for(const Tensor& tensor, std::string_view name) {
  if (!tensor.defined()) refuse("{} is undefined", name);
  if (tensor.device().type() == Device::Type::meta) refuse("{} is on the meta device, which has no data", name);
  const Shape shape = tensor.shape();
  return {tensor.dtype(), {shape.begin(), shape.end()}};
}

}  // namespace inlay::io
