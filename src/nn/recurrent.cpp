// LSTM and GRU, with PyTorch's formulas and its order of gates.
#include <cmath>

#include "inlay/creation.h"
#include "inlay/layers.h"
#include "nn/listing.h"
#include "ops/composing.h"

namespace inlay::nn {

using namespace core;

namespace {

// `c` is undefined in a GRU.
struct CellState {
  Tensor h;
  Tensor c;
};

// `from_input` is the input's part of the gates, which one product has found for all steps.
CellState next_state(const Recurrent::Weights& weights, const Tensor& from_input, const CellState& state) {
  const Tensor from_state = linear(state.h, weights.weight_hh, weights.bias_hh);
  if (state.c.defined()) {
    const std::vector<Tensor> gates = (from_input + from_state).chunk(4, 1);
    const Tensor c = sigmoid(gates[1]) * state.c + sigmoid(gates[0]) * tanh(gates[2]);
    const Tensor h = sigmoid(gates[3]) * tanh(c);
    return {weights.weight_hr.defined() ? linear(h, weights.weight_hr) : h, c};
  }
  const std::vector<Tensor> x = from_input.chunk(3, 1);
  const std::vector<Tensor> h = from_state.chunk(3, 1);
  const Tensor candidate = tanh(x[2] + sigmoid(x[0] + h[0]) * h[2]);
  return {candidate + sigmoid(x[1] + h[1]) * (state.h - candidate), {}};
}

// One layer in one direction, over [length, batch, width]. The mask is [length, batch, 1], or undefined.
Tensor swept(const Recurrent::Weights& weights, const Tensor& x, const Tensor& mask, bool is_reversed,
             CellState& state) {
  const int64_t length = x.size(0);
  if (length == 0) return state.h.expand(joined({0}, state.h.shape())).clone();
  const Tensor from_inputs = linear(x, weights.weight_ih, weights.bias_ih);
  std::vector<Tensor> outputs(length);
  for (int64_t count = 0; count < length; ++count) {
    const int64_t step = is_reversed ? length - 1 - count : count;
    CellState next = next_state(weights, from_inputs.select(0, step), state);
    if (mask.defined()) {
      const Tensor counts = mask.select(0, step);
      next = {next.h.where(counts, state.h), next.c.defined() ? next.c.where(counts, state.c) : next.c};
    }
    state = next;
    outputs[step] = state.h;
  }
  return mask.defined() ? stack(outputs).where(mask, 0) : stack(outputs);
}

// Which steps of x, as [length, batch, width], are within the lengths.
Tensor within_lengths(const Tensor& lengths, const Tensor& x) {
  if (!is_integer(lengths.dtype()) || lengths.dim() > 1 || lengths.numel() != x.size(1))
    fail("the lengths must be {} integers, not {} of shape {}", x.size(1), lengths.dtype(), lengths.shape());
  require_none((lengths < 0) | (lengths > x.size(0)), "length {} is negative, or longer than the input");
  return counting(x.size(0), x).unsqueeze(1) < lengths.to(x.device());
}

// As [layers * directions, batch, width].
Tensor first_states(const Tensor& given, const char* name, const Shape& shape, bool has_batch, const Tensor& x) {
  if (!given.defined()) return zeros(shape, {x.dtype(), x.device()});
  const Shape wanted = has_batch ? shape : Shape{shape[0], shape[2]};
  if (given.shape() != wanted || given.dtype() != x.dtype())
    fail("{} must be {} of shape {}, not {} of shape {}", name, x.dtype(), wanted, given.dtype(), given.shape());
  return given.reshape(shape);
}

}  // namespace

Recurrent::Recurrent(bool is_lstm, int64_t input_size, int64_t hidden_size, const RecurrentOptions& options,
                     Caller caller)
    : is_lstm_(is_lstm), input_size_(input_size), hidden_size_(hidden_size), options_(options) {
  const Scope scope(name(), caller);
  if (input_size < 0 || hidden_size < 1 || options.num_layers < 1)
    fail("cannot have {} layers of {} units on {} inputs", options.num_layers, hidden_size, input_size);
  if (!(options.dropout >= 0 && options.dropout <= 1)) fail("dropout must be from 0 to 1, not {}", options.dropout);
  if (options.proj_size != 0 && !is_lstm) fail("only an LSTM takes a proj_size");
  if (options.proj_size < 0) fail("proj_size cannot be negative, but is {}", options.proj_size);
  const int64_t gates = checked_numel({is_lstm ? 4 : 3, hidden_size}, float32);
  const int64_t width = options.proj_size > 0 ? options.proj_size : hidden_size;
  const int64_t directions = options.bidirectional ? 2 : 1;
  const auto drawn_if = [&](bool is_wanted, const Shape& shape) {
    if (!is_wanted) return Tensor();
    return ((rand(shape, for_new_layer()) * 2 - 1) / std::sqrt(hidden_size)).clone().requires_grad_();
  };
  for (int64_t index = 0; index / directions < options.num_layers; ++index) {
    weights.push_back({drawn_if(true, {gates, index < directions ? input_size : directions * width}),
                       drawn_if(true, {gates, width}), drawn_if(options.bias, {gates}), drawn_if(options.bias, {gates}),
                       drawn_if(options.proj_size > 0, {width, hidden_size})});
  }
}

void Recurrent::members(Members& members) {
  const size_t directions = options_.bidirectional ? 2 : 1;
  for (size_t index = 0; index < weights.size(); ++index) {
    const std::string ending = fmt::format("_l{}{}", index / directions, index % directions == 1 ? "_reverse" : "");
    members.parameter("weight_ih" + ending, weights[index].weight_ih);
    members.parameter("weight_hh" + ending, weights[index].weight_hh);
    members.parameter("bias_ih" + ending, weights[index].bias_ih);
    members.parameter("bias_hh" + ending, weights[index].bias_hh);
    members.parameter("weight_hr" + ending, weights[index].weight_hr);
  }
}

std::string Recurrent::label() const { return fmt::format("{}({}, {})", name(), input_size_, hidden_size_); }

std::vector<Tensor> Recurrent::run(const Tensor& given, const RecurrentInputs& inputs, Caller caller) const {
  const Scope scope(name(), caller);
  const bool has_batch = given.dim() == 3;
  if ((!has_batch && given.dim() != 2) || given.size(-1) != input_size_)
    fail("the input must have two or three axes and a width of {}, but its shape is {}", input_size_, given.shape());
  if (inputs.c0.defined() && !is_lstm_) fail("only an LSTM takes c0");
  const auto time_first = [&](const Tensor& t) {
    if (!has_batch) return t.unsqueeze(1);
    return options_.batch_first ? t.transpose(0, 1) : t;
  };
  Tensor x = time_first(given);
  Tensor mask = inputs.lengths.defined() ? within_lengths(inputs.lengths, x) : Tensor();
  if (inputs.mask.defined()) {
    const Shape steps = subshape(given.shape(), 0, impl(given).rank() - 1);
    require_mask(inputs.mask, x.device());
    if (inputs.mask.shape() != steps) fail("the mask must have the shape {}, not {}", steps, inputs.mask.shape());
    mask = mask.defined() ? mask & time_first(inputs.mask) : time_first(inputs.mask);
  }
  if (mask.defined()) {
    mask = mask.unsqueeze(2);
    x = x.where(mask, 0);
  }
  const int64_t count = std::ssize(weights);
  const Tensor h0 = first_states(inputs.h0, "h0", {count, x.size(1), weights[0].weight_hh.size(1)}, has_batch, x);
  const Tensor c0 = is_lstm_ ? first_states(inputs.c0, "c0", {count, x.size(1), hidden_size_}, has_batch, x) : Tensor();

  std::vector<Tensor> last_h;
  std::vector<Tensor> last_c;
  const auto sweep = [&](bool is_reversed) {
    const int64_t index = std::ssize(last_h);
    CellState state = {h0.select(0, index), is_lstm_ ? c0.select(0, index) : Tensor()};
    Tensor outputs = swept(weights[index], x, mask, is_reversed, state);
    last_h.push_back(state.h);
    last_c.push_back(state.c);
    return outputs;
  };
  for (int64_t layer = 0; layer < options_.num_layers; ++layer) {
    if (layer > 0) x = dropout(x, options_.dropout, is_training());
    const Tensor forwards = sweep(false);
    x = options_.bidirectional ? cat({forwards, sweep(true)}, 2) : forwards;
  }
  const auto as_given = [&](const Tensor& t) { return has_batch ? t : t.squeeze(1); };
  const Tensor output = has_batch ? time_first(x).contiguous() : as_given(x);
  return {output, as_given(stack(last_h)), is_lstm_ ? as_given(stack(last_c)) : Tensor()};
}

LSTM::Result LSTM::operator()(const Tensor& x, const RecurrentInputs& inputs, Caller caller) const {
  const std::vector<Tensor> results = run(x, inputs, caller);
  return {results[0], results[1], results[2]};
}

GRU::Result GRU::operator()(const Tensor& x, const RecurrentInputs& inputs, Caller caller) const {
  const std::vector<Tensor> results = run(x, inputs, caller);
  return {results[0], results[1]};
}

}  // namespace inlay::nn
