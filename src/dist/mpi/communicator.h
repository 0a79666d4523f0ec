// A group of ranks on MPI.
#pragma once

#include <mpi.h>

#include <mutex>
#include <vector>

#include "dist/communicator.h"

namespace inlay::dist::mpi {

// Held for every call of MPI, which is started for one thread at a time.
std::recursive_timed_mutex& mpi_lock();
// Null if this thread may call MPI, and else why not. A program that starts MPI may have asked for less than we do.
const char* refusal_of_this_thread();

class MpiCommunicator final : public Communicator {
 public:
  // Takes over the handle.
  explicit MpiCommunicator(MPI_Comm handle);
  MpiCommunicator(const MpiCommunicator&) = delete;
  MpiCommunicator& operator=(const MpiCommunicator&) = delete;
  ~MpiCommunicator() override;

  // Answers every check of every group with "this rank has ended", until all ranks say so. Then none waits for this
  // one.
  static void leave_all();

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  Vote count_votes(const Vote& mine) override;
  void gather(std::byte* all, const std::byte* mine, int bytes) override;
  std::unique_ptr<Communicator> split(int color, int key) override;

  void sum(std::byte* out, const std::byte* in, int64_t count, DType dtype) override;
  void broadcast(std::byte* data, int64_t bytes, int root) override;
  void exchange(std::span<const kernels::Parcel> sends, std::span<const kernels::Parcel> receives) override;
  void start_sum(std::byte* data, int64_t count, DType dtype) override;
  void advance() override;
  void finish_sums() override;

 private:
  void start_vote(Vote& vote, MPI_Request& request);

  MPI_Comm handle_;
  int rank_ = 0;
  int size_ = 0;
  std::vector<MPI_Request> sums_;
};

}  // namespace inlay::dist::mpi
