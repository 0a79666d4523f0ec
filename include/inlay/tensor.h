// The tensor handle and its methods.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "inlay/arguments.h"
#include "inlay/device.h"
#include "inlay/dtype.h"
#include "inlay/error.h"
#include "inlay/operators.h"
#include "inlay/scalar.h"
#include "inlay/shape.h"
#include "inlay/tensor/names.h"

namespace inlay::core {
struct Handle;
struct Referent;
class Storage;
}  // namespace inlay::core

#pragma GCC visibility push(default)
namespace inlay {

class Index;
class Key;
namespace detail {
class AssignedValue;
struct FirstIndex;
template <class F>
concept Observer = std::is_void_v<std::invoke_result_t<F&, const Tensor&>>;
}  // namespace detail

/// How to make a tensor: {.dtype = float64, .device = "cuda", .requires_grad = true}.
struct Options {
  std::optional<DType> dtype = {};
  std::optional<Device> device = {};
  bool requires_grad = false;
};

/// How to run a backward pass.
struct GradOptions {
  bool create_graph = false;       ///< make the gradients differentiable; also keeps the graph
  bool retain_graph = false;       ///< keep the graph for another pass
  bool allow_unused = false;       ///< grad() gives an undefined tensor for an input that the output does not use
  bool materialize_grads = false;  ///< grad() gives zeros for such an input
};

/// A handle to elements, with a shape, a dtype and a device. Copies share the elements, and const applies to the
/// handle alone. A method whose name ends in an underscore works in place and returns its tensor.
class Tensor : detail::Operators {
 public:
  /// An undefined tensor, on which every op throws.
  Tensor() = default;
  Tensor(const Tensor& other) noexcept;
  Tensor(Tensor&& other) noexcept : referent_(std::exchange(other.referent_, nullptr)) { other.role_ = Role::plain; }
  ~Tensor() {
    if (referent_ != nullptr) release();
  }

  // ---- Assignment ----

  /// Rebinds a named tensor, as in Python.
  Tensor& operator=(const Tensor& other) & noexcept { return *this = Tensor(other); }
  Tensor& operator=(Tensor&& other) & noexcept {
    Tensor taken(std::move(other));
    std::swap(referent_, taken.referent_);
    std::swap(role_, taken.role_);
    return *this;
  }
  /// t[key] = value writes into t. On any other temporary it throws.
  void operator=(detail::AssignedValue&& value) &&;
  void operator=(std::initializer_list<Literal> values) &&;

  // ---- Subscripts ----

  /// NumPy's subscript: a view if every index is basic, else a copy.
  Tensor operator[](const Key& key) const&;
  Tensor operator[](const Key& key) &&;
  Tensor operator[](Key&& key) const&;
  Tensor operator[](Key&& key) &&;
#ifdef __cpp_multidimensional_subscript
  /// t[i, j] is t[{i, j}].
  template <class... Rest>
  Tensor operator[](const detail::FirstIndex& first, const Index& second, const Rest&... rest) const&;
  template <class... Rest>
  Tensor operator[](const detail::FirstIndex& first, const Index& second, const Rest&... rest) &&;
#endif

  // The compiler quotes these lines, so each carries its remedy.
  // clang-format off
  template <std::floating_point T> void operator[](T) const& = delete;  // an index is an integer: write t[int64_t(x)]
  template <std::floating_point T> void operator[](T) && = delete;      // an index is an integer: write t[int64_t(x)]
  explicit operator bool() const = delete;  // write t.item<bool>(), t.any().item<bool>() or t.defined()
  // clang-format on

  // ---- Properties ----

  bool defined() const { return referent_ != nullptr; }
  Shape shape(Caller = {}) const;
  /// The step along each axis, in elements; it may be zero or negative.
  Shape strides(Caller = {}) const;
  int64_t dim(Caller = {}) const;
  int64_t size(int64_t axis, Caller = {}) const;
  int64_t numel(Caller = {}) const;
  DType dtype(Caller = {}) const;
  Device device(Caller = {}) const;
  /// Whether the elements lie in row-major order with no gaps.
  bool is_contiguous(Caller = {}) const;

  // ---- Elements ----

