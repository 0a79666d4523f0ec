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

// An entry's place in the order is the number of those below it.
void sort_by_counting(uint64_t* entries, int64_t count) {
  namespace hn = hwy::HWY_NAMESPACE;
  const hn::CappedTag<int64_t, 8> d;
  const auto step = static_cast<int64_t>(hn::Lanes(d));
  constexpr uint64_t top_bit = uint64_t{1} << 63;  // not every instruction set compares unsigned integers
  HWY_ALIGN int64_t given[few_entries] = {};
  HWY_ALIGN int64_t places[few_entries];
  for (int64_t i = 0; i < count; ++i) given[i] = static_cast<int64_t>(entries[i] ^ top_bit);
  for (int64_t first = 0; first < count; first += step) {
    const auto own = hn::Load(d, given + first);
    auto below = hn::Zero(d);
    for (int64_t i = 0; i < count; ++i) below -= hn::VecFromMask(d, hn::Set(d, given[i]) < own);
    hn::Store(below, d, places + first);
  }
  for (int64_t i = 0; i < count; ++i) entries[places[i]] = static_cast<uint64_t>(given[i]) ^ top_bit;
}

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
HWY_EXPORT(sort_by_counting);

void sort_few(uint64_t* entries, int64_t count) { HWY_DYNAMIC_DISPATCH(sort_by_counting)(entries, count); }

const AllKeyLoops& all_key_loops() { return *HWY_DYNAMIC_DISPATCH(find_loops)(); }

}  // namespace inlay::kernels::cpu
#endif
