// Fills the gaps of a series with the smoothest values that fit: those with the least sum of squared second
// differences.
//   usage: fill_gaps [IN.npy OUT.npy [PLOT.svg]]
// IN is 1-D, with NaN for each missing value. With no arguments it fills the weekly Mauna Loa CO2 record (see
// data/README.md for its credit) and writes co2_filled.npy and co2_filled.svg.
#include <inlay/inlay.h>

#include <cstdio>
#include <filesystem>
#include <string>

using namespace inlay;

Tensor roughness(const Tensor& y) {
  const auto curvature = y["2:"] - 2 * y["1:-1"] + y[":-2"];
  return (curvature * curvature).sum();
}

Tensor fill_gaps(const Tensor& series) {
  const auto missing = isnan(series);
  const auto known = series[~missing];
  print(series.numel(), "values,", missing.sum().item<int64_t>(), "missing");
  if (known.numel() == series.numel()) return series;
  if (known.numel() == 0) throw Error("every value is missing, so there is nothing to go by");
  if (isinf(known).any().item<bool>()) throw Error("the series holds an infinity; mark a missing value with NaN");

  auto start = series.clone();
  start[missing] = known.mean();
  const auto loss = [&](const Tensor& guess) {
    const auto y = start.clone();
    y[missing] = guess;
    return roughness(y);
  };
  const auto guess = start[missing].requires_grad_();

  // Checked in units of the series' own range, so that the tolerance suits data of any size.
  const auto unit = clamp(known.max() - known.min(), 1e-100), zero = zeros_like(guess);
  const auto scaled = [&](const Tensor& shift) { return loss(guess + shift * unit) / (unit * unit); };
  const auto check = gradcheck(scaled, {zero}, {.fast = guess.numel() > 1000, .eps = 1e-3});
  print(check);
  if (!check) throw Error("the loss has a wrong gradient");

  // Gradient descent with conjugate directions, since plain steps take about (gap length)^4 of them. The loss is
  // quadratic, so the best step along a direction follows from the roughness of that direction alone.
  auto direction = zero;
  double first = 0, previous = 0;
  for (int64_t step = 0;; ++step) {
    guess.zero_grad();
    const auto value = loss(guess);
    value.backward();

    const NoGrad guard;
    const auto slope = guess.grad();
    const auto steepness = (slope * slope).sum().item<double>();
    const auto noise = 1e-30 * (guess * guess).sum().item<double>();
    if (step == 0) first = steepness;
    const bool done = steepness <= noise || steepness <= 1e-26 * first || step == 1'000'000;
    if (done || (step & (step - 1)) == 0)
      std::printf("step %7lld  loss %.6g\n", static_cast<long long>(step), value.item<double>());
    if (done) break;

    direction = direction * (step == 0 ? 0 : steepness / previous) - slope;
    previous = steepness;
    const auto along = zeros_like(series);
    along[missing] = direction;
    guess -= direction * (slope * direction).sum() / (2 * roughness(along));
  }
  start[missing] = guess.detach();
  return start;
}

int main(int argc, char** argv) try {
  if (argc == 2 || argc > 4) throw Error("usage: fill_gaps [IN.npy OUT.npy [PLOT.svg]]");
  const std::string sample = std::filesystem::path(__FILE__).replace_filename("data/co2_weekly.npy");
  const bool is_sample = argc == 1;
  const std::string in = is_sample ? sample : argv[1], out = is_sample ? "co2_filled.npy" : argv[2];

  const auto series = load_npy(in);
  if (series.dim() != 1) throw Error(in + " must be 1-D, but has shape " + to_string(series.shape()));
  if (is_complex(series.dtype())) throw Error(in + " must be real, but is " + dtype_name(series.dtype()));
  const auto filled = fill_gaps(series.to(float64));
  save_npy(out, is_floating_point(series.dtype()) ? filled.to(series.dtype()) : series);
  print("saved", out);
  if (argc == 3) return 0;

  const std::string plot = is_sample ? "co2_filled.svg" : argv[3];
  const PlotOptions labels = {.title = "Carbon dioxide at Mauna Loa, by week", .xlabel = "year", .ylabel = "ppm"};
  const auto places = arange(series.numel(), float64), times = is_sample ? 1958.24 + places * 7 / 365.25 : places;
  const auto missing = isnan(series);
  save_plot(plot, {{times, series, "measured"}, {times[missing], filled[missing], "filled in", true}},
            is_sample ? labels : PlotOptions());
  print("saved", std::filesystem::absolute(plot).string());
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
