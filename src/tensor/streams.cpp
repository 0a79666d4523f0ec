// Taking turns with a CUDA stream of the user's.
#include <exception>

#include "inlay/sharing.h"
#include "tensor/backends.h"
#include "tensor/scope.h"

namespace inlay::detail {

using namespace core;

StreamTurn::StreamTurn(void* stream, Device device, Caller caller)
    : stream_(stream), device_(device), caller_(caller), exceptions_(std::uncaught_exceptions()) {
  const Scope scope("with_data_on", caller, untraced);
  if (!is_gpu(device)) fail("the tensor is on {}, which has no streams; use with_data", device);
  try {
    gpu_backend_of(device).make_wait(stream);
  } catch (const Error& error) {
    fail("{}", error.what());
  }
}

StreamTurn::~StreamTurn() noexcept(false) {
  const Scope scope("with_data_on", caller_, untraced);
  kernels::GpuBackend& gpu = gpu_backend_of(device_);
  try {
    gpu.wait_for(stream_);
  } catch (const Error& error) {
    gpu.drain_all_streams();  // the order must hold for a program that goes on
    if (std::uncaught_exceptions() == exceptions_) fail("{}", error.what());
  }
}

}  // namespace inlay::detail
