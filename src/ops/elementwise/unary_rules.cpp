#include "ops/elementwise/unary_rules.h"

#include <array>

#include "inlay/creation.h"
#include "lazy/threshold.h"
#include "ops/fused/under_mask.h"

namespace inlay::core {

bool can_use_kernel(const Backward& b) { return Backward::first_order() && !is_complex(b.grad().dtype()); }

Tensor gradient_by_kernel(Op kernel, const Backward& b, const Tensor& value) {
  const Impl& g = impl(b.grad());
  if (may_be_lazy(g.numel())) return map(kernel, {b.grad(), value}, g.dtype, g.dtype);
  Tensor out = b.room_for_grad();
  g.backend().elementwise().map(kernel, computed(g.dtype), view_of(out), std::array{g.view(), view_of(value)});
  return out;
}

Tensor with_linear_rule(const Tensor& given, Forward forward, Function rule) {
  return elementwise(given, [&](const Tensor& x) {
    Tensor out = forward(x);
    if (Record record{out, {x}}) record([rule](Backward& b) { b.give(0, rule(b.grad(), {})); });
    return out;
  });
}

Tensor with_rule_of_input(const Tensor& given, Forward forward, Rule rule, std::optional<Op> kernel) {
  return elementwise(given, [&](const Tensor& x) {
    Tensor out = forward(x);
    if (Record record{out, {x}}) {
      record([rule, kernel, x = record.save(x)](Backward& b) {
        const bool by_kernel = kernel && can_use_kernel(b);
        b.give(0, by_kernel ? gradient_by_kernel(*kernel, b, x.get()) : rule(b.grad(), widened(x.get())));
      });
    }
    return out;
  });
}

Tensor with_rule_of_input(const Tensor& given, Forward forward, Rule rule, Poles poles) {
  return elementwise(given, [&](const Tensor& x) {
    Tensor out = forward(x);
    if (Record record{out, {x}}) {
      const Saved saved = record.save(x);
      record(with_poles([rule, saved](Backward& b) { b.give(0, rule(b.grad(), widened(saved.get()))); },
                        [poles, saved] { return poles(saved.get()); }));
    }
    return out;
  });
}

Tensor with_rule_of_result(const Tensor& given, Forward forward, Function function, Rule rule, Poles poles) {
  return elementwise(given, [&](const Tensor& x) {
    Tensor out = forward(x);
    Record record{out, {x}};
    if (!record) return out;
    const bool is_rounded = is_half(out.dtype());
    const Saved saved = record.save(is_rounded ? x : out);
    const auto apply = [=](Backward& b) {
      b.give(0, rule(b.grad(), is_rounded ? function(widened(saved.get()), {}) : b.result(saved)));
    };
    if (poles == nullptr) {
      record(apply);
    } else {
      record(with_poles(apply, [=] { return poles(is_rounded ? function(widened(saved.get()), {}) : saved.get()); }));
    }
    return out;
  });
}

Tensor no_slope(const Tensor& g, Caller /*caller*/) { return zeros_like(g); }

}  // namespace inlay::core
