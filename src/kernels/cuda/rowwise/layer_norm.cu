// Layer normalisation and its gradients.
#include "kernels/cuda/rowwise/row_team.cuh"

namespace inlay::kernels::cuda {
namespace {

template <class T, class C = Computed<T>>
__global__ void normalise_rows(RowShape shape, T* out, C* stats, const T* in, const T* weight, const T* bias, C eps) {
  const RowTeam team(shape);
  out = team.of(out), in = team.of(in);
  const auto load = [&](int64_t i) { return read(in, i); };
  const auto length = static_cast<C>(shape.length);
  C sum = 0, drift = 0, squares = 0;
  team.each(load, [&](int64_t, C x) { sum += x; });
  const C rough_mean = team.sum(sum) / length;
  team.each(load, [&](int64_t, C x) { drift += x - rough_mean, squares += (x - rough_mean) * (x - rough_mean); });
  drift = team.sum(drift) / length;  // what rounding left in the rough mean
  const C mean = rough_mean + drift, variance = op::Maximum::apply(team.sum(squares) / length - drift * drift, C{0});
  const C scale = 1 / std::sqrt(variance + eps);
  if (team.leads()) stats[2 * team.row()] = mean, stats[2 * team.row() + 1] = scale;
  team.each(load, [&](int64_t i, C x) {
    const C weighted = (x - mean) * scale * (weight != nullptr ? read(weight, i) : 1);
    out[i] = convert<T>(bias != nullptr ? weighted + read(bias, i) : weighted);
  });
}

template <class T, class C = Computed<T>>
struct Saved {
  __device__ C normalised(int64_t row, C x) const { return (x - stats[2 * row]) * stats[2 * row + 1]; }

  const T *grad, *in, *weight;
  const C* stats;
};

// `out` may be null. `live_rows` gets whether each row takes part in the gradients.
template <class T, class C = Computed<T>>
__global__ void input_grad_rows(RowShape shape, T* out, bool* live_rows, Saved<T> saved, bool absorb) {
  const RowTeam team(shape);
  const T *grad = team.of(saved.grad), *in = team.of(saved.in);
  const auto load = [&](int64_t i) {
    return GradAndValue<C>{read(grad, i), saved.normalised(team.row(), read(in, i))};
  };
  const auto weighted = [&](int64_t i, C g) { return saved.weight != nullptr ? g * read(saved.weight, i) : g; };
  C mean = 0, slope = 0;
  bool live = !absorb;
  team.each(load, [&](int64_t i, GradAndValue<C> at) {
    mean += weighted(i, at.grad), slope += weighted(i, at.grad) * at.value;
    live |= at.grad != 0;
  });
  mean = team.sum(mean) / static_cast<C>(shape.length), slope = team.sum(slope) / static_cast<C>(shape.length);
  live = team.any(live);
  if (team.leads()) live_rows[team.row()] = live;
  if (out == nullptr) return;
  out = team.of(out);
  const C scale = saved.stats[2 * team.row() + 1];
  team.each(load, [&](int64_t i, GradAndValue<C> at) {
    out[i] = convert<T>(live ? scale * (weighted(i, at.grad) - mean - at.value * slope) : C{0});
  });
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
  C weight_sum = 0, bias_sum = 0;
#pragma unroll 4
  for (int64_t row = band * band_rows; row < end; ++row) {
    const C g = read(saved.grad, row * shape.length + column);
    const C product = g * saved.normalised(row, read(saved.in, row * shape.length + column));
    weight_sum += live_rows[row] ? product : 0;
    bias_sum += g;
  }
  weight_sums[thread_index()] = weight_sum;
  bias_sums[thread_index()] = bias_sum;
}

// Adds up what sum_bands left.
void add_bands(CudaBackend& gpu, const View& out, void* sums, int64_t bands) {
  const int64_t shape[] = {bands, out.numel()}, summed[] = {1, out.numel()}, strides[] = {out.numel(), 1};
  gpu.reduce(Reduction::sum, {out.data, out.dtype, 2, summed, strides},
             {static_cast<std::byte*>(sums), computed(out.dtype), 2, shape, strides});
}

}  // namespace

void CudaBackend::layer_norm(const View& out, const View& stats, const View& in, const View* weight, const View* bias,
                             double eps) {
  const RowShape shape(in);
  with_type_of_kind<reals>(in.dtype, [&]<class T>(T) {
    using C = Computed<T>;
    launch(*this, normalise_rows<T, C>, shape.threads(), shape, out.as<T>(), stats.as<C>(), in.as<T>(),
           data_or_null<T>(weight), data_or_null<T>(bias), static_cast<C>(eps));
  });
}

void CudaBackend::layer_norm_grad(const LayerNormGrads& out, const View& grad, const View& in, const View& stats,
                                  const View* weight, bool absorb) {
  const RowShape shape(in);
  const int64_t bands = ceil_div(shape.rows, band_rows);
  const int64_t sums = out.weight != nullptr || out.bias != nullptr ? bands * shape.length : 0;
  with_type_of_kind<reals>(in.dtype, [&]<class T>(T) {
    using C = Computed<T>;
    const Scratch<bool> live_rows(*this, shape.rows);
    const Scratch<C> weight_sums(*this, sums), bias_sums(*this, sums);
    const Saved<T> saved = {grad.as<T>(), in.as<T>(), data_or_null<T>(weight), stats.as<C>()};
    launch(*this, input_grad_rows<T, C>, shape.threads(), shape, data_or_null<T>(out.in), live_rows.data(), saved,
           absorb);
    launch(*this, sum_bands<T, C>, sums, shape, Divider::by(shape.length), weight_sums.data(), bias_sums.data(),
           live_rows.data(), saved);
    if (out.weight != nullptr) add_bands(*this, *out.weight, weight_sums.data(), bands);
    if (out.bias != nullptr) add_bands(*this, *out.bias, bias_sums.data(), bands);
  });
}

}  // namespace inlay::kernels::cuda
