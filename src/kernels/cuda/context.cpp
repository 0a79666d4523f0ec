#include "kernels/cuda/context.h"

#include <string>

#include "inlay/error.h"
#include "kernels/shared_library.h"

namespace inlay::kernels::cuda {
namespace {

// The few functions of the driver that the runtime does not wrap. Linking the driver would keep the module from
// loading, and so from saying what is wrong, on a machine without one.
struct Driver {
  SharedLibrary library = {"cuda", 1};
  // Each gives a status, which is 0 for success.
  int (*get_device)(int*, int) = library.find<int(int*, int)>("cuDeviceGet");
  int (*get_current)(Context*) = library.find<int(Context*)>("cuCtxGetCurrent");
  int (*set_current)(Context) = library.find<int(Context)>("cuCtxSetCurrent");
  int (*get_of_stream)(cudaStream_t, Context*) = library.find<int(cudaStream_t, Context*)>("cuStreamGetCtx");
  int (*create)(Context*, unsigned, int) = library.find<int(Context*, unsigned, int)>("cuCtxCreate_v2");
  int (*destroy)(Context) = library.find<int(Context)>("cuCtxDestroy_v2");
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
