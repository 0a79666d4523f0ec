// Writes by index that reduce, and those of whole slices.
#include <cmath>

#include "inlay/creation.h"
#include "ops/composing.h"
#include "ops/declarations.h"
#include "ops/elementwise/absorbing.h"
#include "ops/elementwise/unsigned.h"
#include "ops/indexed/gather_and_scatter.h"
#include "ops/reduction/scaling.h"
#include "ops/scans/recurrence.h"

namespace inlay {

using namespace core;
using kernels::Combine;

namespace {

Scalar identity_of(Combine combine, DType dtype) {
  if (combine == Combine::add || combine == Combine::multiply) return combine == Combine::multiply;
  const bool seeks_largest = combine == Combine::maximum;
  if (is_floating_point(dtype)) return seeks_largest ? -INFINITY : INFINITY;
  return seeks_largest ? range_of(dtype).low : range_of(dtype).high;
}

// Zeros, one for each cell, in a shape that broadcasts to x.
Tensor zeros_by_cell(const Tensor& x, const Positions& positions, DType dtype) {
  const auto [first, count] = positions.axes;
  Shape shape = repeated(1, impl(x).rank());
  for (int axis = first; axis < first + count; ++axis) shape[axis] = x.size(axis);
  return zeros(shape, {dtype, x.device()});
}

Tensor entries_per_cell(const Tensor& x, const Positions& positions) {
  Tensor counts = zeros_by_cell(x, positions, int64);
  combine_into(counts, positions, Scalar(1), Combine::add);
  return counts;
}

Tensor is_written(const Tensor& x, const Positions& positions) {
  Tensor marks = zeros_by_cell(x, positions, bool_);
  combine_into(marks, positions, Scalar(true), Combine::replace);
  return marks;
}

// For each entry, the product of the others that go to its cell, with no division: the entries are sorted by cell, and
// multiplied up from both ends of each run.
Tensor products_of_fellows(const Tensor& entries, const Positions& positions) {
  if (entries.numel() == 0) return entries;
  const int axis = positions.axes.first;
  const Tensor list = entries.flatten(axis, axis + positions.list.dim() - 1);
  const auto [cells, order] = positions.list.flatten().sort();
  const Shape lined_up = splice(repeated(1, impl(list).rank()), axis, 1, {cells.numel()});
  const auto of_earlier = [&](const Tensor& values, const Tensor& owners) {
    const Tensor starts_run = (owners != previous(owners, 0, -2)).reshape(lined_up).expand(values.shape());
    return recurrence(previous(values, axis, 0).masked_fill(starts_run, 0), starts_run.to(values.dtype()), axis);
  };
  const Tensor sorted = list.index_select(axis, order);
  const Tensor fellows = of_earlier(sorted, cells) * of_earlier(sorted.flip(axis), cells.flip(0)).flip(axis);
  return fellows.index_select(axis, order.argsort()).reshape(entries.shape());
}

// Those that equal the result share its gradient.
void give_to_extremes(Backward& b, const Positions& positions, const Tensor& x, const Tensor& entries,
                      const Tensor& result, bool include_self) {
  Tensor cell_wins = (x == result) | x.isnan();
  if (!include_self) cell_wins = ~is_written(x, positions).expand(x.shape());
  const Tensor entry_wins = ((entries == take(result.detach(), positions)) | entries.isnan()).clone();
  const Tensor winners = cell_wins.to(int64).clone();
  combine_into(winners, positions, entry_wins, Combine::add);
  const Tensor share = b.grad() / winners;
  if (b.wants(0)) b.give(0, inlay::where(cell_wins, share, 0));
  if (b.wants(1)) b.give(1, inlay::where(entry_wins, take(share, positions), 0));
}

// By a product or an extreme. Neither tensor is in a half type, and the entries have the compact shape.
Tensor combined(const Tensor& x, const Positions& positions, const Tensor& entries, Combine combine,
                bool include_self) {
  Tensor out = x.detach().clone();
  if (!include_self) out.masked_fill_(is_written(x, positions), identity_of(combine, x.dtype()));
  combine_into(out, positions, entries, combine);
  Record record{out, {x, entries}};
  if (!record) return out;
  record([combine, include_self, kept = record.hold(positions.snapshot()), old = record.save(x),
          given = record.save(entries), y = record.save_if(combine != Combine::multiply, out)](Backward& b) {
    if (combine != Combine::multiply) {
      give_to_extremes(b, kept, old.get(), given.get(), y.get(), include_self);
      return;
    }
    const Tensor& g = b.grad();
    if (b.wants(0) && include_self) b.give(0, chain(g, combined(ones_like(g), kept, given.get(), combine, true)));
    if (b.wants(0) && !include_self) b.give(0, g.masked_fill(is_written(g, kept), 0));
    if (!b.wants(1)) return;
    const Tensor through_cell = include_self ? chain(g, old.get()) : g;
    b.give(1, chain(take(through_cell, kept), products_of_fellows(given.get(), kept)));
  });
  return out;
}

// The entries are prepared some at a time, so that the copy stays in the cache.
Tensor summed(const Tensor& x, const Positions& positions, const Tensor& entries, bool include_self,
              const Preparing& prepared) {
  Tensor out = prepared(x).clone();
  if (!include_self) out.masked_fill_(is_written(x, positions), 0);
  constexpr int64_t most_prepared = int64_t{1} << 18;
  const int64_t length = positions.list.size(0);
  const int64_t parts = std::min<int64_t>(entries.numel() / most_prepared + 1, 1024);
  const int64_t step = std::max<int64_t>(1, (length + parts - 1) / parts);
  for (int64_t first = 0; first == 0 || first < length; first += step) {
    const int64_t count = std::min(step, length - first);
    const Positions part = {positions.list.narrow(0, first, count), positions.axes, positions.is_borrowed};
    put(out, part, prepared(entries.narrow(positions.axes.first, first, count)), true);
  }
  return out;
}

// The source has the target's dtype and device, and broadcasts to the compact shape.
Tensor reduced(const Tensor& x, const Positions& positions, const Tensor& source, std::string_view reduce,
               bool include_self) {
  const DType dtype = x.dtype();
  const Tensor entries = source.expand(positions.compact_shape(x.shape()));
  const auto sums = [&](const Preparing& prepared) {
    return summed(x, positions.from_first_cell(), entries, include_self, prepared);
  };
  if (reduce == "sum" && !is_differentiable(dtype)) return sums([](const Tensor& terms) { return terms; });
  if (reduce == "sum") return careful_mean(dtype, sums, {});
  if (reduce == "mean") {
    if (dtype == bool_) fail<DTypeError>("the mean is not defined for bool; cast it first, with to()");
    return careful_mean(dtype, sums, (entries_per_cell(x, positions) + (include_self ? 1 : 0)).clamp_min(1));
  }
  if (reduce == "prod") {
    const auto carried = [&](const Tensor& t) { return is_differentiable(dtype) ? in_double(t) : t; };  // as by prod
    return combined(carried(x), positions, carried(entries), Combine::multiply, include_self).to(dtype);
  }
  if (reduce != "amax" && reduce != "amin")
    fail(R"(the reduction must be "sum", "prod", "mean", "amax" or "amin", not "{}")", reduce);
  require_ordered(x);
  const Combine extreme = reduce == "amax" ? Combine::maximum : Combine::minimum;
  const auto keys = [](const Tensor& t) { return order_keys(widened(t)); };
  return from_order_keys(combined(keys(x), positions, keys(entries), extreme, include_self), dtype);
}

// One call of scatter_reduce or index_reduce.
class ReducingWrite {
 public:
  ReducingWrite(const Tensor& target, Positions positions, const Tensor& source, std::string_view reduce,
                bool include_self)
      : target_(target), positions_(std::move(positions)), reduce_(reduce), include_self_(include_self) {
    require_device(source, target.device());
    require_arithmetic({target, source}, target.dtype(), kernels::all_kinds);
    if (is_complex(source.dtype()) && !is_complex(target.dtype()))
      fail<DTypeError>("a {} source cannot be stored in {}; use real() or abs()", source.dtype(), target.dtype());
    source_ = source.to(target.dtype()).to(target.device());
  }

