#include "ops/composing.h"

#include "inlay/creation.h"
#include "ops/fused/temporaries.h"
#include "ops/movement/copy.h"

namespace inlay::core {

void require_none(const Tensor& mask, const char* message) {
  if (has_proxy(mask)) return require_none(underlying(mask), message);
  const Impl& flags = impl(mask);
  if (flags.numel() == 0) return;
  const Tensor is_set = mask.any();
  if (traits_of(mask).runs_at_once && !is_set.item<bool>()) return;
  const Tensor first = mask.argmax();
  const kernels::Fault fault = {kernels::Fault::Kind::failed_check, 0, 0, 0, thread_state.site, message};
  flags.backend().fault_if(view_of(is_set).as<bool>(), view_of(first).as<int64_t>(), fault);
}

void require_ordered(const Tensor& x) {
  if (is_complex(x.dtype())) fail<DTypeError>("{} numbers have no order; use abs() or real()", x.dtype());
  require_computable(x.dtype());
}

void require_floating(const Tensor& x, const char* what) {
  if (!is_floating_point(x.dtype())) fail<DTypeError>("{} must be floating, not {}; use to(float32)", what, x.dtype());
  require_computable(x.dtype());
}

void require_inexact(const Tensor& x) {
  if (!is_differentiable(x.dtype()))
    fail<DTypeError>("the tensor must be floating or complex, not {}; use to(float32)", x.dtype());
  require_computable(x.dtype());
}

Tensor counting(int64_t count, const Tensor& like) { return arange(count, {.device = like.device()}); }

void require_fit_in_place(const Shape& shape, DType dtype, const Shape& target_shape, DType target_dtype) {
  if (shape != target_shape) fail("the result's shape, {}, is not the target's, {}", shape, target_shape);
  if (dtype_kind(dtype) > dtype_kind(target_dtype))
    fail<DTypeError>("the result is {}, which cannot be stored in {}; cast the target, or assign the result", dtype,
                     target_dtype);
}

Tensor assign_result(const Tensor& target, const Tensor& result) {
  require_fit_in_place(result.shape(), result.dtype(), target.shape(), target.dtype());
  note_last_use(result);
  overwrite(target, result);
  return target;
}

}  // namespace inlay::core
