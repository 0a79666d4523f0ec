// Ranges and random numbers.
#include "kernels/cuda/creation/kernels.h"
#include "kernels/cuda/launch.cuh"
#include "kernels/sequence.h"

namespace inlay::kernels::cuda {
namespace {

template <class Number>
__global__ void generate_groups(std::byte* out, DType type, int64_t count, Sequence sequence) {
  const int64_t first = thread_index() * sequence_group;
  if (first >= count) return;
  Number group[sequence_group];
  generated(sequence, thread_index(), group);
  with_type(type, [&]<class T>(T) {
    for (int k = 0; k < sequence_group; ++k)
      if (first + k < count) reinterpret_cast<T*>(out)[first + k] = convert<T>(group[k]);
  });
}

}  // namespace

void CudaCreation::generate(const View& out, const Sequence& sequence) {
  launch(gpu_, is_integer_sequence(sequence) ? generate_groups<int64_t> : generate_groups<double>,
         ceil_div(out.numel(), sequence_group), out.data, out.dtype, out.numel(), sequence);
}

}  // namespace inlay::kernels::cuda
