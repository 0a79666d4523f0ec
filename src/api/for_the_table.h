// What the expressions in the op table may use.
#pragma once

#include <array>
#include <numbers>

#include "ops/creation/options.h"
#include "ops/elementwise/complex_forms.h"
#include "ops/elementwise/derivatives.h"
#include "ops/elementwise/slopes.h"
#include "ops/fourier/arguments.h"
#include "ops/windows/windows.h"

namespace inlay::core {

using std::numbers::inv_sqrtpi, std::numbers::ln10, std::numbers::ln2;

template <size_t Count>
std::array<Tensor, Count> as_array(const std::vector<Tensor>& tensors) {
  std::array<Tensor, Count> fixed;
  std::ranges::copy(tensors, fixed.begin());
  return fixed;
}

}  // namespace inlay::core
