// The array functions that PyTorch does not have as methods.
// This header may gain names in a later release.
#pragma once

#include <string_view>
#include <vector>

#include "inlay/tensor.h"

#pragma GCC visibility push(default)
namespace inlay {

/// For each of the values, where it would go in the last axis of `sorted`: before its equals, or with `right` after.
/// `sorted` is a vector, or has the leading axes of `values`. NaN is above every number.
Tensor searchsorted(const Tensor& sorted, const Operand& values, bool right = false);
/// searchsorted(boundaries, values, right), for a vector of boundaries.
Tensor bucketize(const Operand& values, const Tensor& boundaries, bool right = false);
/// Whether each element equals any of `candidates`; or with `invert`, none.
Tensor isin(const Operand& elements, const Operand& candidates, bool invert = false);

/// The integers below `count` in a random order, as int64 by default.
Tensor randperm(int64_t count, const Options& options = {}, Caller = {});

/// Views of the vectors, each repeated to the shape of their grid. "xy" exchanges its first two axes, as NumPy does.
std::vector<Tensor> meshgrid(const std::vector<Tensor>& vectors, std::string_view indexing = "ij", Caller = {});

/// Einstein summation: einsum("ij,jk->ik", a, b). The operands are promoted, and the cheapest pair is multiplied first.
Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands, Caller = {});
Tensor einsum(std::string_view equation, const Tensor& a, Caller = {});
Tensor einsum(std::string_view equation, const Tensor& a, const Tensor& b, Caller = {});
Tensor einsum(std::string_view equation, const Tensor& a, const Tensor& b, const Tensor& c, Caller = {});
/// Sums the products over the last `count` axes of `a` and the first of `b`, or over pairs of axes.
Tensor tensordot(const Tensor& a, const Tensor& b, int64_t count = 2, Caller = {});
Tensor tensordot(const Tensor& a, const Tensor& b, const Axes& of_a, const Axes& of_b, Caller = {});
/// a.outer(b).
Tensor outer(const Tensor& a, const Tensor& b, Caller = {});
/// The p-norm of each row of `a` less each row of `b`. Leading axes broadcast.
Tensor cdist(const Tensor& a, const Tensor& b, double p = 2, Caller = {});

}  // namespace inlay
#pragma GCC visibility pop
