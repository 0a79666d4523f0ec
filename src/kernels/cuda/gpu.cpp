#include "kernels/cuda/gpu.h"

#include <cstdio>
#include <optional>

#include "kernels/cuda/creation/kernels.h"
#include "kernels/cuda/elementwise/kernels.h"
#include "kernels/cuda/fourier/kernels.h"
#include "kernels/cuda/fused/kernels.h"
#include "kernels/cuda/indexed/kernels.h"
#include "kernels/cuda/linalg/kernels.h"
#include "kernels/cuda/masked/kernels.h"
#include "kernels/cuda/movement/kernels.h"
#include "kernels/cuda/optimizers/kernels.h"
#include "kernels/cuda/order/kernels.h"
#include "kernels/cuda/probe.h"
#include "kernels/cuda/products/kernels.h"
#include "kernels/cuda/reduction/kernels.h"
#include "kernels/cuda/rowwise/kernels.h"

namespace inlay::kernels::cuda {
namespace {

// Empties the slot, so that the GPU may use it again.
std::optional<Fault> take_fault(FaultSlot& slot) {
  const std::atomic_ref<int> taken(slot.taken);
  if (taken.load() == 0) return std::nullopt;
  const Fault fault = slot.fault;
  taken.store(0);
  return fault;
}

// Work that is queued on `later` from now on starts after all that has been queued on `earlier`.
void order_streams(cudaStream_t earlier, cudaStream_t later) {
  if (earlier == later) return;
  cudaEvent_t event = nullptr;
  cudaError_t status = cudaSuccess;
  {
    const InContext there(context_of(earlier));  // an event is recorded only in a stream of its own context
    check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "order two streams");
    status = cudaEventRecord(event, earlier);
  }
  if (status == cudaSuccess) status = cudaStreamWaitEvent(later, event, 0);
  cudaEventDestroy(event);  // CUDA keeps it until the wait is over
  check(status, "order two streams");
}

}  // namespace

Gpu::Gpu(int index, const std::atomic<bool>& blocking)
    : GpuBackend("cuda:" + std::to_string(index)),
      index_(index),
      blocking_(blocking),
      context_(primary_context(index)) {
  set_families({.creation = std::make_unique<CudaCreation>(*this),
                .elementwise = std::make_unique<CudaElementwise>(*this),
                .indexed = std::make_unique<CudaIndexed>(*this),
                .linalg = std::make_unique<CudaLinalg>(*this),
                .movement = std::make_unique<CudaMovement>(*this),
                .optimizers = std::make_unique<CudaOptimizers>(*this),
                .order = std::make_unique<CudaOrder>(*this),
                .packed = std::make_unique<CudaPacked>(*this),
                .products = std::make_unique<CudaProducts>(*this),
                .reduction = std::make_unique<CudaReduction>(*this),
                .optional = {.fourier = std::make_unique<CudaFourier>(*this),
                             .fused = std::make_unique<CudaFused>(*this),
                             .masked = std::make_unique<CudaMasked>(*this),
                             .rowwise = std::make_unique<CudaRowwise>(*this)}});
  const InContext here(context_);
  run_probe();
  memory_.open(index_);
  uploads_.open();

  // Addressing is unified in a 64-bit process, so the GPU uses the host's pointer to the slot.
  check(cudaHostAlloc(&faults_.slot, sizeof(FaultSlot), cudaHostAllocMapped), "open the GPU");
  *faults_.slot = {};
  check(cudaMalloc(&faults_.search, sizeof(Search)), "open the GPU");
  check(cudaMemsetAsync(faults_.search, 0, sizeof(Search), stream()), "open the GPU");
}

std::string Gpu::description() {
  cudaDeviceProp properties;
  check(cudaGetDeviceProperties(&properties, index_), "describe the GPU");
  return properties.name + (", " + std::to_string(memory_.total_bytes() >> 20)) + " MiB, compute capability " +
         std::to_string(properties.major) + "." + std::to_string(properties.minor);
}

void* Gpu::reserve(int64_t bytes) {
  const InContext here(context_);
  return memory_.take(bytes);
}

void Gpu::release(void* block, int64_t /*bytes*/) noexcept {
  const InContext here(context_);
  memory_.give_back(block);
}

void Gpu::empty_cache() {
  const InContext here(context_);
  memory_.empty_cache();
}

int64_t Gpu::cached_bytes() {
  const InContext here(context_);
  return memory_.cached_bytes();
}

void Gpu::upload(void* device, const void* host, int64_t bytes) {
  if (bytes == 0) return;
  const InContext here(context_);
  uploads_.copy(device, host, bytes);
}

void Gpu::download(void* host, const void* device, int64_t bytes) {
  if (bytes == 0) {
    synchronize();
    return;
  }
  const InContext here(context_);
  check(cudaMemcpy(host, device, bytes, cudaMemcpyDeviceToHost), "copy from the GPU");
  throw_fault();
}

void Gpu::synchronize() {
  const InContext here(context_);
  check(cudaStreamSynchronize(stream()), "finish its work");
  throw_fault();
}

void Gpu::queued(cudaError_t status) {
  check(status, "start a kernel");
  if (blocking_.load(std::memory_order_relaxed)) synchronize();
}

void Gpu::throw_fault() {
  const std::lock_guard lock(fault_mutex_);
  if (const auto fault = take_fault(*faults_.slot)) raise(*fault);
}

void Gpu::print_unthrown_fault() noexcept {
  const InContext here(context_);
  if (cudaStreamSynchronize(stream()) != cudaSuccess) return;  // as in a forked child, which lacks the slot
  const std::lock_guard lock(fault_mutex_);
  if (const auto fault = take_fault(*faults_.slot))
    std::fprintf(stderr, "inlay: an error on cuda:%d was never thrown: %s\n", index_, describe(*fault).c_str());
}

void* Gpu::mark() {
  const InContext here(context_);
  cudaEvent_t event = nullptr;
  check(cudaEventCreate(&event), "time a kernel");
  const cudaError_t status = cudaEventRecord(event, stream());
  if (status != cudaSuccess) drop_mark(event);
  check(status, "time a kernel");
  return event;
}

double Gpu::elapsed_us(void* from, void* to) {
  const InContext here(context_);
  float milliseconds = 0;
  check(cudaEventSynchronize(static_cast<cudaEvent_t>(to)), "time a kernel");
  check(cudaEventElapsedTime(&milliseconds, static_cast<cudaEvent_t>(from), static_cast<cudaEvent_t>(to)),
        "time a kernel");
  return 1e3 * milliseconds;
}

void Gpu::drop_mark(void* mark) noexcept {
  const InContext here(context_);
  if (cudaEventDestroy(static_cast<cudaEvent_t>(mark)) != cudaSuccess) cudaGetLastError();
}

void Gpu::make_wait(void* other) {
  const InContext here(context_);
  order_streams(stream(), static_cast<cudaStream_t>(other));
}

void Gpu::wait_for(void* other) {
  const InContext here(context_);
  order_streams(static_cast<cudaStream_t>(other), stream());
}

void Gpu::drain() noexcept {
  const InContext here(context_);
  if (cudaStreamSynchronize(stream()) != cudaSuccess) cudaGetLastError();
}

void Gpu::drain_all_streams() noexcept {
  const InContext here(context_);
  if (cudaDeviceSynchronize() != cudaSuccess) cudaGetLastError();
}

std::string Gpu::bus_id() {
  char text[32] = {};
  check(cudaDeviceGetPCIBusId(text, sizeof text, index_), "describe the GPU");
  return text;
}

}  // namespace inlay::kernels::cuda
