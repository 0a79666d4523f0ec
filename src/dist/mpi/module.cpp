// Starting or joining MPI, and leaving it.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "dist/mpi/communicator.h"
#include "dist/mpi/last_words.h"

namespace inlay::dist::mpi {
namespace {

bool is_finalized() {
  int answer = 0;
  MPI_Finalized(&answer);
  return answer != 0;
}

pid_t rank_process = 0;
void (*before_leaving)() = nullptr;

// A rank that fails does not wait for the others: the launcher sees its status, and ends them. A child of fork is no
// rank.
void finalize_on_success(int status, void* /*argument*/) {
  if (status != 0 || getpid() != rank_process || is_finalized()) return;
  std::fflush(nullptr);
  MPI_Finalize();
}

// MPI_Finalize, whoever calls it, first deletes the attributes of MPI_COMM_SELF.
void leave_before_finalize() {
  const auto leave = [](MPI_Comm /*self*/, int /*key*/, void* /*value*/, void* /*state*/) {
    before_leaving();
    MpiCommunicator::leave_all();
    return MPI_SUCCESS;
  };
  int key = 0;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, leave, &key, nullptr);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);
}

int rank_on_this_machine() {
  MPI_Comm neighbours = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &neighbours);
  int rank = 0;
  MPI_Comm_rank(neighbours, &rank);
  MPI_Comm_free(&neighbours);
  return rank;
}

}  // namespace

extern "C" [[gnu::visibility("default")]] const char* inlay_mpi_version() { return INLAY_MODULE_VERSION; }

extern "C" [[gnu::visibility("default")]] const char* inlay_mpi_join(Job* job) {
  if (is_finalized()) return "the program has finalized MPI already";
  int is_started = 0;
  MPI_Initialized(&is_started);
  if (is_started == 0) {
    int granted = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &granted);
    rank_process = getpid();
    on_exit(finalize_on_success, nullptr);
  }
  if (const char* refusal = refusal_of_this_thread()) return refusal;
  // A copy, so that our messages never meet the program's own.
  MPI_Comm world = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &world);
  job->world = new MpiCommunicator(world);
  job->local_rank = rank_on_this_machine();
  before_leaving = job->before_leaving;
  leave_before_finalize();
  end_job_on_terminate();
  return nullptr;
}

}  // namespace inlay::dist::mpi
