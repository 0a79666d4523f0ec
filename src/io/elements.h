// Between tensors and the bytes that every file format has for them.
#pragma once

#include <string_view>

#include "inlay/tensor.h"
#include "io/source.h"

namespace inlay::io {

// Onto the meta device these read no element.
Tensor read_block(const Source& file, const Block& block, bool big_endian, Device device);
Tensor read_npy(const Source& file, Device device);

// Refuses a tensor that has no data, by that name.
Block block_for(const Tensor& tensor, std::string_view name);

// A tensor's elements in row-major order, on the CPU.
class Elements {
 public:
  explicit Elements(const Tensor& tensor) : flat_(tensor.detach().to(Device())) {
    if (flat_.dtype() == bool_) flat_ = flat_.to(uint8);  // other readers take only 0 and 1: see Note [Bool bytes]
    flat_ = flat_.contiguous();
  }

  std::string_view bytes() const {
    const auto count = static_cast<size_t>(flat_.numel() * element_size(flat_.dtype()));
    return {static_cast<const char*>(flat_.data<const void>()), count};
  }

 private:
  Tensor flat_;
};

}  // namespace inlay::io
