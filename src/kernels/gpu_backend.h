// What a GPU adds to a back end, and how the library reaches the module that holds them.
#pragma once

#include <memory>
#include <string>

#include "kernels/backend.h"
#include "kernels/transport.h"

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

  // These order our queue and another's cudaStream_t, of any GPU, with no wait on the host.
  virtual void make_wait(void* stream) = 0;
  virtual void wait_for(void* stream) = 0;
  // These wait on the host, for our queue or for every one on this GPU, and leave any fault for the next wait.
  virtual void drain() noexcept = 0;
  virtual void drain_all_streams() noexcept = 0;

  // The GPU's address on its machine, by which processes see that they share it.
  virtual std::string bus_id() = 0;
  // Throws if there is no NCCL.
  virtual void load_transport() = 0;
  // Bytes that one rank makes, and that all then open their transport with.
  virtual std::string new_transport_id() = 0;
  virtual std::unique_ptr<Transport> open_transport(const std::string& id, int ranks, int rank) = 0;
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
