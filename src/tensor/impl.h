// What a Tensor handle refers to, and the way in to it.
#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "inlay/index.h"
#include "inlay/tensor.h"
#include "tensor/array.h"
#include "tensor/ref.h"
#include "tensor/scope.h"

namespace inlay::core {

struct Node;
struct GradSlot;
struct Impl;

// An Impl, or a Deferred that will give one.
struct Referent : Counted {
  explicit Referent(bool deferred) : is_deferred(deferred) {}
  const bool is_deferred;
};

// Kept here, but given meaning by autograd: see Note [View history].
struct History {
  Ref<Node> node;  // of the present value; that of a base may be replaced while another thread reads it
  Ref<Impl> base;
  std::unique_ptr<Layout> window;
  std::atomic<uint64_t> base_sequence = 0;
  std::shared_ptr<GradSlot> slot;
};

struct Impl final : Referent, Array {
  explicit Impl(Array array) : Referent(false), Array(std::move(array)) {}
  Impl(const Ref<Storage>& on, const Layout& as, DType type) : Referent(false), Array{on, as, type} {}
  // Not by Array::allocate, since a base class would be copied from its result.
  Impl(const Shape& shape, DType type, Device device)
      : Referent(false), Array{storage_for(shape, type, device), Layout::row_major(shape), type} {}
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;
  ~Impl() override {
    if (storage->is_held_by_formulas()) free_storage_from_formulas();
  }

  History history;
  bool is_read_only = false;            // set on what a custom function is given, and on all that shares its memory
  Caller subscript = {{}, nullptr, 0};  // the line of the subscript that made this view

 private:
  void free_storage_from_formulas() noexcept;
};

// What is known of a result before it exists.
struct Forecast {
  DType dtype;
  Device device;
  int rank;
  std::optional<Shape> shape;  // nothing if a mask decides it
  Ref<Node> source_node;       // where its gradient will go, if it needs one
  const char* op;
};

// A read under a mask that covers every axis, as the two tensors that it is a read of. Both are new and have no
// history.
struct DenseRead {
  Tensor values;
  Tensor mask;
};

// A read that has been put off until its result is used.
struct Deferred : Referent {
  Deferred() : Referent(true) {}
  virtual Impl& resolve() = 0;
  // Nothing once the result exists.
  virtual std::optional<Forecast> forecast() = 0;
  // The one handle that could write back through it no longer can.
  virtual void drop_right() noexcept {}
  // The same, because it has become an argument of an op.
  virtual void become_argument() noexcept {}
  // For an op that can work under the mask, and spare the read. Only the first to ask may get it.
  virtual std::optional<DenseRead> take_dense() = 0;
};

// The friend of the public classes.
struct Handle {
  using Role = Tensor::Role;
  using IndexKind = Index::Kind;

  template <class T>
  static Tensor wrap(Ref<T> referent, Role role = Role::plain) {
    return {referent.leak(), role};
  }
  static Tensor with_role(Tensor&& plain, Role role) { return {std::exchange(plain.referent_, nullptr), role}; }
  static Referent* referent(const Tensor& t) { return t.referent_; }
  static Role role(const Tensor& t) { return t.role_; }
  static void clear(Tensor& t) {
    t.release();
    t.referent_ = nullptr;
    t.role_ = Role::plain;
  }
  static IndexKind kind(const Index& index) { return index.kind_; }
  static const Slice& slice(const Index& index) { return index.slice_; }
  static const Tensor& tensor(const Index& index) { return index.tensor_; }
  static Tensor& tensor(Operand& operand) { return operand.tensor_; }
  // Null unless the key is a single tensor.
  static Tensor* lone_tensor(Key& key) {
    return key.one_ && key.one_->tensor_.defined() ? &key.one_->tensor_ : nullptr;
  }
};

Impl& resolve_or_fail(Referent* referent);

// Completes a deferred read, and refuses an undefined tensor. See also Note [Dry runs].
inline Impl& impl(const Tensor& t) {
  Referent* referent = Handle::referent(t);
  const bool is_plain = referent != nullptr && !referent->is_deferred && thread_state.dry_run == nullptr;
  return is_plain ? static_cast<Impl&>(*referent) : resolve_or_fail(referent);
}
inline bool is_deferred(const Tensor& t) { return t.defined() && Handle::referent(t)->is_deferred; }
// Nothing unless the tensor is a read that is still put off.
inline std::optional<Forecast> forecast_of(const Tensor& t) {
  Referent* referent = Handle::referent(t);
  if (referent == nullptr || !referent->is_deferred || thread_state.dry_run != nullptr) return std::nullopt;
  return static_cast<Deferred*>(referent)->forecast();
}
inline kernels::View view_of(const Tensor& t) { return impl(t).view(); }

// Another handle to the same tensor.
inline Tensor handle_of(Impl& t) { return Handle::wrap(Ref<Impl>(&t)); }
// A new tensor with no history: on existing elements, or row-major on new ones.
inline Tensor wrap(Array array) { return Handle::wrap(make_ref<Impl>(std::move(array))); }
inline Tensor allocate(const Shape& shape, DType dtype, Device device) {
  return Handle::wrap(make_ref<Impl>(shape, dtype, device));
}

inline bool is_writable(const Impl& t) { return !t.is_read_only && !t.storage->is_read_only(); }
inline void require_writable(const Impl& t) {
  t.storage->require_writable();
  if (t.is_read_only) fail("a custom function cannot write to its inputs or its saved output; clone() first");
}

}  // namespace inlay::core
