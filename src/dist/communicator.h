// What the library needs of MPI, and how it reaches the module that has it.
#pragma once

#include <memory>

#include "kernels/transport.h"

namespace inlay::dist {

// One rank's say in a check, which takes the greatest of each number. See Note [Checks].
struct Vote {
  static constexpr int64_t limit = int64_t{1} << 62;
  static constexpr int64_t failed = 1;
  static constexpr int64_t ended = 2;  // plus the rank

  int64_t signature = 0;
  int64_t complement = 0;  // limit - signature, whose greatest gives the least signature
  int64_t trouble = 0;
  int64_t flag = 0;
};

// A group of ranks, and the transport between their CPUs. A failure of MPI itself ends the job.
class Communicator : public kernels::Transport {
 public:
  virtual int rank() const = 0;
  virtual int size() const = 0;

  virtual Vote count_votes(const Vote& mine) = 0;
  // A few bytes from each rank, for every rank.
  virtual void gather(std::byte* all, const std::byte* mine, int bytes) = 0;
  // Destroying the result is collective.
  virtual std::unique_ptr<Communicator> split(int color, int key) = 0;
};

struct Job {
  void (*before_leaving)() = nullptr;  // given to the module, which fills in the rest
  Communicator* world = nullptr;
  int local_rank = 0;
};

// The module exports two C functions. inlay_mpi_version() must give the library's own INLAY_MODULE_VERSION.
// inlay_mpi_join(Job*) starts or joins MPI, and gives null, or else the reason why it cannot.

}  // namespace inlay::dist
