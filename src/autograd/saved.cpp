#include "autograd/saved.h"

#include "autograd/views.h"
#include "lazy/lazy.h"
#include "tensor/private_copy.h"

namespace inlay::core {

// It goes on watching a copy too, since other snapshots share that, and a custom function is given it.
class Saved::Snapshot final : public Counted, Reader {
 public:
  explicit Snapshot(Array original) : Reader(static_cast<Counted&>(*this)), array_(std::move(original)) {}
  ~Snapshot() override { unwatch(); }

  void start_watching() {
    while (!watch(*array_.storage, array_.bytes())) {
      SharedCopy copy = copy_of_exposed(array_);
      listing_ = std::move(copy.listing);
      move_to(std::move(copy.array));
    }
  }

  Array array() {
    const std::lock_guard guard(lock_);
    return array_;
  }

 private:
  void evict(Copies& copies) override {
    move_to(copy_before_write(array_, copies));
    start_watching();
  }

  void move_to(Array copy) {
    const std::lock_guard guard(lock_);
    std::swap(array_, copy);
  }

  SpinLock lock_;  // another thread, which writes elsewhere in the storage, may be the one that evicts
  Array array_;
  std::shared_ptr<const void> listing_;
};

Saved::Saved(Impl& t) : snapshot_(make_ref<Snapshot>(t)), node_(edge(t)) {
  snapshot_->start_watching();
  if (Lazy* lazy = t.storage->lazy()) lazy->note_saved();
}

Tensor Saved::with_node(Node* node) const {
  if (!snapshot_) return {};
  Tensor t = wrap(snapshot_->array());
  if (thread_state.grad) impl(t).history.node = node;
  return t;
}

}  // namespace inlay::core
