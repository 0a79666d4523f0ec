#include <inlay/layers.h>

#include "oracle.h"

using namespace inlay;
using namespace testing;

namespace {

template <class Layer>
Layer with_weights_of_pytorch(Layer layer, const std::string& prefix) {
  nn::State state;
  for (const auto& [name, values] : oracle("recurrent")) {
    if (name.starts_with(prefix)) state[name.substr(prefix.size())] = values;
  }
  layer.to(float64);
  layer.to(device());
  layer.load_state_dict(state);
  return layer;
}

}  // namespace

TEST_CASE("LSTM: PyTorch's weights give its results, by lengths or by a mask, whatever the padding holds") {
  auto want = oracle("recurrent");
  const auto lstm = with_weights_of_pytorch(
      nn::LSTM(2, 3, {.num_layers = 2, .batch_first = true, .bidirectional = true, .proj_size = 2}), "lstm.");
  const Tensor mask = arange(4, on(int64)) < want["lengths"].unsqueeze(1);
  want["x"][~mask] = NAN;
  nn::RecurrentInputs inputs = {.h0 = want["h0"], .c0 = want["c0"], .lengths = want["lengths"].to("cpu")};
  if (GENERATE(false, true)) inputs = {.h0 = want["h0"], .c0 = want["c0"], .mask = mask};
  const auto [output, h_n, c_n] = lstm(want["x"], inputs);
  CHECK(relative_error(output, want["lstm output"]) < 1e-14);
  CHECK(relative_error(h_n, want["lstm h_n"]) < 1e-14);
  CHECK(relative_error(c_n, want["lstm c_n"]) < 1e-14);
  CHECK(relative_error(grad(output.square().sum(), lstm.weights[0].weight_ih), want["lstm gradient"]) < 1e-13);
}

TEST_CASE("GRU: PyTorch's weights give its results, in each layout") {
  auto want = oracle("recurrent");
  const auto gru = with_weights_of_pytorch(nn::GRU(2, 3, {.num_layers = 2, .bidirectional = true}), "gru.");
  const Tensor x = want["x"].transpose(0, 1);
  const Tensor output = gru(x).output, h_n = gru(x).h_n;
  CHECK(relative_error(output.transpose(0, 1), want["gru output"]) < 1e-14);
  CHECK(relative_error(h_n, want["gru h_n"]) < 1e-14);
  CHECK(relative_error(gru(want["x"][1]).output, want["gru output"][1]) < 1e-14);
  CHECK(gradcheck([&](Tensor in, Tensor h0) { return gru(in, {h0}).output; }, {x[{":2", 0}], h_n[{":", 0}]}));

  CHECK(gru(x[":0"]).output.shape() == Shape{0, 3, 6});
  CHECK(gru(x[{":", ":0"}]).h_n.shape() == Shape{4, 0, 3});
  CHECK(equal(gru(x, {.h0 = h_n, .lengths = make({0, 0, 0})}).h_n, h_n));
  CHECK_ERROR(gru(x[{Ellipsis, ":1"}]), "GRU", "width of 2", "[4, 3, 1]");
  CHECK_ERROR(gru(x, {.h0 = h_n[0]}), "h0", "[4, 3, 3]");
  CHECK_ERROR(gru(x, {.c0 = h_n}), "only an LSTM");
  CHECK_ERROR(gru(x, {.lengths = make({1, 5, 1})}), "length 1");
  CHECK_ERROR(gru(x, {.mask = make({true})}), "mask", "[4, 3]");
  CHECK_ERROR(nn::GRU(2, 0), "GRU", "0 units");
}

TEST_CASE("recurrent layers drop out between layers, and only in training") {
  nn::LSTM lstm(2, 8, {.num_layers = 2, .bias = false, .dropout = 0.5});
  CHECK(lstm.parameters().size() == 4);
  const Tensor x = ones({5, 2});
  CHECK(!equal(lstm(x).output, lstm(x).output));
  lstm.eval();
  CHECK(equal(lstm(x).output, lstm(x).output));
  CHECK_VALUES(nn::Sequential{nn::Tanh(), nn::Sigmoid()}(zeros({1})), {0.5});
}
