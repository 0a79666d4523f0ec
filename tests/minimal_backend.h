// The least that a back end must have. Its addresses are not the host's, so that any code that reads its memory
// without a transfer crashes.
#pragma once

#include <cstdlib>
#include <cstring>

#include "kernels/cpu/backend.h"
#include "kernels/staged.h"

namespace testing {

class MinimalBackend final : public inlay::kernels::Backend {
 public:
  MinimalBackend() : Backend("minimal") { set_families(staged_families(*this, std::make_unique<Movement>())); }

  void upload(void* device, const void* host, int64_t bytes) override { std::memcpy(translated(device), host, bytes); }
  void download(void* host, const void* device, int64_t bytes) override {
    std::memcpy(host, translated(device), bytes);
  }

 private:
  using View = inlay::kernels::View;

  // From the device's address to the host's, or back.
  static std::byte* translated(const void* address) {
    constexpr uintptr_t unmapped = uintptr_t{1} << 54;
    const uintptr_t other = reinterpret_cast<uintptr_t>(address) ^ unmapped;
    return reinterpret_cast<std::byte*>(other);  // NOLINT(performance-no-int-to-ptr)
  }

  struct Movement final : inlay::kernels::MovementKernels {
    static View on_host(View view) {
      if (!view.immediate) view.data = translated(view.data);
      return view;
    }
    void copy(const View& out, const View& in) override {
      inlay::kernels::cpu::backend().movement().copy(on_host(out), on_host(in));
    }
  };

  void* reserve(int64_t bytes) override {
    void* block = std::aligned_alloc(64, (bytes + 63) / 64 * 64);
    return block != nullptr ? translated(block) : nullptr;
  }
  void release(void* block, int64_t /*bytes*/) noexcept override { std::free(translated(block)); }
};

}  // namespace testing
