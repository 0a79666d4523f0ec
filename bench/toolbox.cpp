// A row or more for each family of array ops, at a usual size and at ten times that. toolbox.py has them for the peers.
// usage: toolbox DEVICE [SUBSTRING]. Prints `name microseconds`.
#include <inlay/all.h>

#include <cmath>
#include <cstdio>
#include <functional>
#include <string>

#include "measure.h"

using namespace inlay;

namespace {

std::string only;

class Cases {
 public:
  // A case has `scale` times a million elements, or for a matrix, `scale` times 2^16.
  Cases(Device device, int64_t scale) : on_{.device = device}, scale_(scale) {}

  void order() const {
    const Tensor labels = randint(0, 1000, {count_}, on_);
    const Tensor ids = randint(0, count_ * 1000, {count_}, on_);
    const Tensor edges = x_[":1000"].sort().values;
    measure("sort/vector", [&] { return x_.sort().indices; });
    measure("sort/int64", [&] { return ids.sort().indices; });
    measure("sort/rows", [&] { return rows_.sort().indices; });
    measure("topk/vector", [&] { return x_.topk(100).indices; });
    measure("topk/rows", [&] { return rows_.topk(10).indices; });
    measure("unique/labels", [&] { return labels.unique().inverse; });
    measure("unique/floats", [&] { return x_.unique().inverse; });
    measure("order/median", [&] { return rows_.median(1).values; });
    measure("order/quantile", [&] { return x_.quantile(0.9); });
    measure("order/searchsorted", [&] { return searchsorted(edges, x_); });
    measure("order/bincount", [&] { return labels.bincount(); });
    measure("order/histogram", [&] { return x_.histogram(100).hist; });
    measure("order/randperm", [&] { return randperm(count_, on_); });
  }

  // As in a graph network: each edge sends 50 features to its node.
  void writes() const {
    const Tensor messages = x_.reshape({-1, 50});
    const Tensor nodes = zeros({messages.size(0) / 10, 50}, on_);
    const Tensor to = randint(0, nodes.size(0), {messages.size(0)}, on_);
    const Tensor expanded = to.unsqueeze(1).expand(messages.shape());
    const Tensor cells = zeros({count_ / 10}, on_);
    const Tensor index = randint(0, cells.size(0), {count_}, on_);
    measure("write/scatter_add", [&] { return nodes.scatter_add(0, expanded, messages); });
    measure("write/scatter_mean", [&] { return nodes.scatter_reduce(0, expanded, messages, "mean", false); });
    measure("write/scatter_amax", [&] { return nodes.scatter_reduce(0, expanded, messages, "amax", false); });
    measure("write/index_add", [&] { return nodes.index_add(0, to, messages); });
    measure("write/index_amax", [&] { return nodes.index_reduce(0, to, messages, "amax"); });
    measure("write/elements_amax", [&] { return cells.scatter_reduce(0, index, x_, "amax"); });
  }

  void reductions() const {
    measure("reduce/std", [&] { return rows_.std(1); });
    measure("reduce/norm", [&] { return rows_.norm(2, 1); });
    measure("reduce/nanmean", [&] { return rows_.nanmean(1); });
    measure("reduce/cummax", [&] { return rows_.cummax(1).values; });
    measure("reduce/logcumsumexp", [&] { return rows_.logcumsumexp(1); });
  }

  void elementwise() const {
    const Tensor y = randn({count_}, on_);
    const Tensor integers = randint(-count_, count_, {count_}, on_);
    measure("each/remainder", [&] { return integers % 7; });
    measure("each/atan2", [&] { return x_.atan2(y); });
    measure("each/expm1", [&] { return x_.expm1(); });
    measure("each/lerp", [&] { return x_.lerp(y, 0.25); });
    measure("each/isclose", [&] { return x_.isclose(y); });
  }

  void shapes() const {
    measure("shape/roll", [&] { return rows_.roll(7, 1); });
    measure("shape/tile", [&] { return rows_.tile({1, 2}); });
    measure("shape/repeat_interleave", [&] { return rows_.repeat_interleave(2, 0); });
    measure("shape/pad", [&] { return nn::pad(rows_, {3, 3}, "reflect"); });
  }

  void algebra() const {
    const auto side = static_cast<int64_t>(256 * std::sqrt(scale_));
    const Tensor a = randn({side, side}, on_);
    const Tensor positive = matmul(a, a.t()) + side * eye(side, on_);
    const Tensor small = randn({1000 * scale_, 4, 4}, on_) + 8 * eye(4, on_);
    const Tensor points = randn({side * 4, 16}, on_);
    measure("linalg/einsum", [&] { return einsum("ij,jk,k->i", a, a, a[0]); });
    measure("linalg/cdist", [&] { return cdist(points, points); });
    measure("linalg/solve", [&] { return linalg::solve(a, positive[{":", ":8"}]); });
    measure("linalg/inv_batch", [&] { return linalg::inv(small); });
    measure("linalg/cholesky", [&] { return linalg::cholesky(positive); });
    measure("linalg/qr", [&] { return linalg::qr(a).q; });
    measure("linalg/eigh", [&] { return linalg::eigh(positive).eigenvectors; });
    measure("linalg/svd", [&] { return linalg::svd(a).u; });
  }

 private:
  void measure(const std::string& name, const std::function<Tensor()>& run) const {
    const std::string label = name + "/x" + std::to_string(scale_);
    if (label.find(only) == std::string::npos) return;
    // The pointer completes a pending result.
    std::printf("%s %.1f\n", label.c_str(), median_us([&] { run().data<const void>(); }, synchronize));
    std::fflush(stdout);
  }

  Options on_;
  int64_t scale_;
  int64_t count_ = 1'000'000 * scale_;
  Tensor x_ = randn({count_}, on_);
  Tensor rows_ = x_.reshape({-1, 1000});
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 2) {
    std::fprintf(stderr, "usage: %s DEVICE [SUBSTRING]\n", argv[0]);
    return 2;
  }
  if (argc > 2) only = argv[2];
  manual_seed(0);
  for (const int64_t scale : {1, 10}) {
    const Cases cases(Device{argv[1]}, scale);
    cases.order();
    cases.writes();
    cases.reductions();
    cases.elementwise();
    cases.shapes();
    cases.algebra();
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
