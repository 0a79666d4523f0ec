// Kernels that take a list of positions. See Note [Picking]. Compact and dense views have the same dtype.
#pragma once

#include <span>

#include "kernels/fault.h"
#include "kernels/picking.h"

namespace inlay::kernels {

// Integers of any width that pick along one axis.
struct AxisIndex {
  View index;
  int64_t size;
  int axis;    // as the user counts it, for the message
  bool wraps;  // whether -size to -1 count from the end
};

// What a write does with the value that a cell has.
enum class Combine { replace, add, multiply, maximum, minimum };

class IndexedKernels {
 public:
  virtual ~IndexedKernels() = default;

  // Broadcasts the indices to the shape of the row-major int64 `out`, and combines them into positions, the first
  // index being the most significant. An index out of range is a fault; on a GPU every position then becomes -1.
  // Every element of every index is checked unless `out` is empty.
  virtual void locate(const View& out, std::span<const AxisIndex> indices, const Site& site) = 0;
  // Whether a list is known to hold only numbers from 0 to extent - 1. A GPU cannot know without a wait.
  virtual bool are_positions(std::span<const int64_t> /*list*/, int64_t /*extent*/) { return false; }
  // out = positions, with -1 for each that occurs again later. All are below `extent`.
  virtual void keep_last(int64_t* out, const int64_t* positions, int64_t count, int64_t extent) = 0;
  // compact = the cells at `positions`, with zeros for a position of -1. `compact` is row-major.
  virtual void take(const View& compact, const View& dense, PickedAxes axes, const int64_t* positions) = 0;
  // Writes the entries of `compact` to the cells at `positions`, skipping -1. The last replacement wins. The other ways
  // are those of their functors, which accept the dtype; and only `add` is given a half type.
  virtual void put(const View& dense, const View& compact, PickedAxes axes, const int64_t* positions,
                   Combine combine) = 0;

  // Optional. The same along the last axis, where each row has a list of its own: `places` has one for each element of
  // `compact`, in row-major order. None is -1.
  virtual bool take_in_rows(const View& /*compact*/, const View& /*dense*/, const int64_t* /*places*/) { return false; }
  virtual bool put_in_rows(const View& /*dense*/, const View& /*compact*/, const int64_t* /*places*/,
                           Combine /*combine*/) {
    return false;
  }
};

}  // namespace inlay::kernels
