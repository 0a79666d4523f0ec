// Training one model on several ranks, each with its own data.
#pragma once

#include <string>

#include "inlay/dist/counted_handle.h"
#include "inlay/dist/group.h"
#include "inlay/training.h"

#pragma GCC visibility push(default)
namespace inlay::dist {

struct DataParallelOptions {
  /// Gradients are sent as soon as so many bytes of them are complete.
  int64_t bucket_bytes = 1 << 20;
};

/// Gives the module rank 0's parameters and buffers. Then, for as long as it lives, a backward() that reaches the
/// module is collective, and leaves in each grad() the mean over the ranks. A rank that did not use a parameter counts
/// as zero, and each rank's dropout is its own. It follows to(), loading and requires_grad_(), if all ranks do the
/// same.
class DataParallel {
 public:
  /// While it lives, backward() only adds to this rank's gradients. The next one without it averages those too.
  class NoSync {
   public:
    [[nodiscard]] explicit NoSync(const DataParallel& parallel);
    NoSync(const NoSync&) = delete;
    NoSync& operator=(const NoSync&) = delete;
    ~NoSync();

   private:
    detail::CountedHandle state_;
  };

  [[nodiscard]] explicit DataParallel(const nn::Module& module, const Group& group = world(),
                                      const DataParallelOptions& options = {}, Caller = {});

  [[nodiscard]] NoSync no_sync() const { return NoSync(*this); }

 private:
  detail::CountedHandle state_;  // null for one rank
};

/// nn::save_run for every rank's run, in one file, which rank 0 writes. What they have in common is stored once.
void save_run(const std::string& path, const nn::Run& run, int64_t step, const Group& group = world(), Caller = {});
/// nn::load_run on every rank, from files that must be the same. The number of ranks may have changed only if they
/// differed in nothing but buffers.
int64_t load_run(const std::string& path, const nn::Run& run, const Group& group = world(), Caller = {});

}  // namespace inlay::dist
#pragma GCC visibility pop
