// Turns indices into positions, and settles which of several writes to one position wins.
#include "kernels/cuda/fault.cuh"
#include "kernels/cuda/indexed/kernels.h"
#include "kernels/cuda/units.cuh"

namespace inlay::kernels::cuda {
namespace {

// Room for N indices, of which the first `used` are real.
template <int N>
struct Indices {
  __device__ void read(int64_t element, int64_t (&values)[N]) const {
    int64_t offsets[N] = {};
    walk.advance(offsets, element);
#pragma unroll
    for (int j = 0; j < N; ++j) {
      if (j >= used) break;
      with_type(dtype[j], [&]<class T>(T) {
        if constexpr (std::is_integral_v<Computed<T>>)
          values[j] = convert<int64_t>(load_element<T>(data[j] + offsets[j]));
      });
    }
  }

  int used;
  std::byte* data[N];
  int64_t size[N];
  int axis[N];
  DType dtype[N];
  bool wraps[N];
  Walk<N> walk;
};

// Bad elements are numbered by index, then in row-major order.
template <int N>
__global__ void combine(int64_t* out, int64_t count, const __grid_constant__ Indices<N> indices, Site site,
                        Faults faults) {
  int64_t bad = -1;
  int64_t values[N] = {};
  for (int64_t element = thread_index(); element < count; element += thread_count()) {
    indices.read(element, values);
    int64_t position = 0;
#pragma unroll
    for (int j = 0; j < N; ++j) {
      if (j >= indices.used) break;
      const int64_t size = indices.size[j];
      const int64_t index = values[j] < 0 && indices.wraps[j] ? values[j] + size : values[j];
      const bool fits = index >= 0 && index < size;
      if (!fits && (bad < 0 || j * count + element < bad)) bad = j * count + element;
      position = position * size + (fits ? index : 0);
    }
    out[element] = position;
  }

  bad = first_bad_element(faults, bad);
  if (bad < 0) return;
  for (int64_t element = threadIdx.x; element < count; element += block_size) out[element] = -1;
  if (threadIdx.x != 0) return;
  indices.read(bad % count, values);
#pragma unroll
  for (int j = 0; j < N; ++j)
    if (j == bad / count)
      record(faults, {Fault::Kind::index_out_of_range, indices.axis[j], values[j], indices.size[j], site});
}

template <int N>
void launch_combine(Gpu& gpu, const View& out, std::span<const AxisIndex> given, const Site& site) {
  Indices<N> indices = {};
  const View unused;
  std::array<const View*, N + 1> views;
  views.fill(&unused);
  views[0] = &out;
  for (const AxisIndex& index : given) {
    const int j = indices.used++;
    views[j + 1] = &index.index;
    indices.data[j] = index.index.data;
    indices.dtype[j] = index.index.dtype;
    indices.size[j] = index.size;
    indices.axis[j] = index.axis;
    indices.wraps[j] = index.wraps;
  }
  std::array<int64_t, N> widths;
  for (int j = 0; j < N; ++j) widths[j] = views[j + 1]->width();
  const Loop<N + 1> loop = plan_loop<N + 1>(views, Order::logical);
  indices.walk = Walk<N>::over(loop, widths, 0, 1);
  launch(gpu, combine<N>, striding_threads(loop.count), out.as<int64_t>(), loop.count, indices, site, gpu.faults());
}

__global__ void keep_last_of_few(int64_t* out, const int64_t* positions, int count) {
  __shared__ int64_t all[block_size];
  const int entry = static_cast<int>(threadIdx.x);
  if (entry < count) all[entry] = positions[entry];
  __syncthreads();
  bool repeated = false;
  for (int later = entry + 1; later < count; ++later) repeated |= all[later] == all[entry];
  if (entry < count) out[entry] = repeated ? -1 : all[entry];
}

// For each position, 1 + the last entry that holds it; 0 in an empty slot. It is a hash table with linear probing,
// unless there is a slot for every position. Which slot a position gets varies between runs; what it holds does not.
struct LastEntries {
  __device__ uint64_t first_slot(int64_t position) const {
    const auto key = static_cast<uint64_t>(position);
    return direct ? key : key * 0x9e3779b97f4a7c15 >> (64 - bits);  // Fibonacci hashing
  }
  __device__ uint64_t next_slot(uint64_t slot) const { return (slot + 1) & ((uint64_t{1} << bits) - 1); }
  __device__ bool holds(unsigned long long content, int64_t position) const {
    return direct || positions[content - 1] == position;
  }

  unsigned long long* slots;
  const int64_t* positions;
  int bits;
  bool direct;
};

// Later entries go first and a warp sends one entry for each position, so many writes to one cell need few atomics.
__global__ void note_entries(LastEntries table, int64_t count) {
  const int64_t entry = count - 1 - thread_index();
  const int64_t position = entry >= 0 ? table.positions[entry] : -1;
  const uint32_t equals = __match_any_sync(whole_warp, static_cast<long long>(position));
  if (position < 0 || (equals & ((1U << lane_index()) - 1)) != 0) return;
  const auto mine = static_cast<unsigned long long>(entry) + 1;
  for (uint64_t slot = table.first_slot(position);; slot = table.next_slot(slot)) {
    const unsigned long long found = atomicCAS(table.slots + slot, 0ULL, mine);
    if (found == 0) return;
    if (!table.holds(found, position)) continue;
    if (found < mine) atomicMax(table.slots + slot, mine);
    return;
  }
}

__global__ void keep_noted(int64_t* out, LastEntries table, int64_t count) {
  const int64_t entry = thread_index();
  if (entry >= count) return;
  const int64_t position = table.positions[entry];
  bool last = false;
  if (position >= 0) {
    uint64_t slot = table.first_slot(position);
    while (!table.holds(table.slots[slot], position)) slot = table.next_slot(slot);
    last = table.slots[slot] == static_cast<unsigned long long>(entry) + 1;
  }
  out[entry] = last ? position : -1;
}

}  // namespace

void CudaIndexed::locate(const View& out, std::span<const AxisIndex> indices, const Site& site) {
  if (indices.size() > max_rank) throw Error(describe(site, "too many indices"));
  if (indices.size() <= 1) {
    launch_combine<1>(gpu_, out, indices, site);
  } else if (indices.size() <= 3) {
    launch_combine<3>(gpu_, out, indices, site);
  } else {
    launch_combine<max_rank>(gpu_, out, indices, site);
  }
}

void CudaIndexed::keep_last(int64_t* out, const int64_t* positions, int64_t count, int64_t extent) {
  if (count <= block_size) {
    launch(gpu_, keep_last_of_few, count, out, positions, static_cast<int>(count));
    return;
  }
  const int bits = ceil_log2(2 * count);
  const int64_t size = std::min(int64_t{1} << bits, std::max<int64_t>(extent, 1));
  const Scratch<unsigned long long> slots(gpu_, size);
  const LastEntries table = {slots.data(), positions, bits, extent <= size};
  const InContext here(gpu_.context());
  gpu_.queued(cudaMemsetAsync(slots.data(), 0, size * sizeof slots[0], stream()));
  launch(gpu_, note_entries, count, table, count);
  launch(gpu_, keep_noted, count, out, table, count);
}

}  // namespace inlay::kernels::cuda
