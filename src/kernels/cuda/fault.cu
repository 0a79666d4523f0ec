#include "kernels/cuda/fault.cuh"

namespace inlay::kernels::cuda {
namespace {

__global__ void record_if(const bool* is_set, const int64_t* given, Fault fault, Faults faults) {
  if (thread_index() != 0 || !*is_set) return;
  fault.given = *given;
  record(faults, fault);
}

}  // namespace

void Gpu::fault_if(const bool* is_set, const int64_t* given, const Fault& fault) {
  launch(*this, record_if, 1, is_set, given, fault, faults());
}

}  // namespace inlay::kernels::cuda
