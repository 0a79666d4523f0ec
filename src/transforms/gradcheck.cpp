#include "inlay/gradcheck.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <optional>
#include <random>

#include "inlay/creation.h"
#include "tensor/input.h"
#include "transforms/real_function.h"

namespace inlay {

using namespace core;

namespace {

using Failure = std::optional<std::string>;

// Equal infinities and NaNs are constants, such as a mask leaves behind.
double change(double from, double to) {
  const bool is_constant = from == to || (std::isnan(from) && std::isnan(to));
  return is_constant ? 0 : to - from;
}

double weighted_change(const Reals& weights, const Reals& from, const Reals& to) {
  double sum = 0;
  for (size_t i = 0; i < weights.size(); ++i) {
    if (weights[i] != 0) sum += weights[i] * change(from[i], to[i]);
  }
  return sum;
}

// From 0.5 to 1.5, of either sign. The generator is private, so that a check leaves the user's random stream alone.
Reals random_reals(size_t count, std::mt19937_64& random) {
  Reals values(count);
  for (double& value : values) {
    const uint64_t bits = random();
    const double size = 0.5 + static_cast<double>(bits >> 11) * 0x1p-53;
    value = bits % 2 == 0 ? size : -size;
  }
  return values;
}

class Checker {
 public:
  Checker(const RealFunction& f, const GradcheckOptions& options) : f_(f), options_(options) {}

  Failure check_jacobian() {
    const size_t inputs = f_.point().size();
    const size_t outputs = f_.value().size();
    constexpr size_t most_entries = size_t{1} << 27;
    if (inputs > 0 && outputs > most_entries / inputs)
      fail("a Jacobian of {} by {} is too large to compare whole; pass {{.fast = true}}", outputs, inputs);
    // Scaled at random, since a rule that ignores its incoming gradient may be right when that is 1.
    const Reals scales = random_reals(outputs, random_);
    std::vector<Reals> rows;
    for (size_t out = 0; out < outputs; ++out) rows.push_back(f_.gradient(one_hot(outputs, out, scales[out])));

    for (size_t in = 0; in < inputs; ++in) {
      const auto probes = probe(one_hot(inputs, in, step(in)));
      if (!probes) return shape_failure(in);
      for (size_t out = 0; out < outputs; ++out) {
        if (std::isinf(f_.value()[out])) continue;  // as an additive mask leaves behind; it has no derivative
        const double analytic = rows[out][in] / scales[out];
        const double numeric = change(probes->below[out], probes->above[out]) / (2 * step(in));
        if (!(std::abs(analytic - numeric) <= tolerance(numeric)))
          return mismatch(f_.output_name(out), one_hot(outputs, out, 1), in, analytic, *probes);
      }
    }
    return {};
  }

  // Compares weights . J . direction for each input. On a mismatch, halves the direction until one element is left.
  Failure check_projections() {
    Projection projection;
    projection.weights = random_reals(f_.value().size(), random_);
    for (size_t out = 0; out < projection.weights.size(); ++out) {
      if (std::isinf(f_.value()[out])) projection.weights[out] = 0;
    }
    projection.analytic = f_.gradient(projection.weights);
    projection.signs = random_reals(projection.analytic.size(), random_);

    for (const auto& [begin, end] : f_.input_ranges()) {
      if (excess(projection, begin, end) <= 0) continue;
      const size_t worst = find_worst(projection, begin, end);
      const auto probes = probe(one_hot(projection.analytic.size(), worst, step(worst)));
      if (!probes) return shape_failure(worst);
      return mismatch("a random sum of the outputs", projection.weights, worst, projection.analytic[worst], *probes);
    }
    return {};
  }

  // Moves one element at a time, or if it is to be fast, all those of one input.
  Failure check_tangents() {
    const size_t inputs = f_.point().size();
    const Reals signs = random_reals(inputs, random_);
    for (const auto& [begin, end] : f_.input_ranges()) {
      if (options_.fast && !tangent_failure(signs, begin, end)) continue;
      for (size_t in = begin; in < end; ++in) {
        if (Failure failure = tangent_failure(signs, in, in + 1)) return failure;
      }
    }
    return {};
  }

