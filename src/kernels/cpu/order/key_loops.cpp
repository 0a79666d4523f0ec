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

template <class T>
void find_least(SortKey<T>* __restrict least, const T* elements, int64_t count, Packing<T> packing) {
  for (int64_t group = 0; group < key_groups; ++group) least[group] = ~SortKey<T>{};
  for (int64_t first = 0; first + key_groups <= count; first += key_groups) {
    for (int64_t group = 0; group < key_groups; ++group) {
      const SortKey<T> key = packing.key(elements[first + group]);
      least[group] = key < least[group] ? key : least[group];
    }
  }
}

template <class T>
constexpr KeyLoops<T> loops_of = {mark<T>, find_least<T>};

const AllKeyLoops* find_loops() {
  static constexpr AllKeyLoops all = {loops_of<int32_t>, loops_of<int64_t>, loops_of<float>, loops_of<double>};
  return &all;
}

}  // namespace
}  // namespace inlay::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace inlay::kernels::cpu {

HWY_EXPORT(find_loops);

const AllKeyLoops& all_key_loops() { return *HWY_DYNAMIC_DISPATCH(find_loops)(); }

}  // namespace inlay::kernels::cpu
#endif
