// Pooling. The composition pools one side after another.
#include <cmath>

#include "ops/declarations.h"
#include "ops/indexed/gather_and_scatter.h"
#include "ops/reduction/scaling.h"
#include "ops/rowwise/rows.h"
#include "ops/windows/sides.h"
#include "ops/windows/windows.h"
#include "tensor/dry_run.h"

namespace inlay {

using namespace core;
using kernels::Stretch;
using kernels::Stretches;

namespace {

// Axes count from the end here. This gives a tensor whose last axis lines up with that axis of x.
Tensor lined_up(const Tensor& t, int axis, const Tensor& x) {
  return t.reshape(joined(t.shape(), repeated(1, -axis - 1))).to(x.device());
}

// Evenly spaced windows along one axis.
class Windows {
 public:
  Windows(int axis, int64_t length, const Slide& slide, bool ceil_mode) : axis_(axis), length_(length), slide_(slide) {
    const int64_t padded = length + 2 * slide.before;
    const bool has_short_one =
        ceil_mode && (padded - slide.span()) % slide.stride != 0 && slide.span() - padded < slide.stride;
    count_ =
        has_short_one ? (padded - slide.span() + slide.stride - 1) / slide.stride + 1 : windows_along(slide, padded);
    if (ceil_mode && (count_ - 1) * slide.stride >= length + slide.before)
      --count_;  // none starts in the padding after
  }

  int64_t count() const { return count_; }
  // Only dilation can step over a whole side.
  bool has_empty_one() const {
    return slide_.dilation > 1 && !is_dry_run() && (firsts() >= length_).any().item<bool>();
  }

  Tensor largest(const Tensor& x) const {
    const Scalar lowest = is_floating_point(x.dtype()) ? Scalar(-INFINITY) : Scalar(range_of(x.dtype()).low);
    const Tensor taps = unfolded(x.detach(), lowest).argmax(-1);
    // Padding wins only a tie, which the first place inside would have won.
    const Tensor places = (lined_up(starts(), axis_, x) + taps * slide_.dilation).maximum(lined_up(firsts(), axis_, x));
    const Tensor out = x.gather(axis_, places.clamp_max(length_ - 1));
    return has_empty_one() ? out.masked_fill(places >= length_, lowest) : out;
  }

  Tensor sums(const Tensor& x, const Preparing& prepared) const {
    // A few taps are added as one fused statement, which spares a wider copy of the image.
    constexpr int64_t most_added = 7;
    if (slide_.taps > most_added) return unfolded(prepared(x), 0).sum(-1);
    const Tensor taps = unfolded(x, 0);
    Tensor sum = prepared(taps.select(-1, 0));
    for (int64_t tap = 1; tap < slide_.taps; ++tap) sum = std::move(sum) + prepared(taps.select(-1, tap));
    return sum;
  }
  Tensor sizes(bool counts_padding, const Tensor& x) const {
    const Tensor ends = (starts() + slide_.taps).clamp_max(length_ + (counts_padding ? slide_.before : 0));
    return lined_up(ends - (counts_padding ? starts() : firsts()), axis_, x);
  }

  // Only with no dilation.
  std::vector<Stretch> stretches(bool counts_padding) const {
    std::vector<Stretch> all(count_);
    for (int64_t window = 0; window < count_; ++window) {
      const int64_t start = window * slide_.stride - slide_.before;
      const int64_t first = std::max<int64_t>(start, 0);
      const int64_t end = std::min(start + slide_.taps, length_);
      const int64_t with_padding = std::min(start + slide_.taps, length_ + slide_.before) - start;
      all[window] = {first, end, counts_padding ? with_padding : end - first};
    }
    return all;
  }

 private:
  Tensor starts() const { return arange(count_) * slide_.stride - slide_.before; }
  // Past any padding.
  Tensor firsts() const { return starts().maximum(starts().remainder(slide_.dilation)); }

