#include "autograd/gradients.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <tuple>

#include "autograd/views.h"
#include "tensor/input.h"

namespace inlay::core {

bool is_exclusive(const Tensor& grad) {
  const Impl& t = impl(grad);
  const bool only_lazy_values_share_it = !t.is_shared() && t.storage->holders() == t.storage->lazy_holders() + 1;
  if (only_lazy_values_share_it) t.storage->prepare_write({0, t.storage->bytes()});
  const bool is_seen_elsewhere = is_a_read(grad) || t.is_shared() || t.storage->is_shared() || t.storage->is_exposed();
  if (is_seen_elsewhere || t.is_read_only) return false;
  const History& history = t.history;
  const bool would_lose_history = history.base || history.slot || (history.node && !thread_state.grad);
  if (would_lose_history) return false;
  return t.layout.is_row_major() && t.numel() * element_size(t.dtype) == t.storage->bytes();
}

Tensor own(Tensor grad) {
  forget_base(grad);
  impl(grad).storage->complete();
  return is_exclusive(grad) ? std::move(grad) : grad.clone();
}

void forget_base(const Tensor& grad) {
  Impl& t = impl(grad);
  if (!t.history.base || t.is_shared() || edge(t) != nullptr) return;
  t.history.base = {};
  t.history.window.reset();
}

Tensor sum_to(Tensor grad, const Shape& shape) {
  const Shape& given = impl(grad).shape();
  if (given == shape) return grad;
  Shape axes;
  const int added_axes = rank_of(given) - rank_of(shape);
  for (int axis = 0; axis < rank_of(given); ++axis) {
    const bool was_broadcast = axis < added_axes || shape[axis - added_axes] == 1;
    if (was_broadcast && given[axis] != 1) axes.push_back(axis);
  }
  if (!axes.empty()) grad = grad.sum(axes);
  return grad.reshape(shape);
}

Tensor fit(Tensor grad, const Node& node) {
  const Impl& given = impl(grad);
  if (given.dtype == node.dtype && given.device() == node.device && given.shape() == node.shape) return grad;
  // Sums in the wider dtype, so that a float32 value written into a float16 tensor gets a float32 sum.
  return sum_to(grad.to(promote_types(given.dtype, node.dtype)), node.shape).to(node.dtype).to(node.device);
}

void add_into(const Tensor& target, const Tensor& grad) {
  const Layout& layout = impl(target).layout;
  if (!layout.may_overlap_itself()) {
    target.add_(grad);
    return;
  }
  // One slice at a time, along the shortest axis whose slices do not overlap themselves, if there is one.
  const auto cost_of = [&](int axis) {
    return std::tuple(layout.shape[axis] == 1, layout.narrowed(axis, 0, 1).may_overlap_itself(), layout.shape[axis]);
  };
  int axis = 0;
  for (int other = 1; other < layout.rank(); ++other) {
    if (cost_of(other) < cost_of(axis)) axis = other;
  }
  for (int64_t index = 0; index < layout.shape[axis]; ++index)
    add_into(target.select(axis, index), grad.select(axis, index));
}

Tensor as_whole(const Tensor& grad, const Layout& window, const Shape& whole) {
  for (int axis = 0; axis < window.rank(); ++axis) {
    if (window.strides[axis] < 0 && window.shape[axis] > 1) return {};
  }
  // The window's axes, in the order in which they lie in the whole.
  std::array<int64_t, max_rank> order{};
  int64_t* end = order.data() + window.rank();
  std::iota(order.data(), end, 0);
  std::stable_sort(order.data(), end, [&](int64_t a, int64_t b) { return window.strides[a] > window.strides[b]; });
  if (std::is_sorted(order.data(), end)) return grad.reshape(whole);
  return grad.permute(Shape(order.data(), end)).reshape(whole);
}

}  // namespace inlay::core
