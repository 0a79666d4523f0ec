// Copies that shift, repeat or pad.
#include <algorithm>

#include "ops/composing.h"
#include "ops/declarations.h"

namespace inlay {

using namespace core;

namespace {

Tensor rolled(const Tensor& x, int64_t shift, int axis) {
  const int64_t length = x.size(axis);
  if (length == 0) return x.clone();
  const int64_t tail = (shift % length + length) % length;
  return cat({x.narrow(axis, length - tail, tail), x.narrow(axis, 0, length - tail)}, axis);
}

enum class Repeated { whole_axis, each_slice };

Tensor repeated_along(const Tensor& x, int axis, int64_t count, Repeated what) {
  if (count < 0) fail("a count cannot be negative, but is {}", count);
  const Shape shape = x.shape();
  const int split = what == Repeated::whole_axis ? axis : axis + 1;
  const int64_t outer = product(subshape(shape, 0, split));
  const int64_t inner = product(subshape(shape, split, rank_of(shape)));
  const int64_t length = checked_numel({shape[axis], count}, x.dtype());
  return x.reshape({outer, 1, inner}).expand({outer, count, inner}).clone().reshape(splice(shape, axis, 1, {length}));
}

// What each mode but "constant" puts before and after an axis.
Tensor padded_along(const Tensor& x, int axis, int64_t before, int64_t after, std::string_view mode) {
  const int64_t length = x.size(axis);
  const int64_t widest = std::max(before, after);
  if (widest == 0) return x;
  if (mode == "replicate") {
    if (length == 0) fail("axis {} is empty, and has no element to replicate", axis);
    const auto copies = [&](int64_t place, int64_t count) {
      return x.narrow(axis, place, 1).expand(splice(x.shape(), axis, 1, {count}));
    };
    return cat({copies(0, before), x, copies(length - 1, after)}, axis);
  }
  const int64_t most = mode == "reflect" ? length - 1 : length;
  if (widest > most)
    fail(R"(axis {} has size {}, so "{}" can pad it by at most {}, not {})", axis, length, mode,
         std::max<int64_t>(most, 0), widest);
  if (mode == "circular") return cat({x.narrow(axis, length - before, before), x, x.narrow(axis, 0, after)}, axis);
  return cat({x.narrow(axis, 1, before).flip(axis), x, x.narrow(axis, most - after, after).flip(axis)}, axis);
}

// Applies the sizes that are negative.
Tensor cut_along(const Tensor& x, int axis, int64_t before, int64_t after) {
  const int64_t length = x.size(axis);
  const int64_t from_start = -std::clamp<int64_t>(before, -length - 1, 0);
  const int64_t from_end = -std::clamp<int64_t>(after, -length - 1, 0);
  if (from_start + from_end > length)
    fail("sizes of {} and {} would cut more than the {} of axis {}", before, after, length, axis);
  return x.narrow(axis, from_start, length - from_start - from_end);
}

int64_t added(int64_t size) { return std::clamp<int64_t>(size, 0, max_bytes / 4); }

Tensor padded_with(const Scalar& value, Tensor x, const std::vector<int64_t>& sizes) {
  Shape shape = x.shape();
  for (int pair = 0, axis = rank_of(shape) - 1; pair < std::ssize(sizes); pair += 2, --axis) {
    x = cut_along(x, axis, sizes[pair], sizes[pair + 1]);
    shape[axis] = added(sizes[pair]) + x.size(axis) + added(sizes[pair + 1]);
  }
  require_fit(value, x.dtype());
  // What the borders leave is the place of x. In the cache, filling that too is quicker than filling thin strips.
  constexpr int64_t cached_bytes = 8 << 20;
  Tensor out = empty(shape, {x.dtype(), x.device()});
  const bool fills_all = out.numel() * element_size(out.dtype()) <= cached_bytes;
  if (fills_all) out.fill_(value);
  Tensor inside = out;
  for (int pair = 0, axis = rank_of(shape) - 1; pair < std::ssize(sizes); pair += 2, --axis) {
    const std::vector<Tensor> parts = inside.split({added(sizes[pair]), x.size(axis), added(sizes[pair + 1])}, axis);
    inside = parts[1];
    if (fills_all) continue;
    parts[0].fill_(value);
    parts[2].fill_(value);
  }
  inside.copy_(x);
  return out;
}

}  // namespace

Tensor core::op_roll(const Tensor& x, const Axes& shifts, const Axes& axes) {
  if (axes.empty() && shifts.size() == 1) return rolled(x.flatten(), shifts[0], 0).reshape(x.shape());
  if (shifts.empty() || shifts.size() != axes.size())
    fail("needs one shift for each axis, but got {} for {}", shifts, axes);
  Tensor out = with_an_axis(x);
  for (int k = 0; k < rank_of(axes); ++k) out = rolled(out, shifts[k], wrap_axis(axes[k], impl(x).rank()));
  return out.reshape(x.shape());
}

Tensor core::op_repeat(const Tensor& x, const Shape& counts) {
  if (rank_of(counts) < x.dim()) fail("needs a count for each axis of {}, but got {}; or use tile", x.shape(), counts);
  Tensor out = x.reshape(padded_to(x.shape(), rank_of(counts)));
  if (std::ranges::count(counts, 1) == rank_of(counts)) return out.clone();
  for (int axis = rank_of(counts) - 1; axis >= 0; --axis) {
    if (counts[axis] != 1) out = repeated_along(out, axis, counts[axis], Repeated::whole_axis);
  }
  return out;
}

Tensor core::op_repeat_interleave(const Tensor& given, int64_t count, std::optional<int64_t> axis) {
  const Tensor x = axis ? with_an_axis(given) : given.flatten();
  return repeated_along(x, wrap_axis(axis.value_or(0), impl(x).rank()), count, Repeated::each_slice);
}

Tensor core::op_repeat_interleave(const Tensor& given, const Tensor& counts, std::optional<int64_t> axis) {
  const Tensor x = axis ? with_an_axis(given) : given.flatten();
  const int along = wrap_axis(axis.value_or(0), impl(x).rank());
  if (!is_integer(counts.dtype())) fail<DTypeError>("the counts must be integers, not {}", counts.dtype());
  if (counts.dim() > 1 || (counts.numel() != 1 && counts.numel() != x.size(along)))
    fail("needs one count, or one for each of {} slices, but their shape is {}", x.size(along), counts.shape());
  const Tensor each = counts.to(int64).expand({x.size(along)});
  require_none(each < 0, "count {} is negative");
  if (is_dry_run()) return x.index_select(along, counting(thread_state.dry_run->fresh_size(), x));
  if (each.to(float64).sum().item<double>() >= max_bytes) fail("the counts add up to too many");
  const Tensor ends = each.cumsum(0);
  const int64_t total = x.size(along) > 0 ? ends.select(0, -1).item<int64_t>() : 0;
  // The slice that an element comes from is the number of slices that have ended by then.
  const Tensor ending = ends.bincount({}, total + 1);
  return x.index_select(along, ending.narrow(0, 0, total).cumsum(0));
}

Tensor core::op_diag(const Tensor& x, int64_t offset) {
  if (x.dim() == 1) return x.diag_embed(offset);
  if (x.dim() != 2) fail("takes a vector or a matrix, but the shape is {}", x.shape());
  return x.diagonal(offset).clone();
}

Tensor core::op_diag_embed(const Tensor& x, int64_t offset, int64_t rows, int64_t columns) {
  if (x.dim() == 0) fail("a 0-d tensor has no axis to put on a diagonal");
  const int rank = impl(x).rank() + 1;
  const AxisSet square = axis_set({rows, columns}, rank);
  const int64_t side = x.size(-1) + std::abs(std::clamp(offset, -max_bytes, max_bytes));
  Shape shape;
  for (int axis = 0, next = 0; axis < rank; ++axis) shape.push_back(square.contains(axis) ? side : x.size(next++));
  Tensor out = zeros(shape, {x.dtype(), x.device()});
  out.diagonal(offset, rows, columns).copy_(x);
  return out;
}

Tensor core::op_pad(const Tensor& x, const std::vector<int64_t>& sizes, std::string_view mode, const Scalar& value) {
  if (sizes.size() % 2 != 0 || std::ssize(sizes) > 2 * x.dim())
    fail("needs two sizes for each of the last few axes of {}, but got {}", x.shape(), sizes.size());
  if (mode == "constant") return padded_with(value, x, sizes);
  if (mode != "reflect" && mode != "replicate" && mode != "circular")
    fail(R"(the mode must be "constant", "reflect", "replicate" or "circular", not "{}")", mode);
  if (value.real() != 0 || value.imag() != 0) fail(R"(only the mode "constant" takes a value)");

  Tensor out = x;
  for (int pair = 0, axis = impl(x).rank() - 1; pair < std::ssize(sizes); pair += 2, --axis) {
    const int64_t before = sizes[pair];
    const int64_t after = sizes[pair + 1];
    // As in PyTorch, only "circular" wraps round what the cuts leave.
    if (mode == "circular") out = cut_along(out, axis, before, after);
    out = padded_along(out, axis, added(before), added(after), mode);
    if (mode != "circular") out = cut_along(out, axis, before, after);
  }
  const bool is_view = impl(out).storage.get() == impl(x).storage.get();
  return is_view ? out.clone() : out.contiguous();
}

}  // namespace inlay
