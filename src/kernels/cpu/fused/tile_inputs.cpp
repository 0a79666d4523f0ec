#include "kernels/cpu/fused/tile_inputs.h"

#include "kernels/cpu/walk.h"

namespace inlay::kernels::cpu {
namespace {

constexpr int64_t line_bytes = 64;

bool is_transposed(const Loop<1>& loop, int64_t width) {
  const int64_t inner_step = std::abs(loop.stride[0][0]);
  if (inner_step * width < line_bytes) return false;
  for (int axis = 1; axis < loop.rank; ++axis) {
    const int64_t step = std::abs(loop.stride[axis][0]);
    if (step != 0 && step < inner_step) return true;
  }
  return false;
}

}  // namespace

RowMajorWalks::RowMajorWalks(const Program& program) {
  const View& values = program.values;
  for (size_t k = 0; k < program.inputs.size(); ++k) {
    const View& input = program.inputs[k];
    int64_t strides[max_rank];
    for (int axis = 0; axis < values.rank; ++axis) strides[axis] = input.broadcast_stride(values.rank - axis);
    const View expanded{input.data, input.dtype, values.rank, values.shape, strides};
    of_input[k] = plan_loop<1>({&expanded}, Order::logical);
    if (is_transposed(of_input[k], input.width())) is_slow = true;
  }
}

bool TileInputs::has_room_for(const Program& program) {
  int64_t bytes = 0;
  for (const View& input : program.inputs) bytes += tile_capacity * input.width();
  return bytes <= room_bytes;
}

bool TileInputs::are_far(const Program& program) {
  int64_t bytes = 0;
  for (const View& input : program.inputs) bytes += input.numel() * input.width();
  return bytes >= int64_t{16} << 20;
}

TileInputs::TileInputs(const Program& program) : views_(program.inputs) {
  const bool any_is_far = are_far(program);
  std::byte* buffer = room_;
  for (size_t k = 0; k < views_.size(); ++k) {
    const int64_t width = views_[k].width();
    const bool is_far = any_is_far && reach_of(views_[k].numel() * width) != Reach::near;
    inputs_[k] = {.data = nullptr, .buffer = buffer, .width = width, .is_far = is_far, .staged = {}};
    buffer += tile_capacity * width;
  }
}

void TileInputs::bring(int input, const Tile& tile, int64_t width, int64_t height) {
  Input& to = inputs_[input];
  if (tile.is_packed(width, height)) {
    to.data = tile.data;
    return;
  }
  const Contents wanted{tile.data, width, height};
  if (to.staged != wanted) move_tile({to.buffer, tile.dtype, 1, width}, tile, width, height);
  to.staged = wanted;
  to.data = to.buffer;
}

void TileInputs::bring(InputSet wanted, const Tile* tiles, int64_t width, int64_t height) {
  for (size_t k = 0; k < views_.size(); ++k) {
    if (wanted[k]) bring(static_cast<int>(k), tiles[k], width, height);
  }
}

void TileInputs::bring(InputSet wanted, const RowMajorWalks& walks, int64_t first, int64_t count) {
  for (size_t k = 0; k < views_.size(); ++k) {
    if (!wanted[k]) continue;
    const View& view = views_[k];
    const Loop<1>& walk = walks.of_input[k];
    const bool is_within_a_row = walk.rank == 1 || first % walk.size[0] + count <= walk.size[0];
    if (is_within_a_row) {
      const Tile row{view.data + offset_at(walk, first) * view.width(), view.dtype, walk.stride[0][0], 0};
      bring(static_cast<int>(k), row, count, 1);
      continue;
    }
    Input& to = inputs_[k];
    copy_in_order(to.buffer, view, walk, first, count);
    to.staged = {};
    to.data = to.buffer;
  }
}

void TileInputs::keep_set(InputSet wanted, const Bits& bits) {
  for (size_t k = 0; k < views_.size(); ++k) {
    if (!wanted[k]) continue;
    Input& input = inputs_[k];
    const Reach reach = input.is_far && input.data != input.buffer ? Reach::far : Reach::near;
    mask_loops().of(views_[k].dtype).compress(input.buffer, nullptr, input.data, bits, reach);
    input.staged = {};
    input.data = input.buffer;
  }
}

Streams TileInputs::point_at(const std::byte** pointers, InputSet wanted, int64_t first) const {
  Streams streams;
  for (size_t k = 0; k < views_.size(); ++k) {
    if (!wanted[k]) continue;
    const Input& input = inputs_[k];
    pointers[k] = input.data + first * input.width;
    if (input.is_far && input.data != input.buffer) streams.add(pointers[k], input.width);
  }
  return streams;
}

}  // namespace inlay::kernels::cpu