  /// The only element, cast to T.
  template <detail::Number T>
  T item(Caller caller = {}) const {
    if constexpr (detail::Element<T>) {
      T value{};
      read_item(&value, detail::dtype_of<T>(), caller);
      return value;
    } else {
      return static_cast<T>(item<std::conditional_t<std::integral<T>, int64_t, double>>(caller));
    }
  }
  double item(Caller caller = {}) const { return item<double>(caller); }
  /// The elements in row-major order, cast to T, from any device.
  template <detail::Number T>
  std::vector<T> to_vector(Caller caller = {}) const {
    constexpr bool is_bool = std::is_same_v<T, bool>;
    using Wide = std::conditional_t<is_bool, uint8_t, std::conditional_t<std::integral<T>, int64_t, double>>;
    using Stored = std::conditional_t<detail::Element<T> && !is_bool, T, Wide>;
    std::vector<Stored> values;
    const auto make_room = [&](size_t count) -> void* {
      values.resize(count);
      return values.data();
    };
    read_all(make_room, is_bool ? bool_ : detail::dtype_of<Stored>(), caller);
    if constexpr (std::is_same_v<Stored, T>) {
      return values;
    } else {
      return std::vector<T>(values.begin(), values.end());
    }
  }
  /// The first element, on the tensor's device. T is the dtype's C++ type (uint16_t for the half types) or void.
  /// Unless T is const, inlay can never again see writes to this storage, so it copies what it saves from it.
  template <class T>
  T* data(Caller caller = {}) const {
    return static_cast<T*>(expose(dtype_for_pointer<T>(caller), !std::is_const_v<T>, caller));
  }
  /// Calls use(data<T>()) and gives its result. The pointer may be written through only during that call, and in
  /// return the tensor costs nothing more afterwards: t.with_data<float>([](float* p) { p[0] = 1; }).
  template <class T, class Use>
  decltype(auto) with_data(Use&& use, Caller caller = {}) const {
    static_assert(!std::is_const_v<T>, "a pointer to const costs nothing: use data<const T>()");
    const Loan loan(*this, dtype_for_pointer<T>(caller), caller);
    return std::forward<Use>(use)(static_cast<T*>(loan.pointer()));
  }

  // ---- The ops, and compound assignment. t[key] += value writes once per cell, however often the key names it. ----

#include "inlay/tensor/methods.h"

  // ---- Autograd ----

  bool requires_grad(Caller = {}) const;
  /// Makes this tensor a leaf, whose gradient backward() collects, or stops it being one.
  Tensor requires_grad_(bool wanted = true, Caller = {}) const;
  /// Whether no recorded op made this tensor.
  bool is_leaf(Caller = {}) const;
  /// The name of the recorded op that made this tensor, or "" for a leaf.
  std::string grad_fn(Caller = {}) const;
  /// The same elements, with no history.
  Tensor detach(Caller = {}) const;
  /// The gradient collected so far; undefined until one arrives.
  Tensor grad(Caller = {}) const;
  /// Replaces the gradient by a tensor of the same shape, dtype and device, or by an undefined one.
  void set_grad(const Tensor& gradient, Caller = {}) const;
  /// Makes the gradient undefined again.
  void zero_grad(Caller = {}) const;
  /// Has backward() collect this tensor's gradient although it is not a leaf.
  void retain_grad(Caller = {}) const;
  /// Calls `hook` with the gradient of this tensor's present value; a defined result replaces it. Returns an id.
  int64_t register_hook(std::function<Tensor(const Tensor&)> hook, Caller = {}) const;
  template <detail::Observer F>
  int64_t register_hook(F hook, Caller caller = {}) const {
    const auto observe = [hook](const Tensor& gradient) mutable {
      hook(gradient);
      return Tensor();
    };
    return register_hook(observe, caller);
  }
  void remove_hook(int64_t id, Caller = {}) const;
  /// Adds the gradient of this one-element tensor to every leaf that it depends on.
  void backward(const GradOptions& options = {}, Caller = {}) const;
  /// The same for a tensor of any shape, given the gradient with respect to it.
  void backward(const Tensor& gradient, const GradOptions& options = {}, Caller = {}) const;

