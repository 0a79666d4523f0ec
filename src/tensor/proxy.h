// Note [Proxies]. The function that jvp or vmap runs sees proxies: ordinary tensors, with the shape of one sample, on a
// storage that has no elements. In their place the storage has a value with a leading batch axis, or a value and a
// tangent. Those may be proxies of an outer transform in their turn.
//
// - A view of a proxy is just another layout on that storage, so views need no rules, and they see every write. A plain
//   storage becomes a proxy when one is written into it.
// - An op that is given a proxy takes off the innermost level by a rule, and calls itself on what lies under it.
// - An op with no rule runs its own code on the proxies, which is enough for a composition. If that asks for elements,
//   it gets NeedsElements before it has changed anything, and the op falls back on a loop or on its gradient rule.
// - Only plain tensors have a graph. Asking for gradients is one more op with a rule for each level.
//
// src/transforms/ defines the functions that are declared here.
#pragma once

#include <vector>

#include "tensor/input.h"
#include "tensor/small_blocks.h"

namespace inlay::core {

// One running call of jvp or vmap.
struct Level final : Counted {
  enum class Kind { jvp, vmap };
  Level(Kind level_kind, int64_t samples) : kind(level_kind), size(samples) {}

  bool is_vmap() const { return kind == Kind::vmap; }
  const char* name() const { return is_vmap() ? "vmap" : "jvp"; }
  // For the serial of a tensor or of a storage.
  bool has_made(uint64_t serial) const { return serial >= start && serial <= thread_state.last_serial; }

  const Kind kind;
  const int64_t size;  // of the batch
  const Ref<Level> outer = thread_state.level;
  const uint64_t start = next_serial();
  bool is_of_backward_pass = false;  // then it batches only gradients, and its samples share their random numbers
  std::atomic<bool> is_open = true;
  std::vector<Tensor> leaves;  // that were made within it, if it is the outermost
};

struct Proxy {
  static void* operator new(size_t bytes) { return SmallBlocks::take(bytes); }
  static void operator delete(void* block) { SmallBlocks::give(block, sizeof(Proxy)); }

  Ref<Level> level;
  // The whole storage. Both are row-major but for the batch axis, which may have any stride.
  Tensor value;
  Tensor tangent = {};
  bool is_own = true;  // if not, they are copied before the first write
  bool is_written = false;
  bool is_detached = false;  // from another proxy, which would not see a write to a copy
  // Which elements of the tangent are live; undefined if all are. See Note [Live tangents].
  Tensor live = {};
  bool is_live_checked = false;  // whether a look has found that some are not
  // Of a read under a mask that has not been gathered. See Note [Ragged reads] and Note [Dense reads].
  Tensor mask = {};
  int ragged_axis = 0;
  bool is_settled = false;  // whether it has taken the place of such a read
};

// Thrown by whatever cannot work on a proxy.
struct NeedsElements : Error {
  using Error::Error;
};

inline bool is_transforming() { return thread_state.level != nullptr; }

inline Proxy* proxy_of(Input input) { return input.tensor != nullptr ? input.tensor->storage->proxy() : nullptr; }
inline Proxy* proxy_of(const Tensor& t) { return proxy_of(Input::if_defined(t)); }

template <class... Values>
bool has_proxy(const Values&... values) {
  return is_transforming() && (... || (proxy_of(values) != nullptr));
}

inline bool is_ragged(const Tensor& t) { return proxy_of(t) != nullptr && proxy_of(t)->mask.defined(); }

// The plain tensor under all of its levels, with their batch axes first.
Tensor underlying(const Tensor& t);
// The same for reading its elements, which those of a batch refuse.
Tensor readable(const Tensor& t);

// Makes a ragged or dense read an ordinary proxy, or fails if its samples differ in length. It leaves any other alone.
void settle(Input input);

// The sizes of the batches that a random op must fill, outermost first; and a tensor with those axes first, as a proxy.
Shape batch_sizes();
Tensor as_samples(const Tensor& batches);

}  // namespace inlay::core