 private:
  // The outputs a step to either side of the point.
  struct Probes {
    Reals below;
    Reals above;
  };

  // One random sum of the outputs, its gradient, and a random direction in which to probe it.
  struct Projection {
    Reals weights;
    Reals analytic;
    Reals signs;
  };

  // By how much the two derivatives differ beyond the tolerance, when only the inputs from begin to end move.
  double excess(const Projection& projection, size_t begin, size_t end) const {
    Reals direction(projection.analytic.size());
    double expected = 0;
    double norm = 0;
    for (size_t in = begin; in < end; ++in) {
      direction[in] = projection.signs[in] * step(in);
      const double term = projection.analytic[in] * direction[in] / options_.eps;
      expected += term;
      norm = std::hypot(norm, term);
    }
    const auto probes = probe(direction);
    if (!probes) return INFINITY;
    const double numeric = weighted_change(projection.weights, probes->below, probes->above) / (2 * options_.eps);
    const double error = std::abs(numeric - expected);
    if (std::isnan(error)) return INFINITY;
    return error - tolerance(norm);
  }

  Failure tangent_failure(const Reals& signs, size_t begin, size_t end) const {
    Reals direction(signs.size());
    for (size_t in = begin; in < end; ++in) direction[in] = signs[in] * step(in);
    const auto probes = probe(direction);
    if (!probes) return shape_failure(begin);
    const Reals tangent = f_.tangent(direction);
    for (size_t out = 0; out < tangent.size(); ++out) {
      if (std::isinf(f_.value()[out])) continue;
      const double analytic = tangent[out] / direction[begin];
      const double numeric = change(probes->below[out], probes->above[out]) / (2 * direction[begin]);
      if (!(std::abs(analytic - numeric) <= tolerance(numeric)))
        return fmt::format("the derivative of {} by {} (at {}) is {:.9g} by jvp but {:.9g} numeric",
                           f_.output_name(out), f_.input_name(begin), f_.point()[begin], analytic, numeric);
    }
    return {};
  }

  size_t find_worst(const Projection& projection, size_t begin, size_t end) const {
    while (end - begin > 1) {
      const size_t middle = std::midpoint(begin, end);
      const bool first_half_is_worse = excess(projection, begin, middle) >= excess(projection, middle, end);
      if (first_half_is_worse) {
        end = middle;
      } else {
        begin = middle;
      }
    }
    return begin;
  }

  static Reals one_hot(size_t size, size_t at, double value) {
    Reals values(size);
    values[at] = value;
    return values;
  }
  double step(size_t in) const {
    const double x = f_.point()[in];
    return options_.eps * (std::isfinite(x) ? std::max(1.0, std::abs(x)) : 1);
  }
  double tolerance(double numeric) const {
    return options_.atol + (std::isfinite(numeric) ? options_.rtol * std::abs(numeric) : 0);
  }

  std::optional<Probes> probe(const Reals& direction) const {
    std::optional<Reals> below = f_.value_at(direction, -1);
    std::optional<Reals> above = f_.value_at(direction, 1);
    if (!below || !above) return {};
    return Probes{std::move(*below), std::move(*above)};
  }

  std::string shape_failure(size_t in) const {
    return fmt::format(
        "an output changes shape when {} moves by {:.3g} from {}: a mask flips under the probe; check at another point",
        f_.input_name(in), step(in), f_.point()[in]);
  }

