// Every row of the op table, under jvp and vmap and their nestings.
#include <cmath>

#include "op_table.h"
#include "oracles.h"

using namespace inlay;
using namespace oracles;
using testing::for_each_row;
using testing::inputs_of;
using testing::OpCase;

namespace {

bool has_gradients(const Tensor& t) { return is_floating_point(t.dtype()) || is_complex(t.dtype()); }

// Fixed, uneven numbers.
Tensor uneven(const Tensor& like, double phase) {
  const Tensor angles = arange(like.numel(), {float64, like.device()}).reshape(like.shape()) * 1.7 + phase;
  if (!is_complex(like.dtype())) return cos(angles).to(like.dtype());
  return (cos(angles) + sin(2 * angles) * std::complex(0.0, 1.0)).to(like.dtype());
}

Tensors directions_for(const Tensors& inputs, double phase) {
  Tensors directions;
  for (const Tensor& input : inputs) directions.push_back(has_gradients(input) ? uneven(input, ++phase) : Tensor());
  return directions;
}

Tensor inner_product(const Tensor& a, const Tensor& b) { return real(a.conj() * b).sum(); }

Tensors copies_of(const Tensors& inputs) {
  Tensors copies;
  for (const Tensor& input : inputs) copies.push_back(input.clone());
  return copies;
}

// The row as a function of one input.
Function of_input(const OpCase& row, const Tensors& inputs, size_t place) {
  return [&row, inputs, place](const Tensor& x) {
    Tensors given = copies_of(inputs);
    given[place] = x.clone();
    return row.run(given);
  };
}

// Integers and masks stay as they are, since the shape of the result may depend on them.
Tensor three_samples(const Tensor& t) { return has_gradients(t) ? stack({t, t * 0.99, t * 0.97}) : stack({t, t, t}); }

void for_each_floating_input(const std::function<void(const Function& f, const Tensor& x)>& check) {
  for_each_row([&](const OpCase& row) {
    const Tensors inputs = inputs_of(row.inputs, float64);
    if (!is_floating_point(row.run(copies_of(inputs)).dtype())) return;
    for (size_t place = 0; place < inputs.size(); ++place) {
      INFO("input " << place);
      if (is_floating_point(inputs[place].dtype())) check(of_input(row, inputs, place), inputs[place]);
    }
  });
}

Function as_a_loss(const Function& f) {
  return [f](const Tensor& x) {
    const Tensor y = f(x);
    return (sin(y.where(y.isfinite(), 0)) * uneven(y, 0)).sum();
  };
}

}  // namespace

TEST_CASE("op table: jvp agrees with backward, real and complex") {
  for_each_row([](const OpCase& row) {
    for (const DType dtype : {float64, complex128}) {
      if (is_complex(dtype) && !row.takes_complex) continue;
      INFO(dtype);
      const Tensors inputs = inputs_of(row.inputs, dtype);
      const Tensors directions = directions_for(inputs, 0);
      const auto [y, dy] = jvp(row.run, inputs, directions);
      CHECK_AGREE(y, row.run(copies_of(inputs)));
      if (!has_gradients(y)) continue;

      for (const Tensor& input : inputs) input.requires_grad_(has_gradients(input));
      const Tensor again = row.run(copies_of(inputs));
      const Tensor weights = uneven(y, 0.5);
      if (again.requires_grad()) again.backward(weights);
      Tensor expected = zeros({}, testing::on(float64));
      for (size_t i = 0; i < inputs.size(); ++i) {
        if (inputs[i].grad().defined()) expected = expected + inner_product(inputs[i].grad(), directions[i]);
      }
      CHECK_AGREE(inner_product(weights, dy), expected);
    }
  });
}

TEST_CASE("op table: a tangent of 0 stays live if it was, and masked out if it was") {
  for_each_floating_input([](const Function& f, const Tensor& x) {
    // Only its first element moves, by the square of t.
    const Tensor direction = uneven(x, 1) * (arange(x.numel(), {.device = x.device()}) == 0).reshape(x.shape());
    const Function root_of_change = [&](const Tensor& t) {
      const Tensor y = f(x + t * t * direction);
      return sqrt(y - y.detach());
    };
    const auto [y, slopes] = jvp(f, x, direction);
    const Tensor zero = testing::make(0.0, float64);
    const Tensor hidden = jvp(root_of_change, zero, zero + 1).tangent;
    CHECK(!(hidden.isfinite() & (slopes != 0)).any().item<bool>());
    const Tensor unmoved = jvp(root_of_change, zero, zero).tangent;
    CHECK((unmoved[y.isfinite() & slopes.isfinite()] == 0).all().item<bool>());
  });
}

