// Pooling. The composition pools one side after another.
#include <cmath>

#include "inlay/creation.h"
#include "ops/indexed/gather_and_scatter.h"
#include "ops/rowwise/rows.h"
#include "ops/windows/sides.h"

namespace inlay::nn {

using namespace core;

namespace {

// The places along one side that each window takes.
class Places {
 public:
  // From `first` to before `end`, as far as they lie in a side of that length.
  void add(int64_t first, int64_t end, int64_t step, int64_t length) {
    if (first < 0) first += (step - 1 - first) / step * step;
    end = std::min(end, length);
    const int64_t count = first < end ? (end - first + step - 1) / step : 0;
    firsts_.push_back(count > 0 ? first : 0);
    counts_.push_back(count);
    step_ = step;
  }

  const std::vector<int64_t>& counts() const { return counts_; }
  bool has_empty_window() const { return std::ranges::count(counts_, 0) > 0; }

  // The axis counts from the end.
  Tensor largest(const Tensor& x, int axis) const {
    const Tensor out = windows_of(x, axis).max(axis).values;
    if (!has_empty_window()) return out;
    const Scalar lowest = is_floating_point(x.dtype()) ? Scalar(-INFINITY) : Scalar(range_of(x.dtype()).low);
    return out.masked_fill(along(tensor(counts_) == 0, axis, x), lowest);
  }
  Tensor sums(const Tensor& x, int axis) const {
    return inlay::where(along(is_taken(), axis, x), windows_of(x, axis), 0).sum(axis);
  }

  // A tensor whose last axis is to line up with that axis of x.
  static Tensor along(const Tensor& t, int axis, const Tensor& x) {
    return t.reshape(joined(t.shape(), repeated(1, -axis - 1))).to(x.device());
  }

 private:
  Tensor taps() const { return arange(std::max<int64_t>(1, std::ranges::max(counts_))); }
  Tensor is_taken() const { return taps() < tensor(counts_).unsqueeze(1); }
  // The axis becomes [windows, taps]. A short window takes its first place again.
  Tensor windows_of(const Tensor& x, int axis) const {
    const Tensor places = tensor(firsts_).unsqueeze(1) + taps() * step_ * is_taken();
    return x.index_select(axis, places.flatten()).unflatten(axis, places.shape());
  }

  std::vector<int64_t> firsts_;
  std::vector<int64_t> counts_;
  int64_t step_ = 1;
};

void require_sides(const Tensor& x, int sides) {
  require_images(x, sides);
  if (product(subshape(x.shape(), impl(x).rank() - sides, impl(x).rank())) == 0)
    fail("an image of shape {} is empty", x.shape());
}

class Pool {
 public:
  Pool(int sides, const Tensor& x, const Sides& window, const Sides& stride, const Sides& padding,
       const Sides& dilation, bool ceil_mode)
      : sides_(sides), x_(x), places_(sides) {
    require_sides(x, sides);
    const Shape taps = each_side("window", window, sides, 1);
    const Shape strides = stride.empty() ? taps : each_side("stride", stride, sides, 1);
    const Shape widths = each_side("padding", padding, sides, 0);
    const Shape dilations = each_side("dilation", dilation, sides, 1);
    for (int side = 0; side < sides; ++side) {
      const Slide slide = {taps[side], strides[side], dilations[side], widths[side]};
      if (slide.before > slide.span() / 2) fail("the padding, {}, must be at most half the window, {}", widths, taps);
      const int64_t length = x.size(side - sides);
      int64_t count = windows_along(slide, length + 2 * slide.before + (ceil_mode ? slide.stride - 1 : 0));
      if (ceil_mode && (count - 1) * slide.stride >= length + slide.before)
        --count;  // none starts in the padding after
      for (int64_t k = 0; k < count; ++k) {
        const int64_t first = k * slide.stride - slide.before;
        places_[side].add(first, first + slide.span(), slide.dilation, length);
      }
      window_[image_sides - sides + side] = slide;
    }
  }

  Tensor largest() const {
    require_ordered(x_);
    if (Tensor out = largest_by_kernel(); out.defined()) return out;
    Tensor out = x_;
    for (int side = sides_ - 1; side >= 0; --side) out = places_[side].largest(out, side - sides_);
    return out;
  }

  Tensor mean(bool counts_padding, std::optional<int64_t> divisor) const {
    if (divisor == 0) fail("the divisor cannot be 0");
    Tensor sums = widened(x_);
    Tensor counts = full({}, divisor.value_or(1));
    for (int side = 0; side < sides_; ++side) {
      sums = places_[side].sums(sums, side - sides_);
      if (!divisor) counts = counts * Places::along(counts_along(side, counts_padding), side - sides_, x_);
    }
    return (is_differentiable(x_.dtype()) ? sums / counts : sums.div(counts, "trunc")).to(x_.dtype());
  }

 private:
  Tensor counts_along(int side, bool counts_padding) const {
    const std::vector<int64_t>& inside = places_[side].counts();
    if (!counts_padding) return tensor(inside);
    const Slide& slide = window_[image_sides - sides_ + side];
    return (x_.size(side - sides_) + 2 * slide.before - arange(std::ssize(inside)) * slide.stride)
        .clamp_max(slide.taps);
  }

