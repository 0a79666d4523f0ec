// The stand-in for NCCL. It insists on the current GPU's memory, and on one rank for each GPU, and moves bytes by MPI.
// A sum on a second stream reaches memory only when the first waits for that stream, so a missing wait shows.
// Until then nothing may start on another stream or communicator, which on GPUs can deadlock.
//
// INLAY_EMULATION_NCCL_FAULT makes rank 1 fail: with "network" its sums on a second stream never end, as only
// ncclCommGetAsyncError tells, and with "argument" ncclSend is refused.
#include <mpi.h>
#include <nccl.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <list>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

struct ncclComm {
  MPI_Comm ranks = MPI_COMM_NULL;
  int rank = 0;
  std::atomic<ncclResult_t> error = ncclSuccess;
  std::atomic<bool> is_aborted = false;
};

namespace {

using namespace std::chrono_literals;

// A transfer under way, through the host's memory.
struct Transfer {
  std::vector<char> bytes;
  void* destination = nullptr;
  MPI_Request request = MPI_REQUEST_NULL;
};

std::list<Transfer> in_group, on_second_stream;
bool is_group_open = false;
ncclComm_t of_second_stream = nullptr;  // null unless it has work that the first stream has not waited for
int live_communicators = 0;

// What an id holds.
struct Meeting {
  int host;  // in MPI_COMM_WORLD
  int tag;
};

MPI_Datatype mpi_type(ncclDataType_t type) {
  const MPI_Datatype types[] = {MPI_BYTE, MPI_INT32_T, MPI_INT64_T, MPI_FLOAT, MPI_DOUBLE};
  return types[type];
}

// `source` or `destination` may be null.
Transfer& begin(std::list<Transfer>& queue, const void* source, void* destination, size_t count, ncclDataType_t type) {
  int width = 0;
  MPI_Type_size(mpi_type(type), &width);
  Transfer& transfer = queue.emplace_back(Transfer{std::vector<char>(count * width), destination});
  if (source != nullptr) cudaMemcpy(transfer.bytes.data(), source, transfer.bytes.size(), cudaMemcpyDeviceToHost);
  return transfer;
}

ncclResult_t finish(std::list<Transfer>& queue) {
  for (Transfer& transfer : queue) {
    MPI_Waitall(1, &transfer.request, MPI_STATUSES_IGNORE);
    if (transfer.destination == nullptr) continue;
    cudaMemcpy(transfer.destination, transfer.bytes.data(), transfer.bytes.size(), cudaMemcpyHostToDevice);
  }
  queue.clear();
  return ncclSuccess;
}

bool has_fault(ncclComm_t comm, std::string_view kind) {
  const char* fault = std::getenv("INLAY_EMULATION_NCCL_FAULT");
  return comm->rank == 1 && fault != nullptr && fault == kind;
}

void require_turn(ncclComm_t comm, cudaStream_t stream) {
  if (comm->is_aborted) emulation::fail("used a communicator after aborting it");
  if (of_second_stream != nullptr && (comm != of_second_stream || stream == cudaStreamLegacy))
    emulation::fail("started NCCL on one stream or communicator while it may run on another, which can deadlock");
  if (stream != cudaStreamLegacy) of_second_stream = comm;
}

// After an abort the wait ends, with whatever is in the memory.
void finish_second_stream() {
  ncclComm_t comm = std::exchange(of_second_stream, nullptr);
  const auto deadline = std::chrono::steady_clock::now() + 60s;
  while (comm != nullptr && comm->error != ncclSuccess && !comm->is_aborted) {
    if (std::chrono::steady_clock::now() > deadline) emulation::fail("waits for ever, since nothing read NCCL's error");
    std::this_thread::sleep_for(1ms);
  }
  finish(on_second_stream);
}

void require_group() {
  if (!is_group_open) emulation::fail("sent or received outside a group, which can deadlock");
}

}  // namespace

const char* ncclGetErrorString(ncclResult_t status) {
  return status == ncclSystemError ? "the network is down" : "a bad argument";
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  static int made = 0;
  Meeting meeting = {0, ++made};
  MPI_Comm_rank(MPI_COMM_WORLD, &meeting.host);
  *id = {};
  std::memcpy(id->internal, &meeting, sizeof meeting);
  return ncclSuccess;
}

