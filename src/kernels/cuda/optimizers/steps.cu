// One step of each optimizer, with a thread for each element.
#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/optimizers/kernels.h"

namespace inlay::kernels::cuda {
namespace {

template <class T, class C = Computed<T>>
__global__ void sgd_elements(T* values, const T* grads, C* velocities, int64_t count, SGDStep step) {
  const int64_t i = thread_index();
  if (i >= count) return;
  C value = convert<C>(values[i]);
  C velocity = velocities != nullptr && !step.starts_velocity ? velocities[i] : C{0};
  step.apply(value, convert<C>(grads[i]), velocity);
  values[i] = convert<T>(value);
  if (velocities != nullptr) velocities[i] = velocity;
}

template <class T, class C = Computed<T>>
__global__ void adamw_elements(T* values, const T* grads, C* firsts, C* seconds, int64_t count, AdamWStep step) {
  const int64_t i = thread_index();
  if (i >= count) return;
  C value = convert<C>(values[i]);
  C first = firsts[i];
  C second = seconds[i];
  step.apply(value, convert<C>(grads[i]), first, second);
  values[i] = convert<T>(value);
  firsts[i] = first;
  seconds[i] = second;
}

}  // namespace

void CudaOptimizers::sgd(const View& value, const View& grad, const View* velocity, const SGDStep& step) {
  with_type_of_kind<reals>(value.dtype, [&]<class T>(T) {
    using C = Computed<T>;
    launch(gpu_, sgd_elements<T, C>, value.numel(), value.as<T>(), grad.as<T>(), data_or_null<C>(velocity),
           value.numel(), step);
  });
}

void CudaOptimizers::adamw(const View& value, const View& grad, const View& first_moment, const View& second_moment,
                           const AdamWStep& step) {
  with_type_of_kind<reals>(value.dtype, [&]<class T>(T) {
    using C = Computed<T>;
    launch(gpu_, adamw_elements<T, C>, value.numel(), value.as<T>(), grad.as<T>(), first_moment.as<C>(),
           second_moment.as<C>(), value.numel(), step);
  });
}

}  // namespace inlay::kernels::cuda
