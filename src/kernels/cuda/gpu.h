// One GPU: its transfers, waits and faults. Each family of kernels has a folder beside this file.
#pragma once

#include <atomic>
#include <mutex>

#include "kernels/cuda/memory.h"
#include "kernels/cuda/uploads.h"
#include "kernels/gpu_backend.h"

namespace inlay::kernels::cuda {

// The first fault since the last wait. It is in host memory that the GPU can write, so looking costs no copy.
struct FaultSlot {
  Fault fault;
  int taken;
};

// Where the blocks of one kernel agree on its first bad element. All zero between kernels.
struct Search {
  unsigned long long first_inverted;
  unsigned finished_blocks;
};

struct Faults {
  FaultSlot* slot;
  Search* search;
};

class Gpu final : public GpuBackend {
 public:
  // Throws unless a kernel runs on it.
  Gpu(int index, const std::atomic<bool>& blocking);

  Context context() const { return context_; }
  const Faults& faults() const { return faults_; }
  // Called after queuing work, with what CUDA said to it.
  void queued(cudaError_t status);
  void print_unthrown_fault() noexcept;

  void empty_cache() override;
  int64_t cached_bytes() override;
  void upload(void* device, const void* host, int64_t bytes) override;
  void download(void* host, const void* device, int64_t bytes) override;
  void synchronize() override;
  void fault_if(const bool* is_set, const int64_t* given, const Fault& fault) override;
  std::string description() override;
  void* mark() override;
  double elapsed_us(void* from, void* to) override;
  void drop_mark(void* mark) noexcept override;
  void make_wait(void* other) override;
  void wait_for(void* other) override;
  void drain() noexcept override;
  void drain_all_streams() noexcept override;
  std::string bus_id() override;
  // These are in nccl.cpp.
  void load_transport() override;
  std::string new_transport_id() override;
  std::unique_ptr<Transport> open_transport(const std::string& id, int ranks, int rank) override;

 private:
  void* reserve(int64_t bytes) override;
  void release(void* block, int64_t bytes) noexcept override;
  void throw_fault();

  int index_;
  const std::atomic<bool>& blocking_;
  Context context_;
  DeviceMemory memory_;
  Uploads uploads_;
  Faults faults_ = {};
  std::mutex fault_mutex_;
};

}  // namespace inlay::kernels::cuda
