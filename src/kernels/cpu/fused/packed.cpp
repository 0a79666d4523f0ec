// A program as the mask of a read, and as what is read.
#include <numeric>

#include "kernels/cpu/fused/kernels.h"
#include "kernels/cpu/fused/routine.h"
#include "kernels/cpu/masked/chunks.h"
#include "kernels/cpu/parallel.h"

namespace inlay::kernels::cpu {

bool CpuFused::pack(const PackedMask& packed, const Program& program) {
  const Routine mask(program, program.value);
  const RowMajorWalks walks(program);
  if (!mask.fits() || walks.is_slow) return false;

  const Chunks chunks(packed);
  chunks.before[0] = 0;
  parallel_for(chunks.count, chunk_length * mask.cost(), [&](int64_t begin, int64_t end) {
    TileInputs inputs(program);
    Runner runner(mask, inputs);
    alignas(64) std::byte room[chunk_length];
    for (int64_t chunk = begin; chunk < end; ++chunk) {
      const int64_t length = chunks.length_of(chunk);
      inputs.bring(mask.inputs(), walks, chunk * chunk_length, length);
      uint64_t* words = chunks.words + chunk * chunk_words;
      chunks.before[chunk + 1] = mask_loops().pack(words, runner.all(room, length), length, Reach::near).set;
    }
  });
  std::partial_sum(chunks.before, chunks.before + chunks.count + 1, chunks.before);
  return true;
}

bool CpuFused::gather(const View& compact, const Program& program, const PackedMask& packed) {
  const Routine values(program, program.value);
  const RowMajorWalks walks(program);
  if (!values.fits() || walks.is_slow) return false;

  const Chunks chunks(packed);
  parallel_for(chunks.count, chunk_length * values.cost(), [&](int64_t begin, int64_t end) {
    TileInputs inputs(program);
    Runner runner(values, inputs);
    for (int64_t chunk = begin; chunk < end; ++chunk) {
      const Bits bits = chunks[chunk];
      if (bits.set == 0) continue;
      inputs.bring(values.inputs(), walks, chunk * chunk_length, bits.length);
      runner.write_set(compact.data + chunks.before[chunk] * compact.width(), bits);
    }
  });
  return true;
}

}  // namespace inlay::kernels::cpu
