// What a GPU adds to a back end, and how the library reaches the module that holds them.
#pragma once

#include <string>

#include "kernels/backend.h"

namespace inlay::kernels {

class GpuBackend : public Backend {
 public:
  using Backend::Backend;

  // The model, memory and compute capability.
  virtual std::string description() = 0;
  // Marks this point in the queue of kernels, for timing.
  virtual void* mark() = 0;
  virtual double elapsed_us(void* from, void* to) = 0;
  virtual void drop_mark(void* mark) noexcept = 0;
};

// The CUDA module exports two C functions. inlay_cuda_version() must give the library's own INLAY_MODULE_VERSION, and
// then inlay_cuda_gpus() gives this. Nothing that it gives is ever destroyed, and all of it may be used from several
// threads at once.
class CudaModule {
 public:
  virtual ~CudaModule() = default;
  // 0, with the reason in `why_none`, if there is no driver or no GPU.
  virtual int device_count(std::string& why_none) = 0;
  // Throws unless a kernel runs on that GPU, and leaves no context there.
  virtual void try_kernel(int index) = 0;
  // Called once for each GPU that is used. Throws unless a kernel runs on it.
  virtual GpuBackend& open(int index) = 0;
  // Makes every kernel wait, and throw its fault at once.
  virtual void set_blocking(bool blocking) = 0;
};

}  // namespace inlay::kernels
