// A tensor that is split over the ranks of a group. Include <inlay/distributed.h> to use it.
#pragma once

#include <iosfwd>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "inlay/dist/counted_handle.h"
#include "inlay/dist/group.h"
#include "inlay/index.h"

#pragma GCC visibility push(default)
namespace inlay {

namespace dist {
class Sharded;
}

namespace detail {

class ShardedKey;
class ShardedOperand;
class ShardedValue;
struct FirstShardedIndex;

}  // namespace detail
}  // namespace inlay
#pragma GCC visibility pop

#include "inlay/dist/sharded/operators.h"

#pragma GCC visibility push(default)
namespace inlay {

namespace dist {

/// A handle like Tensor, whose ops give what one process would get from the whole. Each is collective, but for those
/// under "Properties". A plain Tensor among the operands must be the same on every rank, and so is its gradient.
///
/// Where a reduction or a product removes the split axis, the result is replicated: every rank has all of it.
class Sharded : detail::ShardedOperators {
 public:
  Sharded() = default;
  Sharded(const Sharded& other) noexcept : state_(other.state_) {}
  Sharded(Sharded&& other) noexcept : state_(std::move(other.state_)) {}
  ~Sharded() = default;

  // ---- Assignment, as for Tensor ----

  Sharded& operator=(const Sharded& other) & noexcept { return *this = Sharded(other); }
  Sharded& operator=(Sharded&& other) & noexcept {
    state_ = std::move(other.state_);
    role_ = Role::plain;
    return *this;
  }
  void operator=(detail::ShardedValue&& value) &&;
  void operator=(std::initializer_list<Literal> values) && = delete;  // for a Sharded, write tensor({...})
  void operator+=(detail::ShardedValue&& value) &&;
  void operator-=(detail::ShardedValue&& value) &&;
  void operator*=(detail::ShardedValue&& value) &&;
  void operator/=(detail::ShardedValue&& value) &&;
  const Sharded& operator+=(detail::ShardedOperand value) const&;
  const Sharded& operator-=(detail::ShardedOperand value) const&;
  const Sharded& operator*=(detail::ShardedOperand value) const&;
  const Sharded& operator/=(detail::ShardedOperand value) const&;

  /// Basic indices, which give a view, and at most one mask, which is sharded or plain.
  Sharded operator[](detail::ShardedKey key) const&;
  Sharded operator[](detail::ShardedKey key) &&;
#ifdef __cpp_multidimensional_subscript
  template <class Second, class... Rest>
  Sharded operator[](const detail::FirstShardedIndex& first, const Second& second, const Rest&... rest) const&;
  template <class Second, class... Rest>
  Sharded operator[](const detail::FirstShardedIndex& first, const Second& second, const Rest&... rest) &&;
#endif

  // ---- Properties ----

  bool defined() const { return state_.get() != nullptr; }
  /// These describe the whole.
  Shape shape(Caller = {}) const;
  int64_t dim(Caller caller = {}) const { return std::ssize(shape(caller)); }
  int64_t size(int64_t axis, Caller = {}) const;
  int64_t numel(Caller = {}) const;
  DType dtype(Caller = {}) const;
  /// That of this rank's part.
  Device device(Caller = {}) const;
  Group group(Caller = {}) const;
  /// Nothing if it is replicated, or is one slice of the split axis, as t[3] may be.
  std::optional<int64_t> axis(Caller = {}) const;
  /// This rank's part, which shares its elements and its history, and where along the axis that starts. One slice of
  /// the split axis keeps that axis, first, with size 1 on the rank that has it and 0 on the others.
  Tensor local(Caller = {}) const;
  int64_t offset(Caller = {}) const;
  bool requires_grad(Caller = {}) const;

  // ---- Moving elements ----

