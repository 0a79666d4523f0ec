// The optimizers' steps, each in one pass over a parameter and its state.
#include "kernels/cpu/optimizers/kernels.h"
#include "kernels/cpu/parallel.h"
#include "kernels/cpu/targets.h"
#include "kernels/cpu/tile.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/optimizers/steps.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace inlay::kernels::cpu::HWY_NAMESPACE {
namespace {

// The steps go by value, so that the compiler knows that no store changes them.
template <class T>
void sgd_loop(T* value, const T* grad, T* velocity, SGDStep step, int64_t count) {
  if (velocity == nullptr) {
    step.momentum = 0;  // as it is already: now the compiler knows
    T unused = 0;
    for (int64_t i = 0; i < count; ++i) step.apply(value[i], grad[i], unused);
    return;
  }
  for (int64_t i = 0; i < count; ++i) step.apply(value[i], grad[i], velocity[i]);
}

template <class T>
void adamw_loop(T* value, const T* grad, T* first, T* second, AdamWStep step, int64_t count) {
  for (int64_t i = 0; i < count; ++i) step.apply(value[i], grad[i], first[i], second[i]);
}

// Each takes consecutive float32 or float64 elements.
void run_sgd(const View& value, const View& grad, const View& velocity, const SGDStep& step, int64_t count) {
  if (value.dtype == float64) {
    sgd_loop(value.as<double>(), grad.as<double>(), velocity.as<double>(), step, count);
  } else {
    sgd_loop(value.as<float>(), grad.as<float>(), velocity.as<float>(), step, count);
  }
}

void run_adamw(const View& value, const View& grad, const View& first, const View& second, const AdamWStep& step,
               int64_t count) {
  if (value.dtype == float64) {
    adamw_loop(value.as<double>(), grad.as<double>(), first.as<double>(), second.as<double>(), step, count);
  } else {
    adamw_loop(value.as<float>(), grad.as<float>(), first.as<float>(), second.as<float>(), step, count);
  }
}

}  // namespace
}  // namespace inlay::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace inlay::kernels::cpu {
namespace {

HWY_EXPORT(run_sgd);
HWY_EXPORT(run_adamw);

// The elements of a row-major view from the `first` on.
View from_element(const View& view, int64_t first) { return {view.data + first * view.width(), view.dtype}; }

// Calls update(value, grad, first, count) on runs of a parameter, in computed(dtype). The op makes `passes` over it.
template <class Update>
void for_each_run(const View& value, const View& grad, int64_t passes, const Update& update) {
  const DType wide = computed(value.dtype);
  const auto update_range = [&](int64_t begin, int64_t end) {
    if (wide == value.dtype) return update(from_element(value, begin), from_element(grad, begin), begin, end - begin);
    TileBuffer values;
    TileBuffer grads;
    for (int64_t first = begin; first < end; first += tile_capacity) {
      const int64_t count = std::min(tile_capacity, end - first);
      find_cast(wide, value.dtype)(values.bytes, from_element(value, first).data, count);
      find_cast(wide, value.dtype)(grads.bytes, from_element(grad, first).data, count);
      update(View{values.bytes, wide}, View{grads.bytes, wide}, first, count);
      find_cast(value.dtype, wide)(from_element(value, first).data, values.bytes, count);
    }
  };
  parallel_for(value.numel(), passes * element_size(wide), update_range, 64);
}

}  // namespace

void CpuOptimizers::sgd(const View& value, const View& grad, const View* velocity, const SGDStep& step) {
  const auto run = HWY_DYNAMIC_DISPATCH(run_sgd);
  for_each_run(value, grad, 5, [&](const View& values, const View& grads, int64_t first, int64_t count) {
    run(values, grads, velocity != nullptr ? from_element(*velocity, first) : View(), step, count);
  });
}

void CpuOptimizers::adamw(const View& value, const View& grad, const View& first_moment, const View& second_moment,
                          const AdamWStep& step) {
  const auto run = HWY_DYNAMIC_DISPATCH(run_adamw);
  for_each_run(value, grad, 7, [&](const View& values, const View& grads, int64_t first, int64_t count) {
    run(values, grads, from_element(first_moment, first), from_element(second_moment, first), step, count);
  });
}

}  // namespace inlay::kernels::cpu
#endif
