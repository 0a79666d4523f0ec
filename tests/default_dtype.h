// Makes float64 the default dtype for a while.
#pragma once

#include "testing.h"

namespace testing {

struct InFloat64 {
  InFloat64() { inlay::set_default_dtype(inlay::float64); }
  InFloat64(const InFloat64&) = delete;
  InFloat64& operator=(const InFloat64&) = delete;
  ~InFloat64() { inlay::set_default_dtype(inlay::float32); }
};

}  // namespace testing
