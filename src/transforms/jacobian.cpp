// Whole matrices of derivatives. The function runs once, and batches of passes go through its graph: one pass for each
// output, or through the transposed graph, one for each input.
#include <algorithm>

#include "autograd/node.h"
#include "inlay/creation.h"
#include "inlay/elementwise.h"
#include "inlay/movement.h"
#include "ops/elementwise/map.h"
#include "transforms/variables.h"

namespace inlay {

using namespace core;

namespace {

void require_real(const Tensor& t, const char* what) {
  if (!is_floating_point(t.dtype())) fail<DTypeError>("the {} must be real and floating, not {}", what, t.dtype());
}

Tensor call(const std::function<Tensor(Tensor)>& f, const Tensor& x) {
  if (!f) fail("the function is empty");
  Tensor y = call_differentiated(f, x.clone());
  require_real(y, "output");
  return y;
}

// Within a function that is being differentiated, a result without a graph would count as a constant.
GradOptions with_needed_graph(GradOptions options) {
  options.create_graph |= thread_state.is_differentiated && thread_state.grad;
  return options;
}

// It leads back to x only if a graph is wanted.
Tensor input_like(const Tensor& x, const GradOptions& options) {
  require_real(x, "input");
  return variable(batched_everywhere(x), options.create_graph ? Past::kept : Past::dropped);
}

// So many that each gradient stays in the cache, and all of them together are bounded too.
int64_t passes_at_once(const Tensor& y) {
  constexpr int64_t most_in_one = 1 << 19;
  constexpr int64_t most_in_all = 1 << 25;
  int64_t largest = 1;
  int64_t total = 1;
  walk_graph({y}, [&](const Node& node) {
    largest = std::max(largest, product(node.shape));
    total += product(node.shape);
    return true;
  });
  return std::max<int64_t>(1, std::min(most_in_one / largest, most_in_all / total));
}

// [y.numel(), x.numel()]
Tensor rows(const Tensor& y, const Tensor& x, const GradOptions& options) {
  const int64_t count = y.numel();
  const int64_t step = passes_at_once(y);
  Tensor out;
  for (int64_t start = 0; start < count; start += step) {
    const int64_t passes = std::min(step, count - start);
    const Tensor units = zeros({passes, count}, {y.dtype(), y.device()});
    units.diagonal(start).fill_(1);
    const Tensor found = backpropagate({{y}, {units.reshape(joined({passes}, y.shape()))}, {x}, options, true})[0];
    if (!found.defined()) break;
    if (passes == count) return found.reshape({count, x.numel()}).contiguous();
    if (!out.defined()) out = empty({count, x.numel()}, {x.dtype(), x.device()});
    out.narrow(0, start, passes).copy_(found.reshape({passes, x.numel()}));
  }
  return out.defined() ? out : zeros({count, x.numel()}, {x.dtype(), x.device()});
}

// The same as rows(), turned; undefined if that must be used. A weighted sum of the rows is linear in the weights, and
// its derivatives by them are the columns. They are held to that sum, which they miss if a derivative is infinite, or
// if a CustomFunction or a hook cannot be differentiated.
Tensor columns(const Tensor& y, const Tensor& x, const GradOptions& options) {
  const Tensor spread = linspace(1, 2, y.numel(), {y.dtype(), y.device()});
  const Tensor weights = variable(batched_like(spread.reshape(y.shape()), {y}), Past::dropped);
  const Tensor sum = backpropagate({{y}, {weights}, {x}, {.create_graph = true}})[0];
  if (!sum.defined()) return {};
  const Tensor found = rows(sum, weights, options);

  const NoGrad no_grad;
  const Tensor expected = sum.flatten();
  const Tensor miss = abs(widened(found).mv(widened(spread)) - expected);
  const int digits = std::min(digits_of(x.dtype()), digits_of(y.dtype()));
  const Tensor allowed = widened(found).abs().sum(1) * std::exp2(-0.6 * digits);
  return is_set_anywhere(~((miss <= allowed) & expected.isfinite())) ? Tensor() : found;
}

// If the function has made collective calls since `calls_before`, ranks must not choose by their own parts.
Tensor all_derivatives(const Tensor& y, const Tensor& x, const GradOptions& options, uint64_t calls_before) {
  constexpr int64_t passes_to_transpose = 2;
  const bool is_tall = x.numel() + passes_to_transpose < y.numel() && thread_state.collective_calls == calls_before;
  const Tensor turned = is_tall ? columns(y, x, options) : Tensor();
  const Tensor matrix =
      turned.defined() ? turned.transpose().contiguous().to(x.dtype()).to(x.device()) : rows(y, x, options);
  return matrix.reshape(joined(y.shape(), x.shape()));
}

}  // namespace

Tensor jacobian(const std::function<Tensor(Tensor)>& f, const Tensor& x, const GradOptions& given, Caller caller) {
  const Scope scope("jacobian", caller, untraced);
  const GradOptions options = with_needed_graph(given);
  const EnableGrad guard;
  const Tensor input = input_like(x, options);
  const uint64_t calls_before = thread_state.collective_calls;
  return all_derivatives(call(f, input), input, options, calls_before);
}

Tensor hessian(const std::function<Tensor(Tensor)>& f, const Tensor& x, const GradOptions& given, Caller caller) {
  const Scope scope("hessian", caller, untraced);
  const GradOptions options = with_needed_graph(given);
  const EnableGrad guard;
  const Tensor input = input_like(x, options);
  const uint64_t calls_before = thread_state.collective_calls;
  const Tensor y = call(f, input);
  if (y.numel() != 1) fail("the function must give one element, not shape {}", y.shape());
  const Tensor gradient = backpropagate({{y}, {ones_like(y)}, {input}, {.create_graph = true}})[0];
  return all_derivatives(gradient.defined() ? gradient : zeros_like(input), input, options, calls_before);
}

}  // namespace inlay
