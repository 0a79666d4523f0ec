// The vector kernels of map.cuh for float32 and float64.
#include "kernels/cuda/elementwise/map.cuh"

namespace inlay::kernels::cuda {

void map_float_vectors(Gpu& gpu, DType type, Op op, const MapOperands& operands, std::span<const View> in) {
  with_type(type, [&]<class T>(T) {
    if constexpr (std::is_floating_point_v<T>) map_vectors<T>(gpu, op, operands, in);
  });
}

}  // namespace inlay::kernels::cuda
