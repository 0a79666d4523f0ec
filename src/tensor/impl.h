// What a Tensor handle refers to, and the way in to it.
#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "inlay/index.h"
#include "inlay/tensor.h"
#include "tensor/array.h"
#include "tensor/backends.h"
#include "tensor/ref.h"
#include "tensor/scope.h"

namespace inlay::core {

struct Node;
struct GradSlot;
struct Impl;

// An Impl, or a Lazy that will give one.
struct Referent : Counted {
  explicit Referent(bool of_a_read) : is_a_read(of_a_read) { set_may_be_found(of_a_read); }

  const bool is_a_read;
};
Impl& result_of_read(Referent& read);

// Kept here, but given meaning by autograd: see Note [View history].
struct History {
  Ref<Node> node;  // of the present value; that of a base may be replaced while another thread reads it
  Ref<Impl> base;
  std::unique_ptr<Layout> window;
  std::atomic<uint64_t> base_sequence = 0;
  std::shared_ptr<GradSlot> slot;
};

// No two tensors have the same, and those that one thread makes go up by one.
uint64_t first_serial_of_thread();
inline uint64_t& latest_serial() {
  if (thread_state.last_serial == 0) thread_state.last_serial = first_serial_of_thread();
  return thread_state.last_serial;
}
inline uint64_t next_serial() { return ++latest_serial(); }

struct Impl final : Referent, Array {
  explicit Impl(const Array& array) : Referent(false), Array(array) {}
  explicit Impl(Array&& array) : Referent(false), Array(std::move(array)) {}
  // These two assign their members, since g++ fills a base class that is given in braces with zeros first.
  Impl(Ref<Storage> on, const Layout& as, DType type) : Referent(false) {
    storage = std::move(on);
    layout = as;
    dtype = type;
  }
  Impl(Ref<Storage> on, const Shape& sizes, DType type) : Referent(false) {
    storage = std::move(on);
    layout.set_row_major(sizes);
    dtype = type;
  }
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;

  History history;
  bool is_read_only = false;            // set on what a custom function is given, and on all that shares its memory
  Caller subscript = {{}, nullptr, 0};  // the line of the subscript that made this view
  uint64_t serial = next_serial();

 private:
  void destroy() noexcept override { delete this; }  // which spares a second virtual call
};

// While a thread has one, its ops see other tensors in place of those that they are given.
class StandIns {
 public:
  virtual Impl& stand_in(Impl& t) = 0;

 protected:
  ~StandIns() = default;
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
  static void set_role(Tensor& t, Role role) { t.role_ = role; }
  static Tensor* temporary(TensorRef t) { return t.temporary_; }
  static void clear(Tensor& t) {
    t.release();
    t.referent_ = nullptr;
    t.role_ = Role::plain;
  }
  static IndexKind kind(const Index& index) { return index.kind_; }
  static const Slice& slice(const Index& index) { return index.slice_; }
  static const Tensor& tensor(const Index& index) { return index.tensor_; }
  static Tensor& tensor(Operand& operand) { return operand.tensor_; }
  static detail::Frame frame(const Key& key) { return key.frame_; }
  // Null unless the key is a single tensor.
  static Tensor* lone_tensor(Key& key) {
    return key.one_ && key.one_->tensor_.defined() ? &key.one_->tensor_ : nullptr;
  }
};

Impl& resolve_or_fail(Referent* referent);

// Completes a lazy read, and refuses an undefined tensor.
inline Impl& impl(const Tensor& t) {
  Referent* referent = Handle::referent(t);
  const bool is_plain = referent != nullptr && !referent->is_a_read && thread_state.stand_ins == nullptr;
  return is_plain ? static_cast<Impl&>(*referent) : resolve_or_fail(referent);
}

inline bool is_a_read(const Tensor& t) { return t.defined() && Handle::referent(t)->is_a_read; }

// What is known of a read before it happens.
struct Forecast {
  DType dtype;
  Device device;
  int rank;
  std::optional<Shape> shape;  // nothing if a mask decides it
  Ref<Node> source_node;
};

// src/lazy/ defines this.
std::optional<Forecast> forecast_of_read(Referent& read);

// Nothing unless the tensor is a read that has not happened.
inline std::optional<Forecast> forecast_of(const Tensor& t) {
  return is_a_read(t) && thread_state.stand_ins == nullptr ? forecast_of_read(*Handle::referent(t)) : std::nullopt;
}

// Whether no other tensor shows its elements, or ever can.
bool is_alone(const Impl& t);

inline kernels::View view_of(const Tensor& t) { return impl(t).view(); }
// A proxy has none of them, so that ops choose their compositions, and do not look at its elements.
inline const kernels::Traits& traits_of(const Tensor& t) {
  static constexpr kernels::Traits none = {};
  const bool is_proxy = thread_state.level != nullptr && impl(t).storage->proxy() != nullptr;
  return is_proxy ? none : backend_of(t.device()).traits();
}

// Another handle to the same tensor.
inline Tensor handle_of(Impl& t) { return Handle::wrap(Ref<Impl>(&t)); }
// A new tensor with no history: on existing elements, or row-major on new ones.
inline Tensor wrap(const Array& array) { return Handle::wrap(make_ref<Impl>(array)); }
inline Tensor wrap(Array&& array) { return Handle::wrap(make_ref<Impl>(std::move(array))); }
inline Tensor allocate(const Shape& shape, DType dtype, Device device) {
  return Handle::wrap(make_ref<Impl>(Array::storage_for(shape, dtype, device), shape, dtype));
}

[[noreturn]] inline void fail_lost_write() {
  fail(
      "this would write to a temporary copy, and be lost; put all the indices in one key, as in t[key] += v, or name "
      "the copy first");
}

inline bool is_writable(const Impl& t) { return !t.is_read_only && !t.storage->is_read_only(); }
inline void require_writable(const Impl& t) {
  t.storage->require_writable();
  if (t.is_read_only) fail("a custom function cannot write to its inputs or its saved output; clone() first");
}

}  // namespace inlay::core
