// Groups of processes, and the collectives on their tensors.
//
// Every rank of a group must make the same collective calls in the same order, from one thread at a time. If a call
// fails on one rank, or the ranks disagree on it, it throws on all of them.
#pragma once

#include <cstdint>
#include <vector>

#include "inlay/dist/counted_handle.h"
#include "inlay/tensor.h"

#pragma GCC visibility push(default)
namespace inlay::dist {

struct Access;

/// What one rank has handed to MPI and NCCL.
struct Traffic {
  bool operator==(const Traffic&) const = default;
  Traffic operator-(const Traffic& earlier) const {
    return {checks - earlier.checks, messages - earlier.messages, bytes - earlier.bytes};
  }

  int64_t checks = 0;    ///< all-reduces of 32 bytes, by which the ranks see that they agree
  int64_t messages = 0;  ///< sends to one rank, and calls of the engine's own collectives
  int64_t bytes = 0;     ///< in those messages
};

/// Some of a job's processes, numbered from 0. A handle. Once all its ranks have let go of a group, the next
/// split that they all take part in frees it.
class Group {
 public:
  // With no moves, so that a group is never empty.
  Group(const Group&) = default;
  Group& operator=(const Group&) = default;
  ~Group() = default;

  int rank() const;
  int size() const;
  /// Collective. The ranks that give one color form a group, in the order of their keys and then of their ranks.
  Group split(int color, int key = 0, Caller = {}) const;
  /// Since the group was made.
  Traffic traffic() const;
  bool operator==(const Group& other) const { return process_group_.get() == other.process_group_.get(); }

 private:
  friend Access;
  explicit Group(detail::CountedHandle process_group) : process_group_(std::move(process_group)) {}

  detail::CountedHandle process_group_;
};

/// All the job's processes. Under a launcher the first call starts MPI, unless the program has; otherwise there is one
/// process, and MPI is never loaded.
Group world(Caller = {});
/// This process's number among those on its machine, by which it can choose a GPU.
int local_rank(Caller = {});

enum class Reduce { sum, mean, prod, max, min };

// These give new tensors, and are differentiable to any order. The loss is taken to be the sum of every rank's own, so
// every rank must run the backward pass.

/// Reduces tensors of one shape and dtype, in that dtype. Every rank gets the same bits.
Tensor all_reduce(const Tensor& x, const Group& group = world(), Reduce how = Reduce::sum, Caller = {});
/// Joins the tensors along an axis on which their sizes may differ, in the order of the ranks. 0-d ones are stacked.
Tensor all_gather(const Tensor& x, const Group& group = world(), int64_t axis = 0, Caller = {});
/// This rank's rows of all_reduce(x). The first ranks get one more if the rows do not divide evenly.
Tensor reduce_scatter(const Tensor& x, const Group& group = world(), Reduce how = Reduce::sum, Caller = {});
/// The root's tensor. The others give one of the same shape and dtype.
Tensor broadcast(const Tensor& x, int root = 0, const Group& group = world(), Caller = {});
/// Sends parts[r] to rank r, and gives what each rank sent here. Parts may differ in their number of rows.
std::vector<Tensor> all_to_all(const std::vector<Tensor>& parts, const Group& group = world(), Caller = {});
/// The same with the parts joined, which spares a copy: the first rows[0] rows go to rank 0, and so on.
Tensor all_to_all(const Tensor& x, const std::vector<int64_t>& rows, const Group& group = world(), Caller = {});
/// Waits until every rank has called it.
void barrier(const Group& group = world(), Caller = {});

}  // namespace inlay::dist
#pragma GCC visibility pop
