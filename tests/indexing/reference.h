// A naive model of tensors and of NumPy's subscripts, which shares no code with inlay. A model lists the storage cell
// of each of its elements, so a view needs no strides.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

namespace reference {

using Sizes = std::vector<int64_t>;

// What NumPy refuses.
struct Refused {};

template <class T>
struct Grid {
  Sizes shape;
  std::vector<T> items;  // row-major
};

struct Model {
  std::shared_ptr<std::vector<double>> storage;
  Grid<int64_t> cells;

  static Model of(const Grid<double>& values);
  Grid<double> values() const;
};

struct Item {
  enum class Kind { integer, slice, new_axis, ellipsis, integers, mask };

  Kind kind;
  int64_t integer = 0;
  std::optional<int64_t> start = {}, stop = {}, step = {};
  Grid<double> array = {};
};

int64_t count(const Sizes& shape);
Sizes common_shape(const Sizes& a, const Sizes& b);
Grid<double> broadcast(const Grid<double>& grid, const Sizes& shape);
Grid<int64_t> permute(const Grid<int64_t>& grid, const Sizes& axes);
// The cells that a key picks, in the shape of the result.
Grid<int64_t> subscript(const Grid<int64_t>& cells, std::vector<Item> key);

}  // namespace reference
