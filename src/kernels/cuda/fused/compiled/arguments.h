// What the host and a compiled kernel agree on.
//
// Note [Compiling on a GPU]. A statement that has done enough work to repay it gets a kernel of its own, from NVRTC.
// The source is the headers that embed.cmake lists, and then a few generated lines. Those headers hold the functors,
// casts and sums that every other kernel uses, so the bits are the same. The steps and the Form are fixed in the
// source; sizes, addresses and the values of constants are Arguments, so they may change from launch to launch.
//
// NVRTC has no standard library. These headers may use only as much of one as standard.cuh supplies.
#pragma once

#include <cstddef>
#include <cstdint>

#include "inlay/dtype.h"

namespace inlay::kernels::cuda::compiled {

inline constexpr int max_axes = 4;
inline constexpr int max_operands = 11;  // the output, and then the inputs
inline constexpr int max_constants = 24;
inline constexpr int block_shift = 8;
inline constexpr int block_size = 1 << block_shift;

// How an operand's elements lie along a line.
enum class Spacing : uint8_t { repeated, dense, strided };

// The elements are cut into lines, and each line into parts. A group of 2^shift threads takes a part.
struct Form {
  uint8_t along_rank;   // the axes that a line runs along; one in a store
  uint8_t across_rank;  // those that number the lines
  uint8_t shift;
  uint8_t vector;  // elements that are loaded as one unit
  uint8_t units;   // that a thread stores; or, in a reduction, the results that it keeps
  bool is_along;   // whether the members of a group are adjacent threads
  bool has_parts;
  bool is_plain_sum;  // one that is not divided
  DType out_type;
  Spacing spacing[max_operands];
  uint8_t width[max_operands];
};

// As Divider, for dividends below 2^31.
struct Division {
  uint32_t divisor;
  uint32_t magic;
  uint32_t shift;
};

// The innermost comes first.
struct Axes {
  Division size[max_axes - 1];
  int32_t stride[max_operands][max_axes];  // in elements
};

struct Arguments {
  std::byte* data[max_operands];
  Axes along;
  Axes across;
  uint32_t lines;
  uint32_t length;
  Division parts;
  uint64_t constants[max_constants];  // each starts with an element of its own dtype

  // For a reduction; see reduction/lines.cuh.
  uint32_t part_length;
  uint64_t reducer[4];
  void* partials;
};

}  // namespace inlay::kernels::cuda::compiled
