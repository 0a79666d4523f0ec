// Kernels that work under a mask.
#pragma once

#include <span>

#include "kernels/elementwise.h"
#include "kernels/fault.h"
#include "kernels/picking.h"

namespace inlay::kernels {

// These walk a mask of one byte an element beside the data. The mask broadcasts, and is never immediate. All are
// optional.
class MaskedKernels {
 public:
  virtual ~MaskedKernels() = default;

  // out = mask ? value : in, all in one dtype. `in` and `value` broadcast, and either may be immediate or be `out`.
  virtual bool fill(const View& /*out*/, const View& /*in*/, const View& /*mask*/, const View& /*value*/) {
    return false;
  }
  // In one pass over a floating or complex `grad`: rest = mask ? 0 : grad, and total = the sum of grad where the mask
  // is set. `rest` has grad's shape and dtype, and may be grad. `total` is one element of any dtype.
  virtual bool fill_grad(const View* /*rest*/, const View& /*total*/, const View& /*grad*/, const View& /*mask*/) {
    return false;
  }
  // x = mask ? op(x, number) : x, for Add, Sub, Mul, Div, AbsorbingMul or AbsorbingDiv. `number` is immediate, in
  // computed(x.dtype).
  virtual bool update(Op /*op*/, const View& /*x*/, const View& /*mask*/, const View& /*number*/) { return false; }
};

// One bit per element, and the number of set bits before each chunk, laid out as the back end likes.
struct PackedMask {
  std::byte* data;
  int64_t length;
};

// What a merge does to the cells where the mask is clear.
enum class Elsewhere { keep, zero };

// These move cells to or from a list, as Note [Picking] describes. The mask covers the picked axes, and there is one
// list axis.
class PackedKernels {
 public:
  virtual ~PackedKernels() = default;

  // The memory that a packed mask of `length` elements takes: at most 0.2 bytes for each, plus a small constant.
  virtual int64_t packed_bytes(int64_t length) = 0;
  // Packs a bool view, in row-major order.
  virtual void pack(const PackedMask& packed, const View& mask) = 0;
  virtual int64_t count_set(const PackedMask& packed) = 0;
  // Faults unless `given` equals (wrong_value_count) or reaches (source_too_short) the number of set positions. On a
  // GPU the mask then acts as if none were set.
  virtual void require_count(const PackedMask& packed, int64_t given, Fault::Kind kind, const Site& site) = 0;
  // compact = the cells of `dense` where the mask is set, followed by zeros if it is longer; rest = dense with zeros
  // in those cells. `compact` is row-major. `rest` is either `dense` or row-major.
  virtual void split(const View* compact, const View* rest, const View& dense, PickedAxes axes,
                     const PackedMask& packed) = 0;
  // dense = the entries of `compact` where the mask is set; elsewhere it keeps its values, or is zeroed.
  virtual void merge(const View& dense, const View& compact, PickedAxes axes, const PackedMask& packed,
                     Elsewhere elsewhere) = 0;
  // Fills the row-major int64 `out`, [set positions, shape.size()], with the coordinates of the set positions.
  virtual void nonzero(const View& out, const PackedMask& packed, std::span<const int64_t> shape) = 0;
};

}  // namespace inlay::kernels
