// How the ranks of a group move memory of one kind: MPI for the CPU's, and NCCL for a GPU's. Every rank makes the same
// calls in the same order, with sizes that match. Counts may be of any size. Destroying a transport is collective too,
// and a failure of one ends the job, since the other ranks would wait for ever.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "inlay/dtype.h"

namespace inlay::kernels {

// Bytes for another rank, or room for bytes from it.
struct Parcel {
  int peer;
  std::byte* data;
  int64_t bytes;
};

class Transport {
 public:
  virtual ~Transport() = default;

  // Of int32, int64, float32 or float64. The two pointers may be the same. Every rank gets the same bits.
  virtual void sum(std::byte* out, const std::byte* in, int64_t count, DType dtype) = 0;
  virtual void broadcast(std::byte* data, int64_t bytes, int root) = 0;
  virtual void exchange(std::span<const Parcel> sends, std::span<const Parcel> receives) = 0;

  // A sum in place that goes on beside other work. The memory is the transport's until finish_sums, and before that
  // nothing but more such sums may be started, on this transport or any other.
  virtual void start_sum(std::byte* data, int64_t count, DType dtype) = 0;
  // Gives those sums a turn, if they need one.
  virtual void advance() {}
  virtual void finish_sums() = 0;
};

}  // namespace inlay::kernels
