// Compiled once for each instruction set.
#include "kernels/cpu/movement/short_rows.h"

#include "kernels/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/movement/short_rows.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace inlay::kernels::cpu::HWY_NAMESPACE {
namespace {

// With a width that it knows, the compiler turns these loops into permutations of vectors.
template <class Bits, int Width>
void move_rows(const Tile& to, const Tile& from, int64_t height) {
  using T [[gnu::may_alias]] = Bits;
  T* __restrict out = reinterpret_cast<T*>(to.data);
  const T* __restrict in = reinterpret_cast<const T*>(from.data);
  if (from.row_step == 1) {
    const int64_t column_step = from.step;
    for (int64_t row = 0; row < height; ++row)
      for (int k = 0; k < Width; ++k) out[row * Width + k] = in[k * column_step + row];
    return;
  }
  for (int k = 0; k < Width; ++k) {
    T* __restrict column = out + k * to.step;
    for (int64_t row = 0; row < height; ++row) column[row] = in[row * Width + k];
  }
}

template <class Bits>
void move_rows_of(const Tile& to, const Tile& from, int64_t width, int64_t height) {
  if (width == 2) move_rows<Bits, 2>(to, from, height);
  if (width == 3) move_rows<Bits, 3>(to, from, height);
  if (width == 4) move_rows<Bits, 4>(to, from, height);
}

void move_rows_of_any(const Tile& to, const Tile& from, int64_t width, int64_t height) {
  if (element_size(to.dtype) == 4) {
    move_rows_of<uint32_t>(to, from, width, height);
  } else {
    move_rows_of<uint64_t>(to, from, width, height);
  }
}

}  // namespace
}  // namespace inlay::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace inlay::kernels::cpu {

HWY_EXPORT(move_rows_of_any);

bool move_short_rows(const Tile& to, const Tile& from, int64_t width, int64_t height) {
  const bool is_word = (element_size(to.dtype) == 4 || element_size(to.dtype) == 8) && !is_complex(to.dtype);
  if (!is_word || width < 2 || width > 4 || height < short_row) return false;
  const bool joins = to.is_packed(width, height) && from.row_step == 1;
  const bool splits = from.is_packed(width, height) && to.row_step == 1;
  if (joins || splits) HWY_DYNAMIC_DISPATCH(move_rows_of_any)(to, from, width, height);
  return joins || splits;
}

}  // namespace inlay::kernels::cpu
#endif
