// sort, topk, kthvalue, and searches in what is sorted.
#include "ops/order/sorting.h"

#include "inlay/creation.h"
#include "ops/declarations.h"
#include "ops/elementwise/unsigned.h"
#include "ops/indexed/gather_and_scatter.h"

namespace inlay {

using namespace core;

namespace {

// A dtype that the kernels take, and that holds the keys of this one.
DType sortable(DType dtype) {
  return is_floating_point(dtype) ? computed(dtype) : promote_types(computed(dtype), int32);
}

// The keys along the last axis, as the rows of a matrix that a kernel takes.
Tensor as_rows(const Tensor& x) {
  return order_keys(x.detach()).to(sortable(x.dtype())).contiguous().reshape({-1, x.size(-1)});
}

ValuesAndIndices sorted_values(const Tensor& x, int axis, int64_t first, int64_t count, bool descending) {
  const Unrecorded unrecorded;
  const Tensor turned = x.transpose(axis, -1);
  const Shape shape = splice(turned.shape(), impl(x).rank() - 1, 1, {count});
  const Tensor values = allocate(shape, sortable(x.dtype()), x.device());
  const Tensor indices = allocate(shape, int64, x.device());
  if (values.numel() > 0) {
    impl(x).backend().order().sort(view_of(values.reshape({-1, count})), view_of(indices).as<int64_t>(),
                                   view_of(as_rows(turned)), first, descending);
  }
  const auto restored = [&](const Tensor& t) { return t.transpose(axis, -1).contiguous().detach(); };
  return {restored(from_order_keys(values, x.dtype())), restored(indices)};
}

ValuesAndIndices sorted_start(const Tensor& given, int64_t axis, std::optional<int64_t> count, bool descending) {
  require_ordered(given);
  const int along = wrap_axis(axis, impl(given).rank());
  const Tensor x = with_an_axis(given);
  if (count && (*count < 0 || *count > x.size(along)))
    fail("cannot take {} from axis {}, which has size {}", *count, along, x.size(along));
  if (given.dim() == 0) return {given.clone(), zeros_like(given, {int64})};
  return sorted_part(x, along, 0, count.value_or(x.size(along)), descending);
}

// That of a tensor, or one that holds a number exactly.
DType exact_dtype(const Operand& x) {
  if (needs_uint64(x)) return uint64;
  return x.is_number() ? x.number().dtype() : x.tensor().dtype();
}

// One in which both sides are compared as the operators would compare them.
DType dtype_for_search(const Tensor& sorted, const Operand& values) {
  const DType given = exact_dtype(values);
  require_arithmetic({sorted, values}, promote_types(sorted.dtype(), given), kernels::ordered);
  if (is_floating_point(sorted.dtype()) != is_floating_point(given) &&
      (is_floating_point(given) || !values.is_number()))
    return float64;
  if (!values.is_number()) return promote_types(sorted.dtype(), given);
  if (Constant().try_store(values.number(), sorted.dtype()) && sorted.dtype() != bool_) return sorted.dtype();
  return is_floating_point(sorted.dtype()) ? float64 : given;
}

Tensor as_searched(const Operand& values, DType dtype, Device device) {
  require_device(values, device);
  return values.is_number() ? full({}, values.number(), {dtype, device}) : values.tensor().to(dtype).to(device);
}

// A value that is negative as an int64 lies beyond one end, and the dtype of `sorted` holds any other.
Tensor search_signed_and_unsigned(const Tensor& sorted, const Operand& values, bool right) {
  require_device(values, sorted.device());
  const Tensor bits = int64_bits(values).to(sorted.device());
  const bool is_unsigned = sorted.dtype() == uint64;
  const Tensor places = searchsorted(sorted, is_unsigned ? bits.to(uint64) : bits, right);
  return places.masked_fill(bits < 0, is_unsigned ? 0 : sorted.size(-1));
}

// The places of its two parts among those of the candidates make one integer of each number.
Tensor is_among_complex(const Operand& elements, const Tensor& candidates) {
  const DType dtype = elements.is_number() ? result_type({candidates, elements})
                                           : promote_types(candidates.dtype(), exact_dtype(elements));
  const Tensor wanted = as_searched(elements, dtype, candidates.device());
  const Tensor listed = candidates.to(dtype);
  const Tensor reals = listed.real().sort().values;
  const Tensor imags = listed.imag().sort().values;
  const auto code_of = [&](const Tensor& z) {
    return searchsorted(reals, z.real()) * (listed.numel() + 1) + searchsorted(imags, z.imag());
  };
  return isin(wanted.real(), reals) & isin(wanted.imag(), imags) & isin(code_of(wanted), code_of(listed));
}

}  // namespace

Tensor core::starts_of_runs(const Tensor& x, int axis) {
  Tensor starts = empty_like(x, {bool_});
  const int64_t length = x.size(axis);
  if (length == 0) return starts;
  const Tensor later = x.narrow(axis, 1, length - 1);
  const Tensor earlier = x.narrow(axis, 0, length - 1);
  starts.narrow(axis, 0, 1).fill_(true);
  const Tensor rest = starts.narrow(axis, 1, length - 1);
  rest.copy_(is_differentiable(x.dtype()) ? (later != earlier) & ~(later.isnan() & earlier.isnan()) : later != earlier);
  return starts;
}

ValuesAndIndices core::sorted_part(const Tensor& x, int axis, int64_t first, int64_t count, bool descending) {
  ValuesAndIndices out = sorted_values(x, axis, first, count, descending);
  record_as_gathered(out.values, x, axis, out.indices);
  return out;
}

ValuesAndIndices core::op_sort(const Tensor& x, int64_t axis, bool descending) {
  return sorted_start(x, axis, {}, descending);
}

Tensor core::op_argsort(const Tensor& x, int64_t axis, bool descending) {
  return sorted_start(x.detach(), axis, {}, descending).indices;
}

ValuesAndIndices core::op_topk(const Tensor& x, int64_t k, int64_t axis, bool largest, bool /*sorted*/) {
  return sorted_start(x, axis, k, largest);
}

ValuesAndIndices core::op_kthvalue(const Tensor& given, int64_t k, int64_t axis, bool keepdim) {
  return picked_along(given, axis, keepdim, [&](const Tensor& x, int along) {
    if (k < 1 || k > x.size(along))
      fail("k must be from 1 to {}, the size of axis {}, not {}", x.size(along), along, k);
    return sorted_part(x, along, k - 1, 1);
  });
}

Tensor core::op_searchsorted(const Tensor& sorted, const Operand& values, bool right) {
  const Unrecorded unrecorded;
  const DType dtype = dtype_for_search(sorted, values);
  if (share_no_integer_dtype(sorted, values)) return search_signed_and_unsigned(sorted, values, right);
  const Tensor wanted = as_searched(values, dtype, sorted.device());
  const auto leading = [](const Tensor& t) { return subshape(t.shape(), 0, std::max(impl(t).rank() - 1, 0)); };
  if (sorted.dim() == 0 || (sorted.dim() > 1 && leading(sorted) != leading(wanted)))
    fail("the sorted tensor's shape, {}, must have one axis, or all but the last of the values', {}", sorted.shape(),
         wanted.shape());
  if (sorted.numel() == 0 || wanted.numel() == 0) return zeros_like(wanted, {int64});

  const Tensor rows = as_rows(sorted.to(dtype));
  const Tensor per_row = as_rows(wanted.reshape({rows.size(0), -1}));
  Tensor out = allocate(wanted.shape(), int64, wanted.device());
  impl(out).backend().order().search(view_of(out).as<int64_t>(), view_of(rows), view_of(per_row), right);
  return out;
}

Tensor core::op_bucketize(const Operand& values, const Tensor& boundaries, bool right) {
  if (boundaries.dim() != 1) fail("the boundaries must be a vector, but their shape is {}", boundaries.shape());
  return searchsorted(boundaries, values, right);
}

Tensor core::op_isin(const Operand& elements, const Operand& candidates, bool invert) {
  const Unrecorded unrecorded;
  if (candidates.is_number()) {
    const Tensor x = elements.is_number() ? full({}, elements.number(), {exact_dtype(elements)}) : elements.tensor();
    return invert ? x != candidates : x == candidates;
  }
  if (is_complex(result_type({elements, candidates}))) {
    const Tensor found = is_among_complex(elements, candidates.tensor().flatten());
    return invert ? ~found : found;
  }
  const Tensor sorted = candidates.tensor().flatten().sort().values;
  const DType common = dtype_for_search(sorted, elements);
  const Tensor wanted =
      as_searched(elements, share_no_integer_dtype(sorted, elements) ? exact_dtype(elements) : common, sorted.device());
  if (sorted.numel() == 0) return full_like(wanted, invert, {bool_});
  const Tensor nearest = sorted.take(searchsorted(sorted.narrow(0, 0, sorted.numel() - 1), wanted));
  return invert ? nearest != wanted : nearest == wanted;
}

}  // namespace inlay
