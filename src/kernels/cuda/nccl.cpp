// The transport between GPUs. NCCL is loaded when a group first needs it.
#include "kernels/cuda/gpu.h"

#ifdef INLAY_HAS_NCCL
#include <nccl.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <future>
#include <thread>

#include "kernels/shared_library.h"

namespace inlay::kernels::cuda {
namespace {

using namespace std::chrono_literals;

struct Nccl {
  static const Nccl& get() {
    static const Nccl functions;
    return functions;
  }

  SharedLibrary library = {"nccl", NCCL_MAJOR};
  decltype(ncclGetErrorString)* error_string = library.find<decltype(ncclGetErrorString)>("ncclGetErrorString");
  decltype(ncclGetUniqueId)* unique_id = library.find<decltype(ncclGetUniqueId)>("ncclGetUniqueId");
  decltype(ncclCommInitRank)* init_rank = library.find<decltype(ncclCommInitRank)>("ncclCommInitRank");
  decltype(ncclCommGetAsyncError)* async_error = library.find<decltype(ncclCommGetAsyncError)>("ncclCommGetAsyncError");
  decltype(ncclCommAbort)* abort = library.find<decltype(ncclCommAbort)>("ncclCommAbort");
  decltype(ncclCommDestroy)* destroy = library.find<decltype(ncclCommDestroy)>("ncclCommDestroy");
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

// An error leaves a communicator useless, and its kernels, here or on other ranks, waiting for ever. NCCL reports one
// in the network only to a caller that asks, and any thread may be stuck in a wait for the GPU by then. So a thread of
// our own asks, and any error ends the process, upon which the launcher ends the job.
class NcclTransport final : public Transport {
 public:
  // No wait for the GPU returns while `after_waits` is held.
  NcclTransport(Gpu& gpu, std::mutex& after_waits, const ncclUniqueId& id, int ranks, int rank)
      : gpu_(gpu), after_waits_(after_waits), rank_(rank) {
    const InContext here(gpu_.context());
    if (cudaStreamCreateWithFlags(&beside_, cudaStreamNonBlocking) != cudaSuccess)
      end_job(ncclUnhandledCudaError, "have a stream");
    ncclComm_t made = nullptr;
    require(nccl_.init_rank(&made, ranks, id, rank), "connect the GPUs");
    communicator_ = made;
    watcher_ = std::thread([this, closing = closing_.get_future()] { watch(closing); });
  }
  NcclTransport(const NcclTransport&) = delete;
  NcclTransport& operator=(const NcclTransport&) = delete;

  ~NcclTransport() override {
    gpu_.drain();  // while errors are still being read
    closing_.set_value();
    watcher_.join();
    const InContext here(gpu_.context());
    require(nccl_.destroy(std::exchange(communicator_, nullptr)), "close a group");
    cudaStreamDestroy(beside_);
  }

  void sum(std::byte* out, const std::byte* in, int64_t count, DType dtype) override {
    sum_on(stream(), out, in, count, dtype);
  }

  void broadcast(std::byte* data, int64_t bytes, int root) override {
    call("broadcast", [&] { return nccl_.broadcast(data, data, bytes, ncclUint8, root, communicator_, stream()); });
  }

  void exchange(std::span<const Parcel> sends, std::span<const Parcel> receives) override {
    // The end of a group reports the errors that come later, but not a bad argument.
    call("exchange", [&] {
      ncclResult_t status = nccl_.group_start();
      for (const Parcel& parcel : sends) {
        if (status == ncclSuccess)
          status = nccl_.send(parcel.data, parcel.bytes, ncclUint8, parcel.peer, communicator_, stream());
      }
      for (const Parcel& parcel : receives) {
        if (status == ncclSuccess)
          status = nccl_.receive(parcel.data, parcel.bytes, ncclUint8, parcel.peer, communicator_, stream());
      }
      return status == ncclSuccess ? nccl_.group_end() : status;
    });
  }

  void start_sum(std::byte* data, int64_t count, DType dtype) override {
    gpu_.make_wait(beside_);
    sum_on(beside_, data, data, count, dtype);
  }

  void finish_sums() override { gpu_.wait_for(beside_); }

 private:
  void sum_on(cudaStream_t queue, std::byte* out, const std::byte* in, int64_t count, DType dtype) {
    call("sum", [&] { return nccl_.all_reduce(in, out, count, nccl_type(dtype), ncclSum, communicator_, queue); });
  }

  template <class Work>
  void call(const char* action, const Work& work) {
    const InContext here(gpu_.context());
    std::unique_lock lock(in_use_);
    const ncclResult_t status = work();
    lock.unlock();
    require(status, action);
  }

  void require(ncclResult_t status, const char* action) {
    if (status != ncclSuccess) end_job(status, action);
  }

  // Not while another thread aborts, which frees the communicator.
  ncclResult_t ask_for_error(ncclResult_t& status) {
    const std::lock_guard lock(after_waits_);
    return nccl_.async_error(communicator_, &status);
  }

  void watch(const std::future<void>& closing) {
    while (closing.wait_for(100ms) == std::future_status::timeout) {
      ncclResult_t status = ncclSuccess;
      require(ask_for_error(status), "report its state");
      require(status, "complete a transfer");
    }
  }

  [[noreturn]] void end_job(ncclResult_t status, const char* action) noexcept {
    after_waits_.lock();  // aborted kernels leave wrong numbers, which the program must never get to see or save
    std::fprintf(stderr, "error on rank %d of a group: NCCL could not %s: %s\n", rank_, action,
                 nccl_.error_string(status));
    std::fflush(nullptr);
    // Aborting may wait for other ranks, and must not overlap another call, which may be stuck.
    std::thread([] {
      std::this_thread::sleep_for(10s);
      std::_Exit(1);
    }).detach();
    const InContext here(gpu_.context());
    in_use_.lock();
    if (communicator_ != nullptr) nccl_.abort(communicator_);
    std::_Exit(1);
  }

  const Nccl& nccl_ = Nccl::get();
  Gpu& gpu_;
  std::mutex& after_waits_;
  int rank_;
  std::mutex in_use_;
  ncclComm_t communicator_ = nullptr;
  cudaStream_t beside_ = nullptr;
  std::promise<void> closing_;
  std::thread watcher_;
};

}  // namespace

std::string Gpu::new_transport_id() {
  const Nccl& nccl = Nccl::get();
  ncclUniqueId id;
  const ncclResult_t status = nccl.unique_id(&id);
  if (status != ncclSuccess) throw Error(std::string("NCCL could not start: ") + nccl.error_string(status));
  return {id.internal, sizeof id.internal};
}

void Gpu::load_transport() { Nccl::get(); }

std::unique_ptr<Transport> Gpu::open_transport(const std::string& id, int ranks, int rank) {
  ncclUniqueId unique;
  std::memcpy(unique.internal, id.data(), sizeof unique.internal);
  return std::make_unique<NcclTransport>(*this, fault_mutex_, unique, ranks, rank);
}

}  // namespace inlay::kernels::cuda

#else

namespace inlay::kernels::cuda {
namespace {

[[noreturn]] void fail_without_nccl() {
  throw Error("inlay was built without NCCL, which joins GPUs; install it, and build inlay again");
}

}  // namespace

void Gpu::load_transport() { fail_without_nccl(); }
std::string Gpu::new_transport_id() { fail_without_nccl(); }
std::unique_ptr<Transport> Gpu::open_transport(const std::string& /*id*/, int /*ranks*/, int /*rank*/) {
  fail_without_nccl();
}

}  // namespace inlay::kernels::cuda

#endif
