// What a key means for a tensor: a view by its basic indices, and what its advanced ones then pick from that view.
#pragma once

#include "inlay/index.h"
#include "ops/indexed/take_and_put.h"

namespace inlay::core {

struct Subscript {
  // The picked axes are adjacent, and stand where NumPy puts the axes that replace them.
  Tensor view;
  // At most one of these is set. A lone mask stays a mask: it has the shape of the picked axes, on the view's device
  // or, if that is meta, perhaps on the CPU, where it can be counted.
  Tensor mask;
  Positions positions;
  // Whether the subscripted tensor overlaps itself, which the view need not.
  bool of_expanded = false;

  kernels::PickedAxes axes() const { return positions.axes; }
  bool is_basic() const { return !mask.defined() && !positions.list.defined(); }
};

// The positions that a slice takes from an axis of that size.
struct SliceRange {
  int64_t start;
  int64_t step;
  int64_t length;
};
SliceRange resolve_slice(const Slice& slice, int64_t size);

// Makes every check that needs no GPU. The view is a new tensor whenever the subscript is basic.
Subscript plan_subscript(const Tensor& t, const Key& key);

[[noreturn]] void fail_expanded_target();

}  // namespace inlay::core
