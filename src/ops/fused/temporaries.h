// Note [Temporaries]. In t[abs(t - 1) < 2] = 0, C++ keeps the results of `-`, abs and `<` until the statement ends. All
// three are lazy and read t, so the write to t would have to complete them first. To spare that, an op drops the handle
// of an argument that is a temporary and is still lazy. That leaves the value and the mask of the write itself. They
// are marked as in their last use, and need no barrier if nothing else has come to hold them.
#pragma once

#include "lazy/lazy.h"
#include "tensor/proxy.h"

namespace inlay::core {

// The tensor, if it is a lazy elementwise value.
inline Impl* if_lazy(const Tensor& t) {
  if (!t.defined() || is_a_read(t)) return nullptr;
  Impl* known = static_cast<Impl*>(Handle::referent(t));
  return known->is_lazy() ? known : nullptr;
}

inline bool is_a_lazy_proxy(const Tensor& t) {
  if (!is_transforming() || !t.defined()) return false;
  const Proxy* proxy = static_cast<Impl*>(Handle::referent(t))->storage->proxy();
  return proxy != nullptr && (if_lazy(proxy->value) != nullptr || is_a_lazy_proxy(proxy->value));
}

// Any other temporary lives as long as C++ says, since a lazy value that read it would then keep it alive alone.
inline void drop_if_lazy(Tensor& temporary) noexcept {
  if (is_a_read(temporary) || if_lazy(temporary) != nullptr || is_a_lazy_proxy(temporary)) Handle::clear(temporary);
}

// Drops an argument when the op returns.
class Temporary {
 public:
  explicit Temporary(Tensor& tensor) : tensor_(tensor) {}
  explicit Temporary(Operand& operand) : tensor_(Handle::tensor(operand)) {}
  Temporary(const Temporary&) = delete;
  Temporary& operator=(const Temporary&) = delete;
  ~Temporary() { drop_if_lazy(tensor_); }

 private:
  Tensor& tensor_;
};

// For the value or the mask of a write, whose handle nothing will use afterwards. Another tensor may still have its
// storage, as x has that of x.detach(). Within jvp, a write happens twice.
inline void note_last_use(const Tensor& temporary) {
  if (is_transforming()) return;
  const Impl* t = if_lazy(temporary);
  if (t == nullptr) return;
  const bool has_another_name = t->is_shared() || t->storage->holders() > t->storage->lazy_holders() + 1;
  if (has_another_name) return;
  if (Lazy* lazy = t->storage->lazy()) lazy->note_last_use();
}

}  // namespace inlay::core
