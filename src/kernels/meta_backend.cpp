// Shapes, dtypes and their errors are settled above the devices, so there is nothing left for a kernel to do.
#include "kernels/meta_backend.h"

#include "kernels/staged.h"

namespace inlay::kernels {
namespace {

struct NoMovement final : MovementKernels {
  void copy(const View&, const View&) override {}
};

class MetaBackend final : public Backend {
 public:
  MetaBackend() : Backend("meta", {.has_data = false}) {
    set_families(staged_families(*this, std::make_unique<NoMovement>()));
  }

  void fault_if(const bool*, const int64_t*, const Fault&) override {}
  void upload(void*, const void*, int64_t) override {}
  void download(void*, const void*, int64_t) override { throw Error("a meta tensor has no values"); }

 private:
  void* reserve(int64_t) override { return nullptr; }
  void release(void*, int64_t) noexcept override {}
};

}  // namespace

Backend& meta_backend() {
  static auto* const backend = new MetaBackend;
  return *backend;
}

}  // namespace inlay::kernels
