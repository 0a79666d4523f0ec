// What the ops on images share.
#pragma once

#include "inlay/functional.h"
#include "kernels/windows.h"
#include "ops/composing.h"

namespace inlay::core {

using kernels::image_sides;
using kernels::Slide;

// One number for each of `count` sides, none below `least`.
Shape each_side(const char* name, const nn::Sides& given, int count, int64_t least);

// Refuses all but [batch, channels, sides...] or [channels, sides...].
void require_images(const Tensor& x, int sides);

// How many windows fit along a side of this length, padding included.
int64_t windows_along(const Slide& slide, int64_t padded_length);

// With a batch, and three sides, as kernels take it. The new axes have size 1.
Tensor as_volumes(const Tensor& x, int sides);
// Such a result, in the form of the op's input.
Tensor like_input(const Tensor& volumes, const Tensor& input, int sides);

}  // namespace inlay::core
