// The gradients of a model as a few long vectors, each of which is summed over the ranks as soon as it is complete.
//
// Note [Early sums]. These sums alone have no check of their own, and ranks reach them at different points of a pass.
// MPI needs one order of calls on a communicator, and NCCL can deadlock unless there is one order on all of them. So a
// bucket waits for those before it; and before any check, or before it ends, a rank *settles*: it starts every sum that
// is left, with zeros for what is missing, and waits for them. On every rank the sums then come before anything else.
#pragma once

#include <vector>

#include "dist/process_group.h"

namespace inlay::dist {

// They have the last parameters first, since a backward pass tends to finish those first.
class Buckets {
 public:
  // Parameters that are undefined are left out. Collective.
  Buckets(ProcessGroup& process_group, std::vector<Tensor> parameters, int64_t bucket_bytes);

  // Takes new memory, since the last pass's is in the parameters' gradients now.
  void open();
  // Only straight after a check. From now on each sum starts once it is complete, and these may not be moved.
  void sum_early();
  // Adds what the parameter's grad() holds already. Either may be undefined. Not once they are settled.
  void put(size_t parameter, const Tensor& gradient);
  bool has(size_t parameter) const { return slots_[parameter].is_filled; }
  // A failure ends the job, since the other ranks would wait for ever.
  void settle() noexcept;
  bool is_settled() const { return is_settled_; }
  // Those that sum early, if any. There is at most one such set, since it took a check to begin.
  static void settle_early_sums() noexcept;

  // Both must be settled.
  void add(const Buckets& more);
  // Once they are settled: the mean, which is in the bucket's memory unless it had to be cast or moved.
  Tensor mean_of(size_t parameter) const;
  void close();

 private:
  struct Bucket {
    DType dtype;
    Device device;  // the carrier
    int64_t size = 0;
    int64_t members = 0;
    int64_t missing = 0;
    Tensor elements = {};
  };
  struct Slot {
    size_t bucket = 0;
    int64_t offset = 0;
    bool is_filled = false;
  };

  Tensor place_of(size_t parameter) const;

  ProcessGroup* process_group_;
  std::vector<Tensor> parameters_;
  std::vector<Slot> slots_;
  std::vector<Bucket> buckets_;
  size_t started_ = 0;
  bool is_settled_ = false;
};

}  // namespace inlay::dist
