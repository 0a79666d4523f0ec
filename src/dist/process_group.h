// What a Group refers to: its ranks, their transports, and the way in which they agree.
//
// Note [Checks]. MPI and NCCL hang, or corrupt memory, if ranks make calls that do not match. So every transfer begins
// with a check. Each rank first does all that can fail, such as validating and allocating, and describes the transfer
// in words. One small all-reduce then tells all ranks whether any has failed or has ended, and whether the hashes of
// their descriptions are equal. Only if something is wrong do they exchange the words, to throw one and the same error.
// All checks have one form, so those of different ops match, and it is such a check that finds ranks out of step.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "dist/communicator.h"
#include "inlay/dist/group.h"
#include "tensor/ref.h"

namespace inlay::dist {

// "float32 [2, 3] on cpu", for a check. It leaves out which GPU, since each rank has its own.
std::string described(const Tensor& x);
std::string described(DType dtype, const Shape& shape, Device device);
// By which ranks compare values without sending them.
int64_t hash_of_values(const Tensor& x);

class ProcessGroup final : public core::Counted {
 public:
  // While it lives, checks also say which forward transfer they belong to, by how many checks came before that. So
  // ranks whose backward passes differ are found out even where the shapes happen to match.
  class GradientOf {
   public:
    GradientOf(ProcessGroup& process_group, int64_t origin) : process_group_(process_group) {
      process_group_.origin_ = origin;
    }
    GradientOf(const GradientOf&) = delete;
    GradientOf& operator=(const GradientOf&) = delete;
    ~GradientOf() { process_group_.origin_.reset(); }

   private:
    ProcessGroup& process_group_;
  };

  // Null stands for a process group of this process alone.
  explicit ProcessGroup(std::unique_ptr<Communicator> ranks);

  int rank() const { return rank_; }
  int size() const { return size_; }
  const Traffic& traffic() const { return traffic_; }

  // Runs `prepare`, which gives the description, and then the check. Says whether any rank has set the flag by then.
  bool check(const std::function<std::string()>& prepare, const bool& flag = false);
  // How many checks have thrown, which is the same on every rank.
  int64_t failed_checks() const { return failed_checks_; }

  // Only after a check, like all that follows. Every rank gives as many numbers.
  std::vector<int64_t> gather(std::span<const int64_t> mine);
  std::vector<int64_t> gather(int64_t mine) { return gather({&mine, 1}); }
  std::vector<std::string> gather_text(const std::string& mine);
  core::Ref<ProcessGroup> split(int color, int key);

  // Where memory on that device must be to travel: on the CPU if ranks share a GPU, which NCCL refuses. The first call
  // for a GPU is collective, and has checks of its own, so call it before the transfer's check.
  Device carrier_for(Device device);

  // Those of kernels::Transport, for row-major tensors on a carrier. With one rank, or on meta, they send nothing.
  void sum(const Tensor& out, const Tensor& in);
  void broadcast(const Tensor& data, int root);
  // By rank; undefined for none.
  void exchange(std::span<const Tensor> sends, std::span<const Tensor> receives);
  void start_sum(const Tensor& data);
  void advance_sums();
  void finish_sums();

 private:
  [[noreturn]] void fail_check(const Vote& result, const std::string& description, const std::exception_ptr& error);
  void free_dropped_process_groups();
  void connect_gpus(Device device);
  kernels::Transport* transport_for(const Tensor& carried);
  void count_message(int64_t bytes);

  std::unique_ptr<Communicator> ranks_;
  int rank_ = 0;
  int size_ = 1;
  Traffic traffic_;
  int64_t failed_checks_ = 0;
  std::optional<int64_t> origin_;
  std::optional<Device> gpu_;
  std::unique_ptr<kernels::Transport> gpu_transport_;  // null if ranks share a GPU
};

// The whole job.
ProcessGroup& world_process_group();
// For tests: how many process groups from splits have not been freed.
size_t held_process_group_count();

}  // namespace inlay::dist
