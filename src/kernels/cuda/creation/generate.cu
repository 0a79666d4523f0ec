// Kernels over row-major views in which each element stands alone: generated sequences and AdamW.
#include "kernels/cuda/launch.cuh"
#include "kernels/optimizers.h"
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

template <class T, class C = Computed<T>>
__global__ void adamw_elements(T* values, const T* grads, C* firsts, C* seconds, int64_t count, AdamWStep step) {
  const int64_t i = thread_index();
  if (i >= count) return;
  C value = convert<C>(values[i]), first = firsts[i], second = seconds[i];
  adamw_update(value, convert<C>(grads[i]), first, second, step);
  values[i] = convert<T>(value), firsts[i] = first, seconds[i] = second;
}

}  // namespace

void CudaBackend::generate(const View& out, const Sequence& sequence) {
  launch(*this, is_integer_sequence(sequence) ? generate_groups<int64_t> : generate_groups<double>,
         ceil_div(out.numel(), sequence_group), out.data, out.dtype, out.numel(), sequence);
}

void CudaBackend::adamw(const View& value, const View& grad, const View& first_moment, const View& second_moment,
                        const AdamWStep& step) {
  with_type_of_kind<reals>(value.dtype, [&]<class T>(T) {
    using C = Computed<T>;
    launch(*this, adamw_elements<T, C>, value.numel(), value.as<T>(), grad.as<T>(), first_moment.as<C>(),
           second_moment.as<C>(), value.numel(), step);
  });
}

}  // namespace inlay::kernels::cuda
