// The wire between GPUs. NCCL is loaded when a group first needs it.
#include "kernels/cuda/gpu.h"

#ifdef INLAY_HAS_NCCL
#include <nccl.h>

#include <cstring>

#include "kernels/cuda/shared_library.h"

namespace inlay::kernels::cuda {
namespace {

struct Nccl {
  static const Nccl& get() {
    static const Nccl functions;
    return functions;
  }

  void require(ncclResult_t status, const char* action) const {
    if (status == ncclSuccess) return;
    throw Error(std::string("NCCL could not ") + action + ": " + error_string(status));
  }

  SharedLibrary library = {"nccl", NCCL_MAJOR};
  decltype(ncclGetErrorString)* error_string = library.find<decltype(ncclGetErrorString)>("ncclGetErrorString");
  decltype(ncclGetUniqueId)* unique_id = library.find<decltype(ncclGetUniqueId)>("ncclGetUniqueId");
  decltype(ncclCommInitRank)* init_rank = library.find<decltype(ncclCommInitRank)>("ncclCommInitRank");
  decltype(ncclAllReduce)* all_reduce = library.find<decltype(ncclAllReduce)>("ncclAllReduce");
  decltype(ncclBroadcast)* broadcast = library.find<decltype(ncclBroadcast)>("ncclBroadcast");
  decltype(ncclGroupStart)* group_start = library.find<decltype(ncclGroupStart)>("ncclGroupStart");
  decltype(ncclGroupEnd)* group_end = library.find<decltype(ncclGroupEnd)>("ncclGroupEnd");
  decltype(ncclSend)* send = library.find<decltype(ncclSend)>("ncclSend");
  decltype(ncclRecv)* receive = library.find<decltype(ncclRecv)>("ncclRecv");
};

ncclDataType_t nccl_type(DType dtype) {
  switch (dtype) {
    case int32: return ncclInt32;
    case int64: return ncclInt64;
    case float32: return ncclFloat32;
    default: return ncclFloat64;
  }
}

// Its communicator and stream last until the process ends. Destroying a communicator waits for the other ranks, and
// they need not let go of a group at the same point.
class NcclWire final : public Wire {
 public:
  NcclWire(Gpu& gpu, const ncclUniqueId& id, int ranks, int rank) : gpu_(gpu) {
    const InContext here(gpu_.context());
    nccl_.require(nccl_.init_rank(&communicator_, ranks, id, rank), "connect the GPUs");
    check(cudaStreamCreateWithFlags(&beside_, cudaStreamNonBlocking), "create a stream");
  }

  void sum(std::byte* out, const std::byte* in, int64_t count, DType dtype) override {
    sum_on(stream(), out, in, count, dtype);
  }

  void broadcast(std::byte* data, int64_t bytes, int root) override {
    const InContext here(gpu_.context());
    nccl_.require(nccl_.broadcast(data, data, bytes, ncclUint8, root, communicator_, stream()), "broadcast");
  }

  void exchange(std::span<const Parcel> sends, std::span<const Parcel> receives) override {
    const InContext here(gpu_.context());
    nccl_.require(nccl_.group_start(), "exchange");
    // The end of the group reports an error in any of these.
    for (const Parcel& parcel : sends)
      nccl_.send(parcel.data, parcel.bytes, ncclUint8, parcel.peer, communicator_, stream());
    for (const Parcel& parcel : receives)
      nccl_.receive(parcel.data, parcel.bytes, ncclUint8, parcel.peer, communicator_, stream());
    nccl_.require(nccl_.group_end(), "exchange");
  }

  void start_sum(std::byte* data, int64_t count, DType dtype) override {
    gpu_.make_wait(beside_);
    sum_on(beside_, data, data, count, dtype);
  }

  void finish_sums() override { gpu_.wait_for(beside_); }

 private:
  void sum_on(cudaStream_t queue, std::byte* out, const std::byte* in, int64_t count, DType dtype) {
    const InContext here(gpu_.context());
    nccl_.require(nccl_.all_reduce(in, out, count, nccl_type(dtype), ncclSum, communicator_, queue), "sum");
  }

  const Nccl& nccl_ = Nccl::get();
  Gpu& gpu_;
  ncclComm_t communicator_ = nullptr;
  cudaStream_t beside_ = nullptr;
};

}  // namespace

std::string Gpu::new_wire_id() {
  const Nccl& nccl = Nccl::get();
  ncclUniqueId id;
  nccl.require(nccl.unique_id(&id), "start");
  return {id.internal, sizeof id.internal};
}

void Gpu::load_wire() { Nccl::get(); }

std::unique_ptr<Wire> Gpu::open_wire(const std::string& id, int ranks, int rank) {
  ncclUniqueId unique;
  std::memcpy(unique.internal, id.data(), sizeof unique.internal);
  return std::make_unique<NcclWire>(*this, unique, ranks, rank);
}

}  // namespace inlay::kernels::cuda

#else

namespace inlay::kernels::cuda {
namespace {

[[noreturn]] void fail_without_nccl() {
  throw Error("inlay was built without NCCL, which joins GPUs; install it, and build inlay again");
}

}  // namespace

void Gpu::load_wire() { fail_without_nccl(); }
std::string Gpu::new_wire_id() { fail_without_nccl(); }
std::unique_ptr<Wire> Gpu::open_wire(const std::string& /*id*/, int /*ranks*/, int /*rank*/) { fail_without_nccl(); }

}  // namespace inlay::kernels::cuda

#endif
