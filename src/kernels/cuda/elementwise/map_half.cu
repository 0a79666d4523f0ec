// The vector kernels of map.cuh for float16 and bfloat16.
#include "kernels/cuda/elementwise/map.cuh"

namespace inlay::kernels::cuda {

void map_half_vectors(Gpu& gpu, DType type, Op op, const MapOperands& operands, std::span<const View> in) {
  with_type(type, [&]<class T>(T) {
    if constexpr (is_half_v<T>) map_vectors<T>(gpu, op, operands, in);
  });
}

}  // namespace inlay::kernels::cuda
