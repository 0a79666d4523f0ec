// cross_entropy and nll_loss.
#include "autograd/record.h"
#include "kernels/row_statistics.h"
#include "ops/declarations.h"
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
                                                     RowMajor(targets), ignored))
      return out;
  }
  return composed_gradient(grad, logits, targets, ignored);
}

// The loss of each row, in at least float32.
Tensor row_losses(const Tensor& logits, const Tensor& targets, int64_t ignored) {
  if (has_proxy(logits, targets)) return composed_losses(logits, targets, ignored);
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

// The weight of each row's class, which is 0 for one that is ignored.
Tensor weights_of_rows(const Tensor& labels, const CrossEntropyOptions& options, DType dtype) {
  const Tensor is_counted = labels != options.ignore_index;
  if (!options.weight.defined()) return is_counted.to(dtype);
  return options.weight.to(dtype).index_select(0, labels.where(is_counted, 0)).where(is_counted, 0);
}

// The loss against a target that is spread evenly over the classes.
Tensor even_losses(const Tensor& logits, const Tensor& labels, const CrossEntropyOptions& options) {
  const Tensor skipped = labels == options.ignore_index;
  const Tensor logarithms = log_softmax(widened(logits).masked_fill(skipped.unsqueeze(1), 0));
  const Tensor terms = options.weight.defined() ? absorbing_mul(options.weight, logarithms) : logarithms;
  return (-terms.mean(1)).masked_fill(skipped, 0);
}

// Gives the loss of each row, as row_losses does.
using RowLosses = Tensor (*)(const Tensor& rows, const Tensor& targets, int64_t ignored);

Tensor picked_logarithms(const Tensor& logarithms, const Tensor& targets, int64_t ignored) {
  const Tensor skipped = targets == ignored;
  return (-widened(logarithms.gather(1, targets.masked_fill(skipped, 0).unsqueeze(1))))
      .squeeze(1)
      .masked_fill(skipped, 0);
}

Tensor from_class_numbers(const Tensor& logits, const Tensor& targets, int class_axis,
                          const CrossEntropyOptions& options, RowLosses losses_of) {
  const Shape& shape = impl(logits).shape();
  if (const Shape wanted = splice(shape, class_axis, 1, {}); targets.shape() != wanted)
    fail(
        "logits of shape {} have their classes on axis {} and take targets of shape {}, not {}; for sequences, flatten "
        "both",
        shape, class_axis, wanted, targets.shape());
  if (shape[class_axis] == 0) fail("logits of shape {} have no classes", shape);
  if (!is_host(targets.device())) require_device(targets, logits.device());
  const Tensor labels = targets.flatten().to(logits.device()).to(int64);
  const Tensor rows = with_classes_last(logits, class_axis, labels.numel());
  Tensor losses = losses_of(rows, labels, options.ignore_index);
  const Tensor weights = weights_of_rows(labels, options, losses.dtype());
  if (options.weight.defined()) losses = absorbing_mul(weights, losses);
  if (const double share = options.label_smoothing; share > 0)
    losses = (1 - share) * losses + share * even_losses(rows, labels, options);

  if (options.reduction == LossReduction::none) return losses.to(logits.dtype()).reshape(targets.shape());
  if (options.reduction == LossReduction::sum) return losses.sum().to(logits.dtype());
  return (losses.mean() / weights.mean()).to(logits.dtype());  // not the two sums, which may overflow
}

Tensor from_probabilities(const Tensor& logits, Tensor targets, int class_axis, const CrossEntropyOptions& options) {
  require_device(targets, logits.device());
  const DType dtype = promote_types(logits.dtype(), targets.dtype());
  const int64_t classes = logits.size(class_axis);
  if (const double share = options.label_smoothing; share > 0)
    targets = widened(targets) * (1 - share) + share / static_cast<double>(classes);
  if (options.weight.defined())
    targets =
        widened(targets) * options.weight.reshape(joined({classes}, repeated(1, impl(logits).rank() - 1 - class_axis)));
  const Tensor log_probabilities = log_softmax(logits.to(computed(dtype)), class_axis);
  // A class with no probability adds nothing, even if its logit is -infinity.
  Tensor losses = -absorbing_mul(targets, log_probabilities).sum(class_axis);
  if (options.reduction == LossReduction::sum) losses = losses.sum();
  if (options.reduction == LossReduction::mean) losses = losses.mean();
  return losses.to(dtype);
}

int checked_class_axis(const Tensor& logits, const CrossEntropyOptions& options) {
  require_floating(logits, "the logits");
  const std::string_view reduction = options.reduction;
  if (reduction != "mean" && reduction != "sum" && reduction != "none")
    fail(R"(the reduction must be "mean", "sum" or "none", not "{}")", reduction);
  if (logits.dim() == 0) fail("the logits need an axis of classes, but their shape is []");
  const int axis = logits.dim() == 1 ? 0 : 1;
  if (!(options.label_smoothing >= 0 && options.label_smoothing <= 1))
    fail("label_smoothing must be from 0 to 1, not {}", options.label_smoothing);
  if (!options.weight.defined()) return axis;
  if (options.weight.shape() != Shape{logits.size(axis)})
    fail("there are {} classes, but the weight's shape is {}", logits.size(axis), options.weight.shape());
  require_floating(options.weight, "the weight");
  require_device(options.weight, logits.device());
  return axis;
}

}  // namespace

Tensor core::op_cross_entropy(const Tensor& logits, const Tensor& targets, const CrossEntropyOptions& options) {
  const int axis = checked_class_axis(logits, options);
  if (is_floating_point(targets.dtype()) && targets.shape() == logits.shape())
    return from_probabilities(logits, targets, axis, options);
  if (!is_integer(targets.dtype()))
    fail("the targets must be integers, or probabilities of shape {}; got {} of shape {}", logits.shape(),
         targets.dtype(), targets.shape());
  return from_class_numbers(logits, targets, axis, options, row_losses);
}

Tensor core::op_nll_loss(const Tensor& x, const Tensor& target, const Tensor& weight, int64_t ignore_index,
                         LossReduction reduction) {
  const CrossEntropyOptions options = {ignore_index, reduction, weight};
  const int axis = checked_class_axis(x, options);
  if (!is_integer(target.dtype())) fail<DTypeError>("the targets must be integers, not {}", target.dtype());
  return from_class_numbers(x, target, axis, options, picked_logarithms);
}

}  // namespace inlay
