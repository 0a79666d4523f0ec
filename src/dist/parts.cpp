#include "dist/parts.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "tensor/scope.h"

namespace inlay::dist {

Parts even_parts(int64_t length, int ranks) {
  std::vector<int64_t> sizes(ranks, length / ranks);
  for (int rank = 0; rank < length % ranks; ++rank) ++sizes[rank];
  return parts_of_sizes(sizes);
}

Parts parts_of_sizes(std::span<const int64_t> sizes) { return parts_ordered_like(Parts(sizes.size()), sizes); }

Parts parts_ordered_like(const Parts& others, std::span<const int64_t> sizes) {
  Parts parts(sizes.size());
  int64_t start = 0;
  for (const int rank : ranks_in_order(others)) {
    parts[rank] = Part::between(start, start + sizes[rank]);
    start += sizes[rank];
  }
  return parts;
}

Parts chosen_parts(int64_t length, const std::vector<int64_t>& sizes, int ranks) {
  if (sizes.empty()) return even_parts(length, ranks);
  if (std::ssize(sizes) != ranks) core::fail("got {} sizes for {} ranks", sizes.size(), ranks);
  int64_t left = length;
  for (const int64_t size : sizes) left = size >= 0 && size <= left ? left - size : -1;
  if (left != 0)
    core::fail("the sizes [{}] must not be negative, and must add up to {}", fmt::to_string(fmt::join(sizes, ", ")),
               length);
  return parts_of_sizes(sizes);
}

std::vector<int> ranks_in_order(const Parts& parts) {
  std::vector<int> ranks(parts.size());
  std::iota(ranks.begin(), ranks.end(), 0);
  std::ranges::stable_sort(ranks, {}, [&](int rank) { return parts[rank].start; });
  return ranks;
}

int64_t total_size(const Parts& parts) {
  int64_t total = 0;
  for (const Part& part : parts) total += part.size;
  return total;
}

Part within(Part part, Part other) {
  return Part::between(std::max(part.start, other.start) - part.start, std::min(part.end(), other.end()) - part.start);
}

std::string described(const Parts& parts) {
  std::string text;
  for (const Part& part : parts)
    fmt::format_to(std::back_inserter(text), "{}{}:{}", text.empty() ? "" : ", ", part.start, part.end());
  return text;
}

}  // namespace inlay::dist
