// What the tests of fusion share.
#pragma once

#include <inlay/fusion.h>

#include <cstdlib>
#include <cstring>

#include "testing.h"

namespace testing {

inline constexpr int64_t never = INT64_MAX;

class Threshold {
 public:
  explicit Threshold(int64_t elements) { inlay::set_fusion_threshold(elements); }
  Threshold(const Threshold&) = delete;
  Threshold& operator=(const Threshold&) = delete;
  ~Threshold() { inlay::set_fusion_threshold(before_); }  // NOLINT(bugprone-exception-escape): it was valid before

 private:
  int64_t before_ = inlay::fusion_threshold();
};

// Sets the elements after which a GPU compiles a statement.
class CompileAfter {
 public:
  explicit CompileAfter(const char* elements) {
    if (const char* before = std::getenv(name)) before_ = before;
    setenv(name, elements, 1);
  }
  CompileAfter(const CompileAfter&) = delete;
  CompileAfter& operator=(const CompileAfter&) = delete;
  ~CompileAfter() { setenv(name, before_.c_str(), 1); }

 private:
  static constexpr const char* name = "INLAY_CUDA_COMPILE_AFTER";
  std::string before_;
};

// A tensor's dtype, shape and bits, with every NaN the same: which operand's payload it carries is the processor's
// choice.
inline std::string bits_of(const inlay::Tensor& t) {
  const inlay::NoFusion at_once;
  inlay::Tensor copy = t.detach().to("cpu").clone();
  if (is_complex(t.dtype())) copy = inlay::stack({real(copy), imag(copy)});
  if (is_floating_point(copy.dtype())) copy[isnan(copy)] = NAN;
  std::string bits = std::string(dtype_name(t.dtype())) + inlay::to_string(t.shape());
  if (copy.numel() > 0)
    bits.append(static_cast<const char*>(copy.data<const void>()), copy.numel() * element_size(copy.dtype()));
  return bits;
}

// Empty if the statement gives the same bits fused as with each op run at once.
inline std::string difference_by_fusing(const std::function<inlay::Tensor()>& statement) {
  const auto run = [&](int64_t threshold) {
    const Threshold guard(threshold);
    return statement();
  };
  const inlay::Tensor apart = run(never);
  const inlay::Tensor fused = run(0);
  return bits_of(fused) == bits_of(apart) ? "" : to_string(fused) + " is not " + to_string(apart);
}

}  // namespace testing

#define CHECK_SAME_FUSED(...) CHECK(testing::difference_by_fusing([&] { return __VA_ARGS__; }) == "")
