// Matrix products: matmul and linear.
#include <algorithm>

#include "autograd/record.h"
#include "ops/declarations.h"
#include "ops/elementwise/absorbing.h"
#include "ops/for_proxies.h"

namespace inlay {

using namespace core;

namespace {

constexpr int64_t longest_side = INT32_MAX;  // BLAS counts in 32 bits

Shape batch_of(const Shape& shape) { return subshape(shape, 0, std::max(rank_of(shape) - 2, 0)); }
int64_t rows_of(const Shape& shape) { return shape[shape.size() - 2]; }

// Rows, or columns, from `start` up to `end` of each matrix.
Array rows(Array array, int64_t start, int64_t end) {
  array.layout = array.layout.narrowed(array.rank() - 2, start, end - start);
  return array;
}
Array columns(Array array, int64_t start, int64_t end) {
  array.layout = array.layout.narrowed(array.rank() - 1, start, end - start);
  return array;
}

// The operand if BLAS can read it where it is, else a copy.
Array readable(const Array& array) {
  if (kernels::as_matrix(array.view())) return array;
  Array distinct = array;
  for (int axis = 0; axis < array.rank() - 2; ++axis) {
    if (array.layout.strides[axis] == 0) distinct.layout.shape[axis] = 1;
  }
  return distinct.copy(array.dtype, array.device());
}

// Hands the kernel a product that is not empty, in pieces if it is too long for BLAS.
void multiply(const Array& out, const Array& a, const Array& b, bool accumulate) {
  const int64_t m = rows_of(out.shape());
  const int64_t n = out.shape().back();
  const int64_t k = a.shape().back();
  const bool rows_lie_too_far_apart = m > 1 && !kernels::as_matrix(out.view());
  if (m > longest_side || rows_lie_too_far_apart) {
    multiply(rows(out, 0, m / 2), rows(a, 0, m / 2), b, accumulate);
    multiply(rows(out, m / 2, m), rows(a, m / 2, m), b, accumulate);
  } else if (n > longest_side) {
    multiply(columns(out, 0, n / 2), a, columns(b, 0, n / 2), accumulate);
    multiply(columns(out, n / 2, n), a, columns(b, n / 2, n), accumulate);
  } else if (k > longest_side) {
    multiply(out, columns(a, 0, k / 2), rows(b, 0, k / 2), accumulate);
    multiply(out, columns(a, k / 2, k), rows(b, k / 2, k), true);
  } else {
    out.backend().products().matmul(out.view(), readable(a).view(), readable(b).view(), accumulate);
  }
}

// A batch against one matrix is one tall product, which BLAS does far better, if a's rows are evenly spaced.
void multiply_batch(const Array& out, const Array& a, const Array& b, bool accumulate) {
  const int64_t n = out.shape().back();
  const int64_t k = a.shape().back();
  if (out.rank() > 2 && b.numel() == k * n) {
    const std::optional<Layout> tall = a.layout.reshaped({a.numel() / k, k});
    const std::optional<Layout> single = b.layout.reshaped({k, n});
    if (tall && single) {
      const Array tall_out{out.storage, Layout::row_major({out.numel() / n, n}), out.dtype};
      multiply(tall_out, {a.storage, *tall, a.dtype}, {b.storage, *single, b.dtype}, accumulate);
      return;
    }
  }
  multiply(out, a, b, accumulate);
}

// BLAS has no integers, so they are multiplied elementwise and summed, a bounded slab at a time.
void add_integer_product(const Tensor& out, const Tensor& a, const Tensor& b) {
  constexpr int64_t slab_elements = 1 << 18;
  const int64_t k = a.size(-1);
  const int64_t slab = std::max<int64_t>(1, slab_elements / out.numel());
  for (int64_t start = 0; start < k; start += slab) {
    const int64_t end = std::min(start + slab, k);
    const Tensor left = wrap(columns(impl(a), start, end));
    const Tensor right = wrap(rows(impl(b), start, end));
    const Tensor terms = end - start == 1 ? left * right : (left.unsqueeze(-1) * right.unsqueeze(-3)).sum(-2);
    out.add_(terms.to(out.dtype()));
  }
}

// Which operand of a product is a gradient, whose zeros absorb even though it has a history.
enum class Gradient { neither, left, right };

Tensor recorded_product(const Tensor& a, const Tensor& b, const Tensor& bias = {},
                        Gradient gradient = Gradient::neither);

// The batch axes of a product, by whether its result is summed over them.
struct BatchAxes {
  Shape kept;
  Shape summed;
};

// An operand as [kept axes..., the summed axes and `inner` as one, `outer`], which is a view if it is row-major.
Tensor fold_summed_axes(const Tensor& t, const BatchAxes& batch, int inner, int outer) {
  const Shape order = joined(joined(batch.kept, batch.summed), {inner, outer});
  const Shape sizes = padded_to(t.shape(), rank_of(order));
  Shape folded;
  for (const int64_t axis : batch.kept) folded.push_back(sizes[axis]);
  int64_t depth = sizes[inner];
  for (const int64_t axis : batch.summed) depth *= sizes[axis];

  Tensor arranged = t.dim() == rank_of(order) ? t : t.reshape(sizes);
  if (!std::ranges::is_sorted(order)) arranged = arranged.permute(order);
  return arranged.reshape(joined(folded, {depth, sizes[outer]}));
}

// a @ b, summed over the batch axes along which `shape` was broadcast. Those axes join the one that the product sums
// over anyway, so a shared weight never has a gradient for each item of the batch.
Tensor product_summed_to(const Shape& shape, Tensor a, Tensor b, Gradient gradient) {
  const int rank = static_cast<int>(std::max(a.dim(), b.dim()));
  const Shape target = padded_to(shape, rank);
  const Shape left = padded_to(a.shape(), rank);
  BatchAxes batch;
  for (int axis = 0; axis < rank - 2; ++axis) {
    if (target[axis] == 1 && left[axis] != 1) {
      batch.summed.push_back(axis);
    } else {
      batch.kept.push_back(axis);
    }
  }
  if (!batch.summed.empty()) {
    a = fold_summed_axes(a, batch, rank - 1, rank - 2).transpose();
    b = fold_summed_axes(b, batch, rank - 2, rank - 1);
  }
  const Tensor result = recorded_product(a, b, {}, gradient);
  return result.shape() == shape ? result : result.reshape(shape);
}

// What the rule of a product knows of one operand.
struct Factor {
  bool is_left;
  bool is_transposed;
  bool absorbs;  // whether its zeros are a mask. See Note [Absorbing zeros].
};

// grad @ other.T for the left operand, or other.T @ grad. It is laid out as the operand is, so that the gradient of a
// transposed weight needs no copy.
Tensor plain_gradient(const Factor& factor, const Shape& shape, const Tensor& grad, const Tensor& other) {
  const Tensor adjoint = other.adjoint();
  const Tensor& a = factor.is_left ? grad : adjoint;
  const Tensor& b = factor.is_left ? adjoint : grad;
  if (!factor.is_transposed) return product_summed_to(shape, a, b, factor.is_left ? Gradient::left : Gradient::right);
  const Shape turned = splice(shape, rank_of(shape) - 2, 2, {shape.back(), rows_of(shape)});
  return product_summed_to(turned, b.transpose(), a.transpose(), factor.is_left ? Gradient::right : Gradient::left)
      .transpose();
}

// The same, but a row or column of zeros absorbs whatever it meets.
Tensor operand_gradient(const Factor& factor, const Shape& shape, const Tensor& grad, const Tensor& other,
                        bool other_absorbs) {
  const bool look_at_other = !other_absorbs && other.numel() < product(shape);
  if (look_at_other && is_known_finite(other)) return plain_gradient(factor, shape, grad, other);
  if (!look_at_other && traits_of(other).runs_at_once) {
    Tensor plain = plain_gradient(factor, shape, grad, other);
    if (is_known_finite(plain)) return plain;
  }
  const int summed = factor.is_left ? -1 : -2;  // the same axis in `grad` and in `other`
  const int kept = factor.is_left ? -2 : -1;
  const Tensor used_other = finite_unless_used(other, grad.any(kept, true));
  if (!other_absorbs) return plain_gradient(factor, shape, grad, used_other);
  const Tensor result = plain_gradient(factor, shape, finite_unless_used(grad, other.any(kept, true)), used_other);
  return finite_unless_used(result, other.any(summed, true).transpose());
}

bool is_transposed(const Array& array) {
  const std::optional<kernels::Matrix> matrix = kernels::as_matrix(array.view());
  return matrix && matrix->transposed;
}

// out = a @ b + bias, where `out` is not empty.
void compute_product(const Tensor& out, const Tensor& a, const Tensor& b, const Tensor& bias) {
  const Impl& result = impl(out);
  const auto start_from = [&](Input value) {
    result.backend().movement().copy(result.view(), Source(value, result.device(), result.dtype));
  };
  const bool by_blas = is_differentiable(result.dtype) && a.size(-1) > 0;
  if (bias.defined()) {
    start_from(bias);
  } else if (!by_blas) {
    start_from(Scalar(0));
  }
  if (by_blas) {
    multiply_batch(result, impl(a), impl(b), bias.defined());
  } else {
    add_integer_product(out, a, b);
  }
}

// a @ b + bias, for checked operands with at least two axes.
Tensor recorded_product(const Tensor& a, const Tensor& b, const Tensor& bias, Gradient gradient) {
  if (has_proxy(a, b, bias)) {
    const auto multiply = [gradient](const Tensor& x, const Tensor& y, const Tensor& added) {
      return recorded_product(x, y, added, gradient);
    };
    return product_of_proxies(multiply, a, b, bias);
  }
  const Impl& left = impl(a);
  const Impl& right = impl(b);
  Shape shape = broadcast_shapes(batch_of(left.shape()), batch_of(right.shape()));
  shape.push_back(rows_of(left.shape()));
  shape.push_back(right.shape().back());
  Tensor out = allocate(shape, left.dtype, left.device());
  if (impl(out).numel() > 0 && !is_meta(left.device())) compute_product(out, a, b, bias);
  if (Record record{out, {a, b, Input::if_defined(bias)}}) {
    const Factor first = {true, is_transposed(left), gradient == Gradient::left || !record.needs(0)};
    const Factor second = {false, is_transposed(right), gradient == Gradient::right || !record.needs(1)};
    record([first, second, a = record.save_if(record.needs(1), a),
            b = record.save_if(record.needs(0), b)](Backward& back) {
      // A broadcast gradient, as sum() gives, is copied once here rather than by each product.
      const bool is_usable = has_proxy(back.grad()) || kernels::as_matrix(view_of(back.grad()));
      const Tensor grad = is_usable ? back.grad() : back.grad().contiguous();
      if (back.wants(0)) back.give(0, operand_gradient(first, back.shape_of(0), grad, b.get(), second.absorbs));
      if (back.wants(1)) back.give(1, operand_gradient(second, back.shape_of(1), grad, a.get(), first.absorbs));
      if (back.wants(2)) back.give(2, grad);
    });
  }
  return out;
}

void require_alike(const Tensor& a, const Tensor& b) {
  if (a.dtype() != b.dtype()) fail<DTypeError>("the operands are {} and {}; cast one with to()", a.dtype(), b.dtype());
  if (a.dtype() == bool_ || !has_arithmetic(a.dtype()))
    fail<DTypeError>("cannot multiply {} matrices; cast them with to()", a.dtype());
  require_device(b, a.device());
}

}  // namespace

Tensor core::op_matmul(const Tensor& a, const Tensor& b) {
  const Shape& left = impl(a).shape();
  const Shape& right = impl(b).shape();
  if (left.empty() || right.empty()) fail("cannot multiply {} by {}: each needs an axis; to scale, use *", left, right);
  const int64_t inner = right.size() == 1 ? right[0] : rows_of(right);
  if (left.back() != inner)
    fail("cannot multiply {} by {}: the inner sizes, {} and {}, must match", left, right, left.back(), inner);
  for (size_t back = 3; back <= std::min(left.size(), right.size()); ++back) {
    const int64_t one = left[left.size() - back];
    const int64_t other = right[right.size() - back];
    if (one != other && one != 1 && other != 1)
      fail("cannot multiply {} by {}: the batch sizes, {} and {}, must match or be 1", left, right, one, other);
  }
  require_alike(a, b);
  Tensor out = recorded_product(left.size() == 1 ? a.unsqueeze(0) : a, right.size() == 1 ? b.unsqueeze(1) : b);
  if (left.size() == 1) out = out.squeeze(-2);
  return right.size() == 1 ? out.squeeze(-1) : out;
}

Tensor core::op_linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  const Shape& input = impl(x).shape();
  const Shape& shape = impl(weight).shape();
  if (shape.size() != 2 || input.empty() || input.back() != shape[1])
    fail("an input of shape {} does not fit a weight of shape {}; they must be [..., in] and [out, in]", input, shape);
  require_alike(x, weight);
  if (bias.defined()) {
    if (!broadcasts_to(bias.shape(), {shape[0]}))
      fail("a weight of shape {} takes a bias of shape [{}], not {}", shape, shape[0], bias.shape());
    require_alike(x, bias);
  }
  if (input.size() == 1) return recorded_product(x.unsqueeze(0), weight.transpose(), bias).squeeze(0);
  return recorded_product(x, weight.transpose(), bias);
}

}  // namespace inlay
