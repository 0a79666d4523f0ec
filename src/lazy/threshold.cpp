#include "lazy/threshold.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <string_view>

#include "inlay/fusion.h"
#include "tensor/backends.h"

namespace inlay {
namespace core {
namespace {

int64_t threshold_from_environment() {
  // Below this, the passes that fusion saves take no longer than its bookkeeping.
  constexpr int64_t usual = 2048;
  const char* setting = std::getenv("INLAY_FUSION_THRESHOLD");
  const std::string_view text = setting != nullptr ? setting : "";
  if (text.empty()) return usual;
  if (text == "off") return INT64_MAX;
  int64_t elements = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), elements);
  if (error != std::errc() || end != text.end() || elements < 0)
    fail(R"(INLAY_FUSION_THRESHOLD must be a number of elements or "off", not "{}")", text);
  return elements;
}

int64_t known_threshold() {
  int64_t unknown = -1;
  if (threshold_of_fusion == unknown)
    threshold_of_fusion.compare_exchange_strong(unknown, threshold_from_environment());
  return threshold_of_fusion;
}

}  // namespace

constinit std::atomic<int64_t> threshold_of_fusion = -1;

bool fusion_allows(int64_t numel) {
  // A result that is likely to be too large for memory should say so at its own line.
  constexpr int64_t most = int64_t{1} << 35;
  const bool is_on = thread_state.fusion && !thread_state.anomaly;  // DetectAnomaly looks at each result
  return numel >= known_threshold() && numel > 0 && numel < most && is_on;
}

bool suits_formulas(Inputs inputs, DType result, Device device) {
  const auto suits = [](const Input& input) {
    return input.tensor == nullptr || !is_storage_only(input.tensor->dtype);
  };
  return !is_meta(device) && !is_storage_only(result) && std::ranges::all_of(inputs, suits);
}

}  // namespace core

int64_t fusion_threshold(Caller caller) {
  const core::Scope scope("fusion_threshold", caller, core::untraced);
  return core::known_threshold();
}

void set_fusion_threshold(int64_t elements, Caller caller) {
  const core::Scope scope("set_fusion_threshold", caller, core::untraced);
  if (elements < 0) core::fail("the number of elements cannot be negative, but is {}", elements);
  core::threshold_of_fusion = elements;
}

}  // namespace inlay
