// What every test file includes: Catch2 (version 2 or 3), inlay, and a few helpers.
#pragma once

#if __has_include(<catch2/catch_all.hpp>)
#include <catch2/catch_approx.hpp>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_all.hpp>
using Catch::Approx;
#else
#include <catch2/catch.hpp>
#endif

#include <inlay/inlay.h>

#include <complex>
#include <functional>
#include <string>
#include <vector>

namespace testing {

using Values = std::vector<double>;

// The device under test. CTest runs every test case once for each device, and for each SIMD target of the CPU.
inlay::Device device();

// Tensors on that device. A leaf is float64 and requires a gradient.
inlay::Options on(inlay::DType dtype = inlay::float32);
inlay::Tensor make(const inlay::Literal& values);
inlay::Tensor make(const inlay::Literal& values, inlay::DType dtype);
inlay::Tensor leaf(const inlay::Literal& values);

inline Values values(const inlay::Tensor& t) { return t.to_vector<double>(); }
const std::vector<inlay::DType>& all_dtypes();

// The gradient of f(x).sum().
inlay::Tensor slope(const std::function<inlay::Tensor(const inlay::Tensor&)>& f, const inlay::Tensor& at);
// Empty if each element is within a relative tolerance of its expected value, so that an expected 0 must be exact.
std::string differences(const inlay::Tensor& found, const Values& expected, double tolerance = 0);
// The most memory that `run` holds on the device, beyond what was held before.
int64_t extra_bytes(const std::function<void()>& run);

// The message of the inlay::Error that `run` throws, at once or at the next wait; empty if it throws none.
std::string error_of(const std::function<void()>& run);
// Empty if `text` holds every part; else says what is missing.
std::string missing(const std::string& text, const std::vector<std::string>& parts);

}  // namespace testing

// CHECK_VALUES(t, {1, 2}) or CHECK_VALUES(t, {0.1, 0.2}, 1e-6)
#define CHECK_VALUES(...) CHECK(testing::differences(__VA_ARGS__) == "")

// CHECK_ERROR(t[mask] = 1, "[2, 3]", "[3]"): the expression throws an inlay::Error that says all these things.
#define CHECK_ERROR(expression, ...) \
  CHECK(testing::missing(testing::error_of([&] { (void)(expression); }), {__VA_ARGS__}) == "")
