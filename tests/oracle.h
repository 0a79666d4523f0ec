// What other libraries gave for the same inputs: see data/science/generate.py.
#pragma once

#include <inlay/npz.h>

#include "testing.h"

namespace testing {

// On the device under test.
inline std::map<std::string, inlay::Tensor> oracle(const std::string& subject) {
  return inlay::load_npz("tests/data/science/" + subject + ".npz", device());
}

// The largest error as a share of the largest element; infinite if the shapes differ or an error is NaN.
inline double relative_error(const inlay::Tensor& found, const inlay::Tensor& expected) {
  if (found.shape() != expected.shape()) return INFINITY;
  const auto error = (found.detach() - expected.detach()).abs().amax().item<double>();
  if (std::isnan(error)) return INFINITY;
  return error == 0 ? 0 : error / expected.detach().abs().amax().item<double>();
}

}  // namespace testing
