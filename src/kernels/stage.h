// The host's copies of the operands of one staged kernel. See staged.h.
#pragma once

#include <list>
#include <type_traits>

#include "kernels/cpu/backend.h"

namespace inlay::kernels {

class Stage {
 public:
  enum class Use { input, output };

  explicit Stage(Backend& device) : device_(device) {}

  std::byte* copy_bytes(const void* data, int64_t bytes, Use use) {
    const Block& block = blocks_.emplace_back(const_cast<void*>(data), bytes, use);
    if (bytes > 0) device_.download(block.on_host.data(), data, bytes);
    return block.on_host.data();
  }
  // Consecutive elements, which are an input if they are const.
  template <class T>
  T* copy(T* data, int64_t count) {
    return reinterpret_cast<T*>(copy_bytes(data, count * sizeof(T), std::is_const_v<T> ? Use::input : Use::output));
  }

  // The copy of a view is row-major.
  const View& input(const View& view) { return view.immediate ? view : copy(view, Use::input); }
  const View& output(const View& view) { return copy(view, Use::output); }
  const Matrices& input(const Matrices& batch) { return copy(batch, Use::input); }
  const Matrices& output(const Matrices& batch) { return copy(batch, Use::output); }
  template <class Operand>
  const Operand* output_if_wanted(const Operand* operand) {
    return operand != nullptr ? &output(*operand) : nullptr;
  }

  // Copies the outputs back. Until then, no operand has changed.
  void finish() {
    for (const Block& block : blocks_) {
      if (block.use == Use::output && block.bytes > 0)
        device_.upload(block.on_device, block.on_host.data(), block.bytes);
    }
    for (const Gathered& view : views_) {
      if (view.use == Use::output) device_.movement().copy(view.original, view.on_device);
    }
  }

 private:
  struct Block {
    Block(void* data, int64_t size, Use how) : on_device(data), bytes(size), use(how), on_host(cpu::backend(), size) {}

    void* on_device;
    int64_t bytes;
    Use use;
    Scratch<std::byte> on_host;
  };

  // The device gathers a view's elements, since what lies between them may be another thread's to write.
  struct Gathered {
    Gathered(Backend& device, const View& view, Use how)
        : original(view), use(how), memory(device, view.numel() * view.width()) {}

    View original;
    Use use;
    Scratch<std::byte> memory;
    int64_t strides[max_rank] = {};
    View on_device = {memory.data(), original.dtype, original.rank, original.shape, strides};
    View on_host = on_device;
  };

  const View& copy(const View& view, Use use) {
    Gathered& gathered = views_.emplace_back(device_, view, use);
    write_row_major_strides(gathered.strides, view.shape, view.rank);
    device_.movement().copy(gathered.on_device, view);
    gathered.on_host.data = copy_bytes(gathered.on_device.data, view.numel() * view.width(), use);
    return gathered.on_host;
  }
  const Matrices& copy(const Matrices& batch, Use use) {
    const std::byte* end = batch.at(batch.count - 1, 0, batch.columns);
    Matrices& on_host = batches_.emplace_back(batch);
    on_host.data = copy_bytes(batch.data, end - batch.data, use);
    return on_host;
  }

  Backend& device_;
  std::list<Block> blocks_;
  std::list<Gathered> views_;
  std::list<Matrices> batches_;
};

}  // namespace inlay::kernels
