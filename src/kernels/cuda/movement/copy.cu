// Copies, fills and casts.
#include "kernels/cuda/movement/kernels.h"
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
    if (k < cursor.units) elements[k] = load_element<From>(cursor.unit(in, k));
  with_type(to, [&](auto tag) {
    using To = decltype(tag);
    for (int k = 0; k < in_flight; ++k)
      if (k < cursor.units) at<To>(cursor.unit(out, k)) = convert<To>(elements[k]);
  });
}

void copy_alike(Gpu& gpu, const View& to, const View& from) {
  const Elementwise<2> operands({&to, &from}, vector_bytes / to.width());
  if (operands.same(out, in)) return;
  const Loop<2>& loop = operands.loop();
  const int64_t bytes = loop.count * to.width();
  // The driver's copy is at full speed at any alignment.
  if (bytes >= 1 << 20 && loop.is_dense(out) && loop.is_dense(in)) {
    const InContext here(gpu.context());
    gpu.queued(cudaMemcpyAsync(to.data + loop.start[out] * to.width(), from.data + loop.start[in] * from.width(), bytes,
                               cudaMemcpyDeviceToDevice, stream()));
    return;
  }
  for_each_part(operands, to.dtype, in_flight, [&](auto unit, const Tiles<2>& tiles) {
    launch(gpu, copy_units<decltype(unit)>, tiles.threads(), tiles, immediate_bits(from));
  });
}

}  // namespace

void CudaMovement::copy(const View& out, const View& in) {
  if (in.dtype == out.dtype) {
    copy_alike(gpu_, out, in);
  } else if (in.immediate) {
    Complex<double> room;
    with_type(in.dtype, [&](auto tag) { store_as(&room, out.dtype, load_element<decltype(tag)>(in.data)); });
    copy_alike(gpu_, out, {.data = reinterpret_cast<std::byte*>(&room), .dtype = out.dtype, .immediate = true});
  } else {
    const Tiles<2> tiles = Elementwise<2>({&out, &in}, 0).singles(in_flight);
    with_type(in.dtype, [&](auto tag) { launch(gpu_, cast<decltype(tag)>, tiles.threads(), tiles, out.dtype); });
  }
}

}  // namespace inlay::kernels::cuda
