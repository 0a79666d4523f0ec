// Cross entropy against class numbers, and its gradient.
#include <span>

#include "kernels/cpu/rowwise/kernels.h"
#include "kernels/cpu/rowwise/rows.h"
#include "kernels/cpu/targets.h"
#include "kernels/cpu/widened.h"
#include "kernels/row_statistics.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/rowwise/cross_entropy.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/rowwise/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace inlay::kernels::cpu::HWY_NAMESPACE {
namespace {

template <class T>
void loss_of_row(const CrossEntropyJob& job, int64_t row) {
  T& loss = reinterpret_cast<T*>(job.losses)[row];
  const int64_t target = job.targets[row];
  if (target == job.ignored) {
    loss = 0;
    return;
  }
  const T* logits = job.rows.row<T>(job.logits, row);
  const T largest = row_max(logits, job.rows.length);
  const auto others = static_cast<T>(sum_of_other_exps(logits, target, largest, job.rows.length));
  reinterpret_cast<ClassOdds<T>*>(job.stats)[row] = ClassOdds<T>::of(largest, logits[target], others);
  loss = ClassOdds<T>::loss(largest, logits[target], others);
}

template <class T>
void gradient_of_row(const CrossEntropyGradJob& job, int64_t row) {
  T* out = job.rows.row<T>(job.out, row);
  const int64_t target = job.targets[row];
  const T grad = reinterpret_cast<const T*>(job.grad)[row * job.grad_step];
  if (target == job.ignored || grad == 0) {
    std::fill_n(out, job.rows.length, T{});
    return;
  }
  const T* logits = job.rows.row<T>(job.logits, row);
  const ClassOdds<T> odds = reinterpret_cast<const ClassOdds<T>*>(job.stats)[row];
  const Vec<T> largest = splat<T>(odds.largest);
  const Vec<T> scale = splat<T>(grad * odds.inverse_sum);
  for_each_vector<T>(job.rows.length,
                     [=](auto part) HWY_ATTR { part.store(math::exp(part.load(logits) - largest) * scale, out); });
  out[target] = -grad * odds.miss;
}

RowFunction<CrossEntropyJob> choose_loss(bool doubles) { return doubles ? loss_of_row<double> : loss_of_row<float>; }

RowFunction<CrossEntropyGradJob> choose_gradient(bool doubles) {
  return doubles ? gradient_of_row<double> : gradient_of_row<float>;
}

}  // namespace
}  // namespace inlay::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace inlay::kernels::cpu {

HWY_EXPORT(choose_loss);
HWY_EXPORT(choose_gradient);

bool CpuRowwise::cross_entropy(const View& losses, const View& stats, const View& logits, const View& targets,
                               int64_t ignored, const Site& site) {
  const Rows rows(logits);
  for (const int64_t target : std::span(targets.as<int64_t>(), rows.count)) {
    const bool is_class = target >= 0 && target < rows.length;
    if (!is_class && target != ignored) raise({Fault::Kind::class_out_of_range, 1, target, rows.length, site});
  }
  const Widened inputs = widen_input(&logits);
  const CrossEntropyJob job{.rows = rows,
                            .losses = losses.data,
                            .stats = stats.data,
                            .logits = inputs.data(),
                            .targets = targets.as<int64_t>(),
                            .ignored = ignored};
  for_rows(job, 24, HWY_DYNAMIC_DISPATCH(choose_loss)(rows.doubles));
  return true;
}

bool CpuRowwise::cross_entropy_grad(const View& out, const View& grad, const View& logits, const View& stats,
                                    const View& targets, int64_t ignored) {
  if (out.numel() == 0) return true;
  const Widened outputs = widen_output(&out);
  const Widened inputs = widen_input(&logits);
  const CrossEntropyGradJob job{.rows = Rows(logits),
                                .out = outputs.data(),
                                .grad = grad.data,
                                .stats = stats.data,
                                .logits = inputs.data(),
                                .grad_step = grad.strides[0],
                                .targets = targets.as<int64_t>(),
                                .ignored = ignored};
  for_rows(job, 24, HWY_DYNAMIC_DISPATCH(choose_gradient)(job.rows.doubles));
  outputs.write_back();
  return true;
}

}  // namespace inlay::kernels::cpu
#endif
