#include "dist/mpi/communicator.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "inlay/error.h"

namespace inlay::dist::mpi {
namespace {

// MPI counts in an int, so anything longer goes in pieces of this size.
constexpr int64_t piece_bytes = int64_t{1} << 30;

template <class Call>
void in_pieces(int64_t bytes, const Call& call) {
  for (int64_t done = 0; done < bytes; done += piece_bytes)
    call(done, static_cast<int>(std::min(piece_bytes, bytes - done)));
}

MPI_Datatype mpi_type(DType dtype) {
  switch (dtype) {
    case int32: return MPI_INT32_T;
    case int64: return MPI_INT64_T;
    case float32: return MPI_FLOAT;
    default: return MPI_DOUBLE;
  }
}

int width_of(DType dtype) { return static_cast<int>(element_size(dtype)); }

// Never destroyed, since it is used at exit.
std::vector<MpiCommunicator*>& all_groups() {
  static auto* const groups = new std::vector<MpiCommunicator*>;
  return *groups;
}

bool has_left = false;

}  // namespace

std::recursive_timed_mutex& mpi_lock() {
  static auto* const lock = new std::recursive_timed_mutex;
  return *lock;
}

const char* refusal_of_this_thread() {
  int level = 0;
  int is_main = 0;
  MPI_Query_thread(&level);
  MPI_Is_thread_main(&is_main);
  if (level >= MPI_THREAD_SERIALIZED || is_main != 0) return nullptr;
  return "MPI may be called only by the thread that started it; call from there, or start it with MPI_Init_thread and "
         "MPI_THREAD_SERIALIZED";
}

MpiCommunicator::MpiCommunicator(MPI_Comm handle) : handle_(handle) {
  MPI_Comm_set_errhandler(handle_, MPI_ERRORS_ARE_FATAL);
  MPI_Comm_rank(handle_, &rank_);
  MPI_Comm_size(handle_, &size_);
  all_groups().push_back(this);
}

MpiCommunicator::~MpiCommunicator() {
  const std::lock_guard lock(mpi_lock());
  std::erase(all_groups(), this);
  MPI_Comm_free(&handle_);
}

void MpiCommunicator::leave_all() {
  const std::lock_guard lock(mpi_lock());
  has_left = true;
  const std::vector<MpiCommunicator*>& groups = all_groups();
  std::vector<Vote> votes(groups.size());
  std::vector<MPI_Request> requests(groups.size());
  const auto say_so = [&](size_t group) {
    votes[group] = {.trouble = Vote::ended + groups[group]->rank_};
    groups[group]->start_vote(votes[group], requests[group]);
  };
  for (size_t group = 0; group < groups.size(); ++group) say_so(group);
  for (;;) {
    int group = 0;
    int is_done = 0;
    MPI_Testany(static_cast<int>(requests.size()), requests.data(), &group, &is_done, MPI_STATUS_IGNORE);
    if (is_done == 0) {
      std::this_thread::sleep_for(std::chrono::microseconds(100));  // the others may have much left to do
      continue;
    }
    if (group == MPI_UNDEFINED) return;
    const bool someone_goes_on = votes[group].signature != 0 || votes[group].complement != 0;
    if (someone_goes_on) say_so(group);
  }
}

// A blocking collective would not match the nonblocking one of a rank that is leaving.
void MpiCommunicator::start_vote(Vote& vote, MPI_Request& request) {
  MPI_Iallreduce(MPI_IN_PLACE, &vote, sizeof vote / sizeof(int64_t), MPI_INT64_T, MPI_MAX, handle_, &request);
}

Vote MpiCommunicator::count_votes(const Vote& mine) {
  const std::lock_guard lock(mpi_lock());
  if (has_left) throw Error("MPI has been finalized, so the ranks can no longer work together");
  if (const char* refusal = refusal_of_this_thread()) throw Error(refusal);
  Vote vote = mine;
  MPI_Request request = MPI_REQUEST_NULL;
  start_vote(vote, request);
  MPI_Waitall(1, &request, MPI_STATUSES_IGNORE);
  return vote;
}

void MpiCommunicator::gather(std::byte* all, const std::byte* mine, int bytes) {
  const std::lock_guard lock(mpi_lock());
  MPI_Allgather(mine, bytes, MPI_BYTE, all, bytes, MPI_BYTE, handle_);
}

std::unique_ptr<Communicator> MpiCommunicator::split(int color, int key) {
  const std::lock_guard lock(mpi_lock());
  MPI_Comm part = MPI_COMM_NULL;
  MPI_Comm_split(handle_, color, key, &part);
  return std::make_unique<MpiCommunicator>(part);
}

void MpiCommunicator::sum(std::byte* out, const std::byte* in, int64_t count, DType dtype) {
  const std::lock_guard lock(mpi_lock());
  in_pieces(count * width_of(dtype), [&](int64_t at, int bytes) {
    const void* from = in == out ? MPI_IN_PLACE : in + at;
    MPI_Allreduce(from, out + at, bytes / width_of(dtype), mpi_type(dtype), MPI_SUM, handle_);
  });
}

void MpiCommunicator::broadcast(std::byte* data, int64_t bytes, int root) {
  const std::lock_guard lock(mpi_lock());
  in_pieces(bytes, [&](int64_t at, int piece) { MPI_Bcast(data + at, piece, MPI_BYTE, root, handle_); });
}

void MpiCommunicator::exchange(std::span<const kernels::Parcel> sends, std::span<const kernels::Parcel> receives) {
  const std::lock_guard lock(mpi_lock());
  std::vector<MPI_Request> requests;
  for (const kernels::Parcel& parcel : receives) {
    in_pieces(parcel.bytes, [&](int64_t at, int bytes) {
      MPI_Irecv(parcel.data + at, bytes, MPI_BYTE, parcel.peer, 0, handle_, &requests.emplace_back());
    });
  }
  for (const kernels::Parcel& parcel : sends) {
    in_pieces(parcel.bytes, [&](int64_t at, int bytes) {
      MPI_Isend(parcel.data + at, bytes, MPI_BYTE, parcel.peer, 0, handle_, &requests.emplace_back());
    });
  }
  MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
}

void MpiCommunicator::start_sum(std::byte* data, int64_t count, DType dtype) {
  const std::lock_guard lock(mpi_lock());
  in_pieces(count * width_of(dtype), [&](int64_t at, int bytes) {
    MPI_Iallreduce(MPI_IN_PLACE, data + at, bytes / width_of(dtype), mpi_type(dtype), MPI_SUM, handle_,
                   &sums_.emplace_back());
  });
}

// MPI has no thread of its own, and works only while it is called.
void MpiCommunicator::advance() {
  const std::lock_guard lock(mpi_lock());
  int are_done = 0;
  MPI_Testall(static_cast<int>(sums_.size()), sums_.data(), &are_done, MPI_STATUSES_IGNORE);
  if (are_done != 0) sums_.clear();
}

void MpiCommunicator::finish_sums() {
  const std::lock_guard lock(mpi_lock());
  MPI_Waitall(static_cast<int>(sums_.size()), sums_.data(), MPI_STATUSES_IGNORE);
  sums_.clear();
}

}  // namespace inlay::dist::mpi
