// Shared ownership of an object inside the library. Programs do not name this type.
#pragma once

#include <utility>

namespace inlay::core {
class Counted;
}

#pragma GCC visibility push(default)
namespace inlay::detail {

// Not a std::shared_ptr, since <memory> would add 0.2 s to the compilation of every script.
class CountedHandle {
 public:
  CountedHandle() = default;
  // Takes over a reference that has already been counted.
  explicit CountedHandle(core::Counted* object) : object_(object) {}
  CountedHandle(const CountedHandle& other) noexcept;
  CountedHandle(CountedHandle&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  CountedHandle& operator=(CountedHandle other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~CountedHandle();

  core::Counted* get() const { return object_; }

 private:
  core::Counted* object_ = nullptr;
};

}  // namespace inlay::detail
#pragma GCC visibility pop
