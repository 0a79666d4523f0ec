// Kernels that take a list of positions.
#include <atomic>
#include <bit>
#include <cmath>
#include <cstring>
#include <deque>

#include "kernels/cpu/indexed/cell_mover.h"
#include "kernels/cpu/indexed/kernels.h"
#include "kernels/cpu/scratch_array.h"
#include "kernels/cpu/tile.h"

namespace inlay::kernels::cpu {
namespace {

constexpr uint64_t golden = 0x9e3779b97f4a7c15;  // 2^64 / phi, which spreads consecutive numbers evenly

[[noreturn]] void raise_first_out_of_range(const AxisIndex& along, const Site& site) {
  const Loop<1> loop = plan_loop<1>({&along.index}, Order::logical);
  for (int64_t i = 0;; ++i) {
    const auto index = load_as<int64_t>(along.index.data + offset_at(loop, i) * along.index.width(), along.index.dtype);
    if (index >= along.size || index < (along.wraps ? -along.size : 0))
      raise({Fault::Kind::index_out_of_range, along.axis, index, along.size, site});
  }
}

// The top bit is set unless 0 <= position < size. With no comparison, the baseline instruction set can do it in
// vectors.
uint64_t fault_bit(uint64_t position, uint64_t size) { return position | (size - 1 - position); }

// out = out * size + index, or just the index if it is the first. False if one is out of range.
bool append_index(uint64_t* out, const int64_t* index, int64_t count, const AxisIndex& along, bool first) {
  const auto size = static_cast<uint64_t>(along.size);
  const auto wrap = along.wraps ? size : 0;
  uint64_t faults = 0;
  const auto position_at = [&](int64_t i) {
    const auto given = static_cast<uint64_t>(index[i]);
    const uint64_t ones_if_negative = -(given >> 63);
    const uint64_t position = given + (ones_if_negative & wrap);
    faults |= fault_bit(position, size);
    return position;
  };
  if (first) {
    for (int64_t i = 0; i < count; ++i) out[i] = position_at(i);
  } else {
    for (int64_t i = 0; i < count; ++i) out[i] = out[i] * size + position_at(i);
  }
  return faults >> 63 == 0;
}

// last[i] = the last entry that has the same position as entry i, or -1 for a position of -1.
void find_last(Allocator& memory, int64_t* last, const int64_t* positions, int64_t count, int64_t extent) {
  const bool direct = extent / 4 <= count;  // else an open-addressed hash table is smaller
  const int bits = std::bit_width(static_cast<uint64_t>(count)) + 1;
  const Scratch<int64_t> table(memory, direct ? extent : int64_t{1} << bits);
  if (!direct) std::fill_n(table.data(), int64_t{1} << bits, -1);
  const auto slot = [&](int64_t position) -> int64_t& {
    if (direct) return table[position];
    auto at = static_cast<int64_t>(static_cast<uint64_t>(position) * golden >> (64 - bits));
    while (table[at] >= 0 && positions[table[at]] != position) at = (at + 1) & ((int64_t{1} << bits) - 1);
    return table[at];
  };
  for (int64_t i = 0; i < count; ++i)
    if (positions[i] >= 0) slot(positions[i]) = i;
  for (int64_t i = 0; i < count; ++i) last[i] = positions[i] >= 0 ? slot(positions[i]) : -1;
}

// Moves those of the entries from `begin` to `end` whose position is `wanted`.
template <class Wanted>
void move_entries(const CellMover& mover, const int64_t* positions, int64_t begin, int64_t end, int64_t outer_begin,
                  int64_t outer_end, const Streaming& streaming, Wanted wanted) {
  const PickPlan& plan = mover.plan();
  CellBatch batch;
  for (int64_t first = begin; first < end; first += CellBatch::capacity) {
    with_offsets(plan.cells, [&](auto cell_at) {
      with_offsets(plan.list, [&](auto entry_at) {
        int64_t count = 0;
        for (int64_t entry = first, last = std::min(end, first + CellBatch::capacity); entry < last; ++entry) {
          const int64_t position = positions[entry];
          batch.dense[count] = cell_at(position);
          batch.compact[count] = entry_at(entry);
          count += static_cast<int64_t>(position >= 0) & static_cast<int64_t>(wanted(position));
        }
        batch.count = count;
      });
    });
    mover(batch, outer_begin, outer_end, streaming);
  }
}

// For entries that name distinct cells, or that are only read.
void move_in_any_order(const CellMover& mover, const int64_t* positions) {
  const PickPlan& plan = mover.plan();
  const auto move = [&](int64_t first, int64_t last, int64_t begin, int64_t end) {
    if (mover.is_flat()) {
      mover.move_flat(positions, begin, end);
      return;
    }
    const Streaming streaming(2 * plan.outer.count * plan.list.count * mover.cell_bytes());
    move_entries(mover, positions, begin, end, first, last, streaming, [](int64_t) { return true; });
  };
  parallel_grid(plan.outer.count, plan.list.count, 2 * mover.cell_bytes() + 16, move);
}

// Each cell belongs to one thread, which goes through the entries in order. So duplicates land as they would serially.
void move_in_order(const CellMover& mover, const int64_t* positions) {
  const PickPlan& plan = mover.plan();
  const int64_t entries = plan.list.count;
  const int64_t cell_bytes = mover.cell_bytes();
  // Sorting single elements among owners costs more than it saves, unless they are far out in memory.
  const bool is_near = plan.cells.count * cell_bytes < int64_t{12} << 20;
  if (mover.is_flat() && (is_near || thread_count() == 1)) {
    mover.move_flat(positions, 0, entries);
    return;
  }
  // Every owner reads every position, so small cells are worth only a few.
  const int64_t owners = std::min<int64_t>(thread_count(), 4 + cell_bytes / 16);
  // Neighbours within about a kilobyte share an owner.
  const int neighbour_bits = std::bit_width(static_cast<uint64_t>(1024 / cell_bytes));
  const auto move = [&](int64_t first, int64_t last, int64_t begin, int64_t end) {
    const auto is_ours = [=](int64_t position) {
      const uint64_t hash = static_cast<uint64_t>(position >> neighbour_bits) * golden >> 32;
      const uint64_t owner = hash * owners >> 32;
      return owner - begin < static_cast<uint64_t>(end - begin);  // begin <= owner < end, with no branch
    };
    const Streaming never(Reach::near);
    if (end - begin == owners) {
      move_entries(mover, positions, 0, entries, first, last, never, [](int64_t) { return true; });
    } else {
      move_entries(mover, positions, 0, entries, first, last, never, is_ours);
    }
  };
  parallel_grid(plan.outer.count, owners, entries * (2 * cell_bytes + 16) / owners, move);
}

// Each row belongs to one thread, so duplicates land as they would serially.
void move_in_rows(const View& dense, const View& compact, const int64_t* places, Transfer transfer, Combine combine) {
  if (compact.numel() == 0) return;
  const CellMover mover(dense, compact, {dense.rank - 1, 1}, transfer, combine, CellMover::Lists::one_for_each_row);
  const PickPlan& plan = mover.plan();
  parallel_for(plan.outer.count, plan.list.count * (2 * dense.width() + 16),
               [&](int64_t begin, int64_t end) { mover.move_in_rows(places, begin, end); });
}

// Of an extreme in int64, float32 or float64, or of a sum.
Raw<8> identity_of(Combine combine, DType dtype) {
  if (combine == Combine::add) return {};
  const bool seeks_largest = combine == Combine::maximum;
  if (dtype == int64) return std::bit_cast<Raw<8>>(seeks_largest ? INT64_MIN : INT64_MAX);
  const float infinity = seeks_largest ? -INFINITY : INFINITY;
  return dtype == float64 ? std::bit_cast<Raw<8>>(double{infinity})
                          : std::bit_cast<Raw<8>>(std::array{infinity, infinity});
}

// An extreme, or a sum of integers, is the same however its terms are grouped. So where single elements go to few
// cells, each thread takes a range of them, and has cells of its own. False if that does not apply, or would not pay.
bool combine_apart(const View& dense, const View& compact, PickedAxes axes, const int64_t* positions, Combine combine,
                   const CellMover& mover) {
  const bool is_extreme = combine == Combine::maximum || combine == Combine::minimum;
  const bool is_usual = dense.dtype == int64 || (is_extreme && (dense.dtype == float32 || dense.dtype == float64));
  if (!mover.is_flat() || !is_usual || !(is_extreme || combine == Combine::add)) return false;
  const int64_t entries = mover.plan().list.count;
  const int64_t parts = std::min<int64_t>(threads_for(entries, 16), entries / (2 * dense.numel()));
  if (parts < 2) return false;

  const Raw<8> identity = identity_of(combine, dense.dtype);
  std::deque<ScratchArray> others;
  for (int64_t part = 1; part < parts; ++part) others.emplace_back(dense, dense.dtype);
  parallel_for(parts, bytes_per_thread, [&](int64_t begin, int64_t end) {
    for (int64_t part = begin; part < end; ++part) {
      const View& cells = part == 0 ? dense : others[part - 1].view();
      if (part > 0) Streaming(Reach::near).fill(cells.data, identity.bytes, cells.dtype, cells.numel());
      CellMover(cells, compact, axes, Transfer::combine_with_dense, combine)
          .move_flat(positions, entries * part / parts, entries * (part + 1) / parts);
    }
  });
  for (const ScratchArray& other : others)
    backend().elementwise().map(op_for(combine), dense.dtype, dense, std::array{dense, other.view()});
  return true;
}

// Sums each cell in float32, at its last entry, and rounds once.
void accumulate_halves(const View& dense, const View& compact, PickedAxes axes, const int64_t* positions,
                       const PickPlan& plan) {
  const Scratch<int64_t> last(backend(), plan.list.count);
  const ScratchArray cells(compact, dense.dtype);
  const ScratchArray sums(compact, float32);
  const ScratchArray values(compact, float32);
  IndexedKernels& indexed = backend().indexed();
  MovementKernels& movement = backend().movement();
  find_last(backend(), last.data(), positions, plan.list.count, plan.cells.count);
  indexed.take(cells.view(), dense, axes, positions);
  movement.copy(sums.view(), cells.view());
  movement.copy(values.view(), compact);
  const PickedAxes list_axes{axes.first, compact.rank - dense.rank + axes.count};
  indexed.put(sums.view(), values.view(), list_axes, last.data(), Combine::add);
  movement.copy(cells.view(), sums.view());
  indexed.put(dense, cells.view(), axes, positions, Combine::replace);
}

}  // namespace

void CpuIndexed::locate(const View& out, std::span<const AxisIndex> indices, const Site& site) {
  if (out.numel() == 0) return;
  for (const AxisIndex& along : indices) {
    const Tiling<2> tiling({&out, &along.index});
    std::atomic<bool> outside = false;
    parallel_for(tiling.count(), tiling.area() * 16, [&](int64_t begin, int64_t end) {
      Staging staging;
      for (int64_t index = begin; index < end; ++index) {
        const auto [tile, width, height] = tiling[index];
        const Tile from = staging.bring(tile[1], int64, width, height);
        const bool whole = tile[0].is_packed(width, height) && from.is_packed(width, height);
        for (int64_t row = 0; row < (whole ? 1 : height); ++row) {
          auto* positions = reinterpret_cast<uint64_t*>(tile[0].row(row));
          const auto* given = reinterpret_cast<const int64_t*>(from.row(row));
          const bool is_first = &along == indices.data();
          if (!append_index(positions, given, whole ? width * height : width, along, is_first)) outside = true;
        }
      }
    });
    if (outside) raise_first_out_of_range(along, site);
  }
}

bool CpuIndexed::are_positions(std::span<const int64_t> list, int64_t extent) {
  std::atomic<bool> outside = false;
  parallel_for(std::ssize(list), sizeof(int64_t), [&](int64_t begin, int64_t end) {
    constexpr int64_t block = 2048;
    for (int64_t first = begin; first < end && !outside.load(std::memory_order_relaxed); first += block) {
      uint64_t faults = 0;
#pragma GCC unroll 4
      for (const int64_t index : list.subspan(first, std::min(block, end - first))) faults |= fault_bit(index, extent);
      if (faults >> 63 != 0) outside = true;
    }
  });
  return !outside;
}

void CpuIndexed::keep_last(int64_t* out, const int64_t* positions, int64_t count, int64_t extent) {
  find_last(backend(), out, positions, count, extent);
  for (int64_t i = 0; i < count; ++i) out[i] = out[i] == i ? positions[i] : -1;
}

void CpuIndexed::take(const View& compact, const View& dense, PickedAxes axes, const int64_t* positions) {
  if (compact.numel() == 0) return;
  const CellMover mover(dense, compact, axes, Transfer::to_compact);
  if (!mover.is_flat() &&
      std::any_of(positions, positions + mover.plan().list.count, [](int64_t at) { return at < 0; }))
    std::memset(compact.data, 0, compact.numel() * compact.width());
  move_in_any_order(mover, positions);
}

bool CpuIndexed::take_in_rows(const View& compact, const View& dense, const int64_t* places) {
  move_in_rows(dense, compact, places, Transfer::to_compact, Combine::replace);
  return true;
}

bool CpuIndexed::put_in_rows(const View& dense, const View& compact, const int64_t* places, Combine combine) {
  const bool accumulate = combine != Combine::replace;
  if (accumulate && dense.dtype != computed(dense.dtype)) return false;
  move_in_rows(dense, compact, places, accumulate ? Transfer::combine_with_dense : Transfer::to_dense, combine);
  return true;
}

void CpuIndexed::put(const View& dense, const View& compact, PickedAxes axes, const int64_t* positions,
                     Combine combine) {
  if (compact.numel() == 0) return;
  const bool accumulate = combine != Combine::replace;
  const CellMover mover(dense, compact, axes, accumulate ? Transfer::combine_with_dense : Transfer::to_dense, combine);
  const PickPlan& plan = mover.plan();
  if (combine_apart(dense, compact, axes, positions, combine, mover)) return;
  if (accumulate && dense.dtype != computed(dense.dtype)) {
    accumulate_halves(dense, compact, axes, positions, plan);
  } else if (accumulate || mover.cell_bytes() < 512) {
    move_in_order(mover, positions);
  } else {
    // For long rows it pays to find the writes that would only be overwritten.
    const Scratch<int64_t> winners(backend(), plan.list.count);
    keep_last(winners.data(), positions, plan.list.count, plan.cells.count);
    move_in_any_order(mover, winners.data());
  }
}

}  // namespace inlay::kernels::cpu