  // Undefined if there is none for these arguments.
  Tensor largest_by_kernel() const {
    const bool suits = computed(x_.dtype()) == float32 && is_cpu(x_.device()) && x_.numel() > 0;
    if (!suits || std::ranges::any_of(places_, &Places::has_empty_window)) return {};
    const Tensor in = as_volumes(widened(x_), sides_);
    Shape shape = in.shape();
    for (int side = 0; side < sides_; ++side) shape[side - sides_] = std::ssize(places_[side].counts());
    const Shape flat = {shape[0], shape[1], product(subshape(shape, 2, 5))};
    const Tensor out = allocate(flat, float32, in.device());
    const Tensor places = allocate(flat, int64, in.device());
    if (!impl(in).backend().windows().max_pool(view_of(out.reshape(shape)), view_of(places).as<int64_t>(), RowMajor(in),
                                               window_))
      return {};
    record_as_gathered(out, in.flatten(2), 2, places);
    return like_input(out.reshape(shape), x_, sides_).to(x_.dtype());
  }

  int sides_;
  const Tensor& x_;
  std::vector<Places> places_;
  kernels::Slides window_ = {};
};

enum class Taking { mean, largest };

Tensor adapted_along(const Tensor& x, int axis, int64_t count, Taking taking) {
  const int64_t length = x.size(axis);
  if (count == 0) return x.narrow(axis, 0, 0).clone();
  if (length % count == 0) {
    const Tensor windows = x.unflatten(axis, {count, length / count});
    return taking == Taking::mean ? windows.mean(axis) : windows.max(axis).values;
  }
  Places places;
  for (int64_t k = 0; k < count; ++k) places.add(k * length / count, ((k + 1) * length + count - 1) / count, 1, length);
  if (taking == Taking::largest) return places.largest(x, axis);
  return places.sums(x, axis) / Places::along(tensor(places.counts()), axis, x);
}

Tensor adapted(const Tensor& x, int sides, const Sides& size, Taking taking) {
  require_sides(x, sides);
  require_floating(x, "the input");
  const Shape counts = each_side("size", size, sides, 0);
  if (taking == Taking::mean && counts == repeated(1, sides)) return x.mean(subshape({-3, -2, -1}, 3 - sides, 3), true);
  Tensor out = widened(x);
  for (int axis = -1; axis >= -sides; --axis) out = adapted_along(out, axis, counts[axis], taking);
  return out.to(x.dtype());
}

}  // namespace

Tensor max_pool1d(const Tensor& x, const Sides& window, const Sides& stride, const Sides& padding,
                  const Sides& dilation, bool ceil_mode, Caller caller) {
  return composed("max_pool1d", caller, {&x},
                  [&] { return Pool(1, x, window, stride, padding, dilation, ceil_mode).largest(); });
}

Tensor max_pool2d(const Tensor& x, const Sides& window, const Sides& stride, const Sides& padding,
                  const Sides& dilation, bool ceil_mode, Caller caller) {
  return composed("max_pool2d", caller, {&x},
                  [&] { return Pool(2, x, window, stride, padding, dilation, ceil_mode).largest(); });
}

Tensor max_pool3d(const Tensor& x, const Sides& window, const Sides& stride, const Sides& padding,
                  const Sides& dilation, bool ceil_mode, Caller caller) {
  return composed("max_pool3d", caller, {&x},
                  [&] { return Pool(3, x, window, stride, padding, dilation, ceil_mode).largest(); });
}

Tensor avg_pool1d(const Tensor& x, const Sides& window, const Sides& stride, const Sides& padding, bool ceil_mode,
                  bool count_include_pad, Caller caller) {
  return composed("avg_pool1d", caller, {&x},
                  [&] { return Pool(1, x, window, stride, padding, 1, ceil_mode).mean(count_include_pad, {}); });
}

Tensor avg_pool2d(const Tensor& x, const Sides& window, const Sides& stride, const Sides& padding, bool ceil_mode,
                  bool count_include_pad, std::optional<int64_t> divisor, Caller caller) {
  return composed("avg_pool2d", caller, {&x},
                  [&] { return Pool(2, x, window, stride, padding, 1, ceil_mode).mean(count_include_pad, divisor); });
}

Tensor avg_pool3d(const Tensor& x, const Sides& window, const Sides& stride, const Sides& padding, bool ceil_mode,
                  bool count_include_pad, std::optional<int64_t> divisor, Caller caller) {
  return composed("avg_pool3d", caller, {&x},
                  [&] { return Pool(3, x, window, stride, padding, 1, ceil_mode).mean(count_include_pad, divisor); });
}

Tensor adaptive_avg_pool1d(const Tensor& x, const Sides& size, Caller caller) {
  return composed("adaptive_avg_pool1d", caller, {&x}, [&] { return adapted(x, 1, size, Taking::mean); });
}

Tensor adaptive_avg_pool2d(const Tensor& x, const Sides& size, Caller caller) {
  return composed("adaptive_avg_pool2d", caller, {&x}, [&] { return adapted(x, 2, size, Taking::mean); });
}

Tensor adaptive_avg_pool3d(const Tensor& x, const Sides& size, Caller caller) {
  return composed("adaptive_avg_pool3d", caller, {&x}, [&] { return adapted(x, 3, size, Taking::mean); });
}

Tensor adaptive_max_pool1d(const Tensor& x, const Sides& size, Caller caller) {
  return composed("adaptive_max_pool1d", caller, {&x}, [&] { return adapted(x, 1, size, Taking::largest); });
}

Tensor adaptive_max_pool2d(const Tensor& x, const Sides& size, Caller caller) {
  return composed("adaptive_max_pool2d", caller, {&x}, [&] { return adapted(x, 2, size, Taking::largest); });
}

Tensor adaptive_max_pool3d(const Tensor& x, const Sides& size, Caller caller) {
  return composed("adaptive_max_pool3d", caller, {&x}, [&] { return adapted(x, 3, size, Taking::largest); });
}

}  // namespace inlay::nn