  Tensor result() const {
    if (!is_sparse()) return reduced(target_, positions_, source_, reduce_, include_self_);
    Tensor out = target_.clone();
    write_few_cells(out);
    return out;
  }

  void in_place() const {
    if (is_sparse()) {
      write_few_cells(target_);
    } else {
      assign_result(target_, result());
    }
  }

 private:
  // Whether sorting the entries costs less than a pass over all cells.
  bool is_sparse() const {
    const auto [first, count] = positions_.axes;
    const int64_t cells = product(subshape(target_.shape(), first, first + count));
    const int64_t entries = positions_.list.numel();
    return entries < cells / 2 && entries < target_.numel() / 32;
  }

  // The cells that are named are taken out, reduced and put back. All entries for a cell go to its first copy.
  void write_few_cells(const Tensor& out) const {
    const Tensor list = positions_.from_first_cell().list;
    const Positions sorted = {list.flatten().sort().values, positions_.axes};
    const Positions copies = {searchsorted(sorted.list, list), {positions_.axes.first, 1}};
    const Tensor cells = reduced(take(target_, sorted), copies, source_, reduce_, include_self_);
    put(out, positions_, take(cells, copies), false);
  }

  Tensor target_;
  Positions positions_;
  Tensor source_;
  std::string_view reduce_;
  bool include_self_;
};

// A source with one slice for each entry of the index.
Tensor slices_for(const Tensor& cells, const Positions& positions, const Tensor& source) {
  const Shape wanted = positions.compact_shape(cells.shape());
  if (with_an_axis(source).shape() != wanted)
    fail("the source's shape, {}, must be {}: the target's, with a slice for each index", source.shape(), wanted);
  require_device(source, cells.device());
  return source;
}

ReducingWrite by_elements(const Tensor& target, int64_t axis, const Tensor& index, const Tensor& source,
                          std::string_view reduce, bool include_self) {
  const Tensor cells = with_an_axis(target);
  const Tensor picks = with_an_axis(index);
  const Operand values = corner(source, picks.shape());
  return {cells, locate_along(cells, axis, picks), values.tensor(), reduce, include_self};
}

ReducingWrite by_slices(const Tensor& target, int64_t axis, const Tensor& index, const Tensor& source,
                        std::string_view reduce, bool include_self) {
  const Tensor cells = with_an_axis(target);
  const Positions positions = locate_slices(cells, axis, index);
  return {cells, positions, slices_for(cells, positions, source), reduce, include_self};
}

Tensor put_slices(const Tensor& target, int64_t axis, const Tensor& index, const Tensor& source, bool accumulate) {
  const Tensor cells = with_an_axis(target);
  const Positions positions = locate_slices(cells, axis, index);
  put(cells, positions, slices_for(cells, positions, source), accumulate);
  return target;
}

}  // namespace

Tensor core::op_scatter_reduce(const Tensor& x, int64_t axis, const Tensor& index, const Tensor& source,
                               std::string_view reduce, bool include_self) {
  return by_elements(x, axis, index, source, reduce, include_self).result().reshape(x.shape());
}

Tensor core::op_scatter_reduce_(const Tensor& x, int64_t axis, const Tensor& index, const Tensor& source,
                                std::string_view reduce, bool include_self) {
  by_elements(x, axis, index, source, reduce, include_self).in_place();
  return x;
}

Tensor core::op_index_reduce(const Tensor& x, int64_t axis, const Tensor& index, const Tensor& source,
                             std::string_view reduce, bool include_self) {
  return by_slices(x, axis, index, source, reduce, include_self).result().reshape(x.shape());
}

Tensor core::op_index_reduce_(const Tensor& x, int64_t axis, const Tensor& index, const Tensor& source,
                              std::string_view reduce, bool include_self) {
  by_slices(x, axis, index, source, reduce, include_self).in_place();
  return x;
}

Tensor core::op_index_add_(const Tensor& x, int64_t axis, const Tensor& index, const Tensor& source,
                           const Scalar& alpha) {
  const bool is_scaled = alpha.real() != 1 || alpha.imag() != 0;
  return put_slices(x, axis, index, is_scaled ? source * alpha : source, true);
}

Tensor core::op_index_copy_(const Tensor& x, int64_t axis, const Tensor& index, const Tensor& source) {
  return put_slices(x, axis, index, source, false);
}

Tensor core::op_index_fill_(const Tensor& x, int64_t axis, const Tensor& index, const Operand& value) {
  if (!Input(value).shape().empty())
    fail("the value must be a number or a 0-d tensor, but its shape is {}", value.tensor().shape());
  require_device(value, x.device());
  const Tensor cells = with_an_axis(x);
  put(cells, locate_slices(cells, axis, index, true), value, false);
  return x;
}

}  // namespace inlay
