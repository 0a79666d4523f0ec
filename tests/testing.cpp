// The test program. usage: inlay_tests [--device NAME|minimal] [--simd TARGET] [Catch2's arguments]
// A test case that reaches no assertion fails.
#define CATCH_CONFIG_RUNNER
#include "testing.h"

#if __has_include(<catch2/catch_session.hpp>)
#include <catch2/catch_session.hpp>
#endif
#include "kernels/cpu/targets.h"
// After the line above, which configures it.
#include <hwy/targets.h>

#include <cmath>
#include <iostream>

#include "minimal_backend.h"
#include "tensor/backends.h"

using namespace inlay;

namespace {

Device chosen_device;

int skip(const std::string& reason) {
  std::cout << "skipped: " << reason << '\n';
  return 77;  // CTest reports this exit status as a skip
}

bool choose_simd(const std::string& name) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    if (name != hwy::TargetName(target)) continue;
    hwy::SetSupportedTargetsForTest(target);
    return true;
  }
  return false;
}

}  // namespace

namespace testing {

Device device() { return chosen_device; }
Options on(DType dtype) { return {.dtype = dtype, .device = device()}; }
Tensor make(const Literal& values) { return tensor(values, {.device = device()}); }
Tensor make(const Literal& values, DType dtype) { return tensor(values, on(dtype)); }
Tensor leaf(const Literal& values) { return make(values, float64).requires_grad_(); }

const std::vector<DType>& all_dtypes() {
  static const std::vector<DType> all = {bool_,   DType::int4, int8,    uint8,   int16,     int32,     int64,
                                         float16, bfloat16,    float32, float64, complex64, complex128};
  return all;
}

Tensor slope(const std::function<Tensor(const Tensor&)>& f, const Tensor& at) {
  const Tensor x = at.detach().requires_grad_();
  return grad(f(x).sum(), {x})[0];
}

std::string differences(const Tensor& found, const Values& expected, double tolerance) {
  const Values got = values(found);
  bool agree = got.size() == expected.size();
  for (size_t i = 0; agree && i < got.size(); ++i) {
    const bool are_nan = std::isnan(got[i]) && std::isnan(expected[i]);
    const bool are_same = got[i] == expected[i] || are_nan;
    agree =
        are_same || (std::isfinite(expected[i]) && std::abs(got[i] - expected[i]) <= tolerance * std::abs(expected[i]));
  }
  return agree ? "" : to_string(found, {.precision = 17}) + " is not " + to_string(tensor(expected), {.precision = 17});
}

int64_t extra_bytes(const std::function<void()>& run) {
  synchronize();
  reset_peak_memory(device());
  const int64_t before = memory_stats(device()).current_bytes;
  run();
  synchronize();
  return memory_stats(device()).peak_bytes - before;
}

std::string error_of(const std::function<void()>& run) {
  try {
    run();
    synchronize();
  } catch (const Error& error) {
    return error.what();
  }
  return {};
}

std::string missing(const std::string& text, const std::vector<std::string>& parts) {
  if (text.empty()) return "no message";
  // A number must not be found in the "(file:line)" that ends a message.
  const size_t line_mark = text.rfind(".cpp:");
  const std::string cause = line_mark != std::string::npos ? text.substr(0, text.rfind('(', line_mark)) : text;
  for (const std::string& part : parts) {
    const std::string& searched = part.find(".cpp") != std::string::npos ? text : cause;
    if (searched.find(part) == std::string::npos) return std::string("no '").append(part).append("' in: ").append(text);
  }
  return {};
}

}  // namespace testing

int main(int argc, char** argv) try {
  std::vector<const char*> rest = {argv[0], "--warn", "NoAssertions"};
  for (int i = 1; i < argc; ++i) {
    const std::string flag = argv[i];
    if (flag == "--device" && i + 1 < argc) {
      const std::string name = argv[++i];
      chosen_device = name == "minimal" ? core::use_test_backend(new testing::MinimalBackend) : Device(name);
      if (name.starts_with("cuda") && !cuda_available()) return skip("no GPU");
    } else if (flag == "--simd" && i + 1 < argc) {
      if (!choose_simd(argv[++i])) return skip(std::string("this CPU or build lacks ") + argv[i]);
    } else {
      rest.push_back(argv[i]);
    }
  }
  return Catch::Session().run(static_cast<int>(rest.size()), rest.data());
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
