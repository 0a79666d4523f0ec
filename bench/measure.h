// The clock of every benchmark program. measure.py times the peers by the same rule.
#pragma once

#include <algorithm>
#include <chrono>
#include <vector>

inline double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

// The mean microseconds of some calls, between two calls of `wait`.
template <class Run, class Wait>
double sample_us(const Run& run, const Wait& wait, int calls) {
  wait();
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < calls; ++i) run();
  wait();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / calls;
}

// The median microseconds of one call: 20 ms of warm-up, then 11 samples, or at least 3 if they take over a second.
// A sample is as many calls as fill 2 ms.
template <class Run, class Wait>
double median_us(const Run& run, const Wait& wait) {
  sample_us(run, wait, 1);
  double latest = 0;
  for (double total = 0; total < 20'000; total += latest) latest = sample_us(run, wait, 1);
  const int calls = 1 + static_cast<int>(2000 / latest);
  std::vector<double> times;
  for (double total = 0; times.size() < 3 || (times.size() < 11 && total < 1e6); total += times.back())
    times.push_back(sample_us(run, wait, calls));
  return median(times);
}
