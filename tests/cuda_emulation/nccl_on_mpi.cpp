// The stand-in for NCCL. It insists on the current GPU's memory, and on one rank for each GPU, and moves bytes by MPI.
// A sum on a second stream reaches memory only when the first waits for that stream, so a missing wait shows.
#include <mpi.h>
#include <nccl.h>

#include <list>
#include <vector>

struct ncclComm {
  MPI_Comm ranks = MPI_COMM_NULL;
};

namespace {

// A transfer under way, through the host's memory.
struct Transfer {
  std::vector<char> bytes;
  void* destination = nullptr;
  MPI_Request request = MPI_REQUEST_NULL;
};

std::list<Transfer> in_group, on_second_stream;
bool is_group_open = false;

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
  if (source != nullptr)
    cudaMemcpyAsync(transfer.bytes.data(), source, transfer.bytes.size(), cudaMemcpyDeviceToHost, cudaStreamLegacy);
  return transfer;
}

ncclResult_t finish(std::list<Transfer>& queue) {
  for (Transfer& transfer : queue) {
    MPI_Waitall(1, &transfer.request, MPI_STATUSES_IGNORE);
    if (transfer.destination == nullptr) continue;
    cudaMemcpyAsync(transfer.destination, transfer.bytes.data(), transfer.bytes.size(), cudaMemcpyHostToDevice,
                    cudaStreamLegacy);
  }
  queue.clear();
  return ncclSuccess;
}

void require_group() {
  if (!is_group_open) emulation::fail("sent or received outside a group, which can deadlock");
}

}  // namespace

const char* ncclGetErrorString(ncclResult_t /*status*/) { return "no error"; }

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
  static std::list<ncclComm> all;
  *comm = &all.emplace_back();
  MPI_Comm_create_group(MPI_COMM_WORLD, chosen, meeting.tag, &(*comm)->ranks);
  emulation::finish_second_stream = [] { finish(on_second_stream); };
  return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void* in, void* out, size_t count, ncclDataType_t type, ncclRedOp_t /*op*/,
                           ncclComm_t comm, cudaStream_t stream) {
  std::list<Transfer> at_once;
  Transfer& sum = begin(stream == cudaStreamLegacy ? at_once : on_second_stream, in, out, count, type);
  MPI_Iallreduce(MPI_IN_PLACE, sum.bytes.data(), static_cast<int>(count), mpi_type(type), MPI_SUM, comm->ranks,
                 &sum.request);
  return finish(at_once);
}

ncclResult_t ncclBroadcast(const void* in, void* out, size_t count, ncclDataType_t type, int root, ncclComm_t comm,
                           cudaStream_t /*stream*/) {
  int rank = 0;
  MPI_Comm_rank(comm->ranks, &rank);
  std::list<Transfer> at_once;
  Transfer& copy = begin(at_once, rank == root ? in : nullptr, out, count, type);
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
                      cudaStream_t /*stream*/) {
  require_group();
  Transfer& send = begin(in_group, in, nullptr, count, type);
  MPI_Isend(send.bytes.data(), static_cast<int>(count), mpi_type(type), peer, 0, comm->ranks, &send.request);
  return ncclSuccess;
}

ncclResult_t ncclRecv(void* out, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t /*stream*/) {
  require_group();
  Transfer& receive = begin(in_group, nullptr, out, count, type);
  MPI_Irecv(receive.bytes.data(), static_cast<int>(count), mpi_type(type), peer, 0, comm->ranks, &receive.request);
  return ncclSuccess;
}
