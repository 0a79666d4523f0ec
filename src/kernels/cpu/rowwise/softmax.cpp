// Softmax in its three forms.
#include "kernels/cpu/rowwise/kernels.h"
#include "kernels/cpu/rowwise/rows.h"
#include "kernels/cpu/targets.h"
#include "kernels/cpu/widened.h"
#include "kernels/row_statistics.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/rowwise/softmax.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/rowwise/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace inlay::kernels::cpu::HWY_NAMESPACE {
namespace {

template <class T>
HWY_NOINLINE void fill_masked(T* out, const T* in, const uint8_t* __restrict mask, int64_t step, T value,
                              int64_t length) {
  if (step != 1) {
    for (int64_t i = 0; i < length; ++i) out[i] = mask[i * step] != 0 ? value : in[i];
    return;
  }
  for (int64_t i = 0; i < length; ++i) {
    const T kept = in[i];  // read either way, so that the loop has no branch
    out[i] = mask[i] != 0 ? value : kept;
  }
}

// See Note [Nearly certain].
template <class T>
void log_softmax_row(const SoftmaxJob& job, int64_t row) {
  const int64_t length = job.rows.length;
  T* out = job.rows.row<T>(job.out, row);
  const T* in = job.rows.row<T>(job.in, row);
  const T largest = row_max(in, length);
  const int64_t top = find_first(in, length, [=](Vec<T> x) HWY_ATTR { return x == splat<T>(largest); });
  const bool has_top = top < length && std::isfinite(largest);
  const Vec<T> log_sum = splat<T>(has_top ? std::log1p(sum_of_other_exps(in, top, largest, length)) : NAN);
  for_each_vector<T>(length, [=](auto part) HWY_ATTR { part.store(part.load(in) - splat<T>(largest) - log_sum, out); });
}

template <class T>
void softmax_row(const SoftmaxJob& job, int64_t row) {
  const int64_t length = job.rows.length;
  T* out = job.rows.row<T>(job.out, row);
  const T* in = job.rows.row<T>(job.in, row);
  const uint8_t* mask = nullptr;
  if (job.mask != nullptr) {
    int64_t offset[2];
    job.mask_rows.offsets(row, offset);
    mask = job.mask + offset[1];
    fill_masked<T>(out, in, mask, job.mask_step, -INFINITY, length);
    in = out;
  }
  T largest = row_max(in, length);
  if (mask != nullptr && largest == -INFINITY) largest = 0;
  const double sum = sum_of_exps(out, in, largest, length);
  const Vec<T> scale = splat<T>(sum == 0 ? 0 : 1 / sum);
  for_each_vector<T>(length, [=](auto part) HWY_ATTR { part.store(part.load(out) * scale, out); });
  if (mask != nullptr && std::isnan(sum)) fill_masked<T>(out, out, mask, job.mask_step, 0, length);
}

// This and the next follow Note [Nearly certain].
template <class T>
void log_softmax_grad(T* out, const T* grad, const T* result, int64_t length) {
  const auto is_dominant = [](Vec<T> y) HWY_ATTR { return y > splat<T>(dominant_log_probability); };
  const int64_t top = find_first(result, length, is_dominant);
  const double others = row_sum<T>(
      length, [=](auto part) HWY_ATTR { return hn::IfThenZeroElse(is_dominant(part.load(result)), part.load(grad)); });
  const double sum = top < length ? others + grad[top] : others;
  for_each_vector<T>(length, [=](auto part) HWY_ATTR {
    part.store(hn::NegMulAdd(math::exp(part.load(result)), splat<T>(sum), part.load(grad)), out);
  });
  if (top < length) out[top] = static_cast<T>(-std::expm1(result[top]) * sum - others);
}

template <class T>
void softmax_grad(T* out, const T* grad, const T* result, int64_t length, bool masked) {
  const Vec<T> left_out = splat<T>(masked ? 0 : -1);  // no result is negative
  const auto weighted = [=](auto part, Vec<T> value) HWY_ATTR {
    const Vec<T> y = part.load(result);
    return hn::IfThenZeroElse(y == left_out, y * value);
  };
  const Vec<T> mean = splat<T>(row_sum<T>(length, [=](auto part) HWY_ATTR { return weighted(part, part.load(grad)); }));
  const Vec<T> residue =
      splat<T>(row_sum<T>(length, [=](auto part) HWY_ATTR { return weighted(part, part.load(grad) - mean); }));
  for_each_vector<T>(length,
                     [=](auto part) HWY_ATTR { part.store(weighted(part, part.load(grad) - mean - residue), out); });
}

template <class T>
void softmax_grad_row(const SoftmaxGradJob& job, int64_t row) {
  const int64_t length = job.rows.length;
  T* out = job.rows.row<T>(job.out, row);
  const T* grad = job.rows.row<T>(job.grad, row);
  const T* result = job.rows.row<T>(job.result, row);
  if (is_all_zero(grad, length)) {
    std::fill_n(out, length, T{});
  } else if (job.kind == Softmax::log) {
    log_softmax_grad(out, grad, result, length);
  } else {
    softmax_grad(out, grad, result, length, job.kind == Softmax::masked);
  }
}

RowFunction<SoftmaxJob> choose_softmax(const SoftmaxJob& job) {
  if (job.kind == Softmax::log) return job.rows.doubles ? log_softmax_row<double> : log_softmax_row<float>;
  return job.rows.doubles ? softmax_row<double> : softmax_row<float>;
}

RowFunction<SoftmaxGradJob> choose_softmax_grad(const SoftmaxGradJob& job) {
  return job.rows.doubles ? softmax_grad_row<double> : softmax_grad_row<float>;
}

}  // namespace
}  // namespace inlay::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace inlay::kernels::cpu {

HWY_EXPORT(choose_softmax);
HWY_EXPORT(choose_softmax_grad);

bool CpuRowwise::softmax(Softmax kind, const View& out, const View& in, const View* mask) {
  if (out.numel() == 0) return true;
  const Widened results = widen_output(&out);
  const Widened inputs = widen_input(&in);
  SoftmaxJob job{Rows(out), kind, results.data(), inputs.data()};
  if (mask != nullptr) {
    const View out_rows = out.axes(0, std::max(out.rank - 1, 0));
    const View mask_rows = mask->axes(0, std::max(mask->rank - 1, 0));
    job.mask = mask->as<uint8_t>();
    job.mask_step = mask->broadcast_stride(1);
    job.mask_rows = plan_loop<2>({&out_rows, &mask_rows}, Order::logical);
  }
  for_rows(job, 32, HWY_DYNAMIC_DISPATCH(choose_softmax)(job));
  results.write_back();
  return true;
}

bool CpuRowwise::softmax_grad(Softmax kind, const View& out, const View& grad, const View& result) {
  if (out.numel() == 0) return true;
  const SoftmaxGradJob job{Rows(out), kind, out.data, grad.data, result.data};
  for_rows(job, 16, HWY_DYNAMIC_DISPATCH(choose_softmax_grad)(job));
  return true;
}

}  // namespace inlay::kernels::cpu
#endif