  std::string mismatch(const std::string& output, const Reals& weights, size_t in, double analytic,
                       const Probes& probes) const {
    const double left = weighted_change(weights, probes.below, f_.value()) / step(in);
    const double right = weighted_change(weights, f_.value(), probes.above) / step(in);
    const double numeric = (left + right) / 2;
    const double slack = tolerance(analytic);
    std::string text = fmt::format(
        "the derivative of {} by {} (at {}) is {:.9g} analytic but {:.9g} numeric, beyond the tolerance {:.3g}", output,
        f_.input_name(in), f_.point()[in], analytic, numeric, tolerance(numeric));
    const auto again = f_.value_at(Reals(f_.point().size()), 0);
    if (!again || weighted_change(weights, f_.value(), *again) != 0)
      return text + "\nThe function gives different results for the same inputs.";
    if (f_.has_narrow_output())
      return text + "\nAn output is not in double precision, which is too coarse for the probe.";
    double largest = 0;
    for (size_t out = 0; out < weights.size(); ++out) {
      if (weights[out] == 0) continue;
      if (std::isnan(f_.value()[out])) return text + "\nThe output is NaN at this point.";
      largest = std::max(largest, std::abs(f_.value()[out]));
    }
    if (std::abs(analytic - numeric) <= largest * std::numeric_limits<double>::epsilon() / step(in))
      return text + fmt::format("\nAn output as large as {:.3g} rounds away so small a change; raise eps.", largest);
    if (analytic >= std::min(left, right) - slack && analytic <= std::max(left, right) + slack) {
      text += fmt::format(
          "\nThe slope is {:.6g} from the left and {:.6g} from the right: there is a kink here, or a mask flips under "
          "the probe. The gradient may be right; check at another point.",
          left, right);
    }
    return text;
  }

  const RealFunction& f_;
  GradcheckOptions options_;
  std::mt19937_64 random_;
};

Failure check(const RealFunction& f, const GradcheckOptions& options) {
  Checker checker(f, options);
  return options.fast ? checker.check_projections() : checker.check_jacobian();
}

// The second order is the first order of (inputs, incoming gradients) -> gradients.
Failure check_second_order(const detail::TensorsFunction& f, const RealFunction& first,
                           const GradcheckOptions& options) {
  const size_t count = first.inputs().size();
  std::mt19937_64 random(2);
  detail::Tensors arguments = first.inputs();
  for (const Tensor& incoming : first.as_outputs(random_reals(first.value().size(), random)))
    arguments.push_back(incoming);

  const auto gradients = [&](const detail::Tensors& all) {
    const detail::Tensors inputs(all.begin(), all.begin() + count);
    const detail::Tensors incoming(all.begin() + count, all.end());
    return pull_back(call_on_copies(f, inputs), inputs, incoming, {.create_graph = true});
  };
  const auto input_name = [&](size_t i) {
    return i < count ? fmt::format("input {}", i) : fmt::format("the incoming gradient of output {}", i - count);
  };
  const auto output_name = [](size_t i) { return fmt::format("the gradient of input {}", i); };
  return check(RealFunction(gradients, arguments, input_name, output_name), options);
}

}  // namespace

GradcheckResult detail::gradcheck(const TensorsFunction& f, const Tensors& inputs, const GradcheckOptions& options,
                                  Caller caller) {
  const Scope scope("gradcheck", caller, untraced);
  if (options.order != 1 && options.order != 2) fail("the order must be 1 or 2, not {}", options.order);
  if (!(options.eps > 0 && options.atol >= 0 && options.rtol >= 0))
    fail("eps must be positive, and no tolerance negative");
  if (std::ranges::none_of(inputs, [](const Tensor& t) { return is_differentiable(t.dtype()); }))
    fail("there is nothing to check: no input is floating or complex");

  const EnableGrad guard;
  const auto numbered = [](const char* what) { return [what](size_t i) { return fmt::format("{} {}", what, i); }; };
  const RealFunction first(f, inputs, numbered("input"), numbered("output"));
  if (const Failure failure = check(first, options)) return {false, "gradcheck failed: " + *failure};
  if (const Failure failure = options.forward ? Checker(first, options).check_tangents() : Failure())
    return {false, "gradcheck failed in forward mode: " + *failure};
  if (options.order == 1) return {true, ""};
  if (const Failure failure = check_second_order(f, first, options))
    return {false, "gradcheck failed at the second order: " + *failure};
  return {true, ""};
}

}  // namespace inlay
