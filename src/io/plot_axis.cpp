#include "io/plot_axis.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace inlay::io {
namespace {

// 1, 2 or 5 times a power of ten, which fits the range from 3 to 8 times.
long double round_spacing(long double range) {
  const long double power = std::pow(10.0L, std::floor(std::log10(range / 8)));
  for (const int factor : {1, 2, 5}) {
    if (range <= 8 * factor * power) return factor * power;
  }
  return 10 * power;
}

// With the digits that tell it from its neighbours.
std::string tick_label(long double value, long double spacing, long double largest) {
  const auto last_digit = static_cast<int>(std::floor(std::log10(spacing) + 1e-9L));
  const auto first_digit = static_cast<int>(std::floor(std::log10(largest)));
  const auto shown = static_cast<double>(value);
  if (first_digit < 6 && first_digit > -5) return fmt::format("{:.{}f}", shown, std::max(-last_digit, 0));
  return fmt::format("{:.{}g}", shown, std::clamp(first_digit - last_digit + 1, 1, 17));
}

}  // namespace

bool PlotAxis::can_show(double value) const { return std::isfinite(value) && (!is_logarithmic_ || value > 0); }

PlotAxis::Place PlotAxis::place_of(double value) const { return is_logarithmic_ ? std::log10(value) : value; }

void PlotAxis::include(double value) {
  const Place place = place_of(value);
  low_ = is_empty_ ? place : std::min(low_, place);
  high_ = is_empty_ ? place : std::max(high_, place);
  is_empty_ = false;
}

// With a margin. Values that differ only by rounding count as one.
std::pair<PlotAxis::Place, PlotAxis::Place> PlotAxis::ends() const {
  const Place size = std::max(std::abs(low_), std::abs(high_));
  Place margin = (high_ - low_) / 25;
  if (margin <= size * 1e-15L) margin = size == 0 || is_logarithmic_ ? 1 : size / 20;
  return {low_ - margin, high_ + margin};
}

double PlotAxis::share_of_place(Place place) const {
  const auto [low, high] = ends();
  return static_cast<double>((place - low) / (high - low));
}

// A logarithmic axis has powers of ten, unless it spans too few.
std::vector<PlotAxis::Tick> PlotAxis::ticks() const {
  auto [low, high] = ends();
  const bool has_powers = is_logarithmic_ && std::floor(high) > std::ceil(low);
  const bool has_values_on_logarithms = is_logarithmic_ && !has_powers;
  if (has_values_on_logarithms) {
    low = std::pow(10.0L, low);
    high = std::pow(10.0L, high);
  }
  const Place spacing = std::max(round_spacing(high - low), has_powers ? 1.0L : 0.0L);
  std::vector<Tick> found;
  const auto last = static_cast<int64_t>(std::floor(high / spacing));
  for (auto count = static_cast<int64_t>(std::ceil(low / spacing)); count <= last; ++count) {
    const Place value = static_cast<Place>(count) * spacing;
    const double share = share_of_place(has_values_on_logarithms ? std::log10(value) : value);
    found.push_back({share, has_powers ? fmt::format("1e{}", static_cast<int>(value))
                                       : tick_label(value, spacing, std::max(-low, high))});
  }
  return found;
}

}  // namespace inlay::io
