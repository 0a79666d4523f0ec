// Tensors on memory that another library lends through DLPack.
#include <map>
#include <memory>
#include <mutex>

#include "inlay/creation.h"
#include "inlay/dlpack.h"
#include "io/dlpack_abi.h"
#include "tensor/backends.h"
#include "tensor/impl.h"

namespace inlay::detail {

using namespace core;
using namespace io::dlpack;

namespace {

template <class Managed>
void call_deleter(void* managed) {
  auto* typed = static_cast<Managed*>(managed);
  if (typed->deleter != nullptr) typed->deleter(typed);
}

DType dtype_in(const Description& given, uint64_t flags) {
  if (given.lanes != 1) fail("the elements are vectors of {} lanes, and inlay's are single numbers", given.lanes);
  for (const ElementType& type : element_types) {
    if (type.code != given.code || type.bits != given.bits) continue;
    if (type.bits < 8 && (flags & padded_flag) == 0) fail("the int4 elements are two to a byte, and inlay's are one");
    return type.dtype;
  }
  fail("inlay has no dtype for DLPack's type code {} with {} bits", static_cast<int>(given.code), given.bits);
}

Device device_holding(const Description& given) {
  switch (given.device_kind) {
    case DeviceKind::cpu:
    case DeviceKind::cuda_host: return {};
    case DeviceKind::cuda:
    case DeviceKind::cuda_managed: return fmt::format("cuda:{}", given.device_index);
  }
  fail("DLPack's device type {} is neither the CPU nor a CUDA GPU; move the array to one of those",
       static_cast<int>(given.device_kind));
}

// DLPack leaves the upper half of each byte open, and inlay's kernels read all of it.
void require_extended_signs(const Tensor& t) {
  const Tensor bytes = wrap({impl(t).storage, impl(t).layout, int8});
  if (((bytes < -8) | (bytes > 7)).any().item<bool>())
    fail("an int4 element's byte is outside -8 to 7; cast the array to int8 first");
}

// If it throws, the deleter is not called.
Tensor tensor_on(const Description& given, uint64_t flags, std::function<void()> deleter) {
  if (given.rank < 0 || given.rank > max_rank) fail("ndim is {}, but must be from 0 to {}", given.rank, max_rank);
  if (given.rank > 0 && given.shape == nullptr) fail("ndim is {}, but the shape is null", given.rank);
  BlobOptions options = {.dtype = dtype_in(given, flags),
                         .device = device_holding(given),
                         .deleter = std::move(deleter),
                         .read_only = (flags & read_only_flag) != 0};
  const Shape shape(given.shape, given.shape + given.rank);
  if (checked_numel(shape, *options.dtype) == 0) return from_blob(static_cast<void*>(nullptr), shape, options);

  if (given.data == nullptr) fail("the shape is {}, but the data is null", shape);
  if (given.byte_offset >= max_bytes) fail("the byte_offset, {}, is 2^62 or more", given.byte_offset);
  if (given.strides != nullptr) options.strides = Shape(given.strides, given.strides + given.rank);
  return from_blob(static_cast<void*>(static_cast<std::byte*>(given.data) + given.byte_offset), shape, options);
}

enum class Writes { allowed, unless_copied, refused };

Tensor take_over(void* managed, DLPackForm form, Writes writes) try {
  const auto deleter = [managed, form] { delete_dlpack(managed, form); };
  const uint64_t if_refused = writes == Writes::refused ? read_only_flag : 0;
  if (form == DLPackForm::legacy) return tensor_on(static_cast<Legacy*>(managed)->tensor, if_refused, deleter);
  const Versioned& given = *static_cast<Versioned*>(managed);
  if (given.major != major_version)
    fail("the struct is of DLPack {}.{}, and inlay reads {}.x", given.major, given.minor, major_version);
  const bool would_be_lost = writes == Writes::unless_copied && (given.flags & copied_flag) != 0;
  return tensor_on(given.tensor, given.flags | (would_be_lost ? read_only_flag : if_refused), deleter);
} catch (...) {
  delete_dlpack(managed, form);
  throw;
}

Tensor imported(void* managed, DLPackForm form, Writes writes, Caller caller) {
  const Scope scope("from_dlpack", caller);
  if (managed == nullptr) fail("the pointer is null");
  Tensor t = take_over(managed, form, writes);
  if (t.dtype() == DType::int4 && t.numel() > 0) require_extended_signs(t);
  return t;
}

// The owners that have yet to be told of a write. It is never destroyed, since a tensor may outlive main.
class UntoldWrites {
 public:
  using Owner = std::shared_ptr<const ArrayOwner>;

  static UntoldWrites& get() {
    static auto* const writes = new UntoldWrites;
    return *writes;
  }

  void note(const Owner& owner) {
    const std::lock_guard lock(mutex_);
    latest_[owner] = ++count_;
  }

  // Python may switch threads while one tells. So an owner stays listed until it knows, and another thread that must
  // not return before then tells it too.
  void tell() {
    std::unique_lock lock(mutex_);
    const std::map<Owner, uint64_t> noted = latest_;
    lock.unlock();
    for (const auto& [owner, write] : noted) {
      owner->tell(owner->array);
      const std::lock_guard again(mutex_);
      const auto listed = latest_.find(owner);
      if (listed != latest_.end() && listed->second == write) latest_.erase(listed);
    }
  }

 private:
  std::mutex mutex_;
  std::map<Owner, uint64_t> latest_;  // the number of each one's latest write
  uint64_t count_ = 0;
};

}  // namespace

void delete_dlpack(void* managed, DLPackForm form) noexcept {
  if (form == DLPackForm::versioned) {
    call_deleter<Versioned>(managed);
  } else {
    call_deleter<Legacy>(managed);
  }
}

Tensor import_dlpack(void* managed, DLPackForm form, Caller caller) {
  return imported(managed, form, Writes::allowed, caller);
}

std::optional<intptr_t> dlpack_stream(int device_type) {
  const auto kind = static_cast<DeviceKind>(device_type);
  if (kind == DeviceKind::cuda || kind == DeviceKind::cuda_managed) return legacy_stream;
  return std::nullopt;
}

Tensor import_argument(void* managed, DLPackForm form, bool read_only, const ArrayOwner& owner) {
  UntoldWrites::Owner held;
  if (owner.array != nullptr) {
    held.reset(new ArrayOwner(owner), [](const ArrayOwner* unneeded) {
      unneeded->release(unneeded->array);
      delete unneeded;
    });
  }
  Tensor t = imported(managed, form, read_only ? Writes::refused : Writes::unless_copied, {{}, nullptr, 0});
  if (!held) return t;
  // Its own storage, and not that of a stand-in: see Note [Dry runs].
  static_cast<Impl*>(Handle::referent(t))->storage->exposure().on_write = [held] {
    UntoldWrites::get().note(held);
    held->on_note();
  };
  return t;
}

void tell_owners() { UntoldWrites::get().tell(); }

}  // namespace inlay::detail
