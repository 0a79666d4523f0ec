// How an op takes one level off its proxies. See Note [Proxies].
#pragma once

#include <algorithm>
#include <string_view>

#include "transforms/invocation.h"
#include "transforms/liveness.h"

namespace inlay::core {

// Each of these gives the op's results, or none if it has no rule for this call.

// As other ops on the same proxies.
Tensors rewritten(const Invocation& call, const Level& level);
// These two run under the level.
Tensors by_batching_rule(const Invocation& call, Level& level);
Tensors by_tangent_rule(const Invocation& call, Level& level);
// For eigh and svd, whose gradient rules depend on which vectors are used.
Tensors spectral_with_tangents(const Invocation& call, Level& level);
// For a call that has a ragged read among its tensors.
Tensors by_ragged_rule(const Invocation& call);
// For one that has a dense read, or a pending read of plain tensors.
Tensors by_dense_rule(const Invocation& call);

// The general fallbacks, for a function that writes to none of its inputs. They run under the level.

Tensors sample_by_sample(Level& level, const TensorsFunction& f, const Tensors& inputs);
// One backward pass gives a tangent if the Jacobian is symmetric, as that of an elementwise op is, or if each element
// goes into one result along some axes. Any other needs two, and the user's own backward function may not bear the
// second. A full one is symmetric, and masks nothing out; that of an activation is also diagonal, and has no pole.
enum class Jacobian { any, symmetric, full, of_activation, of_reduction, of_users_code };
Tensors by_gradient_rule(Level& level, const TensorsFunction& f, const Tensors& inputs,
                         Jacobian jacobian = Jacobian::any, const Axes& reduced = {});

// The results of each step, stacked. With no steps it takes one to learn the shapes, in which sample_of gives ones.
Tensors in_a_loop(int64_t count, const std::function<Tensors(int64_t)>& step);
Tensor sample_of(const Tensor& batch, int64_t sample);

// A write that is linear in its target and its value, under jvp. One that adds need not run for a value with no
// tangent. It is also given masks, which it must add by "or".
using LinearWrite = std::function<void(const Tensor& target, const Operand& value)>;
void write_with_tangent(Level& level, const Tensor& target, const Operand& value, bool adds, const LinearWrite& write);

// The axes that an op of one tensor works along, counted from the start; nothing if it is not such an op.
std::optional<Shape> working_axes(const Invocation& call);

inline bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}
inline bool is_convolution(const Invocation& call) { return call.op().kind == OpKind::window && call.has("groups"); }
// Casts and copies, which treat each element alike and may give their tensor itself.
inline bool is_a_copy(const Invocation& call) { return is_among(call.name(), {"to", "clone", "conj"}); }

}  // namespace inlay::core
