// Resizing, one side after another.
#include <cmath>

#include "ops/declarations.h"
#include "ops/windows/sides.h"

namespace inlay {

using namespace core;

namespace {

class Resizing {
 public:
  // `factor` is what was asked for, or 0 if a size was.
  Resizing(const Tensor& x, int axis, int64_t count, double factor)
      : x_(x),
        axis_(axis),
        length_(x.size(axis)),
        count_(count),
        factor_(factor),
        step_(factor > 0 ? 1 / factor : static_cast<double>(length_) / static_cast<double>(count)) {}

  Tensor nearest(bool by_centres) const {
    const double offset = by_centres ? 0.5 : 0;
    // In float32, as PyTorch has it, which decides where a pixel lies on a boundary. On a long side that would miss.
    constexpr int64_t longest_in_float32 = 1 << 16;
    if (std::max(length_, count_) <= longest_in_float32)
      return at(((arange(count_, {float32}) + offset) * step_).floor());
    const Tensor pixels = arange(count_, {float64}) + offset;
    return at((factor_ > 0 ? pixels / factor_ : pixels * length_ / count_).floor());
  }

  Tensor linear(bool aligns_corners) const {
    if (count_ == length_) return x_.clone();  // whatever the factor, as in PyTorch
    const Tensor places = sources(aligns_corners).clamp_min(0);
    return at(places.floor()).lerp(at(places.floor() + 1), lined_up(places.frac()));
  }

  // By Keys's kernel, with the parameter that PyTorch has. It overshoots, so it gives half, which cannot overflow.
  Tensor half_of_cubic(bool aligns_corners) const {
    constexpr double a = -0.75;
    const Tensor places = sources(aligns_corners);
    Tensor sum;
    for (int tap = -1; tap <= 2; ++tap) {
      const Tensor d = (places.floor() + tap - places).abs();
      const Tensor weights =
          tap == 0 || tap == 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : a * (((d - 5) * d + 8) * d - 4);
      const Tensor term = at(places.floor() + tap) * lined_up(weights / 2);
      sum = sum.defined() ? sum + term : term;
    }
    return sum;
  }

 private:
  // Where in the input each pixel of the result lies.
  Tensor sources(bool aligns_corners) const {
    if (aligns_corners) return linspace(0, static_cast<double>(length_ - 1), count_, {float64});
    return (arange(count_, {float64}) + 0.5) * step_ - 0.5;
  }
  Tensor at(const Tensor& places) const { return x_.index_select(axis_, places.to(int64).clamp(0, length_ - 1)); }
  Tensor lined_up(const Tensor& weights) const {
    return weights.reshape(joined({count_}, repeated(1, impl(x_).rank() - 1 - axis_))).to(x_.dtype()).to(x_.device());
  }

  const Tensor& x_;
  int axis_;
  int64_t length_;
  int64_t count_;
  double factor_;
  double step_;
};

Shape scaled_sides(const Tensor& x, const std::vector<double>& factors) {
  Shape sizes;
  for (int64_t axis = 2; axis < x.dim(); ++axis) {
    const double size = std::floor(static_cast<double>(x.size(axis)) * factors[axis - 2]);
    if (!(size >= 1 && size <= INT32_MAX)) fail("a side of {} cannot be scaled by {}", x.size(axis), factors[axis - 2]);
    sizes.push_back(static_cast<int64_t>(size));
  }
  return sizes;
}

// The number of sides that a mode is for, or 0 for any.
int sides_for(std::string_view mode) {
  if (mode == "nearest" || mode == "nearest-exact" || mode == "area") return 0;
  if (mode == "linear") return 1;
  if (mode == "bilinear" || mode == "bicubic") return 2;
  if (mode == "trilinear") return 3;
  fail(
      R"(the mode must be "nearest", "nearest-exact", "linear", "bilinear", "trilinear", "bicubic" or "area", not "{}")",
      mode);
}

}  // namespace

Tensor core::op_interpolate(const Tensor& x, const nn::Sides& size, const std::vector<double>& scale_factor,
                            std::string_view mode, bool align_corners) {
  const int sides = impl(x).rank() - 2;
  const bool blends = sides_for(mode) > 0;
  if (sides < 1 || sides > image_sides || (blends && sides != sides_for(mode)) ||
      product(subshape(x.shape(), 2, sides + 2)) == 0)
    fail(R"(the mode "{}" does not take the shape {}, which must be [batch, channels, sides...])", mode, x.shape());
  if (align_corners && !blends) fail(R"(the mode "{}" cannot align corners)", mode);
  if (size.empty() == scale_factor.empty()) fail("takes either a size or a scale factor");
  if (scale_factor.size() > 1 && std::ssize(scale_factor) != sides)
    fail("takes one scale factor or {}, not {}", sides, scale_factor.size());
  std::vector<double> factors = scale_factor;
  factors.resize(sides, scale_factor.empty() ? 0 : scale_factor[0]);
  const Shape sizes = size.empty() ? scaled_sides(x, factors) : each_side("size", size, sides, 1);
  if (mode == "area")
    return nn::adaptive_avg_pool3d(as_volumes(x, sides), padded_to(sizes, image_sides))
        .reshape(splice(x.shape(), 2, sides, sizes));

  if (blends) require_floating(x, "the input");
  Tensor out = blends ? widened(x) : x;
  for (int side = sides - 1; side >= 0; --side) {
    const Resizing resizing(out, 2 + side, sizes[side], factors[side]);
    if (!blends) {
      out = resizing.nearest(mode == "nearest-exact");
    } else {
      out = mode == "bicubic" ? resizing.half_of_cubic(align_corners) : resizing.linear(align_corners);
    }
  }
  return (mode == "bicubic" ? std::move(out) * 4 : out).to(x.dtype());
}

}  // namespace inlay
