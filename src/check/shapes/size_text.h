// A size is written, and kept, as text: names, integers, + - * /, parentheses, min(a, b) and max(a, b). Division rounds
// down.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace inlay::shapes {

using ValueOfName = std::function<int64_t(std::string_view name)>;

// Nothing if it overflows or divides by zero. Text that is no formula is an error.
std::optional<int64_t> evaluate(std::string_view formula, const ValueOfName& value_of);
// The same for each size of "[a, b + 1]".
std::vector<std::optional<int64_t>> evaluate_shape(std::string_view shape, const ValueOfName& value_of);

inline int64_t divide_down(int64_t a, int64_t b) {
  const bool was_rounded_up = a % b != 0 && (a < 0) != (b < 0);
  return was_rounded_up ? a / b - 1 : a / b;
}

}  // namespace inlay::shapes
