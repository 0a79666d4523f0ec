// What every op that makes a tensor from Options shares.
#pragma once

#include "kernels/sequence.h"
#include "tensor/dry_run.h"
#include "tensor/impl.h"

namespace inlay::core {

inline Device device_in(const Options& options) { return actual_device(options.device.value_or(Device())); }
// `options`, with the dtype and device of `other` where it names none.
Options options_like(const Tensor& other, Options options);
// The tensor, made a leaf if the options ask for one.
Tensor finished(Tensor t, const Options& options);
// A finished tensor that holds a sequence, in `dtype` unless the options name one.
Tensor generate(const Shape& shape, const kernels::Sequence& sequence, DType dtype, const Options& options);

}  // namespace inlay::core
