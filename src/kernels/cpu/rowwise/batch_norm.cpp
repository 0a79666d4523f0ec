// Batch normalisation and its gradients, a channel at a time, so that only the first pass over it waits for memory.
#include <atomic>

#include "kernels/cpu/parallel.h"
#include "kernels/cpu/rowwise/kernels.h"
#include "kernels/cpu/rowwise/rows.h"
#include "kernels/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/rowwise/batch_norm.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/rowwise/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace inlay::kernels::cpu::HWY_NAMESPACE {
namespace {

// x - mean, as exact as if the mean had not been rounded.
struct Centring {
  HWY_INLINE explicit Centring(double mean)
      : high(splat<float>(mean)), low(splat<float>(mean - static_cast<float>(mean))) {}
  HWY_INLINE Vec<float> operator()(Vec<float> x) const { return x - high - low; }

  Vec<float> high;
  Vec<float> low;
};

// The mean of term(part, offset of the row) over a channel.
template <class Term>
HWY_INLINE double channel_mean(const Channel& channel, const Term& term) {
  double sum = 0;
  for (int64_t at = channel.first; at < channel.end; at += channel.step)
    sum += row_sum<float>(channel.pixels, [&](auto part) HWY_ATTR { return term(part, at); });
  return sum / channel.count;
}

// False if float32 cannot hold the squares.
bool normalize_channel(const Channel& channel, float* out, const float* in, float weight, float bias) {
  const auto mean_about = [&](double guess) HWY_ATTR {
    const Centring centred(guess);
    return guess + channel_mean(channel, [&](auto part, int64_t at) HWY_ATTR {
             prefetch_ahead_of(in + at + part.at, 1, channel.step * sizeof(float));
             return centred(part.load(in + at));
           });
  };
  const double mean = mean_about(mean_about(in[channel.first]));
  const Centring centred(mean);
  const double variance = channel_mean(channel, [&](auto part, int64_t at) HWY_ATTR {
    const Vec<float> deviation = centred(part.load(in + at));
    return deviation * deviation;
  });
  if (!(variance + channel.eps > 0x1p-80 && variance < 0x1p80)) return false;
  channel.stats[0] = mean;
  channel.stats[1] = variance;
  const Vec<float> scale = splat<float>(weight / std::sqrt(variance + channel.eps));
  for (int64_t at = channel.first; at < channel.end; at += channel.step) {
    for_each_vector<float>(channel.pixels, [&](auto part) HWY_ATTR {
      prefetch_ahead_of(out + at + part.at, 1, channel.step * sizeof(float));
      part.store(hn::MulAdd(centred(part.load(in + at)), scale, splat<float>(bias)), out + at);
    });
  }
  return true;
}

void gradient_of_channel(const Channel& channel, float* out, const float* grad, const float* in, float weight,
                         float& for_weight, float& for_bias) {
  const Centring centred(channel.stats[0]);
  const double scale = 1 / std::sqrt(channel.stats[1] + channel.eps);
  const double along_result = scale * channel_mean(channel, [&](auto part, int64_t at) HWY_ATTR {
                                prefetch_ahead_of(in + at + part.at, 1, channel.step * sizeof(float));
                                prefetch_ahead_of(grad + at + part.at, 1, channel.step * sizeof(float));
                                return part.load(grad + at) * centred(part.load(in + at));
                              });
  const double mean_grad = channel_mean(channel, [&](auto part, int64_t at) HWY_ATTR { return part.load(grad + at); });
  for_weight = static_cast<float>(along_result * channel.count);
  for_bias = static_cast<float>(mean_grad * channel.count);
  const Vec<float> slope = splat<float>(along_result * scale);
  for (int64_t at = channel.first; at < channel.end; at += channel.step) {
    for_each_vector<float>(channel.pixels, [&](auto part) HWY_ATTR {
      const Vec<float> rest =
          hn::NegMulAdd(centred(part.load(in + at)), slope, part.load(grad + at) - splat<float>(mean_grad));
      part.store(rest * splat<float>(weight * scale), out + at);
    });
  }
}

}  // namespace
}  // namespace inlay::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace inlay::kernels::cpu {
namespace {

HWY_EXPORT(normalize_channel);
HWY_EXPORT(gradient_of_channel);

// Calls body(channel, its number).
template <class Body>
void for_each_channel(const View& in, const View& stats, double eps, const Body& body) {
  const int64_t pixels = in.shape[2];
  const int64_t count = in.shape[0] * pixels;
  parallel_for(in.shape[1], count * 16, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const Channel channel = {.first = index * pixels,
                               .step = in.shape[1] * pixels,
                               .end = in.numel(),
                               .pixels = pixels,
                               .count = static_cast<double>(count),
                               .stats = stats.as<double>() + 2 * index,
                               .eps = eps};
      body(channel, index);
    }
  });
}

}  // namespace

bool CpuRowwise::batch_norm(const View& out, const View& stats, const View& in, const View& weight, const View& bias,
                            double eps) {
  constexpr int64_t worth_a_row = 8;
  if (in.numel() == 0 || in.shape[2] < worth_a_row) return false;
  std::atomic<bool> is_sound = true;
  const auto normalize = HWY_DYNAMIC_DISPATCH(normalize_channel);
  for_each_channel(in, stats, eps, [&](const Channel& channel, int64_t k) {
    if (!normalize(channel, out.as<float>(), in.as<float>(), weight.as<float>()[k], bias.as<float>()[k]))
      is_sound = false;
  });
  return is_sound;
}

bool CpuRowwise::batch_norm_grad(const LayerNormGrads& out, const View& grad, const View& in, const View& stats,
                                 const View& weight, double eps) {
  const auto differentiate = HWY_DYNAMIC_DISPATCH(gradient_of_channel);
  for_each_channel(in, stats, eps, [&](const Channel& channel, int64_t k) {
    differentiate(channel, out.in->as<float>(), grad.as<float>(), in.as<float>(), weight.as<float>()[k],
                  out.weight->as<float>()[k], out.bias->as<float>()[k]);
  });
  return true;
}

}  // namespace inlay::kernels::cpu
#endif
