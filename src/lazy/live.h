// The lazy values that exist, oldest first. Reads of small tensors are left out.
#pragma once

#include "lazy/lazy.h"

namespace inlay::core {

class LiveLazies {
 public:
  static bool is_large(const Storage& storage) { return storage.bytes() >= Storage::large_bytes; }

  // These two need the list's lock.
  static void add(Lazy& lazy) noexcept;
  static void remove(Lazy& lazy) noexcept;

  static void complete_all();
  // Completes those that alone keep a large operand alive, and the oldest if there are too many.
  static void before_memory_grows();

 private:
  template <class Choose>
  static void complete_chosen(const Choose& choose);
  static void end_assignments();
  static bool keeps_orphan(Lazy& lazy);
};

}  // namespace inlay::core
