// Whole matrices of derivatives, one backward pass a row.
#include "inlay/autograd.h"
#include "inlay/creation.h"
#include "inlay/index.h"
#include "tensor/input.h"

namespace inlay {

using namespace core;

namespace {

void require_real(const Tensor& t, const char* what) {
  if (!is_floating_point(t.dtype())) fail("the {} must be real and floating, not {}", what, t.dtype());
}

Tensor call(const std::function<Tensor(Tensor)>& f, const Tensor& x) {
  if (!f) fail("the function is empty");
  const Tensor writable = x.clone();
  const OutsideScope outside;
  return f(writable);
}

// A tensor with x's values to differentiate by, which leads back to x only if a graph is wanted.
Tensor variable(const Tensor& x, const GradOptions& options) {
  require_real(x, "input");
  return options.create_graph && x.requires_grad() ? x.clone() : x.detach().requires_grad_();
}

Tensor rows(const Tensor& y, const Tensor& x, const GradOptions& options) {
  require_real(y, "output");
  const Tensor flat = y.reshape({y.numel()});
  const Tensor out = zeros(joined(flat.shape(), x.shape()), {x.dtype(), x.device()});
  if (y.requires_grad()) {
    const GradOptions each{.create_graph = options.create_graph, .retain_graph = true, .materialize_grads = true};
    for (int64_t i = 0; i < y.numel(); ++i) out[i] = grad(flat[i], {x}, each)[0];
  }
  return out.reshape(joined(y.shape(), x.shape()));
}

}  // namespace

Tensor jacobian(const std::function<Tensor(Tensor)>& f, const Tensor& x, const GradOptions& options, Caller caller) {
  const Scope scope("jacobian", caller, untraced);
  const EnableGrad guard;
  const Tensor input = variable(x, options);
  return rows(call(f, input), input, options);
}

Tensor hessian(const std::function<Tensor(Tensor)>& f, const Tensor& x, const GradOptions& options, Caller caller) {
  const Scope scope("hessian", caller, untraced);
  const EnableGrad guard;
  const Tensor input = variable(x, options);
  const Tensor y = call(f, input);
  require_real(y, "output");
  if (y.numel() != 1) fail("the function must give one element, not shape {}", y.shape());
  const GradOptions first{.create_graph = true, .materialize_grads = true};
  const Tensor gradient = y.requires_grad() ? grad(y, {input}, first)[0] : zeros_like(input);
  return rows(gradient, input, options);
}

}  // namespace inlay
