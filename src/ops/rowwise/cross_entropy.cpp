// cross_entropy.
#include "autograd/record.h"
#include "inlay/creation.h"
#include "inlay/elementwise.h"
#include "inlay/nn.h"
#include "kernels/row_statistics.h"
#include "ops/elementwise/absorbing.h"
#include "ops/elementwise/map.h"
#include "ops/rowwise/rows.h"

namespace inlay {

using namespace core;

namespace {

// In these, the logits are [rows, classes] and the targets int64 [rows].

Tensor composed_losses(const Tensor& logits, const Tensor& targets, int64_t ignored) {
  const Tensor column = targets.unsqueeze(1);
  const Tensor skipped = column == ignored;
  const Tensor log_probabilities = log_softmax(widened(logits).masked_fill(skipped, 0));
  return (-log_probabilities.gather(1, column.masked_fill(skipped, 0))).masked_fill(skipped, 0).squeeze(1);
}

Tensor composed_gradient(const Tensor& grad, const Tensor& logits, const Tensor& targets, int64_t ignored) {
  const Tensor column = targets.unsqueeze(1);
  const Tensor skipped = column == ignored;
  const Tensor is_target = column == arange(logits.size(1), {.device = logits.device()});
  const Tensor probabilities = softmax(widened(logits).masked_fill(skipped, 0));
  const Tensor miss = probabilities.masked_fill(is_target, 0).sum(1, true);  // see Note [Nearly certain]
  return chain(grad.unsqueeze(1).masked_fill(skipped, 0), where(is_target, -miss, probabilities));
}

Tensor loss_gradient(const Tensor& grad, const Tensor& logits, const Tensor& targets, const Array& stats,
                     int64_t ignored) {
  if (Backward::first_order()) {
    Tensor out = allocate(logits.shape(), logits.dtype(), logits.device());
    if (stats.backend().rowwise().cross_entropy_grad(view_of(out), view_of(grad), RowMajor(logits), stats.view(),
                                                     RowMajor(targets), ignored, Backward::absorbs()))
      return out;
  }
  return composed_gradient(grad, logits, targets, ignored);
}

// The loss of each row, in at least float32.
Tensor row_losses(const Tensor& logits, const Tensor& targets, int64_t ignored) {
  const Impl& in = impl(logits);
  const int64_t rows = in.shape()[0];
  Tensor losses = allocate({rows}, computed(in.dtype), in.device());
  const Array stats = Array::allocate({rows, kernels::ClassOdds<float>::numbers}, losses.dtype(), in.device());
  if (!in.backend().rowwise().cross_entropy(view_of(losses), stats.view(), RowMajor(logits), RowMajor(targets), ignored,
                                            thread_state.site))
    return composed_losses(logits, targets, ignored);
  if (Record record{losses, {logits}}) {
    record([logits = record.save(logits), targets = record.save(targets), stats, ignored](Backward& b) {
      b.give(0, loss_gradient(b.grad(), logits.get(), targets.get(), stats, ignored));
    });
  }
  return losses;
}

// The logits as [rows, classes].
Tensor with_classes_last(const Tensor& logits, int class_axis, int64_t rows) {
  if (logits.dim() == 2) return logits;
  Shape order;
  for (int axis = 0; axis < logits.dim(); ++axis) {
    if (axis != class_axis) order.push_back(axis);
  }
  order.push_back(class_axis);
  return logits.permute(order).reshape({rows, logits.size(class_axis)});
}

Tensor from_class_numbers(const Tensor& logits, const Tensor& targets, int class_axis,
                          const CrossEntropyOptions& options) {
  if (!is_cpu(targets.device())) require_device(targets, logits.device());
  const Tensor labels = targets.flatten().to(logits.device()).to(int64);
  const Tensor losses = row_losses(with_classes_last(logits, class_axis, labels.numel()), labels, options.ignore_index);
  if (options.reduction == LossReduction::none) return losses.to(logits.dtype()).reshape(targets.shape());
  if (options.reduction == LossReduction::sum) return losses.sum().to(logits.dtype());
  // Not the sum over the count, since the sum may overflow.
  const Tensor share_counted = (labels != options.ignore_index).to(losses.dtype()).mean();
  return (losses.mean() / share_counted).to(logits.dtype());
}

Tensor from_probabilities(const Tensor& logits, const Tensor& targets, int class_axis, LossReduction reduction) {
  require_device(targets, logits.device());
  const DType dtype = promote_types(logits.dtype(), targets.dtype());
  const Tensor log_probabilities = log_softmax(logits.to(computed(dtype)), class_axis);
  // A class with no probability adds nothing, even if its logit is -infinity.
  Tensor losses = -absorbing_mul(targets, log_probabilities).sum(class_axis);
  if (reduction == LossReduction::sum) losses = losses.sum();
  if (reduction == LossReduction::mean) losses = losses.mean();
  return losses.to(dtype);
}

}  // namespace

Tensor cross_entropy(const Tensor& logits, const Tensor& targets, const CrossEntropyOptions& options, Caller caller) {
  const Scope scope("cross_entropy", caller);
  require_floating(logits, "the logits");
  const Shape& shape = impl(logits).shape();
  const Shape& given = impl(targets).shape();
  if (shape.empty()) fail("the logits need an axis of classes, but their shape is []");
  const int axis = shape.size() == 1 ? 0 : 1;
  if (is_floating_point(targets.dtype()) && given == shape)
    return judged_as_one({logits, targets},
                         [&] { return from_probabilities(logits, targets, axis, options.reduction); });

  if (!is_integer(targets.dtype()))
    fail("the targets must be integers, or probabilities of shape {}; got {} of shape {}", shape, targets.dtype(),
         given);
  if (const Shape wanted = splice(shape, axis, 1, {}); given != wanted)
    fail(
        "logits of shape {} have their classes on axis {} and take targets of shape {}, not {}; for sequences, flatten "
        "both",
        shape, axis, wanted, given);
  if (shape[axis] == 0) fail("logits of shape {} have no classes", shape);
  return judged_as_one({logits}, [&] { return from_class_numbers(logits, targets, axis, options); });
}

}  // namespace inlay
