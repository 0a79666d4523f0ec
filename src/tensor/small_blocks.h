// Memory for handles, nodes and small tensors. Each thread keeps a few freed blocks of each size, since malloc and free
// would be a fifth of an op on a few elements.
#pragma once

#include <cstddef>
#include <new>

#include "kernels/sanitizers.h"

namespace inlay::core {

class SmallBlocks {
 public:
  static void* take(size_t bytes) {
    if (bytes > largest) return ::operator new(bytes);
    Shelf& shelf = shelf_for(bytes);
    Free* block = shelf.top;
    if (block == nullptr) return restock(bytes);
    shelf.top = block->below;
    ++shelf.room;
    return block;
  }
  // From any thread, with the size that was asked for.
  static void give(void* block, size_t bytes) noexcept {
    if (bytes > largest || shelf_for(bytes).room == 0) return ::operator delete(block);
    Shelf& shelf = shelf_for(bytes);
    shelf.top = new (block) Free{shelf.top};
    --shelf.room;
  }
  // Frees this thread's blocks.
  static void clear() noexcept;

 private:
  struct Free {
    Free* below;
  };
  struct Shelf {
    Free* top;
    int room;  // 0 until the thread first takes a block, and again once it is ending
  };
  static constexpr size_t step = 64;
  static constexpr size_t sizes = 16;
  // A reused block would hide overruns and uses after free from the sanitizer.
  static constexpr size_t largest = kernels::under_address_sanitizer ? 0 : step * sizes;

  static Shelf& shelf_for(size_t bytes) { return shelves_[(bytes - 1) / step]; }
  static void* restock(size_t bytes);

  [[gnu::tls_model("initial-exec")]] static constinit thread_local Shelf shelves_[sizes];
};

}  // namespace inlay::core
