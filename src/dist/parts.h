// How an axis is divided among ranks.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace inlay::dist {

// A range of an axis. An empty one starts at 0, so that equal divisions compare equal.
struct Part {
  static Part between(int64_t start, int64_t end) { return end > start ? Part{start, end - start} : Part{}; }
  int64_t end() const { return start + size; }
  bool operator==(const Part&) const = default;

  int64_t start = 0;
  int64_t size = 0;
};

// By rank. They cover the axis once, but in any order: t["::-1"] has them backwards.
using Parts = std::vector<Part>;

Parts even_parts(int64_t length, int ranks);
// One after another, in the order of the ranks.
Parts parts_of_sizes(std::span<const int64_t> sizes);
// The same, but in the order along their axis of some other parts.
Parts parts_ordered_like(const Parts& others, std::span<const int64_t> sizes);
// Even parts if the user has given no sizes; refuses sizes that do not fit.
Parts chosen_parts(int64_t length, const std::vector<int64_t>& sizes, int ranks);

// The ranks, from the start of the axis to its end.
std::vector<int> ranks_in_order(const Parts& parts);
int64_t total_size(const Parts& parts);
// What of `other` lies within `part`, counted from the start of `part`.
Part within(Part part, Part other);

// "0:4, 4:7", for a check.
std::string described(const Parts& parts);

}  // namespace inlay::dist