  // A view of the padded tensor, with the taps as a new last axis.
  Tensor unfolded(const Tensor& x, const Scalar& padding) const {
    std::vector<int64_t> sizes(-2 * (axis_ + 1), 0);
    sizes.push_back(slide_.before);
    sizes.push_back(std::max<int64_t>(0, (count_ - 1) * slide_.stride + slide_.span() - slide_.before - length_));
    const bool is_padded = sizes.back() > 0 || slide_.before > 0;
    const Tensor spans =
        (is_padded ? nn::pad(x, sizes, "constant", padding) : x).unfold(axis_, slide_.span(), slide_.stride);
    return spans.narrow(axis_ - 1, 0, count_).unfold(-1, 1, slide_.dilation).squeeze(-1);
  }

  int axis_;
  int64_t length_;
  Slide slide_;
  int64_t count_;
};

void require_sides(const Tensor& x, int sides) {
  require_images(x, sides);
  if (product(subshape(x.shape(), impl(x).rank() - sides, impl(x).rank())) == 0)
    fail("an image of shape {} is empty", x.shape());
}

bool suits_kernels(const Tensor& x) {
  return computed(x.dtype()) == float32 && traits_of(x).has_windows && x.numel() > 0;
}

// The kernel has no gradient rule, where the composition needs none.
bool suits_mean_kernel(const Tensor& x) {
  const bool is_recorded = thread_state.grad && x.requires_grad();
  return x.dtype() == float32 && suits_kernels(x) && !has_proxy(x) && !is_recorded;
}

// From the stretches of each of the last sides.
template <class OfSide>
Stretches stretches_of(int sides, const OfSide& of_side) {
  Stretches all;
  for (int side = -sides; side < 0; ++side) all[image_sides + side] = of_side(sides + side);
  for (int side = 0; side < image_sides - sides; ++side) all[side] = {{0, 1, 1}};
  return all;
}

// As a kernel's result has it.
Shape pooled_shape(const Tensor& volumes, const Shape& counts) {
  return splice(volumes.shape(), 2, image_sides, padded_to(counts, image_sides));
}

// Each is undefined if the kernel declines. This one calls kernel(kernels, out, places, in).
template <class Kernel>
Tensor largest_by_kernel(const Tensor& x, const Shape& counts, const Kernel& kernel) {
  const Tensor in = as_volumes(widened(x), rank_of(counts));
  const Shape shape = pooled_shape(in, counts);
  const Shape flat = {shape[0], shape[1], product(counts)};
  const Tensor out = allocate(flat, float32, in.device());
  const Tensor places = allocate(flat, int64, in.device());
  if (!kernel(impl(in).backend().windows(), view_of(out.reshape(shape)), view_of(places).as<int64_t>(), RowMajor(in)))
    return {};
  record_as_gathered(out, in.flatten(2), 2, places);
  return like_input(out.reshape(shape), x, rank_of(counts)).to(x.dtype());
}

Tensor largest_of_each(const Tensor& x, const Shape& counts, const Stretches& stretches) {
  return largest_by_kernel(x, counts,
                           [&](kernels::WindowKernels& windows, const kernels::View& out, int64_t* places,
                               const kernels::View& in) { return windows.max_of_windows(out, places, in, stretches); });
}

Tensor mean_of_each(const Tensor& x, const Shape& counts, const Stretches& stretches) {
  const Tensor in = as_volumes(x, rank_of(counts));
  const Tensor out = allocate(pooled_shape(in, counts), float32, in.device());
  if (!impl(in).backend().windows().mean_of_windows(view_of(out), RowMajor(in), stretches)) return {};
  return like_input(out, x, rank_of(counts));
}

class Pool {
 public:
  Pool(int sides, const Tensor& x, const nn::Sides& window, const nn::Sides& stride, const nn::Sides& padding,
       const nn::Sides& dilation, bool ceil_mode)
      : sides_(sides), x_(x) {
    require_sides(x, sides);
    const Shape taps = each_side("window", window, sides, 1);
    const Shape strides = stride.empty() ? taps : each_side("stride", stride, sides, 1);
    const Shape widths = each_side("padding", padding, sides, 0);
    const Shape dilations = each_side("dilation", dilation, sides, 1);
    for (int side = 0; side < sides; ++side) {
      const Slide slide = {taps[side], strides[side], dilations[side], widths[side]};
      if (slide.before > slide.span() / 2)
        fail("a padding of {} is more than half of the {} that the window spans", slide.before, slide.span());
      windows_.emplace_back(side - sides, x.size(side - sides), slide, ceil_mode);
      window_[image_sides - sides + side] = slide;
    }
  }

