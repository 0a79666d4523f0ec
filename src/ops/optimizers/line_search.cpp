#include "ops/optimizers/line_search.h"

#include <algorithm>
#include <cmath>
#include <optional>

namespace inlay::core {
namespace {

bool is_finite(const Probe& probe) { return std::isfinite(probe.loss) && std::isfinite(probe.slope); }

// Where the cubic through two probes has its minimum, if it has one.
std::optional<double> cubic_minimum(const Probe& a, const Probe& b) {
  const double width = b.length - a.length;
  const double bend = a.slope + b.slope - 3 * (b.loss - a.loss) / width;
  const double root = std::copysign(std::sqrt(bend * bend - a.slope * b.slope), width);
  const double length = b.length - width * (b.slope + root - bend) / (b.slope - a.slope + 2 * root);
  return std::isfinite(length) ? std::optional(length) : std::nullopt;
}

// Clear of both ends, so that the interval shrinks.
double between(const Probe& best, const Probe& other) {
  const double width = other.length - best.length;
  if (!is_finite(other)) return best.length + width / 4;
  const double share = (cubic_minimum(best, other).value_or(best.length + width / 2) - best.length) / width;
  return best.length + width * std::clamp(share, 0.1, 0.9);
}

double beyond(const Probe& earlier, const Probe& latest) {
  const double farthest = 10 * latest.length;
  const double length = cubic_minimum(earlier, latest).value_or(farthest);
  return length > latest.length ? std::clamp(length, 2 * latest.length, farthest) : farthest;
}

}  // namespace

Probe strong_wolfe_search(const std::function<Probe(double)>& probe_at, const Probe& start, double first_length,
                          double resolution) {
  constexpr int most_probes = 25;
  constexpr double least_fall = 1e-4;
  constexpr double most_slope = 0.9;
  Probe best = start;
  std::optional<Probe> other;  // once there is one, a good point lies between it and the best
  double length = first_length;
  for (int count = 0; count < most_probes; ++count) {
    Probe latest = probe_at(length);
    const bool has_fallen = latest.loss <= start.loss + least_fall * length * start.slope;
    if (!is_finite(latest) || !has_fallen || latest.loss > best.loss) {
      other = latest;
    } else if (std::abs(latest.slope) <= -most_slope * start.slope) {
      return latest;
    } else {
      const bool has_passed_a_minimum = latest.slope * (latest.length - best.length) >= 0;
      if (has_passed_a_minimum) other = best;
      if (!other) length = beyond(best, latest);
      best = latest;
    }
    if (!other) continue;
    if (std::abs(other->length - best.length) <= resolution) break;
    length = between(best, *other);
  }
  return best;
}

}  // namespace inlay::core
