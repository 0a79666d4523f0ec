#include "indexing/subscript.h"

#include <algorithm>

#include "autograd/views.h"
#include "inlay/creation.h"
#include "ops/for_proxies.h"
#include "ops/masked/packed.h"
#include "tensor/fixed_list.h"
#include "tensor/input.h"

namespace inlay::core {
namespace {

using Kind = Handle::IndexKind;

// The basic part of a key, as a map between layouts.
class Narrowing {
 public:
  static constexpr int new_axis = -1;
  struct Axis {
    int from;
    int64_t size;
    int64_t step;
  };

  int rank() const { return rank_; }
  void start_at(int from, int64_t start) { starts_.emplace_back(from, start); }
  void insert(int at, Axis axis) {
    append(axis);
    std::rotate(axes_ + at, axes_ + rank_ - 1, axes_ + rank_);
  }
  void append(Axis axis) {
    if (rank_ == max_rank) fail<IndexError>("the result would have more than {} axes", max_rank);
    axes_[rank_++] = axis;
  }

  bool keeps_all(const Shape& shape) const {
    if (rank_ != rank_of(shape)) return false;
    for (int i = 0; i < rank_; ++i) {
      if (axes_[i].from != i || axes_[i].size != shape[i] || axes_[i].step != 1) return false;
    }
    return true;
  }
  Layout operator()(const Layout& source) const {
    Layout out{{}, {}, source.offset};
    for (const Start& start : starts_) out.offset += start.position * source.strides[start.from];
    for (const Axis& axis : std::span(axes_, rank_))
      out.add_axis(axis.size, axis.from == new_axis ? 1 : axis.step * source.strides[axis.from]);
    return out;
  }

 private:
  struct Start {
    int from;
    int64_t position;
  };

