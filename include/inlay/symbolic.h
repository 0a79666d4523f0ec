// Shapes as formulas of named sizes, worked out with no data.
#pragma once

#include <iosfwd>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "inlay/inlay.h"
#include "inlay/module.h"

#pragma GCC visibility push(default)
namespace inlay {

/// An argument of the function: {"[batch, seq, 4 * width]", int64}.
struct NamedInput {
  std::string shape;  ///< each size is made of names, integers, + - * /, parentheses, min and max; / rounds down
  DType dtype = get_default_dtype();
};

class NamedShapes;

namespace detail {

// What is known of one result.
struct NamedResult {
  std::optional<std::vector<std::string>> sizes;  // nothing if the shape is unknown
  std::optional<DType> dtype;
  std::vector<std::string> exact_sizes;  // less simple, but right where a name is 0 too
};

// A layer, which would otherwise blame its errors on the line in inlay that calls it.
template <class F>
concept TakesCaller =
    std::derived_from<std::remove_cvref_t<F>, nn::Module> && std::invocable<F&, const Tensor&, Caller>;

NamedShapes infer_shape(const TensorsFunction& f, const std::vector<NamedInput>& inputs, Caller caller);

}  // namespace detail

/// The shapes and dtypes of a function's results. A formula is proved for wherever the function works, for sizes
/// from 1 up.
class NamedShapes {
 public:
  /// Whether nothing about any result is unknown.
  bool is_known() const;
  /// Why something is unknown, and what the formulas need of the sizes; a line for each. Empty if there is nothing to
  /// say.
  const std::string& notes() const { return notes_; }

  /// The number of results, if it is known.
  std::optional<size_t> count() const;
  /// One of several results. The three methods below need there to be just one.
  NamedShapes operator[](detail::AnyInteger index) const;

  /// The formula of each size; nothing if the shape is unknown.
  std::optional<std::vector<std::string>> sizes(Caller = {}) const;
  std::optional<DType> dtype(Caller = {}) const;
  /// The shape at these sizes, which may be 0. Throws if it is not proved for them.
  Shape at(const std::map<std::string, int64_t>& sizes, Caller = {}) const;

 private:
  friend NamedShapes detail::infer_shape(const detail::TensorsFunction&, const std::vector<NamedInput>&, Caller);
  friend std::string to_string(const NamedShapes& shapes);

  const detail::NamedResult& only_result() const;

  std::optional<std::vector<detail::NamedResult>> results_;
  std::vector<std::string> names_;  // the given ones, and then those of the sizes that data decides
  size_t given_names_ = 0;
  std::vector<std::string> needs_;  // formulas that may not be negative
  std::string notes_;
};

/// "[batch, seq - 1]" or "unknown", with ", " between results.
std::string to_string(const NamedShapes& shapes);
std::ostream& operator<<(std::ostream& out, const NamedShapes& shapes);

/// infer_shape([](Tensor x, Tensor mask) { ... }, {{"[batch, 8]"}, {"[batch]", bool_}}). The function, which may be a
/// module, gives a tensor or a vector of them. It is run on the meta device, perhaps several times, so it must keep no
/// state between calls; the tensors that it captures are neither read nor changed. A size that data decides gets a
/// fresh name: count1, count2 and so on. Everything is unknown if the function reads a size that is not a constant.
/// If the function fails at ordinary sizes, this throws its error, told in names.
template <class F, size_t Count>
NamedShapes infer_shape(F&& f, const NamedInput (&inputs)[Count], Caller caller = {}) {
  if constexpr (std::is_function_v<std::remove_reference_t<F>>) {
    return infer_shape(&f, inputs, caller);
  } else if constexpr (Count == 1 && detail::TakesCaller<F>) {
    const auto layer = [&](const Tensor& x) { return f(x, caller); };
    return infer_shape(layer, inputs, caller);
  } else {
    return detail::infer_shape(detail::spread(f, std::make_index_sequence<Count>(), caller),
                               std::vector<NamedInput>(inputs, inputs + Count), caller);
  }
}
/// The same for a function that takes its inputs as one vector.
template <class F, std::same_as<NamedInput> T>
NamedShapes infer_shape(F f, const std::vector<T>& inputs, Caller caller = {}) {
  return detail::infer_shape(detail::spread(f, std::index_sequence<>(), caller), inputs, caller);
}

}  // namespace inlay
#pragma GCC visibility pop
