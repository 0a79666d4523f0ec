// Note [Temporaries]. In t[abs(t - 1) < 2] = 0, C++ keeps the results of `-`, abs and `<` until the statement ends. All
// three are pending and read t, so the write to t would have to complete them first. To spare that, an op drops the
// handle of an argument that is a temporary and is still put off: operators take their operands by value, and the
// functions have overloads for rvalues in <inlay/temporaries.h>. That leaves the value and the mask of the write
// itself. They are marked as in their last use, and the door lets them be if nothing else has come to hold them.
#pragma once

#include "tensor/impl.h"
#include "tensor/pending.h"

namespace inlay::core {

// The tensor, if it is a pending result.
inline Impl* if_pending(const Tensor& t) {
  Referent* referent = Handle::referent(t);
  if (referent == nullptr || referent->is_deferred) return nullptr;
  Impl* known = static_cast<Impl*>(referent);
  return known->is_pending() ? known : nullptr;
}

// Any other temporary lives as long as C++ says, since the results that read it would be completed when it went.
inline void drop_if_put_off(Tensor& temporary) noexcept {
  if (is_deferred(temporary) || if_pending(temporary) != nullptr) Handle::clear(temporary);
}

// As the LastUse of the public headers, but inline.
class Temporary {
 public:
  explicit Temporary(Tensor& tensor) : tensor_(tensor) {}
  explicit Temporary(Operand& operand) : tensor_(Handle::tensor(operand)) {}
  Temporary(const Temporary&) = delete;
  Temporary& operator=(const Temporary&) = delete;
  ~Temporary() { drop_if_put_off(tensor_); }

 private:
  Tensor& tensor_;
};

// For the value or the mask of a write, whose handle nothing will use afterwards.
inline void note_last_use(const Tensor& temporary) {
  const Impl* t = if_pending(temporary);
  if (t == nullptr || t->is_shared() || t->storage->is_shared()) return;
  if (Pending* pending = t->storage->pending()) pending->note_last_use();
}

}  // namespace inlay::core
