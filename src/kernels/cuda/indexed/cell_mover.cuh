// Moves whole cells, at any strides, between a dense view and a compact one. See Note [Picking].
#pragma once

#include "kernels/cuda/masked/packed.cuh"

namespace inlay::kernels::cuda {

// What becomes of the dense side when the picked cells are read or written.
enum class Dense {
  read,       // nothing
  zeroed,     // the picked cells are cleared
  copied,     // it is copied to a row-major `rest`, with the picked cells cleared
  updated,    // the picked cells are written
  rewritten,  // the picked cells are written, and the others cleared
};

INLAY_HD constexpr bool writes_cells(Dense mode) { return mode == Dense::updated || mode == Dense::rewritten; }

// The cells that a list of positions names, or else a packed mask.
struct Picker {
  struct Pick {
    // Either may be -1.
    int64_t position;
    int64_t entry;
  };
  __device__ Pick operator()(int64_t pick) const {
    if (positions != nullptr) return {positions[pick], pick};
    const int64_t rank = packed.rank(pick);
    return {pick, rank >= 0 && packed.is_usable(room) ? rank : -1};
  }

  const int64_t* positions;  // null for a mask
  Packed packed;
  int64_t room;  // the entries in the compact view; move_cells sets it
};

// `compact` may be null if it would only be written. `rest` is for Dense::copied.
void move_cells(Gpu& gpu, Dense mode, const View& dense, const View* compact, std::byte* rest, const PickPlan& plan,
                Picker picker);

}  // namespace inlay::kernels::cuda
