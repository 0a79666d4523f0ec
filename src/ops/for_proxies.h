// The rules of jvp and vmap for the steps that many ops, subscripts and gradient rules are made of. src/transforms/
// defines them. See Note [Proxies].
#pragma once

#include <functional>

#include "lazy/lazy.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/indexed/take_and_put.h"
#include "ops/masked/packed.h"
#include "tensor/proxy.h"

namespace inlay::core {

// For a function of each element that has a gradient rule of its own, and is not in the table.
using Elementwise = Tensor (*)(const Tensor& a, const Operand& b);
Tensor elementwise_of_proxies(Elementwise op, const Tensor& a, const Operand& b);

// For a step that is linear in its one tensor, or has no derivative. It is told how many batch axes now lead.
using LinearStep = std::function<Tensor(const Tensor& x, int batch_axes)>;
Tensor linear_step_of_proxy(const Tensor& x, const LinearStep& step);

// For a step on two batches of matrices that broadcast.
using MatrixStep = std::function<Tensor(const Tensor& a, const Tensor& b)>;
Tensor matrix_step_of_proxies(const Tensor& a, const Tensor& b, const MatrixStep& step);

// a @ b + bias, for checked operands with at least two axes.
using Product = std::function<Tensor(const Tensor& a, const Tensor& b, const Tensor& bias)>;
Tensor product_of_proxies(const Product& multiply, const Tensor& a, const Tensor& b, const Tensor& bias);

// For a write under a mask that treats each element alike, and what it does to a tangent; the second may be empty.
using MaskedWrite = std::function<void(const Tensor& target, const Tensor& mask)>;
void write_proxy_where(const Tensor& target, const Tensor& mask, const MaskedWrite& write,
                       const MaskedWrite& of_tangent, bool masks_out);

Positions locate_by_proxies(std::span<const IndexAlong> indices, kernels::PickedAxes axes, Device device);
Tensor take_from_proxy(const Tensor& x, const Positions& positions);
void put_into_proxy(const Tensor& target, const Positions& positions, Input values, bool accumulate);

void merge_into_proxy(const Tensor& target, const Packed& packed, Input values, int64_t entries);
// It fails unless every sample has as many.
Tensor set_positions_of_proxy(const Tensor& mask);

// view[mask], for a mask that is a proxy and has the shape of those axes. See Note [Ragged reads].
Tensor ragged_read(const Tensor& view, const Tensor& mask, kernels::PickedAxes axes);
// t[key], if t is such a read, and the key is basic and takes all of its cells; else undefined.
Tensor ragged_subscript(const Tensor& t, const Key& key);
// If t is such a read, and the key is a mask that was computed from one: all of t's cells, and a mask for those.
std::optional<DenseRead> ragged_pick(const Tensor& t, const Key& key);
// view[mask] = value, if the value is such a read under an equal mask.
bool write_ragged(const Tensor& view, const Tensor& mask, kernels::PickedAxes axes, Input value);

// view[mask], if it need not be gathered yet; else undefined. See Note [Dense reads].
Tensor dense_read(const Tensor& view, const Tensor& mask);
// view[mask] = value, or view[mask] op= value, if the value is such a read under an equal mask.
bool write_dense_read(std::optional<Arithmetic> kind, const Tensor& view, const Tensor& mask, const Operand& value);

}  // namespace inlay::core
