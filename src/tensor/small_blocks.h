// Memory for handles, nodes and small tensors. Each thread keeps a few freed blocks of each size, since malloc and free
// would be a fifth of an op on a few elements.
#pragma once

#include <cstddef>
#include <new>

namespace inlay::core {

class SmallBlocks {
 public:
  static void* take(size_t bytes) {
    if (bytes > largest) return ::operator new(bytes);
    Shelf& shelf = shelves_[(bytes - 1) / step];
    Free* block = shelf.top;
    if (block == nullptr) return restock(bytes);
    shelf = {block->below, shelf.room + 1};
    return block;
  }
  // From any thread, with the size that was asked for.
  static void give(void* block, size_t bytes) noexcept {
    if (bytes > largest || shelves_[(bytes - 1) / step].room == 0) return ::operator delete(block);
    Shelf& shelf = shelves_[(bytes - 1) / step];
    shelf = {new (block) Free{shelf.top}, shelf.room - 1};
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
  static constexpr size_t step = 64, sizes = 12;
#ifdef __SANITIZE_ADDRESS__
  static constexpr size_t largest = 0;  // a reused block would hide overruns and uses after free
#else
  static constexpr size_t largest = step * sizes;
#endif

  static void* restock(size_t bytes);

  [[gnu::tls_model("initial-exec")]] static constinit thread_local Shelf shelves_[sizes];
};

}  // namespace inlay::core
