#include "tensor/backends.h"

#include <dlfcn.h>

#include <atomic>
#include <cstdlib>
#include <mutex>
#include <string_view>

#include "kernels/cpu/backend.h"
#include "kernels/meta_backend.h"
#include "tensor/scope.h"

namespace inlay {
namespace core {
namespace {

struct Cuda {
  Cuda() {
    void* library = dlopen("libinlay_cuda.so", RTLD_NOW | RTLD_LOCAL);
    void* entry = library != nullptr ? dlsym(library, "inlay_cuda_module") : nullptr;
    if (entry == nullptr) {
      why_none = fmt::format("inlay's CUDA module was not built, or does not load ({})", dlerror());
      return;
    }
    module = reinterpret_cast<kernels::CudaModule* (*)()>(entry)();
    gpus = std::vector<std::atomic<kernels::GpuBackend*>>(module->device_count(why_none));
    if (const char* blocking = std::getenv("INLAY_CUDA_BLOCKING"))
      module->set_blocking(std::string_view(blocking) == "1");
  }

  kernels::CudaModule* module = nullptr;
  std::string why_none;
  std::vector<std::atomic<kernels::GpuBackend*>> gpus;  // null until used
  std::mutex opening;
};

std::atomic<Cuda*> loaded_cuda = nullptr;

Cuda& cuda() {
  static Cuda* const once = loaded_cuda = new Cuda;
  return *once;
}

kernels::GpuBackend& gpu(Device device) {
  Cuda& state = cuda();
  const size_t index = device.index();
  if (state.gpus.empty()) fail("{} cannot be used: {}", device, state.why_none);
  if (index >= state.gpus.size()) fail("there is no {}; the last GPU is cuda:{}", device, state.gpus.size() - 1);
  if (state.gpus[index] == nullptr) {
    const std::lock_guard lock(state.opening);
    if (state.gpus[index] == nullptr) state.gpus[index] = &state.module->open(device.index());
  }
  return *state.gpus[index];
}

}  // namespace

kernels::Backend& backend_of(Device device) {
  if (is_cpu(device)) return kernels::cpu::backend();
  if (is_meta(device)) return kernels::meta_backend();
  return gpu(device);
}

std::vector<kernels::GpuBackend*> gpus_in_use() {
  std::vector<kernels::GpuBackend*> used;
  if (const Cuda* state = loaded_cuda) {
    for (kernels::GpuBackend* backend : state->gpus)
      if (backend != nullptr) used.push_back(backend);
  }
  return used;
}

const std::string& why_no_gpu() { return cuda().why_none; }

}  // namespace core

int cuda_device_count() { return static_cast<int>(core::cuda().gpus.size()); }

void set_cuda_blocking(bool blocking) {
  if (cuda_available()) core::cuda().module->set_blocking(blocking);
}

}  // namespace inlay
