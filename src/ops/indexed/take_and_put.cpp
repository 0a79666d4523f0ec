#include "ops/indexed/take_and_put.h"

#include "autograd/record.h"
#include "inlay/creation.h"
#include "ops/elementwise/map.h"
#include "ops/for_proxies.h"

namespace inlay {

using namespace core;
using kernels::Combine;
using kernels::View;

namespace {

const int64_t* data_of(const Positions& positions) { return view_of(positions.list).as<int64_t>(); }

// Without the writes that a later one hides.
Positions winners(const Positions& positions, const Shape& dense) {
  const auto [first, count] = positions.axes;
  Positions out{empty_like(positions.list), positions.axes};
  impl(out.list).backend().indexed().keep_last(view_of(out.list).as<int64_t>(), data_of(positions), out.list.numel(),
                                               product(subshape(dense, first, first + count)));
  return out;
}

DType signed_twin(DType dtype) {
  if (dtype == uint16) return int16;
  return dtype == uint32 ? int32 : int64;
}

void run_put(const Array& target, const Positions& positions, const Source& source, Combine combine) {
  const Layout layout = source.array().layout.expanded(positions.compact_shape(target.shape()));
  View cells = target.view();
  View entries = source.array().view(layout);
  if (is_wide_unsigned(target.dtype)) {  // sums and products wrap to the same bits
    cells.dtype = signed_twin(target.dtype);
    entries.dtype = cells.dtype;
  }
  kernels::IndexedKernels& indexed = target.backend().indexed();
  if (positions.row_length == 0) {
    indexed.put(cells, entries, positions.axes, data_of(positions), combine);
  } else if (!indexed.put_in_rows(cells, entries, data_of(positions), combine)) {
    run_put(target, positions.from_first_cell(), source, combine);
  }
}

void run_take(const View& compact, const Impl& dense, const Positions& positions) {
  kernels::IndexedKernels& indexed = dense.backend().indexed();
  if (positions.row_length == 0) {
    indexed.take(compact, dense.view(), positions.axes, data_of(positions));
  } else if (!indexed.take_in_rows(compact, dense.view(), data_of(positions))) {
    run_take(compact, dense, positions.from_first_cell());
  }
}

void put_rule(Backward& b, const Positions& positions, bool accumulate) {
  if (accumulate) {
    if (b.wants(1)) b.give(1, take(b.grad(), positions));
    b.give(0, b.grad());
    return;
  }
  if (b.wants(1)) b.give(1, take(b.grad(), winners(positions, b.grad().shape())));
  if (!b.wants(0)) return;
  const Tensor rest = b.writable_grad();
  put(rest, positions, Scalar(0), false);
  b.give(0, rest);
}

}  // namespace

Positions Positions::from_first_cell() const {
  if (row_length == 0) return *this;
  const Shape rows = splice(list.shape(), impl(list).rank() - 1, 1, {1});
  const Tensor starts = arange(0, product(rows) * row_length, row_length, {int64, list.device()});
  const Tensor cells = list + starts.reshape(rows);
  impl(cells).storage->complete();
  return {cells, axes};
}

Positions Positions::snapshot() const {
  if (row_length != 0) return from_first_cell();
  return is_borrowed ? Positions{wrap(impl(list).copy(int64, {})), axes} : *this;
}

bool core::can_borrow(const Tensor& given, int64_t size) {
  const Impl& index = impl(given);
  const bool is_a_list = index.dtype == int64 && is_host(index.device()) && index.layout.is_row_major();
  if (!is_a_list || index.storage->is_exposed()) return false;
  return index.backend().indexed().are_positions({index.view().as<int64_t>(), static_cast<size_t>(index.numel())},
                                                 size);
}

Positions core::locate(std::span<const IndexAlong> indices, kernels::PickedAxes axes, Device device) {
  if (std::ranges::any_of(indices, [](const IndexAlong& along) { return has_proxy(along.index); }))
    return locate_by_proxies(indices, axes, device);
  if (indices.size() == 1 && can_borrow(indices[0].index, indices[0].size))
    return {is_host(device) ? indices[0].index : indices[0].index.to(device), axes, is_host(device)};
  Shape shape;
  Device where;
  for (const IndexAlong& along : indices) {
    const Impl& index = impl(along.index);
    if (!is_integer(index.dtype)) fail<IndexError>("an index must have an integer dtype, not {}", index.dtype);
    if (!is_host(index.device())) {
      require_device(along.index, device);
      where = device;
    }
    if (!can_broadcast(shape, index.shape()))
      fail<IndexError>("indices of shapes {} and {} do not broadcast; a mask counts as the list of its set positions",
                       shape, index.shape());
    shape = broadcast_shapes(shape, index.shape());
  }
  // As in NumPy, a 0-d index is checked like an integer, even if the others leave nothing to pick.
  for (const IndexAlong& along : indices) {
    if (product(shape) == 0 && along.index.dim() == 0) locate({&along, 1}, axes, device);
  }

  Few<Tensor> moved(indices.size());
  Few<kernels::AxisIndex> views(indices.size());
  for (size_t i = 0; i < indices.size(); ++i) {
    moved[i] = indices[i].index.to(where);
    const bool wraps = indices[i].wraps && moved[i].dtype() != DType::uint64;  // its top half would read as negative
    views[i] = {view_of(moved[i]), indices[i].size, indices[i].axis, wraps};
  }
  const Tensor list = allocate(shape, int64, where);
  backend_of(where).indexed().locate(view_of(list), {views.begin(), views.size()}, thread_state.site);
  return {list.to(device), axes};
}

Tensor core::take(const Tensor& x, const Positions& positions) {
  if (has_proxy(x, positions.list)) return take_from_proxy(x, positions.from_first_cell());
  const Impl& dense = impl(x);
  Tensor out = allocate(positions.compact_shape(dense.shape()), dense.dtype, dense.device());
  run_take(view_of(out), dense, positions);
  if (Record record{out, {x}})
    record([kept = record.hold(positions.snapshot())](Backward& b) { put(b.buffer(0), kept, b.grad(), true); });
  return out;
}

void core::put(const Tensor& target, const Positions& positions, Input values, bool accumulate) {
  if (has_proxy(target, positions.list, values))
    return put_into_proxy(target, positions.from_first_cell(), values, accumulate);
  const Impl& self = impl(target);
  if (positions.is_borrowed && impl(positions.list).may_overlap(self)) {
    put(target, positions.snapshot(), values, accumulate);
    return;
  }
  if (accumulate) require_arithmetic({target}, self.dtype, op::Add::kinds);
  Write write(target, {values});
  Source source(values, self.device(), self.dtype);
  source.protect_from(self);
  source.place_in_memory();
  if (write.is_recorded())
    write.record([kept = write.hold(positions.snapshot()), accumulate](Backward& b) { put_rule(b, kept, accumulate); });
  write.run(
      [&](const View& /*out*/) { run_put(self, positions, source, accumulate ? Combine::add : Combine::replace); });
}

void core::combine_into(const Tensor& target, const Positions& positions, Input values, Combine combine) {
  const Impl& self = impl(target);
  Source source(values, self.device(), self.dtype);
  source.place_in_memory();
  self.prepare_write();
  run_put(self, positions, source, combine);
}

}  // namespace inlay
