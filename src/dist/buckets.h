// The gradients of a model as a few long vectors, each of which is summed over the ranks as soon as it is complete.
#pragma once

#include <vector>

#include "dist/team.h"

namespace inlay::dist {

// All ranks must start the sums in one order, so a bucket also waits for those before it. They have the last parameters
// first, since a backward pass tends to finish those first.
class Buckets {
 public:
  // The team is theirs alone. Collective.
  Buckets(Team& team, std::vector<Tensor> parameters, int64_t bucket_bytes);

  // Takes new memory, since the last pass's is in the parameters' gradients now.
  void open();
  // Adds what the parameter's grad() holds already. Either may be undefined.
  void put(size_t parameter, const Tensor& gradient);
  bool has(size_t parameter) const { return slots_[parameter].is_filled; }
  // Starts the sums that are still waiting, whatever is in them.
  void start_all();
  void wait() { team_.finish_sums(); }
  // After wait(): the mean, which is in the bucket's memory unless it had to be cast or moved.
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

  Team& team_;
  std::vector<Tensor> parameters_;
  std::vector<Slot> slots_;
  std::vector<Bucket> buckets_;
  size_t started_ = 0;
};

}  // namespace inlay::dist
