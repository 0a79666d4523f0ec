// What autograd's public functions do within jvp and vmap. src/transforms/ defines them. See Note [Proxies].
#pragma once

#include "inlay/autograd.h"
#include "tensor/proxy.h"

namespace inlay::core {

// The plain tensor whose node stands for a proxy's whole storage.
Tensor holder_of_history(const Tensor& proxy);
bool has_tangent(const Tensor& t);
Tensor detached_proxy(const Tensor& proxy);
// False if the tensor is to be treated as it would be outside a transform.
bool set_leaf_in_transform(const Tensor& t, bool wanted);

void backward_of_proxy(const Tensor& output, const Tensor& gradient, const GradOptions& options);
detail::Tensors grad_of_proxies(const detail::Tensors& outputs, const detail::Tensors& inputs,
                                const detail::Tensors& output_gradients, const GradOptions& options);

// For a differentiable function that has no rules.
detail::Tensors call_on_proxies(const detail::TensorsFunction& f, const detail::Tensors& inputs);

}  // namespace inlay::core
