// Packs a mask, and answers what needs only the mask.
#include <algorithm>
#include <numeric>

#include "kernels/cpu/masked/chunks.h"
#include "kernels/cpu/masked/kernels.h"
#include "kernels/cpu/parallel.h"

namespace inlay::kernels::cpu {
namespace {

[[gnu::noinline]] void pack_chunks(const Chunks& chunks, const View& mask) {
  const Loop<1> loop = plan_loop<1>({&mask}, Order::logical);
  const bool is_dense = loop.is_dense(0);
  const Reach reach = is_dense ? reach_of(4 * chunks.length) : Reach::near;
  const auto pack_bytes = mask_loops().pack;
  parallel_for(chunks.count, chunk_length * (is_dense ? 1 : 4), [&](int64_t begin, int64_t end) {
    std::byte gathered[chunk_length];
    for (int64_t chunk = begin; chunk < end; ++chunk) {
      const int64_t first = chunk * chunk_length;
      const int64_t length = chunks.length_of(chunk);
      if (!is_dense) copy_in_order(gathered, mask, loop, first, length);
      chunks.before[chunk + 1] =
          pack_bytes(chunks.words + chunk * chunk_words, is_dense ? mask.data + first : gathered, length, reach).set;
    }
  });
  std::partial_sum(chunks.before, chunks.before + chunks.count + 1, chunks.before);
}

// The positions rise, so a division is needed only on reaching another row.
void write_coordinates(int64_t* out, int64_t first, std::span<const uint16_t> positions,
                       std::span<const int64_t> shape) {
  if (shape.size() == 1) {
    std::ranges::transform(positions, out, [=](int64_t at) { return first + at; });
    return;
  }
  const size_t last = shape.size() - 1;
  const int64_t columns = shape[last];
  int64_t row[max_rank];
  int64_t row_start = -columns;
  for (const uint16_t at : positions) {
    const int64_t position = first + at;
    if (position - row_start >= columns) {
      int64_t rest = position / columns;
      row_start = rest * columns;
      for (size_t axis = last - 1; axis > 0; --axis) {
        row[axis] = rest % shape[axis];
        rest /= shape[axis];
      }
      row[0] = rest;
    }
    *out++ = row[0];
    for (size_t axis = 1; axis < last; ++axis) *out++ = row[axis];
    *out++ = position - row_start;
  }
}

}  // namespace

int64_t CpuPacked::packed_bytes(int64_t length) {
  return 8 * (ceil_div(length, 64) + ceil_div(length, chunk_length) + 1);
}

void CpuPacked::pack(const PackedMask& packed, const View& mask) {
  const Chunks chunks(packed);
  chunks.before[0] = 0;
  if (chunks.count == 1 && flat_count(mask) >= 0) {
    chunks.before[1] = mask_loops().pack(chunks.words, mask.data, chunks.length, Reach::near).set;
  } else {
    pack_chunks(chunks, mask);
  }
}

int64_t CpuPacked::count_set(const PackedMask& packed) { return Chunks(packed).set(); }

void CpuPacked::require_count(const PackedMask& packed, int64_t given, Fault::Kind kind, const Site& site) {
  const int64_t set = count_set(packed);
  const Fault fault{kind, 0, given, set, site};
  if (!fault.is_acceptable_count()) raise(fault);
}

void CpuPacked::nonzero(const View& out, const PackedMask& packed, std::span<const int64_t> shape) {
  if (out.numel() == 0) return;
  const Chunks chunks(packed);
  const auto decode = mask_loops().decode;
  const auto rank = static_cast<int>(shape.size());
  parallel_for(chunks.count, chunk_length / 4 + 16 * out.numel() / chunks.count, [&](int64_t begin, int64_t end) {
    SetPositions positions;
    int64_t* to = out.as<int64_t>() + chunks.before[begin] * rank;
    for (int64_t chunk = begin; chunk < end; ++chunk) {
      const Bits bits = chunks[chunk];
      decode(positions, bits);
      write_coordinates(to, chunk * chunk_length, {positions.at, static_cast<size_t>(bits.set)}, shape);
      to += bits.set * rank;
    }
  });
}

}  // namespace inlay::kernels::cpu
