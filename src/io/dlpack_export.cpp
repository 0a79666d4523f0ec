// Lending a tensor's memory to another library through DLPack.
#include <algorithm>
#include <memory>

#include "inlay/dlpack.h"
#include "io/dlpack_abi.h"
#include "tensor/backends.h"
#include "tensor/impl.h"

namespace inlay::detail {

using namespace core;
using namespace io::dlpack;

namespace {

struct Terms {
  DLPackForm form;
  uint64_t flags;
  intptr_t stream;  // the consumer's
};

// The storage is exposed for as long as this lives. That goes for a read-only loan too, since a consumer may ignore
// the flag.
template <class Managed>
class Lent {
 public:
  explicit Lent(const Array& array) : storage_(array.storage) {
    std::ranges::copy(array.shape(), shape_);
    std::ranges::copy(array.layout.strides, strides_);
    const ElementType& type = *std::ranges::find(element_types, array.dtype, &ElementType::dtype);
    const DLPackDevice device = dlpack_device(array.device());
    managed.tensor = {.data = array.numel() > 0 ? array.view().data : nullptr,
                      .device_kind = static_cast<DeviceKind>(device.type),
                      .device_index = device.index,
                      .rank = array.rank(),
                      .code = type.code,
                      .bits = type.bits,
                      .lanes = 1,
                      .shape = shape_,
                      .strides = strides_,
                      .byte_offset = 0};
    managed.context = this;
    managed.deleter = [](Managed* self) { delete static_cast<Lent*>(self->context); };
    storage_->expose();
  }
  Lent(const Lent&) = delete;
  Lent& operator=(const Lent&) = delete;
  // A consumer gives memory back as soon as it has queued its last use. Its stream may be gone by then, or be another
  // thread's default one, so the wait is for all streams.
  ~Lent() {
    if (gpu_to_drain_ != nullptr) gpu_to_drain_->drain_all_streams();
    storage_->end_exposure();
  }

  void share_with(intptr_t stream) {
    if (!is_gpu(storage_->device()) || stream == legacy_stream) return;
    kernels::GpuBackend& gpu = gpu_backend_of(storage_->device());
    if (stream != unknown_stream) gpu.make_wait(reinterpret_cast<void*>(stream));  // NOLINT(performance-no-int-to-ptr)
    gpu_to_drain_ = &gpu;
  }

  Managed managed = {};

 private:
  Ref<Storage> storage_;
  kernels::GpuBackend* gpu_to_drain_ = nullptr;
  int64_t shape_[max_rank] = {};
  int64_t strides_[max_rank] = {};
};

template <class Managed>
Managed* lend_as(const Array& array, intptr_t stream) {
  auto lent = std::make_unique<Lent<Managed>>(array);
  lent->share_with(stream);  // only now is all queued that the loan has set off
  return &lent.release()->managed;
}

void* lend(const Array& array, const Terms& terms) {
  const bool is_padded = array.dtype == DType::int4;
  if (terms.form == DLPackForm::legacy) {
    const bool must_not_be_written = terms.flags == read_only_flag;  // as a copy may be, with no harm
    if (must_not_be_written)
      fail("only DLManagedTensorVersioned can mark memory read-only; use that, or lend a clone()");
    if (is_padded) fail("only DLManagedTensorVersioned can say that each int4 has a byte; use that, or to(int8)");
    return lend_as<Legacy>(array, terms.stream);
  }
  auto* managed = lend_as<Versioned>(array, terms.stream);
  managed->major = major_version;
  managed->minor = minor_version;
  managed->flags = terms.flags | (is_padded ? padded_flag : 0);
  return managed;
}

const Impl& lendable(const Tensor& tensor) {
  const Impl& array = impl(tensor);
  if (is_meta(array.device())) fail("a meta tensor has no memory to lend");
  if (thread_state.grad && tensor.requires_grad())
    fail("the tensor requires a gradient, and none could come back from another library; lend its detach()");
  return array;
}

Device device_named(DLPackDevice device) {
  const auto kind = static_cast<DeviceKind>(device.type);
  if (kind == DeviceKind::cuda) return fmt::format("cuda:{}", device.index);
  if (kind != DeviceKind::cpu) fail("inlay can lend memory only on the CPU or a CUDA GPU");
  return {};
}

intptr_t stream_named(std::optional<intptr_t> number, Device device) {
  if (!number) return legacy_stream;
  if (*number == unknown_stream) return unknown_stream;
  if (!is_gpu(device)) fail("the CPU has no streams; pass stream=None");
  if (*number < legacy_stream) fail("a CUDA stream is -1, 1, 2 or an address; 0 is ambiguous");
  return *number;
}

bool is_safe_to_share(const Impl& array, const DLPackRequest& request) {
  if (request.is_from_numpy) return is_writable(array) || request.form == DLPackForm::versioned;
  const bool runs_backwards = std::ranges::any_of(array.layout.strides, [](int64_t stride) { return stride < 0; });
  return is_writable(array) && !runs_backwards;
}

}  // namespace

DLPackDevice dlpack_device(Device device) {
  if (is_meta(device)) throw Error("a meta tensor has no memory to lend");
  return {static_cast<int>(is_gpu(device) ? DeviceKind::cuda : DeviceKind::cpu), device.index()};
}

const char* tensor_capsule_name() {
  static constexpr char name[] = "inlay::Tensor";
  return name;
}

void* export_dlpack(const Tensor& tensor, DLPackForm form, const DLPackOptions& options, Caller caller) {
  const Scope scope("to_dlpack", caller);
  const Impl& array = lendable(tensor);
  if (options.stream && !is_gpu(array.device())) fail("the tensor is on the CPU, which has no streams");
  const bool is_read_only = options.read_only || !is_writable(array);
  const intptr_t stream = options.stream ? reinterpret_cast<intptr_t>(*options.stream) : legacy_stream;
  return lend(array, {form, is_read_only ? read_only_flag : 0, stream});
}

void* export_result(const Tensor& tensor, const DLPackRequest& request) {
  const Scope scope("__dlpack__", {{}, nullptr, 0});
  const Impl& array = lendable(tensor);
  const Device device = request.device ? device_named(*request.device) : array.device();
  const intptr_t stream = stream_named(request.stream, device);
  const bool moves = device != array.device();
  if (moves && request.copy == false) fail("the tensor is on another device, and copy is False");

  if (moves || request.copy == true) return lend(array.copy(array.dtype, device), {request.form, copied_flag, stream});
  if (request.copy == false || is_safe_to_share(array, request))
    return lend(array, {request.form, is_writable(array) ? 0 : read_only_flag, stream});
  // The consumer did not ask for this copy, so it should refuse a write, which would be lost.
  return lend(array.compact_copy(array.dtype, device), {request.form, copied_flag | read_only_flag, stream});
}

}  // namespace inlay::detail