// Every rank tells the id's maker where it is, and gets the list of all.
ncclResult_t ncclCommInitRank(ncclComm_t* comm, int ranks, ncclUniqueId id, int rank) {
  if (!emulation::pretends("own_gpus")) emulation::fail("two ranks of NCCL have one GPU");
  Meeting meeting = {};
  std::memcpy(&meeting, id.internal, sizeof meeting);
  std::vector<int> members(ranks, meeting.host);
  if (rank == 0) {
    for (int guests = 1; guests < ranks; ++guests) {
      int guest = 0;
      MPI_Status status;
      MPI_Recv(&guest, 1, MPI_INT, MPI_ANY_SOURCE, meeting.tag, MPI_COMM_WORLD, &status);
      members[guest] = status.MPI_SOURCE;
    }
    for (int guest = 1; guest < ranks; ++guest)
      MPI_Send(members.data(), ranks, MPI_INT, members[guest], 0, MPI_COMM_WORLD);
  } else {
    MPI_Send(&rank, 1, MPI_INT, meeting.host, meeting.tag, MPI_COMM_WORLD);
    MPI_Recv(members.data(), ranks, MPI_INT, meeting.host, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  MPI_Group everyone = MPI_GROUP_NULL;
  MPI_Group chosen = MPI_GROUP_NULL;
  MPI_Comm_group(MPI_COMM_WORLD, &everyone);
  MPI_Group_incl(everyone, ranks, members.data(), &chosen);
  if (++live_communicators > 16) emulation::fail("leaks communicators, each of which takes much of a GPU's memory");
  *comm = new ncclComm;
  (*comm)->rank = rank;
  MPI_Comm_create_group(MPI_COMM_WORLD, chosen, meeting.tag, &(*comm)->ranks);
  emulation::finish_second_stream = finish_second_stream;
  return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* error) {
  if (comm->is_aborted) emulation::fail("used a communicator after aborting it");
  *error = comm->error;
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  std::fputs("the communicator is aborted\n", stderr);
  comm->is_aborted = true;
  std::this_thread::sleep_for(500ms);  // in which a program that is not held back goes on
  return ncclSuccess;
}

// It waits for the other ranks, as NCCL may.
ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  require_turn(comm, cudaStreamLegacy);
  MPI_Barrier(comm->ranks);
  MPI_Comm_free(&comm->ranks);
  --live_communicators;
  delete comm;
  return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void* in, void* out, size_t count, ncclDataType_t type, ncclRedOp_t /*op*/,
                           ncclComm_t comm, cudaStream_t stream) {
  require_turn(comm, stream);
  if (stream != cudaStreamLegacy && has_fault(comm, "network")) {
    comm->error = ncclSystemError;
    return ncclSuccess;
  }
  std::list<Transfer> at_once;
  Transfer& sum = begin(stream == cudaStreamLegacy ? at_once : on_second_stream, in, out, count, type);
  MPI_Iallreduce(MPI_IN_PLACE, sum.bytes.data(), static_cast<int>(count), mpi_type(type), MPI_SUM, comm->ranks,
                 &sum.request);
  return finish(at_once);
}

ncclResult_t ncclBroadcast(const void* in, void* out, size_t count, ncclDataType_t type, int root, ncclComm_t comm,
                           cudaStream_t stream) {
  require_turn(comm, stream);
  std::list<Transfer> at_once;
  Transfer& copy = begin(at_once, comm->rank == root ? in : nullptr, out, count, type);
  MPI_Ibcast(copy.bytes.data(), static_cast<int>(count), mpi_type(type), root, comm->ranks, &copy.request);
  return finish(at_once);
}

ncclResult_t ncclGroupStart() {
  is_group_open = true;
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  is_group_open = false;
  return finish(in_group);
}

ncclResult_t ncclSend(const void* in, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  require_group();
  require_turn(comm, stream);
  if (has_fault(comm, "argument")) return ncclInvalidArgument;
  Transfer& send = begin(in_group, in, nullptr, count, type);
  MPI_Isend(send.bytes.data(), static_cast<int>(count), mpi_type(type), peer, 0, comm->ranks, &send.request);
  return ncclSuccess;
}

ncclResult_t ncclRecv(void* out, size_t count, ncclDataType_t type, int peer, ncclComm_t comm, cudaStream_t stream) {
  require_group();
  require_turn(comm, stream);
  Transfer& receive = begin(in_group, nullptr, out, count, type);
  MPI_Irecv(receive.bytes.data(), static_cast<int>(count), mpi_type(type), peer, 0, comm->ranks, &receive.request);
  return ncclSuccess;
}
