// Products by OpenBLAS.
#pragma once

#include "kernels/cpu/products/batch.h"

namespace inlay::kernels::cpu {

// All are in one dtype, which is not a half type.
void multiply_by_blas(const ProductBatch& batch);

}  // namespace inlay::kernels::cpu
