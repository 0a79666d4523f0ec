// How a block is laid over many lines that are each reduced or scanned.
#pragma once

#include "kernels/cuda/walk.cuh"

namespace inlay::kernels::cuda {

// A group of 2^shift threads works along one part of one line, and a block holds groups for adjacent lines. Adjacent
// threads go along a line or across lines, whichever is closer in memory. The layout depends on the sizes and strides
// alone, so results do not depend on the GPU.
struct ThreadGroups {
  static constexpr int batch = 8;  // elements that a thread loads at once

  static ThreadGroups of(int64_t lines, int64_t length, bool along) {
    constexpr int64_t enough_blocks = 4096;
    constexpr int64_t fewest_batches = 4;
    const int one_batch_each = ceil_log2(ceil_div(length, batch));
    int shift = 0;
    if (along || lines == 1) {
      const int least = std::min(floor_log2(length), 3);  // so that a group reads whole sectors
      shift = std::clamp(one_batch_each, least, block_shift);
    } else {
      const int across = std::min(ceil_log2(lines), 5);  // a warp's worth of adjacent lines, if there are so many
      shift = std::min(one_batch_each, block_shift - across);
    }
    const int64_t line_blocks = ceil_div(lines, block_size >> shift);
    const int64_t round = batch << shift;
    const int64_t most_parts = std::max<int64_t>(enough_blocks / line_blocks, 1);
    const int64_t part_length = round * std::max(ceil_div(ceil_div(length, round), most_parts), fewest_batches);
    const auto parts = static_cast<unsigned>(std::max<int64_t>(ceil_div(length, part_length), 1));
    return {lines, length, part_length, parts, shift, along};
  }
  int64_t threads() const { return ceil_div(lines, block_size >> shift) * parts * block_size; }

  __device__ int size() const { return 1 << shift; }
  // The step in threadIdx.x from one member of a group to the next.
  __device__ int spacing() const { return along ? 1 : block_size >> shift; }

  struct Member {
    int64_t line;
    int64_t part;
    int64_t begin;  // an empty range, past the last line
    int64_t end;
    int rank;
  };
  __device__ Member member() const {
    const int thread = static_cast<int>(threadIdx.x);
    const int across = block_shift - shift;
    const int group = along ? thread >> shift : thread & ((1 << across) - 1);
    const int64_t line = (int64_t{blockIdx.x / parts} << across) + group;
    const int64_t part = blockIdx.x % parts;
    const int64_t begin = part * part_length;
    const int64_t end = begin + part_length < length ? begin + part_length : length;
    const int rank = along ? thread & (size() - 1) : thread >> across;
    return {line, part, begin, line < lines ? end : begin, rank};
  }

  int64_t lines;
  int64_t length;
  int64_t part_length;
  unsigned parts;
  int shift;
  bool along;
};

// The lines of a reduction or scan, in the input's memory order.
struct LinePlan {
  // `shape` is 1 on the axes that lines run along.
  LinePlan(const View& out, const View& in, const int64_t* shape) {
    const View from = {in.data, in.dtype, in.rank, shape, in.strides};
    const View to = {out.data, out.dtype, out.rank, shape, out.strides};
    loop = plan_loop<2>({&from, &to}, Order::memory);
    first_in = in.data + loop.start[0] * in.width();
    first_out = out.data + loop.start[1] * out.width();
    to_in = Walk<1>::over(loop, {in.width()});
    to_out = Walk<1>::over(loop, {out.width()}, 0, 1);
  }
  ThreadGroups groups(int64_t length, int64_t step) const {
    return ThreadGroups::of(loop.count, length, std::abs(step) < std::abs(loop.stride[0][0]));
  }

  Loop<2> loop;
  std::byte* first_in;
  std::byte* first_out;
  Walk<1> to_in;
  Walk<1> to_out;
};

}  // namespace inlay::kernels::cuda
