// The module's entry points, and its list of GPUs.
#include <cstdlib>
#include <map>
#include <memory>

#include "kernels/cuda/gpu.h"
#include "kernels/cuda/probe.h"

namespace inlay::kernels::cuda {
namespace {

class Module final : public CudaModule {
 public:
  static Module& instance() {
    static auto* const module = new Module;  // never destroyed: tensors may outlive main
    return *module;
  }

  int device_count(std::string& why_none) override {
    int count = 0;
    const cudaError_t status = cudaGetDeviceCount(&count);
    if (status == cudaSuccess && count > 0) return count;
    if (status == cudaErrorInsufficientDriver) {
      why_none = "there is no NVIDIA driver, or it is too old for CUDA " + std::to_string(CUDART_VERSION / 1000);
    } else {
      why_none = cudaGetErrorString(status == cudaSuccess ? cudaErrorNoDevice : status);
    }
    return 0;
  }

  void try_kernel(int index) override {
    const TrialContext context(index);
    run_probe();
  }

  GpuBackend& open(int index) override {
    const std::lock_guard lock(mutex_);
    auto gpu = std::make_unique<Gpu>(index, blocking_);
    // Registered after the runtime has started, so that it runs before the runtime stops.
    if (opened_.empty()) std::atexit([] { instance().print_unthrown_faults(); });
    opened_[index] = std::move(gpu);
    return *opened_[index];
  }

  void set_blocking(bool blocking) override { blocking_ = blocking; }

 private:
  void print_unthrown_faults() {
    const std::lock_guard lock(mutex_);
    for (const auto& [index, gpu] : opened_) gpu->print_unthrown_fault();
  }

  std::mutex mutex_;
  std::map<int, std::unique_ptr<Gpu>> opened_;
  std::atomic<bool> blocking_ = false;
};

}  // namespace
}  // namespace inlay::kernels::cuda

extern "C" [[gnu::visibility("default")]] const char* inlay_cuda_version() { return INLAY_MODULE_VERSION; }

extern "C" [[gnu::visibility("default")]] inlay::kernels::CudaModule* inlay_cuda_gpus() {
  return &inlay::kernels::cuda::Module::instance();
}
