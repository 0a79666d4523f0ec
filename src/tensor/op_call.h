// One call of an op of the table, as the code that serves every op sees it.
#pragma once

#include <span>
#include <string_view>

#include "tensor/impl.h"

namespace inlay::core {

// What the rules that serve many ops go by: how an op fuses, shards and names its sizes.
enum class OpKind : uint8_t {
  elementwise,  // its tensors broadcast, and each element of the result depends on one of each
  same_shape,   // its results have the shape of its first tensor
  reduction,    // over `axes` or `axis`, or else over all, perhaps with `keepdim`
  view,         // its results show the elements of its first tensor, or are copies that could be taken for views
  join,
  masked,
  indexed,
  product,
  window,
  loss,
  creation,
  other
};

struct OpInfo {
  const char* name;
  OpKind kind;
  const char* parameters;  // their names, between spaces
  bool writes;             // to its first tensor
  bool checks_values;      // of integers, so it must not see those that a mask leaves out
};

// An argument of any type, which it borrows.
class Argument {
 public:
  template <class T>
  Argument(T& value) : type_(&tag<std::remove_const_t<T>>), value_(&value) {}

  // Null if it has another type.
  template <class T>
  const T* as() const {
    return type_ == &tag<T> ? static_cast<const T*>(value_) : nullptr;
  }
  // Null unless it is a TensorRef or an Operand. A number has an undefined one.
  const Tensor* tensor() const {
    if (const auto* reference = as<TensorRef>()) return &reference->get();
    return as<Operand>() != nullptr ? &as<Operand>()->tensor() : nullptr;
  }
  // The same, if nothing will use that handle after the call.
  Tensor* temporary() const {
    if (const auto* reference = as<TensorRef>()) return Handle::temporary(*reference);
    return const_cast<Tensor*>(tensor());  // an Operand has a handle of its own
  }

 private:
  template <class T>
  static constexpr char tag = 0;

  const char* type_;
  const void* value_;
};
using Arguments = std::span<const Argument>;

}  // namespace inlay::core
