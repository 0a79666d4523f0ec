// Layer normalisation and its gradients.
#include "kernels/cpu/rowwise/kernels.h"
#include "kernels/cpu/rowwise/rows.h"
#include "kernels/cpu/targets.h"
#include "kernels/cpu/tile.h"
#include "kernels/cpu/widened.h"
#include "kernels/row_statistics.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/rowwise/layer_norm.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/rowwise/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace inlay::kernels::cpu::HWY_NAMESPACE {
namespace {

// RowScaling::normalized, on vectors. A product with the unit is exact, so fusing it changes nothing.
template <class T>
struct Normalizer {
  HWY_INLINE explicit Normalizer(const RowScaling<T>& row)
      : unit(splat<T>(row.unit)),
        mean(splat<T>(row.mean)),
        residue(splat<T>(row.residue)),
        scale(splat<T>(row.scale)) {}
  HWY_INLINE Vec<T> deviation(Vec<T> x) const { return hn::MulSub(x, unit, mean) - residue; }
  HWY_INLINE Vec<T> operator()(Vec<T> x) const { return deviation(x) * scale; }

  Vec<T> unit;
  Vec<T> mean;
  Vec<T> residue;
  Vec<T> scale;
};

// Sets the mean and its residue, and gives the variance, all in the unit of `row`.
template <class T>
double measure(RowScaling<T>& row, const T* in, int64_t length) {
  const auto count = static_cast<double>(length);
  const auto mean_deviation = [&]() HWY_ATTR {
    const Normalizer<T> so_far(row);
    return row_sum<T>(length, [=](auto part) HWY_ATTR { return so_far.deviation(part.load(in)); }) / count;
  };
  // Measuring from the first element gives a constant row its exact mean, however large.
  row.mean = in[0] * row.unit;
  row.residue = 0;
  row.mean = static_cast<T>(row.mean + mean_deviation());
  row.residue = static_cast<T>(mean_deviation());

  const Normalizer<T> centred(row);
  const double squares = row_sum<T>(length, [=](auto part) HWY_ATTR {
    prefetch_next_row(in, part, length);
    const Vec<T> deviation = centred.deviation(part.load(in));
    return deviation * deviation;
  });
  return squares / count;
}

template <class T>
RowScaling<T> scaling_of(const T* in, int64_t length, double eps) {
  RowScaling<T> row{.unit = 1, .mean = 0, .residue = 0, .scale = 1};
  double variance = measure(row, in, length);
  row.unit = RowScaling<T>::better_unit(static_cast<T>(variance + eps), in[0]);
  if (row.unit != 1) variance = measure(row, in, length);
  row.scale = static_cast<T>(1 / std::sqrt(variance + eps * row.unit * row.unit));
  return row;
}

template <class T>
void normalize_row(const LayerNormJob& job, int64_t row) {
  T* out = job.rows.row<T>(job.out, row);
  const T* in = job.rows.row<T>(job.in, row);
  const T* weight = job.rows.row<T>(job.weight, 0);
  const T* bias = job.rows.row<T>(job.bias, 0);
  const RowScaling<T> scaling = scaling_of(in, job.rows.length, job.eps);
  reinterpret_cast<RowScaling<T>*>(job.stats)[row] = scaling;
  const Normalizer<T> normalized(scaling);
  const int64_t length = job.rows.length;
  const bool bypasses_cache = job.bypasses_cache;
  for_each_vector<T>(length, [=](auto part) HWY_ATTR {
    Vec<T> y = normalized(part.load(in));
    if (weight != nullptr) y = y * part.load(weight);
    if (bias != nullptr) y = y + part.load(bias);
    if (bypasses_cache) {
      hn::Stream(y, part.d, out + part.at);
    } else {
      prefetch_next_row(out, part, length);
      part.store(y, out);
    }
  });
}

// The partial sums of the row's chunk, zeroed at its first row; null if they are not wanted.
template <class T>
T* partial_sums(const LayerNormGradJob& job, std::byte* all, int64_t row) {
  if (all == nullptr) return nullptr;
  T* sums = job.rows.row<T>(all, row / LayerNormGradJob::chunk);
  if (row % LayerNormGradJob::chunk == 0) std::fill_n(sums, job.rows.length, T{});
  return sums;
}

template <class T>
void gradient_of_row(const LayerNormGradJob& job, int64_t row) {
  const int64_t length = job.rows.length;
  T* out = job.in_grad != nullptr ? job.rows.row<T>(job.in_grad, row) : nullptr;
  T* weight_sums = partial_sums<T>(job, job.weight_sums, row);
  T* bias_sums = partial_sums<T>(job, job.bias_sums, row);
  const T* grad = job.rows.row<T>(job.grad, row);
  if (is_all_zero(grad, length)) {
    if (out != nullptr) std::fill_n(out, length, T{});
    return;
  }

  const T* in = job.rows.row<T>(job.in, row);
  const T* weight = job.rows.row<T>(job.weight, 0);
  const Normalizer<T> normalized(reinterpret_cast<const RowScaling<T>*>(job.stats)[row]);
  const auto weighted_grad = [=](auto part) HWY_ATTR {
    return weight != nullptr ? part.load(grad) * part.load(weight) : part.load(grad);
  };
  const double along_result = row_sum<T>(length, [=](auto part) HWY_ATTR {
    const Vec<T> g = part.load(grad);
    const Vec<T> y = normalized(part.load(in));
    const Vec<T> term = weighted_grad(part) * y;
    if (weight_sums != nullptr) part.store(hn::MulAdd(g, y, part.load(weight_sums)), weight_sums);
    if (bias_sums != nullptr) part.store(g + part.load(bias_sums), bias_sums);
    return term;
  });
  if (out == nullptr) return;

  const auto count = static_cast<double>(length);
  const Vec<T> slope = splat<T>(along_result / count);
  const Vec<T> offset = splat<T>(row_sum<T>(length, weighted_grad) / count);
  for_each_vector<T>(length, [=](auto part) HWY_ATTR {
    const Vec<T> centred = hn::NegMulAdd(normalized(part.load(in)), slope, weighted_grad(part) - offset);
    part.store(centred * normalized.scale * normalized.unit, out);
  });
}

RowFunction<LayerNormJob> choose_forward(bool doubles) {
  return doubles ? normalize_row<double> : normalize_row<float>;
}

RowFunction<LayerNormGradJob> choose_gradient(bool doubles) {
  return doubles ? gradient_of_row<double> : gradient_of_row<float>;
}

}  // namespace
}  // namespace inlay::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace inlay::kernels::cpu {

