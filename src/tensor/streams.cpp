// Taking turns with a CUDA stream of the user's.
#include "inlay/lending.h"
#include "tensor/backends.h"
#include "tensor/scope.h"

namespace inlay::detail {

using namespace core;

StreamTurn::StreamTurn(void* stream, Device device, Caller caller) : stream_(stream), device_(device) {
  const Scope scope("with_data_on", caller, untraced);
  if (!is_gpu(device)) fail("the tensor is on {}, which has no streams; use with_data", device);
  try {
    gpu_backend_of(device).make_wait(stream);
  } catch (const Error& error) {
    fail("{}", error.what());
  }
}

StreamTurn::~StreamTurn() {
  try {
    gpu_backend_of(device_).wait_for(stream_);
  } catch (...) {  // NOLINT(bugprone-empty-catch): the stream worked a moment ago, so the next op will fail too
  }
}

}  // namespace inlay::detail
