// Half types go through float32 copies in the kernels that do enough arithmetic for it not to matter.
#pragma once

#include <optional>

#include "kernels/cpu/scratch_array.h"

namespace inlay::kernels::cpu {

// A row-major copy of a view in computed(dtype), or the view itself if that is its dtype. The view may be absent.
class Widened {
 public:
  enum class Role { input, output };

  Widened(const View* view, Role role) : original_(view != nullptr ? *view : View()) {
    if (original_.dtype == computed(original_.dtype)) return;
    copy_.emplace(original_, computed(original_.dtype));
    if (role == Role::input) backend().movement().copy(copy_->view(), original_);
  }

  const View& view() const { return copy_ ? copy_->view() : original_; }
  // Null if the view is absent.
  std::byte* data() const { return view().data; }
  void write_back() const {
    if (copy_) backend().movement().copy(original_, copy_->view());
  }

 private:
  View original_;
  std::optional<ScratchArray> copy_;
};

inline Widened widen_input(const View* view) { return {view, Widened::Role::input}; }
inline Widened widen_output(const View* view) { return {view, Widened::Role::output}; }

}  // namespace inlay::kernels::cpu
