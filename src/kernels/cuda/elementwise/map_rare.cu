// The kernels of map_any.cuh for the rare functors.
#include "kernels/cuda/elementwise/map_any.cuh"

namespace inlay::kernels::cuda {

void map_rare_singles(Gpu& gpu, Op op, DType compute, const MapOperands& operands, DTypes types,
                      std::span<const View> in) {
  map_singles<true>(gpu, op, compute, operands, types, in);
}

}  // namespace inlay::kernels::cuda
