#include "dist/mpi/last_words.h"

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <iostream>
#include <string>
#include <thread>

#include "dist/mpi/communicator.h"

namespace inlay::dist::mpi {
namespace {

using namespace std::chrono_literals;

// Carries one kind of message, with no content: "I am about to speak".
MPI_Comm claims = MPI_COMM_NULL;
int own_rank = 0;
int rank_count = 0;

bool has_claim_from(int source) {
  int found = 0;
  // The first call may only bring the message in.
  for (int attempt = 0; attempt < 2 && found == 0; ++attempt) MPI_Iprobe(source, 0, claims, &found, MPI_STATUS_IGNORE);
  return found != 0;
}

// A rank that comes late stays silent, and of those whose claims cross, the lowest speaks.
bool wins_the_floor() {
  if (has_claim_from(MPI_ANY_SOURCE)) return false;
  std::vector<MPI_Request> sends(rank_count, MPI_REQUEST_NULL);
  for (int peer = 0; peer < rank_count; ++peer) {
    if (peer != own_rank) MPI_Isend(nullptr, 0, MPI_BYTE, peer, 0, claims, &sends[peer]);
  }
  const auto deadline = std::chrono::steady_clock::now() + 200ms;
  while (std::chrono::steady_clock::now() < deadline) {
    int are_sent = 0;
    MPI_Testall(rank_count, sends.data(), &are_sent, MPI_STATUSES_IGNORE);
    std::this_thread::sleep_for(1ms);
  }
  for (int peer = 0; peer < own_rank; ++peer) {
    if (has_claim_from(peer)) return false;
  }
  return true;
}

std::string cause() {
  try {
    if (const std::exception_ptr error = std::current_exception()) std::rethrow_exception(error);
    return "std::terminate was called";
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return "an exception that is not a std::exception was not caught";
  }
}

[[noreturn]] void end_job() {
  std::cout.flush();
  std::fflush(nullptr);
  int is_finalized = 0;
  MPI_Finalized(&is_finalized);
  // Another thread may be waiting inside MPI. The launcher then ends the others, when it sees this one's status.
  const bool can_call_mpi = is_finalized == 0 && refusal_of_this_thread() == nullptr && mpi_lock().try_lock_for(100ms);
  if (can_call_mpi && !wins_the_floor()) std::this_thread::sleep_for(10s);  // the winner ends the job before then
  std::fprintf(stderr, "error on rank %d of %d: %s\n", own_rank, rank_count, cause().c_str());
  if (can_call_mpi) MPI_Abort(MPI_COMM_WORLD, 1);
  std::_Exit(1);
}

}  // namespace

void end_job_on_terminate() {
  MPI_Comm_dup(MPI_COMM_WORLD, &claims);
  MPI_Comm_rank(claims, &own_rank);
  MPI_Comm_size(claims, &rank_count);
  std::set_terminate(end_job);
}

}  // namespace inlay::dist::mpi