 private:
  friend core::Handle;
  friend Operand;
  // What made this handle, for as long as it is a temporary. Copies and moves are plain.
  enum class Role : uint8_t {
    plain,
    view,              // a basic subscript
    pick,              // an advanced subscript
    copy,              // a copy that might be taken for a view, or a view of one; a write to it would be lost
    part_of_expanded,  // a view of a tensor that overlaps itself
    part_of_unseen,    // a view of a temporary that nothing else sees; an in-place op on it still has its result
    ordering,          // <, <=, > or >=
    equality,          // == or !=
  };

  // Lets other code write to a tensor's memory for as long as it lives.
  class Loan {
   public:
    Loan(const Tensor& lender, std::optional<DType> dtype, Caller caller);
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan();
    void* pointer() const { return pointer_; }

   private:
    core::Storage* storage_;
    void* pointer_;
  };

  // The dtype that a pointer to T is for; nothing for void.
  template <class T>
  std::optional<DType> dtype_for_pointer([[maybe_unused]] Caller caller) const {
    using Plain = std::remove_const_t<T>;
    if constexpr (std::is_void_v<Plain>) {
      return std::nullopt;
    } else if constexpr (std::is_same_v<Plain, uint16_t>) {
      const DType actual = dtype(caller);
      return actual == bfloat16 || actual == DType::uint16 ? actual : float16;
    } else if constexpr (std::is_unsigned_v<Plain> && sizeof(Plain) >= 4) {
      return sizeof(Plain) == 4 ? DType::uint32 : DType::uint64;
    } else {
      static_assert(detail::Element<Plain>, "no dtype has elements of this type");
      return detail::dtype_of<Plain>();
    }
  }

  Tensor(core::Referent* referent, Role role) : referent_(referent), role_(role) {}
  void release() noexcept;
  Tensor with_its_role() noexcept { return {std::exchange(referent_, nullptr), std::exchange(role_, Role::plain)}; }
  void read_all(const std::function<void*(size_t)>& make_room, DType dtype, Caller caller) const;
  void read_item(void* to, DType dtype, Caller caller) const;
  void* expose(std::optional<DType> dtype, bool writable, Caller caller) const;

  core::Referent* referent_ = nullptr;
  Role role_ = Role::plain;
};

/// A tensor or a C++ number, as an argument.
class Operand {
 public:
  Operand(const Tensor& tensor, Caller caller = {}) : tensor_(tensor), caller_(caller) {}
  Operand(Tensor&& tensor, Caller caller = {}) : tensor_(tensor.with_its_role()), caller_(caller) {}
  Operand(const Scalar& number, Caller caller = {}) : number_(number), is_number_(true), caller_(caller) {}
  template <detail::Number T>
  Operand(T number, Caller caller = {}) : number_(number), is_number_(true), caller_(caller) {}

  bool is_number() const { return is_number_; }
  const Tensor& tensor() const { return tensor_; }
  const Scalar& number() const { return number_; }
  Caller caller() const { return caller_; }

 private:
  friend core::Handle;

  Tensor tensor_;
  Scalar number_ = false;
  bool is_number_ = false;
  Caller caller_;
};

// The right side of t[key] = value. C++ makes it before it evaluates the left side, so it can tell the subscript that
// the result will be written to and not read. That spares the read of memory that can be written unseen, which could
// not wait. A function that the left side calls has another frame, and its subscripts are reads.
class detail::AssignedValue : public Operand {
 public:
  template <std::convertible_to<Operand> T>
  AssignedValue(T&& value, Caller caller = {}, Frame frame = {}) : Operand(operand_of(std::forward<T>(value), caller)) {
    announce(frame);
  }
  AssignedValue(const AssignedValue&) = delete;
  AssignedValue(AssignedValue&&) = delete;
  AssignedValue& operator=(const AssignedValue&) = delete;
  ~AssignedValue() { announce({nullptr, nullptr}); }

 private:
  template <class T>
  static Operand operand_of(T&& value, [[maybe_unused]] Caller caller) {
    if constexpr (std::is_constructible_v<Operand, T, Caller>) {
      return Operand(std::forward<T>(value), caller);
    } else {
      return std::forward<T>(value);
    }
  }
  static void announce(Frame frame) noexcept;
};

}  // namespace inlay
#pragma GCC visibility pop

#include "inlay/tensor/structs.h"
