#include "inlay/dist/counted_handle.h"

#include "tensor/ref.h"

namespace inlay::detail {

CountedHandle::CountedHandle(const CountedHandle& other) noexcept : object_(other.object_) {
  if (object_ != nullptr) object_->retain();
}

CountedHandle::~CountedHandle() {
  if (object_ != nullptr) object_->release();
}

}  // namespace inlay::detail
