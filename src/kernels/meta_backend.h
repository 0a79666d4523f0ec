// The meta device's back end.
#pragma once

#include "kernels/backend.h"

namespace inlay::kernels {

Backend& meta_backend();

}  // namespace inlay::kernels
