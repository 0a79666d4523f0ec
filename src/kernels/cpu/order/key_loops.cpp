// The compiler vectorises these, once for each instruction set.
#include "kernels/cpu/order/key_loops.h"

#include "kernels/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/order/key_loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace inlay::kernels::cpu::HWY_NAMESPACE {
namespace {

template <class T>
int64_t mark(uint8_t* __restrict marks, const T* elements, int64_t count, Packing<T> packing, SortKey<T> low,
             SortKey<T> high) {
  SortKey<T> below = 0;
  for (int64_t i = 0; i < count; ++i) {
    const SortKey<T> key = packing.key(elements[i]);
    below += key < low ? 1 : 0;
    marks[i] = key - low <= high - low ? 1 : 0;
  }
  return static_cast<int64_t>(below);
}

void find_marker(DType dtype, void*& found) {
  with_sorted_type(dtype, [&]<class T>(T) { found = reinterpret_cast<void*>(&mark<T>); });
}

}  // namespace
}  // namespace inlay::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace inlay::kernels::cpu {

HWY_EXPORT(find_marker);

template <class T>
Marker<T> marker_for() {
  void* found = nullptr;
  HWY_DYNAMIC_DISPATCH(find_marker)(detail::dtype_of<T>(), found);
  return reinterpret_cast<Marker<T>>(found);
}

template Marker<int32_t> marker_for();
template Marker<int64_t> marker_for();
template Marker<float> marker_for();
template Marker<double> marker_for();

}  // namespace inlay::kernels::cpu
#endif
