// Layer normalisation and its gradients.
#include "kernels/cuda/rowwise/kernels.h"
#include "kernels/cuda/rowwise/row_group.cuh"
#include "kernels/row_statistics.h"

namespace inlay::kernels::cuda {
namespace {

// Sets the mean and its residue, and gives the variance, all in the unit of `scaling`. `share` is 1 / length.
template <class C, class Way, class AnyRow>
__device__ C measure(RowScaling<C>& scaling, const RowGroup<Way>& group, AnyRow& row, C first, C share) {
  // Measuring from the first element gives a constant row its exact mean, however large.
  scaling.mean = first * scaling.unit;
  C drift = 0;
  group.each([&](int, C x) { drift += std::fma(x, scaling.unit, -scaling.mean); }, row);
  scaling.mean += group.sum(drift) * share;

  // The residue is no larger than the spread, so taking its square from theirs costs at most one digit.
  C deviations = 0;
  C squares = 0;
  const auto add_deviation = [&](int, C x) {
    const C deviation = std::fma(x, scaling.unit, -scaling.mean);
    deviations += deviation;
    squares = std::fma(deviation, deviation, squares);
  };
  group.each(add_deviation, row);
  scaling.residue = group.sum(deviations) * share;
  return op::Maximum::apply(group.sum(squares) * share - scaling.residue * scaling.residue, C{0});
}

template <class T, class Way, class C = Computed<T>>
__global__ void normalize_rows(RowShape shape, T* out, RowScaling<C>* stats, const T* in, const T* weight,
                               const T* bias, C eps, C share) {
  const RowGroup<Way> group(shape);
  auto row = group.read(in);
  const C first = convert<C>(*group.of(in));
  RowScaling<C> scaling = {.unit = 1, .mean = 0, .residue = 0, .scale = 1};
  C variance = 0;
#pragma unroll 1
  for (bool is_last_try = false;; is_last_try = true) {
    variance = measure(scaling, group, row, first, share);
    if (is_last_try) break;
    if (group.active()) scaling.unit = RowScaling<C>::better_unit(variance + eps, first);
    // The groups of a block share its barriers, so all measure again if one must.
    if (__syncthreads_or(scaling.unit != 1) == 0) break;
  }
  scaling.scale = 1 / std::sqrt(variance + eps * scaling.unit * scaling.unit);
  if (group.leads()) stats[group.row()] = scaling;

  auto weights = group.read_shared(weight, 1);
  auto biases = group.read_shared(bias, -C{0});  // which changes no number, not even -0
  group.write(
      out, [&](int, C x, C w, C b) { return scaling.normalized(x) * w + b; }, row, weights, biases);
}

template <class T>
struct Saved {
  const T* grad;
  const T* in;
  const T* weight;
  const RowScaling<Computed<T>>* stats;
};

// `out` may be null. `live_rows` gets whether each row takes part in the gradients.
template <class T, class Way, class C = Computed<T>>
__global__ void input_grad_rows(RowShape shape, T* out, bool* live_rows, Saved<T> saved) {
  const RowGroup<Way> group(shape);
  auto grads = group.read(saved.grad);
  auto row = group.read(saved.in);
  auto weights = group.read_shared(saved.weight, 1);
  const RowScaling<C> scaling = saved.stats[group.row()];
  C offset = 0;
  C slope = 0;
  bool live = false;
  const auto add_terms = [&](int, C g, C x, C w) {
    offset += g * w;
    slope += g * w * scaling.normalized(x);
    live |= g != 0;
  };
  group.each(add_terms, grads, row, weights);
  offset = group.sum(offset) / static_cast<C>(shape.length);
  slope = group.sum(slope) / static_cast<C>(shape.length);
  live = group.any(live);
  if (group.leads()) live_rows[group.row()] = live;
  if (out == nullptr) return;
  const auto gradient = [&](int, C g, C x, C w) {
    const C centred = g * w - offset - scaling.normalized(x) * slope;
    return live ? centred * scaling.scale * scaling.unit : C{0};
  };
  group.write(out, gradient, grads, row, weights);
}

constexpr int band_rows = 16;

// A thread sums one column over one band of rows. Both results are [bands, columns].
template <class T, class C = Computed<T>>
__global__ void sum_bands(RowShape shape, Divider columns, C* weight_sums, C* bias_sums, const bool* live_rows,
                          Saved<T> saved) {
  int64_t band = thread_index();
  const int64_t column = columns.split_off(band);
  if (band * band_rows >= shape.rows) return;
  const int64_t end = (band + 1) * band_rows < shape.rows ? (band + 1) * band_rows : shape.rows;
  C weight_sum = 0;
  C bias_sum = 0;
#pragma unroll 4
  for (int64_t row = band * band_rows; row < end; ++row) {
    const int64_t position = row * shape.length + column;
    const C g = convert<C>(saved.grad[position]);
    const C product = g * saved.stats[row].normalized(convert<C>(saved.in[position]));
    weight_sum += live_rows[row] ? product : 0;
    bias_sum += g;
  }
  weight_sums[thread_index()] = weight_sum;
  bias_sums[thread_index()] = bias_sum;
}

// Adds up what sum_bands left.
void add_bands(Gpu& gpu, const View& out, void* sums, int64_t bands) {
  const int64_t shape[] = {bands, out.numel()};
  const int64_t summed[] = {1, out.numel()};
  const int64_t strides[] = {out.numel(), 1};
  gpu.reduction().sum({out.data, out.dtype, 2, summed, strides},
                      {static_cast<std::byte*>(sums), computed(out.dtype), 2, shape, strides}, 1);
}

}  // namespace

bool CudaRowwise::layer_norm(const View& out, const View& stats, const View& in, const View* weight, const View* bias,
                             double eps) {
  if (out.numel() == 0) return true;
  if (!RowShape::fits(in)) return false;
  with_rows(in, {&out, weight, bias}, [&]<class T, class Way>(T, Way, const RowShape& shape) {
    using C = Computed<T>;
    launch(gpu_, normalize_rows<T, Way, C>, shape.threads(), shape, out.as<T>(), stats.as<RowScaling<C>>(), in.as<T>(),
           data_or_null<T>(weight), data_or_null<T>(bias), static_cast<C>(eps), C{1} / static_cast<C>(shape.length));
  });
  return true;
}

bool CudaRowwise::layer_norm_grad(const LayerNormGrads& out, const View& grad, const View& in, const View& stats,
                                  const View* weight) {
  if (in.shape[in.rank - 1] == 0) return true;
  with_rows(in, {out.in, &grad, weight}, [&]<class T, class Way>(T, Way, const RowShape& shape) {
    using C = Computed<T>;
    const int64_t bands = ceil_div(shape.rows, band_rows);
    const int64_t sums = out.weight != nullptr || out.bias != nullptr ? bands * shape.length : 0;
    const Scratch<bool> live_rows(gpu_, shape.rows);
    const Scratch<C> weight_sums(gpu_, sums);
    const Scratch<C> bias_sums(gpu_, sums);
    const Saved<T> saved = {grad.as<T>(), in.as<T>(), data_or_null<T>(weight), stats.as<RowScaling<C>>()};
    launch(gpu_, input_grad_rows<T, Way, C>, shape.threads(), shape, data_or_null<T>(out.in), live_rows.data(), saved);
    launch(gpu_, sum_bands<T, C>, sums, shape, Divider::by(shape.length), weight_sums.data(), bias_sums.data(),
           live_rows.data(), saved);
    if (out.weight != nullptr) add_bands(gpu_, *out.weight, weight_sums.data(), bands);
    if (out.bias != nullptr) add_bands(gpu_, *out.bias, bias_sums.data(), bands);
  });
  return true;
}

}  // namespace inlay::kernels::cuda
