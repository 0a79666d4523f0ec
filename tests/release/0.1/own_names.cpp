// A program written against release f1501ac had to supply whatever that release lacked, under the obvious names.
// It must keep compiling, and keep calling its own functions, however the library grows.
#include <inlay/inlay.h>
using namespace inlay;

#define EXPECT(...) \
  if (!(__VA_ARGS__)) print("wrong at line", __LINE__)
Tensor make(const Literal& values) { return tensor(values); }
bool is(const Tensor& t, const std::vector<double>& values) { return t.to_vector<double>() == values; }

// Each is found by ordinary lookup, so a namesake in <inlay/inlay.h> would make the call ambiguous.
#define FUNCTIONS(X)                                                                                                    \
  X(sort) X(argsort) X(topk) X(unique) X(median) X(quantile) X(searchsorted) X(bincount) X(histogram) X(multinomial)    \
  X(randperm) X(bernoulli) X(prod) X(cumprod) X(norm) X(normalize) X(square) X(ceil) X(tan) X(atan2) X(expm1) X(log2)   \
  X(remainder) X(lerp) X(nan_to_num) X(roll) X(repeat) X(tile) X(pad) X(diag) X(outer) X(dot) X(cross) X(einsum)        \
  X(meshgrid) X(cdist) X(solve) X(lstsq) X(inv) X(det) X(svd) X(qr) X(cholesky) X(silu) X(softplus) X(leaky_relu)       \
  X(rms_norm) X(batch_norm) X(conv2d) X(max_pool2d) X(attention) X(scaled_dot_product_attention) X(one_hot) X(mse_loss) \
  X(clip_grad_norm_) X(checkpoint) X(save) X(load) X(load_npz) X(scatter_reduce) X(sum) X(mean) X(all_reduce) X(shard)
#define DEFINE(name) Tensor name(const Tensor& x) { return x + 1; }
FUNCTIONS(DEFINE)

struct Module {};
struct Linear : Module {};
struct Conv2d : Module {};
struct Adam {};
struct Generator {};
struct Stream {};
struct Group {};
using uint16 = unsigned short;
using uint32 = unsigned;
namespace nn { constexpr int own = 1; }
namespace linalg { constexpr int own = 1; }
constexpr int dist = 1, pi = 3, inf = 9;

// Operators and overloads that the release left free.
Tensor operator%(const Tensor& a, const Tensor& b) { return a - floor(a / b) * b; }
Tensor operator!(const Tensor& a) { return a == 0; }
Tensor operator&&(const Tensor& a, const Tensor& b) { return a & b; }
Tensor operator<<(const Tensor& a, int bits) { return a * (1 << bits); }
Tensor& operator|=(Tensor& a, const Tensor& b) { return a = a | b; }
Tensor round(const Tensor& x, int decimals) { return round(x * decimals * 10) / (decimals * 10); }

void own_functions_are_called() {
  const Tensor x = make({1.0, 2.0});
#define CALL(name) EXPECT(is(name(x), {2, 3}));
  FUNCTIONS(CALL)
}

void own_types_and_operators_are_used() {
  [[maybe_unused]] Linear linear;
  [[maybe_unused]] Conv2d conv;
  [[maybe_unused]] Adam adam;
  [[maybe_unused]] Generator generator;
  [[maybe_unused]] Stream stream;
  [[maybe_unused]] Group group;
  EXPECT(sizeof(uint16) + sizeof(uint32) + nn::own + linalg::own + dist + pi + inf == 21);
  const Tensor x = make({5.0, 0.0});
  Tensor mask = x > 1;
  EXPECT(is(x % make({3.0, 3.0}), {2, 0}) && is(!x, {0, 1}) && is(mask && mask, {1, 0}) && is(x << 1, {10, 0}));
  EXPECT(is(mask |= x < 1, {1, 1}) && is(round(make({0.52}), 1), {0.5}));
  EXPECT(static_cast<int>(DType::float32) == 9 && static_cast<int>(DType::complex128) == 12);  // programs store these
}

int main() {
  own_functions_are_called();
  own_types_and_operators_are_used();
  print("done");
}
