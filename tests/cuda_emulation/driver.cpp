// The stand-in for the driver's contexts. It counts those that exist on each GPU.
#include <atomic>
#include <mutex>

#include "emulation.h"

namespace emulation {
namespace {

struct Context {
  int device;
  Context* below = nullptr;  // on its thread's stack
};

Context primary[device_count] = {{0}, {1}};
std::once_flag primary_exists[device_count];
thread_local Context* current = nullptr;

void count_context(int device, int change) { std::atomic_ref(counts().contexts[device]) += change; }

}  // namespace

void use_primary_context(int device) {
  std::call_once(primary_exists[device], count_context, device, 1);
  current = &primary[device];
}

int current_device() {
  if (current == nullptr) use_primary_context(0);
  return current->device;
}

// The handles of the default streams are 0, 1 and 2.
int device_of(const Stream* stream) {
  return reinterpret_cast<uintptr_t>(stream) <= 2 ? current_device() : stream->device;
}

// NOLINTBEGIN(readability-identifier-naming): the names are CUDA's
#pragma GCC visibility push(default)
extern "C" {

int cuDeviceGet(int* device, int index) {
  *device = index;
  return 0;
}

int cuCtxGetCurrent(void** context) {
  *context = current;
  return 0;
}

int cuCtxSetCurrent(void* context) {
  current = static_cast<Context*>(context);
  return 0;
}

int cuStreamGetCtx(const Stream* stream, void** context) {
  *context = &primary[device_of(stream)];
  return 0;
}

int cuCtxCreate_v2(void** context, unsigned /*flags*/, int device) {
  current = new Context{device, current};
  *context = current;
  count_context(device, 1);
  return 0;
}

int cuCtxDestroy_v2(void* context) {
  if (context != current) fail("destroyed a context that is not current");
  const Context* destroyed = current;
  current = destroyed->below;
  count_context(destroyed->device, -1);
  delete destroyed;
  return 0;
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)

}  // namespace emulation
