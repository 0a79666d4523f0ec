// Packing a mask, and what needs nothing but the packed mask.
#include "kernels/cuda/fault.cuh"
#include "kernels/cuda/masked/kernels.h"
#include "kernels/cuda/masked/packed.cuh"
#include "kernels/cuda/units.cuh"

namespace inlay::kernels::cuda {
namespace {

constexpr int warps = block_size / warp_size;
constexpr int chunks_per_warp = chunks_per_group / warps;

// One bit from each of 16 bytes. The product gathers a word's four low bits in its top byte.
__device__ uint32_t squeeze(Words<4> bytes) {
  const Words<4> bools = as_bools(bytes);
  uint32_t bits = 0;
  for (int j = 0; j < 4; ++j) bits |= bools.word[j] * 0x01020408U >> 24 << 4 * j;
  return bits;
}

__device__ int running_sum(int value) {
  for (int distance = 1; distance < warp_size; distance *= 2) {
    const int earlier = __shfl_up_sync(whole_warp, value, distance);
    if (lane_index() >= distance) value += earlier;
  }
  return value;
}

struct MaskBytes {
  __device__ std::byte* address(int64_t position) const { return data + walk.offset(position); }

  std::byte* data;
  int64_t length;
  Walk<1> walk;
  bool by_vectors;  // whether every run of 16 positions that starts at a multiple of 16 is an aligned vector
};

// Both of these give each lane its word in each of a warp's chunks. They start many loads before they use the first,
// so that the warp at the end of the mask takes no longer than the others.
__device__ void load_by_vectors(uint32_t (&words)[chunks_per_warp], const MaskBytes& mask, int64_t first_chunk) {
  const int64_t whole_vectors_end = mask.length / vector_bytes * vector_bytes;
  const auto position_of = [&](int k) {
    return (first_chunk + k / 2) * chunk_length + 32 * lane_index() + 16 * (k % 2);
  };
  Words<4> vectors[2 * chunks_per_warp] = {};
#pragma unroll
  for (int k = 0; k < 2 * chunks_per_warp; ++k) {
    const int64_t position = position_of(k);
    if (position < whole_vectors_end)
      vectors[k] = at<Words<4>>(mask.walk.rank == 1 ? mask.data + position : mask.address(position));
  }
  // The last few bytes are read a lane each.
  const int64_t last_position = whole_vectors_end + lane_index();
  const bool ends_here = whole_vectors_end / (chunk_length * chunks_per_warp) == first_chunk / chunks_per_warp;
  const bool is_set = ends_here && last_position < mask.length && load_element<bool>(mask.address(last_position));
  const uint32_t last_bits = __ballot_sync(whole_warp, is_set);
#pragma unroll
  for (int k = 0; k < 2 * chunks_per_warp; ++k) {
    const uint32_t bits = position_of(k) == whole_vectors_end ? last_bits : squeeze(vectors[k]);
    words[k / 2] |= bits << 16 * (k % 2);
  }
}

__device__ void load_by_bytes(uint32_t (&words)[chunks_per_warp], const MaskBytes& mask, int64_t first_chunk) {
  constexpr int batch = 4;
#pragma unroll 1
  for (int step = 0; step < warp_size && first_chunk * chunk_length + 32 * step < mask.length; step += batch) {
    uint8_t bytes[batch][chunks_per_warp] = {};
#pragma unroll
    for (int j = 0; j < batch; ++j) {
#pragma unroll
      for (int k = 0; k < chunks_per_warp; ++k) {
        const int64_t position = (first_chunk + k) * chunk_length + 32 * (step + j) + lane_index();
        if (position < mask.length) bytes[j][k] = at<uint8_t>(mask.address(position));
      }
    }
    for (int j = 0; j < batch; ++j) {
      for (int k = 0; k < chunks_per_warp; ++k) {
        const uint32_t word = __ballot_sync(whole_warp, bytes[j][k] != 0);
        if (lane_index() == step + j) words[k] = word;
      }
    }
  }
}

__global__ void pack_groups(Packed packed, const __grid_constant__ MaskBytes mask) {
  const int lane = lane_index();
  const int first_in_group = static_cast<int>(threadIdx.x / warp_size) * chunks_per_warp;
  const int64_t first_chunk = int64_t{blockIdx.x} * chunks_per_group + first_in_group;

  uint32_t words[chunks_per_warp] = {};
  if (mask.by_vectors) {
    load_by_vectors(words, mask, first_chunk);
  } else {
    load_by_bytes(words, mask, first_chunk);
  }

  __shared__ int chunk_counts[chunks_per_group];
  int in_chunk[chunks_per_warp];
  for (int k = 0; k < chunks_per_warp; ++k) {
    const int through = running_sum(__popc(words[k]));
    in_chunk[k] = through - __popc(words[k]);
    if (lane == warp_size - 1) chunk_counts[first_in_group + k] = through;
  }
  __syncthreads();
  const int through_chunk = running_sum(chunk_counts[lane]);
  const int before_chunk = through_chunk - chunk_counts[lane];
  for (int k = 0; k < chunks_per_warp; ++k) {
    const int before = __shfl_sync(whole_warp, before_chunk, first_in_group + k) + in_chunk[k];
    if (first_chunk + k >= packed.chunks) continue;
    packed.bits[(first_chunk + k) * warp_size + lane] = words[k];
    packed.in_group[(first_chunk + k) * warp_size + lane] = static_cast<uint16_t>(before);
  }
  if (threadIdx.x == warp_size - 1) packed.group_ends[blockIdx.x] = through_chunk;
}

__global__ void check_count(Packed packed, Fault fault, Faults faults) {
  if (threadIdx.x != 0) return;
  fault.wanted = *packed.total();
  if (fault.is_acceptable_count()) return;
  record(faults, fault);
  *packed.total() = 0;
}

struct Axes {
  int rank;
  Divider size[max_rank];
};

__global__ void list_coordinates(int64_t* out, int64_t room, Packed packed, const __grid_constant__ Axes axes) {
  const int64_t chunk = thread_index() / warp_size;
  if (chunk >= packed.chunks || !packed.is_usable(room)) return;
  const int64_t before_group = packed.before_group(chunk / chunks_per_group);
  const uint32_t mine = packed.bits[thread_index()];
  const uint32_t bit = 1U << lane_index();
  const int before_mine = packed.in_group[thread_index()];
  for (int step = 0; step < warp_size; ++step) {
    const uint32_t word = __shfl_sync(whole_warp, mine, step);
    const int before = __shfl_sync(whole_warp, before_mine, step) + __popc(word & (bit - 1));
    if ((word & bit) == 0) continue;
    int64_t* coordinates = out + (before_group + before) * axes.rank;
    int64_t position = chunk * chunk_length + 32 * step + lane_index();
    for (int axis = axes.rank - 1; axis > 0; --axis) coordinates[axis] = axes.size[axis].split_off(position);
    coordinates[0] = position;
  }
}

}  // namespace

int64_t CudaPacked::packed_bytes(int64_t length) { return Packed::bytes(length); }

void CudaPacked::pack(const PackedMask& packed, const View& mask) {
  const Packed layout(packed);
  const Loop<1> loop = plan_loop<1>({&mask}, Order::logical);
  const bool by_vectors = loop.stride[0][0] == 1 && is_aligned(mask.data, vector_bytes) &&
                          (loop.rank == 1 || loop.size[0] % vector_bytes == 0) && steps_by(loop, 0, vector_bytes, 1);
  launch(gpu_, pack_groups, layout.groups * block_size, layout,
         MaskBytes{mask.data, layout.length, Walk<1>::over(loop, {1}), by_vectors});
  const int64_t step = 1;
  const View counts = {packed.data, int64, 1, &layout.groups, &step};
  if (layout.groups > 1) gpu_.reduction().cumsum(counts, counts, 0);
}

int64_t CudaPacked::count_set(const PackedMask& packed) {
  int64_t count = 0;
  gpu_.download(&count, Packed(packed).total(), sizeof count);
  return count;
}

void CudaPacked::require_count(const PackedMask& packed, int64_t given, Fault::Kind kind, const Site& site) {
  launch(gpu_, check_count, 1, Packed(packed), Fault{kind, 0, given, 0, site}, gpu_.faults());
}

void CudaPacked::nonzero(const View& out, const PackedMask& packed, std::span<const int64_t> shape) {
  if (out.numel() == 0) return;
  Axes axes = {};
  for (const int64_t size : shape) axes.size[axes.rank++] = Divider::by(size);
  const Packed layout(packed);
  launch(gpu_, list_coordinates, layout.chunks * warp_size, out.as<int64_t>(), out.numel() / axes.rank, layout, axes);
}

}  // namespace inlay::kernels::cuda