  Tensor largest() const {
    require_ordered(x_);
    // Only a gradient needs the places of the largest, which take twice as many bytes as the result.
    if (sides_ == 1 && !x_.requires_grad() && are_side_by_side())
      return x_.unflatten(-1, {windows_[0].count(), window_.back().taps}).amax(-1);
    if (Tensor out = largest_if_a_kernel_fits(); out.defined()) return out;
    Tensor out = x_;
    for (int side = sides_ - 1; side >= 0; --side) out = windows_[side].largest(out);
    return out;
  }

  Tensor mean(bool counts_padding, std::optional<int64_t> divisor) const {
    if (divisor == 0) fail("the divisor cannot be 0");
    // The composition works in vectors, and so is slower only where its many steps take longer than the work.
    constexpr int64_t small_batch = 8192;
    if (!divisor && x_.numel() <= small_batch && suits_mean_kernel(x_)) {
      if (Tensor out = mean_of_each(x_, window_counts(), stretches(counts_padding)); out.defined()) return out;
    }
    Tensor counts = full({}, divisor.value_or(1));
    for (int side = 0; side < sides_ && !divisor; ++side) counts = counts * windows_[side].sizes(counts_padding, x_);
    const auto sums = [&](const Preparing& prepared) {
      Tensor out = windows_[0].sums(x_, prepared);
      for (int side = 1; side < sides_; ++side) out = windows_[side].sums(out, std::identity());
      return out;
    };
    return careful_mean(x_.dtype(), sums, counts, "trunc");
  }

 private:
  Shape window_counts() const {
    Shape counts;
    for (const Windows& along : windows_) counts.push_back(along.count());
    return counts;
  }
  Stretches stretches(bool counts_padding) const {
    return stretches_of(sides_, [&](int side) { return windows_[side].stretches(counts_padding); });
  }

  // Whether the windows of the last side take each element once.
  bool are_side_by_side() const {
    const Slide& slide = window_.back();
    const bool are_plain = slide.stride == slide.taps && slide.dilation == 1 && slide.before == 0;
    return are_plain && windows_.back().count() * slide.taps == x_.size(-1);
  }

  // Undefined if there is none for these arguments.
  Tensor largest_if_a_kernel_fits() const {
    if (!suits_kernels(x_) || std::ranges::any_of(windows_, &Windows::has_empty_one)) return {};
    // The kernel for slides works in vectors along a line of windows.
    const bool has_short_lines = windows_.back().count() < std::min<int64_t>(window_.back().taps, 8);
    const bool is_dilated = std::ranges::any_of(window_, [](const Slide& slide) { return slide.dilation > 1; });
    if (has_short_lines && !is_dilated) return largest_of_each(x_, window_counts(), stretches(false));
    return largest_by_kernel(x_, window_counts(),
                             [&](kernels::WindowKernels& windows, const kernels::View& out, int64_t* places,
                                 const kernels::View& in) { return windows.max_pool(out, places, in, window_); });
  }

  int sides_;
  const Tensor& x_;
  std::vector<Windows> windows_;
  kernels::Slides window_ = {};
};

// So many windows that cover one axis, as evenly as they can.
class AdaptedWindows {
 public:
  AdaptedWindows(int axis, int64_t length, int64_t count) : axis_(axis), length_(length), count_(count) {}

  Tensor largest(const Tensor& x) const { return unfolded(x).max(axis_).values; }
  Tensor sums(const Tensor& x) const {
    if (are_even()) return unfolded(x).sum(axis_);
    return unfolded(x).where(lined_up(places() < ends().unsqueeze(1), axis_, x), 0).sum(axis_);
  }
  Tensor sizes(const Tensor& x) const {
    return are_even() ? full({}, length_ / count_) : lined_up(ends() - firsts(), axis_, x);
  }
  std::vector<Stretch> stretches() const {
    std::vector<Stretch> all(count_);
    for (int64_t window = 0; window < count_; ++window) {
      const int64_t first = window * length_ / count_;
      const int64_t end = ((window + 1) * length_ + count_ - 1) / count_;
      all[window] = {first, end, end - first};
    }
    return all;
  }

