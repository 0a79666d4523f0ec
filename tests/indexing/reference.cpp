#include "reference.h"

#include <algorithm>
#include <numeric>

namespace reference {
namespace {

using Kind = Item::Kind;

Sizes coordinates(int64_t position, const Sizes& shape) {
  Sizes at(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; position /= shape[axis]) at[axis] = position % shape[axis];
  return at;
}

// The item at the last of these coordinates, ignoring those along an axis of size 1.
template <class T>
T item_at(const Grid<T>& grid, const Sizes& at) {
  int64_t position = 0;
  for (size_t axis = 0, skipped = at.size() - grid.shape.size(); axis < grid.shape.size(); ++axis)
    position = position * grid.shape[axis] + (grid.shape[axis] == 1 ? 0 : at[skipped + axis]);
  return grid.items.at(position);
}

Sizes slice_positions(const Item& slice, int64_t size) {
  const int64_t step = slice.step.value_or(1);
  if (step == 0) throw Refused();
  const auto from_start = [&](int64_t bound) { return bound < 0 ? bound + size : bound; };
  Sizes positions;
  if (step > 0) {
    const int64_t stop = std::min(slice.stop ? from_start(*slice.stop) : size, size);
    for (int64_t i = std::max<int64_t>(from_start(slice.start.value_or(0)), 0); i < stop; i += step)
      positions.push_back(i);
  } else {
    const int64_t stop = std::max<int64_t>(slice.stop ? from_start(*slice.stop) : -1, -1);
    for (int64_t i = std::min(slice.start ? from_start(*slice.start) : size, size - 1); i > stop; i += step)
      positions.push_back(i);
  }
  return positions;
}

size_t axes_used(const Item& item) {
  if (item.kind == Kind::mask) return item.array.shape.size();
  return item.kind == Kind::new_axis || item.kind == Kind::ellipsis ? 0 : 1;
}

// An axis of the result that a basic index gives, or an array that picks along an axis; -1 is no axis of the source.
struct Basic {
  int64_t axis;
  Sizes positions;
};
struct Advanced {
  int64_t axis;
  Grid<double> index;
};

void add_mask(std::vector<Advanced>& advanced, const Grid<double>& mask, int64_t axis, const Sizes& shape) {
  if (!std::equal(mask.shape.begin(), mask.shape.end(), shape.begin() + axis)) throw Refused();
  const int64_t set = std::ranges::count(mask.items, 1.0);
  if (mask.shape.empty()) advanced.push_back({-1, {{set}, std::vector<double>(set)}});
  for (size_t along = 0; along < mask.shape.size(); ++along) {
    Grid<double> index{{set}, {}};
    for (int64_t i = 0; i < count(mask.shape); ++i)
      if (mask.items[i] != 0) index.items.push_back(static_cast<double>(coordinates(i, mask.shape)[along]));
    advanced.push_back({axis + static_cast<int64_t>(along), index});
  }
}

}  // namespace

Model Model::of(const Grid<double>& values) {
  Model model{std::make_shared<std::vector<double>>(values.items), {values.shape, Sizes(values.items.size())}};
  std::iota(model.cells.items.begin(), model.cells.items.end(), 0);
  return model;
}

Grid<double> Model::values() const {
  Grid<double> grid{cells.shape, {}};
  for (const int64_t cell : cells.items) grid.items.push_back(storage->at(cell));
  return grid;
}

int64_t count(const Sizes& shape) { return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies()); }

Sizes common_shape(const Sizes& a, const Sizes& b) {
  if (a.size() < b.size()) return common_shape(b, a);
  Sizes shape = a;
  for (size_t axis = 0; axis < b.size(); ++axis) {
    int64_t& size = shape[a.size() - b.size() + axis];
    if (size == 1) size = b[axis];
    if (b[axis] != 1 && b[axis] != size) throw Refused();
  }
  return shape;
}

