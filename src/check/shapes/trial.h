// One dry run of the user's function. See Note [Dry runs].
#pragma once

#include <exception>
#include <functional>
#include <string>
#include <vector>

#include "inlay/autograd.h"

namespace inlay::shapes {

struct Form {
  Shape shape;
  DType dtype;
};

struct Trial {
  enum class End { works, fails, needs_values, has_no_inputs };

  End end = End::has_no_inputs;
  std::vector<Form> results = {};
  std::exception_ptr error = {};
  std::string message = {};
  size_t fresh_sizes = 0;    // how many it asked for
  bool reads_sizes = false;  // whether code outside any op looked at a shape, and so may branch on it
  int64_t steps = 0;         // a measure of how far it got, and of its cost
  double seconds = 0;
};

// `fresh_size` gives the first, second and further sizes that data would decide.
Trial run_trial(const detail::TensorsFunction& f, const std::vector<Form>& inputs,
                const std::function<int64_t(size_t)>& fresh_size);

}  // namespace inlay::shapes
