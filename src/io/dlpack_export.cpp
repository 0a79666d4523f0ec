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

// The storage is exposed for as long as this lives. That goes for a read-only loan too, since the memory may come back
// as another storage, and only exposed ones are checked for overlap.
template <class Managed>
class Lent {
 public:
  explicit Lent(const Array& array) : storage_(array.storage) {
    std::ranges::copy(array.shape(), shape_);
    std::ranges::copy(array.layout.strides, strides_);
    const ElementType& type = *std::ranges::find(element_types, array.dtype, &ElementType::dtype);
    managed.tensor = {.data = array.numel() > 0 ? array.view().data : nullptr,
                      .device_kind = is_cpu(array.device()) ? DeviceKind::cpu : DeviceKind::cuda,
                      .device_index = array.device().index(),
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
  ~Lent() { storage_->end_exposure(); }

  Managed managed = {};

 private:
  Ref<Storage> storage_;
  int64_t shape_[max_rank] = {};
  int64_t strides_[max_rank] = {};
};

template <class Managed>
Managed* lend(const Array& array, const DLPackOptions& options) {
  auto lent = std::make_unique<Lent<Managed>>(array);
  // Only now is all queued that the loan has set off.
  if (options.stream) gpu_backend_of(array.device()).make_wait(*options.stream);
  return &lent.release()->managed;
}

}  // namespace

bool is_read_only(const Tensor& tensor) { return !is_writable(impl(tensor)); }

void* export_dlpack(const Tensor& tensor, DLPackForm form, const DLPackOptions& options, bool is_copy, Caller caller) {
  const Scope scope("to_dlpack", caller);
  const Impl& array = impl(tensor);
  if (is_meta(array.device())) fail("a meta tensor has no memory to lend");
  if (options.stream && !is_gpu(array.device())) fail("the tensor is on the CPU, which has no streams");
  const bool is_read_only = options.read_only || !is_writable(array);
  const bool is_padded = array.dtype == DType::int4;

  if (form == DLPackForm::legacy) {
    if (is_read_only) fail("only DLManagedTensorVersioned can mark memory read-only; use that, or lend a clone()");
    if (is_padded) fail("only DLManagedTensorVersioned can say that each int4 has a byte; use that, or to(int8)");
    return lend<Legacy>(array, options);
  }
  auto* managed = lend<Versioned>(array, options);
  managed->major = major_version;
  managed->minor = minor_version;
  if (is_read_only) managed->flags |= read_only_flag;
  if (is_copy) managed->flags |= copied_flag;
  if (is_padded) managed->flags |= padded_flag;
  return managed;
}

}  // namespace inlay::detail
