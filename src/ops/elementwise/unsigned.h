// Note [Unsigned integers]. Kernels cast, compare and move uint16, uint32 and uint64, but have no arithmetic of their
// own for them, which would add a third to the build. Ops compute in the signed type that computed() names, and the
// result wraps back. That type holds every uint16 and uint32. It holds only the bits of a uint64, which is enough for
// whatever wraps, such as a sum or a product. What depends on order works on keys, and what is left is composed in
// `map_unsigned`. So every device has these dtypes, but statements in them are not fused.
#pragma once

#include "ops/elementwise/map.h"

namespace inlay::core {

// What `map` does for uint16, uint32 and uint64.
Tensor map_unsigned(Op op, Inputs inputs, DType dtype, DType result);

// A number that is to be combined with one of those dtypes, as computed(dtype) holds it. It must fit the dtype itself.
// For any other dtype it is left as it is.
Scalar as_computed(const Scalar& number, DType dtype);

// A tensor in the same order, whose dtype kernels can order; and the way back. Any other dtype is its own key.
Tensor order_keys(const Tensor& x);
Tensor from_order_keys(const Tensor& keys, DType dtype);

// Whether it is a uint64 tensor, or a whole number that only uint64 holds.
bool needs_uint64(Input x);
// Whether one needs uint64 and the other may be negative, so that no integer dtype holds both. Where either is negative
// as an int64, the unsigned one is then the larger; elsewhere int64 holds both.
bool share_no_integer_dtype(Input x, Input y);
// Of bools or integers. A number gives a 0-d tensor on the CPU.
Tensor int64_bits(Input x);

}  // namespace inlay::core