  /// A copy of the whole on every rank, unless it is replicated already.
  Tensor full(Caller = {}) const;
  /// The same, for one that has no split axis. It refuses any other, so that nothing is gathered unasked.
  operator Tensor() const;
  template <detail::Number T>
  T item(Caller caller = {}) const {
    return only_element(caller).template item<T>(caller);
  }
  double item(Caller caller = {}) const { return item<double>(caller); }
  template <detail::Number T>
  std::vector<T> to_vector(Caller caller = {}) const {
    return unsplit("to_vector", caller).template to_vector<T>(caller);
  }
  /// A copy that is split along this axis, evenly or into parts of these sizes.
  Sharded reshard(int64_t axis, const std::vector<int64_t>& sizes = {}, Caller = {}) const;

  // ---- The ops ----

#include "inlay/dist/sharded/methods.h"

  // clang-format off
  template <class... T> void max(const Axes&, T...) const& = delete;  // for a Sharded, write amax and argmax
  template <class... T> void min(const Axes&, T...) const& = delete;  // for a Sharded, write amin and argmin
  // clang-format on

  // ---- Autograd ----

  Sharded requires_grad_(bool wanted = true, Caller = {}) const;
  bool is_leaf(Caller caller = {}) const { return local(caller).is_leaf(caller); }
  void retain_grad(Caller caller = {}) const { local(caller).retain_grad(caller); }
  Sharded detach(Caller = {}) const;
  /// Split as this tensor is; undefined until one arrives.
  Sharded grad(Caller = {}) const;
  void zero_grad(Caller = {}) const;
  void backward(const GradOptions& options = {}, Caller = {}) const;
  void backward(const Sharded& gradient, const GradOptions& options = {}, Caller = {}) const;
  void backward(const Tensor& gradient, const GradOptions& options = {}, Caller = {}) const;

  /// Shows this rank's part alone, and is not collective.
  friend std::ostream& operator<<(std::ostream& out, const Sharded& tensor);

 private:
  friend Access;
  friend detail::ShardedOperand;
  // What assigning to this handle as a temporary does. Copies and moves are plain.
  enum class Role : uint8_t { plain, view, selection, part_of_selection, ordering, equality };

  Sharded(detail::CountedHandle state, Role role) : state_(std::move(state)), role_(role) {}
  Tensor only_element(Caller caller) const;
  Tensor unsplit(const char* op, Caller caller) const;

  detail::CountedHandle state_;
  Role role_ = Role::plain;
};

/// Copies this rank's part of a tensor that is the same on every rank. The parts are as even as can be, the longer ones
/// first, unless `sizes` has that of each.
Sharded shard(const Tensor& whole, int64_t axis = 0, const Group& group = world(), Caller = {});
Sharded shard(const Tensor& whole, int64_t axis, const std::vector<int64_t>& sizes, const Group& group = world(),
              Caller = {});
/// The tensor whose parts these are, in the order of the ranks. It shares their elements. It refuses a part whose
/// gradient would reach, other than through for_local, a tensor that is the same on every rank.
Sharded from_local(const Tensor& part, int64_t axis = 0, const Group& group = world(), Caller = {});

/// For using a tensor that is the same on every rank, such as a weight or t.mean(), beside a local() part. Its gradient
/// is then summed over the ranks, as the ops of Sharded do for their plain operands.
Tensor for_local(const Tensor& whole, const Group& group = world(), Caller = {});
/// inlay::grad, for sharded inputs.
std::vector<Sharded> grad(const Sharded& output, const std::vector<Sharded>& inputs, const GradOptions& options = {},
                          Caller = {});

// Ordinary files, of which each rank reads or writes only its part, so any number of ranks can load what any saved.
// All must see one file at the path. A save that fails leaves the old file whole.

Sharded load_npy(const std::string& path, int64_t axis = 0, const Group& group = world(), Device device = {},
                 Caller = {});
void save_npy(const std::string& path, const Sharded& tensor, Caller = {});
/// An entry that lacks the axis is replicated.
std::map<std::string, Sharded> load_safetensors(const std::string& path, int64_t axis = 0, const Group& group = world(),
                                                Device device = {}, Caller = {});
void save_safetensors(const std::string& path, const std::map<std::string, Sharded>& tensors,
                      const std::map<std::string, std::string>& metadata = {}, Caller = {});

}  // namespace dist

}  // namespace inlay
#pragma GCC visibility pop