Grid<double> broadcast(const Grid<double>& grid, const Sizes& shape) {
  if (common_shape(grid.shape, shape) != shape) throw Refused();
  Grid<double> out{shape, {}};
  for (int64_t i = 0; i < count(shape); ++i) out.items.push_back(item_at(grid, coordinates(i, shape)));
  return out;
}

Grid<int64_t> permute(const Grid<int64_t>& grid, const Sizes& axes) {
  Grid<int64_t> out;
  for (const int64_t axis : axes) out.shape.push_back(grid.shape[axis]);
  for (int64_t i = 0; i < count(out.shape); ++i) {
    Sizes from(axes.size());
    for (size_t axis = 0; axis < axes.size(); ++axis) from[axes[axis]] = coordinates(i, out.shape)[axis];
    out.items.push_back(item_at(grid, from));
  }
  return out;
}

Grid<int64_t> subscript(const Grid<int64_t>& cells, std::vector<Item> key) {
  const auto ellipses = std::ranges::count(key, Kind::ellipsis, &Item::kind);
  size_t used = 0;
  for (const Item& item : key) used += axes_used(item);
  if (ellipses > 1 || used > cells.shape.size()) throw Refused();
  if (ellipses == 0) key.push_back({Kind::ellipsis});

  // An integer is an array of no axes, which adds nothing to the result's shape.
  std::vector<Basic> basic;
  std::vector<Advanced> advanced;
  std::vector<size_t> places;
  size_t before_advanced = 0;
  int64_t axis = 0;
  for (size_t place = 0; place < key.size(); ++place) {
    const Item& item = key[place];
    if (item.kind == Kind::new_axis) {
      basic.push_back({-1, {0}});
    } else if (item.kind == Kind::slice) {
      basic.push_back({axis, slice_positions(item, cells.shape[axis])});
    } else if (item.kind == Kind::ellipsis) {
      for (size_t i = used; i < cells.shape.size(); ++i, ++axis)
        basic.push_back({axis, slice_positions({}, cells.shape[axis])});
    } else {
      if (places.empty()) before_advanced = basic.size();
      places.push_back(place);
      if (item.kind == Kind::integer && (item.integer < -cells.shape[axis] || item.integer >= cells.shape[axis]))
        throw Refused();
      if (item.kind == Kind::integer) advanced.push_back({axis, {{}, {static_cast<double>(item.integer)}}});
      if (item.kind == Kind::integers) advanced.push_back({axis, item.array});
      if (item.kind == Kind::mask) add_mask(advanced, item.array, axis, cells.shape);
    }
    axis += static_cast<int64_t>(axes_used(item));
  }
  if (!places.empty() && places.back() - places.front() + 1 != places.size()) before_advanced = 0;

  Sizes picks;
  for (const Advanced& each : advanced) picks = common_shape(picks, each.index.shape);
  for (const auto& [along, index] : advanced) {
    for (const double i : index.shape.empty() ? index.items : broadcast(index, picks).items)
      if (along >= 0 && (i < static_cast<double>(-cells.shape[along]) || i >= static_cast<double>(cells.shape[along])))
        throw Refused();
  }
  Grid<int64_t> out;
  for (const Basic& each : basic) out.shape.push_back(std::ssize(each.positions));
  out.shape.insert(out.shape.begin() + before_advanced, picks.begin(), picks.end());
  for (int64_t i = 0; i < count(out.shape); ++i) {
    Sizes at = coordinates(i, out.shape), from(cells.shape.size());
    const auto first = at.begin() + before_advanced, last = first + std::ssize(picks);
    for (const auto& [along, index] : advanced)
      if (along >= 0)
        from[along] =
            (static_cast<int64_t>(item_at(index, Sizes(first, last))) + cells.shape[along]) % cells.shape[along];
    at.erase(first, last);
    for (size_t k = 0; k < basic.size(); ++k)
      if (basic[k].axis >= 0) from[basic[k].axis] = basic[k].positions[at[k]];
    out.items.push_back(item_at(cells, from));
  }
  return out;
}

}  // namespace reference
