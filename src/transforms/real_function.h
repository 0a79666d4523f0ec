// A function of tensors, seen as one from a list of doubles to another, in the way that gradcheck needs.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "inlay/autograd.h"

namespace inlay::core {

// The elements of every floating or complex tensor of a list, in order; a complex one takes two places.
using Reals = std::vector<double>;

// Calls the user's function on copies that it may write to.
detail::Tensors call_on_copies(const detail::TensorsFunction& f, const detail::Tensors& inputs);
// The gradient of each input, given that of each output: zeros where there is no dependence, or can be none.
detail::Tensors pull_back(const detail::Tensors& outputs, const detail::Tensors& inputs,
                          const detail::Tensors& incoming, GradOptions options);

class RealFunction {
 public:
  using Namer = std::function<std::string(size_t)>;
  // Evaluates it once, in double precision, and keeps the graph.
  RealFunction(detail::TensorsFunction f, const detail::Tensors& inputs, Namer input_namer, Namer output_namer);

  const detail::Tensors& inputs() const { return inputs_; }
  const Reals& point() const { return point_; }
  const Reals& value() const { return value_; }
  // The value at point + scale * direction; nothing if an output has another shape there.
  std::optional<Reals> value_at(const Reals& direction, double scale) const;
  // The gradient of weights . value.
  Reals gradient(const Reals& weights) const;

  // The derivative of the value in that direction, by jvp.
  Reals tangent(const Reals& direction) const;

  // Tensors like the outputs, with these values.
  detail::Tensors as_outputs(const Reals& values) const;
  // Where each input that has any begins and ends among the reals.
  std::vector<std::pair<size_t, size_t>> input_ranges() const;
  bool has_narrow_output() const;
  // "input 0, element [1, 2]"
  std::string input_name(size_t real) const;
  std::string output_name(size_t real) const;

 private:
  detail::TensorsFunction f_;
  Namer input_namer_;
  Namer output_namer_;
  detail::Tensors inputs_;
  detail::Tensors outputs_;
  Reals point_;
  Reals value_;
};

}  // namespace inlay::core
