#include "lazy/threshold.h"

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

}  // namespace

constinit std::atomic<int64_t> threshold_of_fusion = -1;

int64_t known_threshold() {
  int64_t unknown = -1;
  if (threshold_of_fusion == unknown)
    threshold_of_fusion.compare_exchange_strong(unknown, threshold_from_environment());
  return threshold_of_fusion;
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
