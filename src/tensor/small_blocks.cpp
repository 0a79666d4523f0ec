#include "tensor/small_blocks.h"

namespace inlay::core {

[[gnu::tls_model("initial-exec")]] constinit thread_local SmallBlocks::Shelf SmallBlocks::shelves_[sizes] = {};

void* SmallBlocks::restock(size_t bytes) {
  constexpr int blocks_per_shelf = 16;
  struct Keeper {
    Keeper() {
      for (Shelf& shelf : shelves_) shelf.room = blocks_per_shelf;
    }
    ~Keeper() {
      clear();
      for (Shelf& shelf : shelves_) shelf.room = 0;
    }
  };
  // Passing the definition of a thread_local that has been destroyed is undefined.
  static constinit thread_local bool has_keeper = false;
  if (!has_keeper) {
    has_keeper = true;
    static thread_local const Keeper keeper;
  }
  return ::operator new((bytes + step - 1) / step * step);
}

void SmallBlocks::clear() noexcept {
  for (Shelf& shelf : shelves_) {
    while (Free* block = shelf.top) {
      shelf.top = block->below;
      ++shelf.room;
      ::operator delete(block);
    }
  }
}

}  // namespace inlay::core