 private:
  bool are_even() const { return length_ % count_ == 0; }
  Tensor firsts() const { return (arange(count_) * length_).floor_divide(count_); }
  Tensor ends() const { return (arange(1, count_ + 1) * length_ + count_ - 1).floor_divide(count_); }
  Tensor places() const { return firsts().unsqueeze(1) + arange(length_ / count_ + 2); }

  // With the axis as two: the windows and their taps. A short window takes its last place again.
  Tensor unfolded(const Tensor& x) const {
    if (are_even()) return x.unflatten(axis_, {count_, length_ / count_});
    const Tensor inside = places().minimum(ends().unsqueeze(1) - 1);
    return x.index_select(axis_, inside.flatten()).unflatten(axis_, inside.shape());
  }

  int axis_;
  int64_t length_;
  int64_t count_;
};

}  // namespace

Tensor core::max_pool(int sides, const Tensor& x, const nn::Sides& window, const nn::Sides& stride,
                      const nn::Sides& padding, const nn::Sides& dilation, bool ceil_mode) {
  return Pool(sides, x, window, stride, padding, dilation, ceil_mode).largest();
}

Tensor core::avg_pool(int sides, const Tensor& x, const nn::Sides& window, const nn::Sides& stride,
                      const nn::Sides& padding, bool ceil_mode, bool count_include_pad,
                      std::optional<int64_t> divisor) {
  return Pool(sides, x, window, stride, padding, 1, ceil_mode).mean(count_include_pad, divisor);
}

Tensor core::adaptive_pool(int sides, const Tensor& x, const nn::Sides& size, Taking taking) {
  require_sides(x, sides);
  require_floating(x, "the input");
  const Shape counts = each_side("size", size, sides, 0);
  if (taking == Taking::mean && counts == repeated(1, sides)) return x.mean(subshape({-3, -2, -1}, 3 - sides, 3), true);
  if (product(counts) == 0)
    return x.flatten().narrow(0, 0, 0).reshape(splice(x.shape(), impl(x).rank() - sides, sides, counts)).clone();
  Shape sizes_of_windows;
  for (int axis = -sides; axis < 0; ++axis) {
    if (x.size(axis) % counts[axis] == 0) sizes_of_windows.push_back(x.size(axis) / counts[axis]);
  }
  const bool has_a_kernel = taking == Taking::largest && sides > 1 && suits_kernels(x);
  if (has_a_kernel && rank_of(sizes_of_windows) == sides) return max_pool(sides, x, sizes_of_windows, {}, 0, 1, false);
  std::vector<AdaptedWindows> windows;
  for (int axis = -1; axis >= -sides; --axis) windows.emplace_back(axis, x.size(axis), counts[axis]);
  const bool has_long_lines = x.size(-1) / counts[-1] >= 128;  // which the composition takes in vectors
  if (!has_long_lines && (taking == Taking::largest ? has_a_kernel : suits_mean_kernel(x))) {
    const Stretches stretches = stretches_of(sides, [&](int side) { return windows[sides - 1 - side].stretches(); });
    Tensor out = has_a_kernel ? largest_of_each(x, counts, stretches) : mean_of_each(x, counts, stretches);
    if (out.defined()) return out;
  }
  if (taking == Taking::largest) {
    Tensor out = widened(x);
    for (const AdaptedWindows& along : windows) out = along.largest(out);
    return out.to(x.dtype());
  }
  Tensor sizes = full({}, 1);
  for (const AdaptedWindows& along : windows) sizes = sizes * along.sizes(x);
  const auto sums = [&](const Preparing& prepared) {
    Tensor out = prepared(x);
    for (const AdaptedWindows& along : windows) out = along.sums(out);
    return out;
  };
  return careful_mean(x.dtype(), sums, sizes);
}

}  // namespace inlay
