// Tensor inherits most of its methods from the empty classes in this folder, one for each family of ops. They are
// declared before it, and this is what they need.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "inlay/error.h"
#include "inlay/scalar.h"
#include "inlay/shape.h"

#pragma GCC visibility push(default)
namespace inlay {

class Operand;
class Tensor;
struct Tolerance;
struct ValuesAndIndices;

// A namespace of its own, since a call with a tensor among its arguments looks here too.
namespace detail::methods {

struct Defaults {
  /// For a tensor that may be left out.
  static const Tensor& undefined();
};

}  // namespace detail::methods
}  // namespace inlay
#pragma GCC visibility pop
