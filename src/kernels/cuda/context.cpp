#include "kernels/cuda/context.h"

#include <dlfcn.h>

#include <string>

#include "inlay/error.h"

namespace inlay::kernels::cuda {
namespace {

// The few functions of the driver that the runtime does not wrap. Linking the driver would keep the module from
// loading, and so from saying what is wrong, on a machine without one.
struct Driver {
  static void* loaded(void* address) {
    if (address == nullptr) throw Error(std::string("could not load the NVIDIA driver: ") + dlerror());
    return address;
  }
  // Each gives a status, which is 0 for success.
  template <class... Parameters>
  struct Function {
    Function(void* from, const char* name)
        : call(reinterpret_cast<int (*)(Parameters...)>(loaded(dlsym(from, name)))) {}
    int operator()(Parameters... arguments) const { return call(arguments...); }

    int (*call)(Parameters...);
  };

  void* library = loaded(dlopen("libcuda.so.1", RTLD_NOW));
  Function<int*, int> get_device = {library, "cuDeviceGet"};
  Function<Context*> get_current = {library, "cuCtxGetCurrent"};
  Function<Context> set_current = {library, "cuCtxSetCurrent"};
  Function<cudaStream_t, Context*> get_of_stream = {library, "cuStreamGetCtx"};
  Function<Context*, unsigned, int> create = {library, "cuCtxCreate_v2"};
  Function<Context> destroy = {library, "cuCtxDestroy_v2"};
};

const Driver& driver() {
  static const Driver functions;
  return functions;
}

}  // namespace

void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or CUB would take it for its own
  const std::string message = std::string("CUDA could not ") + action + ": " + cudaGetErrorString(status);
  if (status == cudaErrorMemoryAllocation) throw OutOfMemoryError(message);
  throw Error(message);
}

Context primary_context(int index) {
  Context previous = nullptr;
  driver().get_current(&previous);
  const cudaError_t status = cudaSetDevice(index);
  Context primary = nullptr;
  driver().get_current(&primary);
  driver().set_current(previous);
  check(status, "open the GPU");
  return primary;
}

Context context_of(cudaStream_t stream) {
  Context context = nullptr;
  check(static_cast<cudaError_t>(driver().get_of_stream(stream, &context)), "use the stream");
  return context;
}

InContext::InContext(Context context) noexcept : context_(context) {
  driver().get_current(&previous_);
  if (previous_ != context_) driver().set_current(context_);
}

InContext::~InContext() {
  if (previous_ != context_) driver().set_current(previous_);
}

// Creating a context pushes it on the thread's stack of them, and destroying it pops it.
TrialContext::TrialContext(int index) {
  int device = 0;
  int status = driver().get_device(&device, index);
  if (status == 0) status = driver().create(&context_, 0, device);
  check(static_cast<cudaError_t>(status), "open the GPU");  // the driver and the runtime number their errors alike
}

TrialContext::~TrialContext() { driver().destroy(context_); }

}  // namespace inlay::kernels::cuda
