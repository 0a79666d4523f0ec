#include "tensor/backends.h"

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

kernels::CudaModule* load_cuda(std::string& why_none) try {
  return load_module("cuda").find<kernels::CudaModule*()>("inlay_cuda_gpus")();
} catch (const Error& error) {
  why_none = fmt::format("inlay's CUDA module was not built, or does not load ({})", error.what());
  return nullptr;
}

struct Cuda {
  Cuda() : module(load_cuda(why_none)) {
    if (module == nullptr) return;
    gpus = std::vector<std::atomic<kernels::GpuBackend*>>(module->device_count(why_none));
    if (const char* blocking = std::getenv("INLAY_CUDA_BLOCKING"))
      module->set_blocking(std::string_view(blocking) == "1");
  }

  kernels::GpuBackend& open(int index) {
    if (gpus[index] == nullptr) {
      const std::lock_guard lock(opening);
      if (gpus[index] == nullptr) gpus[index] = &module->open(index);
    }
    return *gpus[index];
  }

  std::string why_none;
  kernels::CudaModule* module;
  std::vector<std::atomic<kernels::GpuBackend*>> gpus;  // null until used
  std::mutex opening;
};

std::atomic<Cuda*> loaded_cuda = nullptr;

constexpr int test_index = 255;
kernels::Backend* test_backend = nullptr;

Cuda& cuda() {
  static Cuda* const once = [] {
    loaded_cuda = new Cuda;
    return loaded_cuda.load();
  }();
  return *once;
}

kernels::GpuBackend& gpu(Device device) {
  Cuda& state = cuda();
  const size_t index = device.index();
  if (state.gpus.empty()) fail("{} cannot be used: {}", device, state.why_none);
  if (index >= state.gpus.size()) fail("there is no {}; the last GPU is cuda:{}", device, state.gpus.size() - 1);
  try {
    return state.open(device.index());
  } catch (const OutOfMemoryError&) {
    throw;
  } catch (const Error& error) {
    fail("{} cannot be used: {}", device, error.what());
  }
}

// Empty if a kernel runs on some GPU.
std::string why_no_kernel_runs() {
  Cuda& state = cuda();
  if (state.gpus.empty()) return state.why_none;
  if (!gpus_in_use().empty()) return "";
  std::string first_reason;
  for (int index = 0; index < std::ssize(state.gpus); ++index) {
    try {
      // Of several GPUs, the program may never use this one, and must not hold memory on it.
      if (state.gpus.size() > 1) {
        state.module->try_kernel(index);
      } else {
        state.open(index);
      }
      return "";
    } catch (const Error& error) {
      if (first_reason.empty()) first_reason = error.what();
    }
  }
  return first_reason;
}

}  // namespace

kernels::Backend& backend_of(Device device) {
  if (is_host(device)) return kernels::cpu::backend();
  if (is_meta(device)) return kernels::meta_backend();
  if (device.index() == test_index && test_backend != nullptr) return *test_backend;
  return gpu(device);
}

Device use_test_backend(kernels::Backend* backend) {
  test_backend = backend;
  return fmt::format("cuda:{}", test_index);
}

kernels::SharedLibrary load_module(const char* name) {
  kernels::SharedLibrary module(fmt::format("libinlay_{}.so", name));
  const std::string_view version = module.find<const char*()>(fmt::format("inlay_{}_version", name))();
  if (version != INLAY_MODULE_VERSION)
    throw Error(fmt::format("libinlay_{}.so is of version {}, and the library of {}; install both from one build", name,
                            version, INLAY_MODULE_VERSION));
  return module;
}

kernels::GpuBackend& gpu_backend_of(Device device) { return gpu(device); }

std::vector<kernels::GpuBackend*> gpus_in_use() {
  std::vector<kernels::GpuBackend*> used;
  if (const Cuda* state = loaded_cuda) {
    for (kernels::GpuBackend* backend : state->gpus)
      if (backend != nullptr) used.push_back(backend);
  }
  return used;
}

const std::string& why_no_gpu() {
  static const auto* const reason = new std::string(why_no_kernel_runs());
  return *reason;
}

}  // namespace core

int cuda_device_count() { return core::why_no_gpu().empty() ? static_cast<int>(core::cuda().gpus.size()) : 0; }

void set_cuda_blocking(bool blocking) {
  if (kernels::CudaModule* module = core::cuda().module) module->set_blocking(blocking);
}

}  // namespace inlay
