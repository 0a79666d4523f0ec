// Copies, fills and casts.
#include "kernels/cuda/units.cuh"

namespace inlay::kernels::cuda {
namespace {

enum Operand { out, in };

template <class Unit>
__global__ void copy_units(const __grid_constant__ Tiles<2> tiles, Words<4> immediate) {
  const Cursor<2> cursor = tiles.cursor();
  typename Unit::Data units[in_flight];
  load_units<Unit>(units, cursor, in, immediate, [](int) { return true; });
  for (int k = 0; k < in_flight; ++k)
    if (k < cursor.units) at<typename Unit::Data>(cursor.unit(out, k)) = units[k];
}

template <class From>
__global__ void cast(const __grid_constant__ Tiles<2> tiles, DType to) {
  const Cursor<2> cursor = tiles.cursor();
  From elements[in_flight] = {};
  for (int k = 0; k < in_flight; ++k)
    if (k < cursor.units) elements[k] = at<From>(cursor.unit(in, k));
  with_type(to, [&](auto tag) {
    using To = decltype(tag);
    for (int k = 0; k < in_flight; ++k)
      if (k < cursor.units) at<To>(cursor.unit(out, k)) = convert<To>(elements[k]);
  });
}

}  // namespace

void CudaBackend::copy(const View& out, const View& in) {
  if (in.dtype != out.dtype && in.immediate) {
    Complex<double> room;
    with_type(in.dtype, [&](auto tag) { store_as(&room, out.dtype, *in.as<decltype(tag)>()); });
    return copy(out, {.data = reinterpret_cast<std::byte*>(&room), .dtype = out.dtype, .immediate = true});
  }
  if (in.dtype != out.dtype) {
    const Tiles<2> tiles = Elementwise<2>({&out, &in}, 0).singles(in_flight);
    return with_type(in.dtype,
                     [&](auto tag) { launch(*this, cast<decltype(tag)>, tiles.threads(), tiles, out.dtype); });
  }

  const Elementwise<2> operands({&out, &in}, vector_bytes / out.width());
  if (operands.same(0, 1)) return;
  const Loop<2>& loop = operands.loop();
  const int64_t bytes = loop.count * out.width();
  if (bytes >= 1 << 20 && loop.is_dense(0) &&
      loop.is_dense(1)) {  // the driver's copy is at full speed at any alignment
    const OnDevice here(index_);
    return queued(cudaMemcpyAsync(out.data + loop.start[0] * out.width(), in.data + loop.start[1] * in.width(), bytes,
                                  cudaMemcpyDeviceToDevice, stream()));
  }
  for_each_part(operands, out.dtype, in_flight, [&](auto unit, const Tiles<2>& tiles) {
    launch(*this, copy_units<decltype(unit)>, tiles.threads(), tiles, immediate_bits(in));
  });
}

}  // namespace inlay::kernels::cuda