  int rank_ = 0;
  Axis axes_[max_rank];
  FixedList<Start, max_rank> starts_;
};

int64_t position_of(const Index& integer, int axis, int64_t size) {
  const int64_t index = Handle::slice(integer).start.value.value_or(0);
  if (index < -size || index >= size)
    kernels::raise({kernels::Fault::Kind::index_out_of_range, axis, index, size, thread_state.site});
  return index < 0 ? index + size : index;
}

void take_slice(Narrowing& narrowing, const Slice& slice, int axis, int64_t size) {
  const SliceRange range = resolve_slice(slice, size);
  narrowing.start_at(axis, range.start);
  narrowing.append({axis, range.length, range.step});
}

bool is_advanced(const Index& index) {
  return Handle::kind(index) == Kind::tensor || Handle::kind(index) == Kind::boolean;
}

// How many of the tensor's axes an index uses up; none for an ellipsis.
int axes_used(const Index& index) {
  const Kind kind = Handle::kind(index);
  if (kind == Kind::integer || kind == Kind::slice) return 1;
  if (kind != Kind::tensor) return 0;
  const Impl& t = impl(Handle::tensor(index));
  if (t.dtype != bool_ && !is_integer(t.dtype))
    fail<IndexError>("an index tensor must be bool or have an integer dtype, not {}", t.dtype);
  return t.dtype == bool_ ? t.rank() : 1;
}

struct Survey {
  int ellipsis_width = 0;
  size_t advanced = 0;
  // Whether a slice, None or an ellipsis stands between advanced indices, among which integers then count.
  bool separated = false;
};

Survey survey(const Key& key, const Shape& shape) {
  Survey found;
  int64_t used = 0;
  int64_t ellipses = 0;
  int64_t runs = 0;
  bool in_run = false;
  for (const Index& index : key) {
    used += axes_used(index);
    if (Handle::kind(index) == Kind::ellipsis) ++ellipses;
    if (is_advanced(index)) ++found.advanced;
    const bool joins = is_advanced(index) || Handle::kind(index) == Kind::integer;
    if (joins && !in_run) ++runs;
    in_run = joins;
  }
  if (ellipses > 1) fail<IndexError>("a key can have only one ellipsis");
  if (used > rank_of(shape))
    fail<IndexError>("the key indexes {} axes, but the shape {} has {}", used, shape, shape.size());
  found.ellipsis_width = rank_of(shape) - static_cast<int>(used);
  found.separated = runs > 1;
  return found;
}

// Adds the axes that an advanced index picks from to the run of such axes.
IndexAlong take_advanced(Narrowing& narrowing, kernels::PickedAxes& picked, const Index& index, int axis,
                         const Shape& shape) {
  const auto pick = [&](int from, int64_t size) {
    narrowing.insert(picked.first + picked.count, {from, size, 1});
    ++picked.count;
  };
  const int used = axes_used(index);
  if (used == 0) {  // a 0-d mask picks from a new axis of size 1
    pick(Narrowing::new_axis, 1);
    const bool is_tensor = Handle::kind(index) == Kind::tensor;
    const Tensor mask = is_tensor ? Handle::tensor(index) : full({}, Handle::slice(index).start.value != 0);
    return {mask.unsqueeze(0), 1, axis};
  }
  const Impl& t = impl(Handle::tensor(index));
  // As in NumPy, a mask's axis of size 0 picks nothing from an axis of any size.
  const auto fits = [](int64_t of_mask, int64_t size) { return of_mask == size || of_mask == 0; };
  if (t.dtype == bool_ && !std::equal(t.shape().begin(), t.shape().end(), shape.begin() + axis, fits))
    fail<IndexError>("a mask of shape {} does not match the shape {} from axis {}; an index mask never broadcasts",
                     t.shape(), shape, axis);
  for (int k = 0; k < used; ++k) pick(axis + k, t.dtype == bool_ ? t.shape()[k] : shape[axis + k]);
  return {Handle::tensor(index), t.dtype == bool_ ? t.numel() : shape[axis], axis};
}

Positions positions_in(const Impl& view, std::span<const IndexAlong> indices, kernels::PickedAxes axes) {
  Positions positions = locate(indices, axes, view.device());
  checked_numel(positions.compact_shape(view.shape()), view.dtype);
  return positions;
}

void choose_cells(Subscript& subscript, Few<IndexAlong>& indices, Device device) {
  Tensor& first = indices[0].index;
  if (indices.size() == 1 && impl(first).dtype == bool_) {
    const Device from = impl(first).device();
    if (!is_host(from)) require_device(first, device);
    subscript.mask = from == device || is_meta(device) ? std::move(first) : first.to(device);
    return;
  }
  for (IndexAlong& along : indices) {
    if (along.index.dtype() == bool_) along.index = set_positions(along.index);
  }
  subscript.positions = positions_in(impl(subscript.view), {indices.begin(), indices.size()}, subscript.axes());
}

[[gnu::noinline]] Subscript plan_any(const Tensor& t, const Key& key) {
  Impl& source = impl(t);
  const Shape& shape = source.shape();
  const Survey found = survey(key, shape);
  Narrowing narrowing;
  Subscript subscript;
  kernels::PickedAxes& picked = subscript.positions.axes;
  Few<IndexAlong> indices(found.advanced);

  int axis = 0;
  size_t advanced = 0;
  const auto keep_until = [&](int end) {
    for (; axis < end; ++axis) narrowing.append({axis, shape[axis], 1});
  };
  for (const Index& index : key) {
    switch (Handle::kind(index)) {
      case Kind::integer: narrowing.start_at(axis, position_of(index, axis, shape[axis])); break;
      case Kind::slice: take_slice(narrowing, Handle::slice(index), axis, shape[axis]); break;
      case Kind::new_axis: narrowing.append({Narrowing::new_axis, 1, 1}); break;
      case Kind::ellipsis: keep_until(axis + found.ellipsis_width); break;
      default:
        if (advanced == 0 && !found.separated) picked.first = narrowing.rank();
        indices[advanced++] = take_advanced(narrowing, picked, index, axis, shape);
    }
    axis += axes_used(index);
  }
  keep_until(source.rank());

  const bool is_itself = advanced > 0 && narrowing.keeps_all(shape);
  subscript.view = is_itself ? handle_of(source) : make_view(t, narrowing);
  subscript.of_expanded = source.layout.may_overlap_itself();
  if (advanced > 0) choose_cells(subscript, indices, source.device());
  return subscript;
}

// Whether the index is a mask that can be used as it is on the leading axes.
bool is_leading_mask(const Index& index, const Impl& source) {
  if (Handle::kind(index) != Kind::tensor) return false;
  const Impl& mask = impl(Handle::tensor(index));
  if (mask.dtype != bool_ || mask.rank() == 0 || mask.rank() > source.rank()) return false;
  if (mask.device() != source.device()) return false;
  const int64_t* sizes = source.shape().begin();
  for (int axis = 0; axis < mask.rank(); ++axis) {
    if (mask.shape().begin()[axis] != sizes[axis]) return false;
  }
  return true;
}

}  // namespace

SliceRange resolve_slice(const Slice& slice, int64_t size) {
  const int64_t step = std::max(slice.step.value.value_or(1), -INT64_MAX);
  if (step == 0) fail<IndexError>("a slice's step cannot be zero");
  const int64_t low = step > 0 ? 0 : -1;
  const int64_t high = size + low;
  const auto clip = [&](Bound bound, int64_t otherwise) {
    if (!bound.value) return otherwise;
    const int64_t from_start = *bound.value < 0 ? *bound.value + size : *bound.value;
    return std::clamp(from_start, low, high);
  };
  const int64_t start = clip(slice.start, step > 0 ? low : high);
  const int64_t stop = clip(slice.stop, step > 0 ? high : low);
  const int64_t distance = step > 0 ? stop - start : start - stop;
  int64_t length = std::max<int64_t>(distance, 0);
  if (length > 0 && step != 1) length = (length - 1) / std::abs(step) + 1;
  return {length > 0 ? start : 0, length > 1 ? step : 1, length};
}

// t[mask], t[ids] and t[i] are most subscripts, and need little of the planning.
Subscript plan_subscript(const Tensor& t, const Key& key) {
  if (is_transforming()) {
    if (const std::optional<DenseRead> pick = ragged_pick(t, key)) return {pick->values, pick->mask, {{}, {0, 1}}};
    settle(t);
    for (const Index& index : key) settle(Input::if_defined(Handle::tensor(index)));
  }
  Impl& source = impl(t);
  if (key.end() - key.begin() != 1) return plan_any(t, key);
  const Index& index = *key.begin();
  const bool of_expanded = source.layout.may_overlap_itself();
  if (is_leading_mask(index, source)) {
    const Tensor& mask = Handle::tensor(index);
    return {handle_of(source), mask, {{}, {0, impl(mask).rank()}}, of_expanded};
  }
  if (source.rank() > 0 && Handle::kind(index) == Kind::tensor && is_integer(impl(Handle::tensor(index)).dtype)) {
    const IndexAlong along{Handle::tensor(index), source.shape()[0], 0};
    return {handle_of(source), {}, positions_in(source, {&along, 1}, {0, 1}), of_expanded};
  }
  if (Handle::kind(index) != Kind::integer || source.rank() == 0) return plan_any(t, key);
  const int64_t row = position_of(index, 0, source.shape()[0]);
  const auto take_row = [row](const Layout& from) {
    return Layout{subshape(from.shape, 1, from.rank()), subshape(from.strides, 1, from.rank()),
                  from.offset + row * from.strides[0]};
  };
  return {make_view(t, take_row), {}, {}, of_expanded};
}

void fail_expanded_target() {
  fail("the subscripted tensor overlaps itself, as an expanded one does; clone() it first");
}

}  // namespace inlay::core