TEST_CASE("op table: a tangent has its derivative by a direction that is 0") {
  for_each_floating_input([](const Function& f, const Tensor& x) {
    const Function loss = as_a_loss(f);
    const Function along = [&](const Tensor& dx) { return jvp(loss, x, dx).tangent; };
    CHECK_AGREE(grad(along)(zeros_like(x)), grad(loss)(x));
    CHECK_AGREE(jvp(along, zeros_like(x), uneven(x, 1)).tangent, along(uneven(x, 1)));
  });
}

TEST_CASE("op table: narrow dtypes give the tangents and batches that float64 does") {
  for_each_row([](const OpCase& row) {
    const auto results_in = [&](DType dtype) {
      const Tensors inputs = inputs_of(row.inputs, dtype);
      Tensors batches;
      for (const Tensor& input : inputs) batches.push_back(stack({input, input}));
      return Tensors{jvp(row.run, inputs, directions_for(inputs, 0)).tangent, vmap(row.run)(batches)[1]};
    };
    const Tensors exact = results_in(float64);
    for (const auto& [dtype, tolerance] : {std::pair{float32, 1e-4}, {float16, 3e-2}}) {
      const Tensors got = results_in(dtype);
      for (size_t i = 0; i < got.size(); ++i)
        CHECK_AGREE(got[i], has_gradients(exact[i]) ? exact[i].to(dtype) : exact[i], tolerance);
    }
  });
}

TEST_CASE("op table: vmap agrees with a loop, over all inputs or any one") {
  for_each_row([](const OpCase& row) {
    for (const DType dtype : {float64, complex128}) {
      if (is_complex(dtype) && !row.takes_complex) continue;
      const Tensors inputs = inputs_of(row.inputs, dtype);
      Tensors batches;
      for (size_t place = 0; place < inputs.size(); ++place) {
        INFO(dtype << ", input " << place);
        const Function f = of_input(row, inputs, place);
        batches.push_back(three_samples(inputs[place]));
        CHECK_AGREE(vmap(f)(batches.back()), looped(f, batches.back()));
      }
      Tensors results;
      for (int sample = 0; sample < 3; ++sample) {
        Tensors given;
        for (const Tensor& batch : batches) given.push_back(batch[sample].clone());
        results.push_back(row.run(given));
      }
      CHECK_AGREE(vmap(row.run)(batches), stack(results));
    }
  });
}

TEST_CASE("op table: vmap runs a loop only for the ops that the manual names") {
  const std::vector<std::string> may_loop = {"bincount", "histc", "histogram", "nonzero", "unique", "by counts"};
  std::string looping;
  for_each_row([&](const OpCase& row) {
    if (std::ranges::any_of(may_loop,
                            [&](const std::string& name) { return row.name.find(name) != std::string::npos; }))
      return;
    Tensors batches;
    for (const Tensor& input : inputs_of(row.inputs, float32)) batches.push_back(three_samples(input));
    if (runs_a_loop([&] { vmap(row.run)(batches); })) looping += row.name + "; ";
  });
  CHECK(looping == "");
}

TEST_CASE("op table: the transforms nest") {
  for_each_floating_input([](const Function& f, const Tensor& x) {
    const Function loss = as_a_loss(f);
    const Tensor xs = three_samples(x);
    CHECK_AGREE(vmap(grad(loss))(xs), looped(grad(loss), xs));

    const Function along = [&](const Tensor& dx) { return jvp(f, x, dx).tangent; };
    const Tensor dxs = stack({uneven(x, 0), uneven(x, 1)});
    CHECK_AGREE(vmap(along)(dxs), looped(along, dxs));

    const Function slope = [&](const Tensor& at) { return (grad(loss)(at) * dxs[0]).sum(); };
    CHECK_AGREE(jvp(grad(loss), x, dxs[0]).tangent, grad(slope)(x), 1e-7);
  });
}

TEST_CASE("op table: jacobian agrees with one pass for each row, by rows and by columns") {
  for_each_floating_input([](const Function& f, const Tensor& x) {
    const Tensor expected = jacobian_by_rows(f, x);
    CHECK_AGREE(jacobian(f, x).reshape(expected.shape()), expected);
    const Function tall = [&](const Tensor& at) { return f(at).flatten().repeat({x.numel() + 3}); };
    CHECK_AGREE(jacobian(tall, x)[Slice(0, expected.size(0))].reshape(expected.shape()), expected);
  });
}
