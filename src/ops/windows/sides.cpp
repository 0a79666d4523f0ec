#include "ops/windows/sides.h"

namespace inlay::core {

Shape each_side(const char* name, const nn::Sides& given, int count, int64_t least) {
  if (rank_of(given) != 1 && rank_of(given) != count)
    fail("the {} must be one number or {}, not {}", name, count, given);
  for (const int64_t size : given) {
    if (size < least || size > INT32_MAX) fail("the {} must be from {} to {}, not {}", name, least, INT32_MAX, given);
  }
  return rank_of(given) == count ? Shape(given) : repeated(given[0], count);
}

void require_images(const Tensor& x, int sides) {
  if (x.dim() != sides + 1 && x.dim() != sides + 2)
    fail("takes [batch, channels] or [channels] and then {} more, but the shape is {}", sides, x.shape());
  require_computable(x.dtype());
}

int64_t windows_along(const Slide& slide, int64_t padded_length) {
  if (slide.span() > padded_length)
    fail("a window that spans {} does not fit in a side of {}, with its padding", slide.span(), padded_length);
  return (padded_length - slide.span()) / slide.stride + 1;
}

Tensor as_volumes(const Tensor& x, int sides) {
  return x.reshape(splice(padded_to(x.shape(), sides + 2), 2, 0, repeated(1, image_sides - sides)));
}

Tensor like_input(const Tensor& volumes, const Tensor& input, int sides) {
  const Shape shape = splice(volumes.shape(), 2, image_sides - sides, {});
  return volumes.reshape(input.dim() == sides + 2 ? shape : splice(shape, 0, 1, {}));
}

}  // namespace inlay::core
