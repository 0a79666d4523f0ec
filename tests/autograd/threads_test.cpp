// Threads that meet in one storage or one graph. ThreadSanitizer runs these too.
#include <atomic>
#include <thread>

#include "testing.h"

using namespace inlay;
using namespace testing;

namespace {

// Runs work(0), work(1) and so on at once, and says whether all gave true.
bool in_threads(int count, const std::function<bool(int)>& work) {
  std::atomic<bool> all = true;
  std::vector<std::thread> threads;
  threads.reserve(count);
  for (int id = 0; id < count; ++id) {
    threads.emplace_back([&, id] {
      if (!work(id)) all = false;
    });
  }
  for (std::thread& thread : threads) thread.join();
  return all;
}

}  // namespace

TEST_CASE("threads may each write and save their own row of one tensor", "[threads]") {
  const Tensor buffer = full({3, 4}, -1000.0);
  CHECK(in_threads(3, [&](int id) {
    const Tensor row = buffer[id];
    const Tensor w = ones({4}, {.requires_grad = true});
    for (int step = 0; step < 3000; ++step) {
      const int value = id * 10 + step % 7;
      const int terms = 1 + step % 8;
      row.fill_(value);
      Tensor y = w * row;
      for (int term = 1; term < terms; ++term) y = y + w * row;
      if (step % 2 == 0) row.zero_();
      if (grad(y.sum(), {w})[0][0].item<int>() != terms * value) return false;
    }
    return true;
  }));
}

TEST_CASE("threads may each give their own row of one tensor a history", "[threads]") {
  for (int round = 0; round < 100; ++round) {
    const Tensor buffer = zeros({3, 4});
    const std::vector<Tensor> weights = {ones({4}).requires_grad_(), ones({4}).requires_grad_(),
                                         ones({4}).requires_grad_()};
    in_threads(3, [&](int id) {
      buffer[id] = weights[id] * (id + 1);
      buffer[id] *= 2;
      return true;
    });
    REQUIRE(differences(stack(grad(buffer.sum(), weights))[{":", 0}], {2, 4, 6}) == "");
  }
}

TEST_CASE("a pass that frees a node leaves it to a thread that is running it", "[threads]") {
  for (int round = 0; round < 100; ++round) {
    const Tensor a = full({4096}, 2.0, {.requires_grad = true});
    const Tensor b = full({4096}, 3.0, {.requires_grad = true});
    const Tensor shared = (a + 0) * (b + 0);
    const Tensor sums[] = {shared.sum(), shared.sum()};
    REQUIRE(in_threads(2, [&](int id) {
      try {
        const bool keeps = id == 0;
        for (int pass = 0; pass < (keeps ? 20 : 1); ++pass) {
          const std::vector<Tensor> slopes = grad(sums[id], {a, b}, {.retain_graph = keeps});
          if (!((slopes[0] == 3) & (slopes[1] == 2)).all().item<bool>()) return false;
        }
        return true;
      } catch (const Error& error) {
        return missing(error.what(), {"retain_graph"}).empty();
      }
    }));
  }
}
