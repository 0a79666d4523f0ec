// Making proxies, and taking them apart. See Note [Proxies].
#pragma once

#include <functional>
#include <span>

#include "autograd/for_proxies.h"
#include "tensor/proxy.h"

namespace inlay::core {

using Tensors = std::vector<Tensor>;
using detail::TensorsFunction;

// While it lives, a switch of this thread's has that value.
class Override {
 public:
  Override(bool& flag, bool value) : flag_(flag), before_(std::exchange(flag, value)) {}
  Override(const Override&) = delete;
  Override& operator=(const Override&) = delete;
  ~Override() { flag_ = before_; }

 private:
  bool& flag_;
  bool before_;
};

// While it lives, this thread is within that transform, or none.
class AtLevel {
 public:
  explicit AtLevel(Level* level) : before_(std::exchange(thread_state.level, level)) {}
  AtLevel(const AtLevel&) = delete;
  AtLevel& operator=(const AtLevel&) = delete;
  ~AtLevel() { thread_state.level = before_; }

 private:
  Level* before_;
};

// For working on what lies under a level's proxies.
struct Under : AtLevel {
  explicit Under(const Level& level) : AtLevel(level.outer.get()) {}
};

// A new innermost level, for as long as it lives.
class OpenLevel {
 public:
  explicit OpenLevel(Level::Kind kind, int64_t size = 0) : level_(make_ref<Level>(kind, size)), at_(level_.get()) {}
  ~OpenLevel();

  Level& operator*() const { return *level_; }

 private:
  Ref<Level> level_;
  AtLevel at_;
};

// The innermost level that any of them is a proxy of; null if all are plain or undefined. It settles ragged reads, and
// refuses a proxy that has escaped.
Level* innermost_level(std::span<const Tensor> tensors);
inline Level* innermost_level(std::initializer_list<Tensor> tensors) { return innermost_level(std::span(tensors)); }
bool is_of(const Level& level, const Tensor& t);

// Any tensor that is not of the level is its own value, and has no tangent.
Tensor value_of(const Level& level, const Tensor& t);
Tensor tangent_of(const Level& level, const Tensor& t);
Tensors values_of(const Level& level, const Tensors& tensors);
Tensors tangents_of(const Level& level, const Tensors& tensors);

// See Note [Live tangents].
struct Tangent {
  bool defined() const { return change.defined(); }

  Tensor change;     // undefined if nothing is live
  Tensor live = {};  // a mask that broadcasts to it; undefined if all is live
};
Tangent live_tangent_of(const Level& level, const Tensor& t);
// The same, and the value, in less time than both take apart.
void split_dual(const Level& level, const Tensor& t, Tensor& value, Tangent& tangent);
// Whether all of a proxy's storage is known to be live. It computes the mask, if that is lazy.
bool is_all_live(const Tensor& t);
// Whether the proxy shows all of its storage, as the value and the tangent hold it.
bool shows_everything(const Level& level, const Tensor& t);
// The part of a proxy's mask that it shows, for a write. The proxy must have the dtype of its storage.
Tensor writable_live_mask(const Level& level, const Tensor& t);

// With the batch axis first, along which it is expanded if it has none.
Tensor with_batch_axis(const Level& level, const Tensor& t);
// The value, with axes of size 1 after its batch axis, so that it broadcasts as a sample of that rank does.
Tensor lined_up(const Level& level, const Tensor& t, int rank);

// Whether a proxy may write to the memory that it is made of.
enum class Memory { own, shared };
Tensor batched(Level& level, const Tensor& value, Memory memory = Memory::own);
// The tangent must be like the value. Without one, the result is just the value.
Tensor dual(Level& level, Tensor value, Tangent tangent, Memory memory = Memory::own);
// The same for the result of an op, whose tangent need only broadcast to it, and may be one of the `given` tangents.
Tensor dual_result(Level& level, Tensor value, Tangent tangent, std::span<const Tangent> given = {});
// A tensor with the shape of `like`, on a new storage that has this proxy.
Tensor with_proxy(Proxy&& proxy, const Shape& shape, const Impl& like);
// Makes every handle to `t` show the other's elements.
void rebind(Impl& t, const Tensor& other);

// Thrown in a batched backward pass by a user's function that writes a gradient into a tensor of its own.
struct NeedsSeparatePasses : Error {
  using Error::Error;
};

// Makes the target a proxy of the level, whose value and tangent may be written.
void prepare_target(Level& level, const Tensor& target);

// The tensor, with a change made to each plain tensor under it: one for its value, and one for the tangents, which
// drops those for which it gives an undefined tensor.
using Remake = std::function<Tensor(const Tensor&)>;
Tensor remade(const Tensor& t, const Remake& value, const Remake& tangent, Memory memory = Memory::shared);

// As clone(), but a large plain tensor that needs no gradient is copied only when, and if, that is needed.
Tensor lazy_clone(const Tensor& t);
// Whether no other tensor shows these elements. A lazy value may, since a write to them would complete it first.
bool is_held_once(const Tensor& t);
// Whether it is plain, or has a plain value and tangent at the innermost level; and has no graph.
bool is_simple(const Tensor& t);
// Gathers a dense read, and leaves any other tensor alone. See Note [Dense reads].
void settle_dense_read(const Tensor& t);

bool shares_storage(const Tensor& t, std::span<const Tensor> others);
// Whether an element of any sample is set. It waits for a GPU, and is false on meta.
bool is_set_anywhere(const Tensor& mask);

}  // namespace inlay::core
