// The stand-in for CUDA's runtime calls.
#include <cuda_runtime.h>

#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <list>
#include <mutex>
#include <string_view>

using emulation::AsDevice, emulation::counts, emulation::current_device, emulation::touch;

emulation::Counts& emulation::counts() {
  static Counts totals = {};
  return totals;
}

extern "C" [[gnu::visibility("default")]] emulation::Counts inlay_emulation_counts() { return counts(); }

bool emulation::pretends(const char* kind) {
  const char* pretence = std::getenv("INLAY_EMULATION_PRETEND");
  return pretence != nullptr && std::string_view(pretence) == kind;
}

// It keeps the account of a real pool, but every block is new, so that a use after a free shows.
struct Pool {
  void shrink_to(size_t bytes) {
    const std::lock_guard lock(mutex);
    reserved = std::max(std::min(reserved, bytes), emulation::used_bytes(device));
  }

  int device = 0;
  size_t threshold = 0;
  size_t reserved = 0;
  std::mutex mutex;
};

struct Event {
  std::chrono::steady_clock::time_point time;
  cudaStream_t stream = nullptr;
  int64_t launches = 0;  // before it was recorded
  int64_t uploads = 0;
  int device = current_device();
};

namespace {

template <class T, class Value>
cudaError_t give(T* out, Value value) {
  *out = value;
  return cudaSuccess;
}

Pool pools[emulation::device_count];

cudaError_t wait(const Event* until = nullptr) {
  emulation::finish_uploads(until != nullptr ? until->uploads : emulation::uploads_started());
  Pool& pool = pools[current_device()];
  pool.shrink_to(pool.threshold);
  const AsDevice lock;
  if (until == nullptr) counts().finished_launches = counts().launches;
  return give(&counts().waits, counts().waits + 1);
}

}  // namespace

const char* cudaGetErrorString(cudaError_t status) {
  if (status == cudaErrorUnsupportedPtxVersion) return "the PTX is too new";
  if (status == cudaErrorInvalidResourceHandle) return "invalid resource handle";
  return status == cudaErrorNoDevice ? "no such GPU" : "out of memory";
}
cudaError_t cudaGetLastError() { return cudaSuccess; }
cudaError_t cudaGetDeviceCount(int* count) {
  return give(count, emulation::pretends("one_gpu") ? 1 : emulation::device_count);
}
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr /*attribute*/, int /*device*/) {
  return give(value, emulation::pretends("no_pools") ? 0 : 1);
}
cudaError_t cudaSetDevice(int device) {
  if (device >= emulation::device_count) return cudaErrorNoDevice;
  emulation::use_primary_context(device);
  return cudaSuccess;
}
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int /*device*/) {
  return give(properties, cudaDeviceProp{"an emulation on the CPU, not a GPU", 0, 0});
}
cudaError_t cudaMemGetInfo(size_t* free_bytes, size_t* total_bytes) {
  *free_bytes = emulation::device_bytes - emulation::used_bytes(current_device());
  return give(total_bytes, emulation::device_bytes);
}

cudaError_t cudaMalloc(void** block, size_t bytes) {
  *block = emulation::allocate(current_device(), bytes);
  return *block != nullptr ? cudaSuccess : cudaErrorMemoryAllocation;
}
cudaError_t cudaFree(void* block) {
  emulation::release(block);
  return wait();
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
  if (emulation::pretends("no_pools")) emulation::fail("created a pool on a GPU that has none");
  pools[properties->location.id].device = properties->location.id;
  return give(pool, &pools[properties->location.id]);
}
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr /*attribute*/, void* value) {
  return give(&pool->threshold, *static_cast<uint64_t*>(value));
}
cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, int64_t* value) {
  const std::lock_guard lock(pool->mutex);
  const bool wants_reserved = attribute == cudaMemPoolAttrReservedMemCurrent;
  return give(value, static_cast<int64_t>(wants_reserved ? pool->reserved : emulation::used_bytes(pool->device)));
}
cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t kept) {
  pool->shrink_to(kept);
  return cudaSuccess;
}
cudaError_t cudaMallocFromPoolAsync(void** block, size_t bytes, cudaMemPool_t pool, cudaStream_t /*stream*/) {
  if (pool->device != current_device()) emulation::fail("allocated on another GPU's stream");
  const std::lock_guard lock(pool->mutex);
  const cudaError_t status = cudaMalloc(block, bytes);
  const size_t used = emulation::used_bytes(pool->device);
  if (used > pool->reserved) {
    pool->reserved = used;
    const AsDevice counting;
    ++counts().allocations;
  }
  return status;
}
cudaError_t cudaFreeAsync(void* block, cudaStream_t /*stream*/) {
  emulation::require_unused_by_other_streams(block);
  emulation::release(block);
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* to, int byte, size_t bytes, cudaStream_t /*stream*/) {
  const AsDevice device;
  touch(to, bytes, true);
  std::memset(to, byte, bytes);
  return cudaSuccess;
}
static void copy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  // Outside AsDevice, so that these fault if a pointer that is said to be the host's is not.
  if (kind == cudaMemcpyHostToDevice) static_cast<void>(+*static_cast<const volatile char*>(from));
  if (kind == cudaMemcpyDeviceToHost) *static_cast<volatile char*>(to) = 0;
  const AsDevice device;
  if (kind == cudaMemcpyDeviceToDevice) {
    emulation::copy_on_device(to, from, bytes);
  } else {
    touch(kind == cudaMemcpyHostToDevice ? to : from, bytes, kind == cudaMemcpyHostToDevice);
    std::memcpy(to, from, bytes);
  }
}
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind, cudaStream_t /*stream*/) {
  copy(to, from, bytes, kind);
  if (kind == cudaMemcpyHostToDevice) emulation::start_upload(from, bytes);
  return cudaSuccess;
}
cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  copy(to, from, bytes, kind);
  return wait();
}
cudaError_t cudaStreamSynchronize(cudaStream_t /*stream*/) { return wait(); }
cudaError_t cudaDeviceSynchronize() {
  emulation::finish_other_streams();
  return wait();
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  static std::list<Stream> streams;
  return give(stream, &streams.emplace_back(Stream{.device = current_device()}));
}
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  if (stream == cudaStreamLegacy && emulation::finish_second_stream != nullptr) emulation::finish_second_stream();
  if (stream == cudaStreamLegacy && event->stream != cudaStreamLegacy) emulation::finish_other_streams();
  const AsDevice counting;
  return give(&counts().last_stream_wait, emulation::StreamWait{stream, event->stream, event->launches});
}

cudaError_t cudaStreamDestroy(cudaStream_t /*stream*/) { return cudaSuccess; }

cudaError_t cudaDeviceGetPCIBusId(char* text, int length, int device) {
  std::snprintf(text, length, "%d:%d", emulation::pretends("own_gpus") ? getpid() : 0, device);
  return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t* event) { return give(event, new Event); }
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) { return cudaEventCreate(event); }
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  const bool has_failed = stream != nullptr && stream != cudaStreamLegacy && stream->has_failed;
  if (has_failed || emulation::device_of(stream) != event->device) return cudaErrorInvalidResourceHandle;
  const int64_t uploads = emulation::uploads_started();
  const AsDevice counting;
  return give(event, Event{std::chrono::steady_clock::now(), stream, counts().launches, uploads, event->device});
}
cudaError_t cudaEventSynchronize(cudaEvent_t event) { return wait(event); }
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t from, cudaEvent_t to) {
  return give(milliseconds, std::chrono::duration<float, std::milli>(to->time - from->time).count());
}
cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}
