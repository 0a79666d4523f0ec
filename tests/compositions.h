// Makes the device under test decline every optional kernel, so that those ops run as compositions.
#pragma once

#include "tensor/backends.h"
#include "testing.h"

namespace testing {

class OnlyCompositions {
 public:
  explicit OnlyCompositions(bool in_force = true) : in_force_(in_force) { swap(); }
  OnlyCompositions(const OnlyCompositions&) = delete;
  OnlyCompositions& operator=(const OnlyCompositions&) = delete;
  ~OnlyCompositions() { swap(); }

 private:
  void swap() {
    if (in_force_) backend_.swap_optional_families(others_);
  }

  bool in_force_;
  inlay::kernels::Backend& backend_ = inlay::core::backend_of(device());
  inlay::kernels::OptionalFamilies others_;
};

}  // namespace testing