HWY_EXPORT(choose_forward);
HWY_EXPORT(choose_gradient);

bool CpuRowwise::layer_norm(const View& out, const View& stats, const View& in, const View* weight, const View* bias,
                            double eps) {
  if (out.numel() == 0) return true;
  const Widened outputs = widen_output(&out);
  const Widened inputs = widen_input(&in);
  const Widened weights = widen_input(weight);
  const Widened biases = widen_input(bias);
  const Rows rows(out);
  const bool has_whole_lines = reinterpret_cast<uintptr_t>(outputs.data()) % 64 == 0 && rows.length % 16 == 0;
  const Reach reach = has_whole_lines ? reach_of(out.numel() * out.width() * 3 / 2) : Reach::near;
  const LayerNormJob job{rows,           outputs.data(), stats.data, inputs.data(),
                         weights.data(), biases.data(),  eps,        reach == Reach::beyond_cache};
  const RowFunction<LayerNormJob> normalize = HWY_DYNAMIC_DISPATCH(choose_forward)(rows.doubles);
  parallel_for(rows.count, (rows.length + 16) * 16, [&](int64_t begin, int64_t end) {
    const Streaming fence(reach);
    for (int64_t row = begin; row < end; ++row) normalize(job, row);
  });
  outputs.write_back();
  return true;
}

bool CpuRowwise::layer_norm_grad(const LayerNormGrads& out, const View& grad, const View& in, const View& stats,
                                 const View* weight) {
  const Rows rows(in);
  if (rows.length == 0) return true;
  const int64_t chunks = ceil_div(rows.count, LayerNormGradJob::chunk);
  const int64_t sums_bytes = chunks * rows.length * stats.width();
  const Scratch<std::byte> weight_sums(backend(), out.weight != nullptr ? sums_bytes : 0);
  const Scratch<std::byte> bias_sums(backend(), out.bias != nullptr ? sums_bytes : 0);
  const Widened outputs = widen_output(out.in);
  const Widened grads = widen_input(&grad);
  const Widened inputs = widen_input(&in);
  const Widened weights = widen_input(weight);
  const LayerNormGradJob job{.rows = rows,
                             .in_grad = outputs.data(),
                             .weight_sums = weight_sums.data(),
                             .bias_sums = bias_sums.data(),
                             .grad = grads.data(),
                             .in = inputs.data(),
                             .stats = stats.data,
                             .weight = weights.data()};
  for_rows(job, 24, HWY_DYNAMIC_DISPATCH(choose_gradient)(rows.doubles), LayerNormGradJob::chunk);

  const auto add_chunks = [&](const View& total, std::byte* sums) {
    const int64_t sums_shape[] = {chunks, rows.length};
    const int64_t total_shape[] = {1, rows.length};
    const int64_t strides[] = {rows.length, 1};
    backend().reduction().sum({total.data, total.dtype, 2, total_shape, strides},
                              {sums, stats.dtype, 2, sums_shape, strides}, 1);
  };
  if (out.weight != nullptr) add_chunks(*out.weight, weight_sums.data());
  if (out.bias != nullptr) add_chunks(*out.bias, bias_sums.data());
  outputs.write_back();
  return true;
}

}  // namespace inlay::kernels::cpu
#endif
