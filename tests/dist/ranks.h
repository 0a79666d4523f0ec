// What the tests of several ranks share. They run under mpirun from ranks_test.sh, and unless hidden by [.] alone too.
// Every rank must reach every collective call, so they REQUIRE only what is the same on all.
#pragma once

#include <inlay/all.h>

#include "scratch.h"
#include "testing.h"

namespace testing {

inline int rank() { return inlay::dist::world().rank(); }
inline int ranks() { return inlay::dist::world().size(); }
inline bool is_last_rank() { return rank() == ranks() - 1; }

// The same numbers for the same seed, on every rank.
inline inlay::Tensor numbers(const inlay::Shape& shape, uint64_t seed, inlay::DType dtype = inlay::float64) {
  inlay::Generator generator{seed};
  const inlay::UseGenerator use(generator);
  return inlay::randn(shape, {.dtype = inlay::float64}).to(dtype).to(device());
}

// Empty if both have one shape and dtype, and values that are close.
inline std::string mismatch(const inlay::Tensor& found, const inlay::Tensor& wanted, double tolerance = 0) {
  if (found.shape() == wanted.shape() && found.dtype() == wanted.dtype()) {
    const inlay::DType wide = inlay::is_complex(found.dtype()) ? inlay::complex128 : inlay::float64;
    if (found.to(wide).allclose(wanted.to(wide), {.rtol = tolerance, .atol = tolerance, .equal_nan = true})) return "";
  }
  return to_string(found)
      .append(to_string(found.shape()))
      .append(" is not ")
      .append(to_string(wanted))
      .append(to_string(wanted.shape()));
}

template <class Work>
inlay::dist::Traffic traffic_of(const Work& work) {
  const inlay::dist::Traffic before = inlay::dist::world().traffic();
  work();
  return inlay::dist::world().traffic() - before;
}

// A folder that rank 0 makes and removes, so a test that has one ends with a collective call.
class SharedScratch {
 public:
  SharedScratch() {
    const std::string path = own_ / "";
    const inlay::Tensor letters = inlay::tensor(std::vector<uint8_t>(path.begin(), path.end()));
    for (const uint8_t letter : inlay::dist::broadcast(letters).to_vector<uint8_t>())
      folder_ += static_cast<char>(letter);
  }

  std::string operator/(const std::string& name) const { return folder_ + name; }
  int64_t count() const { return std::distance(std::filesystem::directory_iterator(folder_), {}); }

  template <class Work>
  static void on_first_rank(const Work& work) {
    inlay::dist::barrier();
    if (rank() == 0) work();
    inlay::dist::barrier();
  }

 private:
  Scratch own_;
  std::string folder_;
};

}  // namespace testing

#define CHECK_SAME(...) CHECK(testing::mismatch(__VA_ARGS__) == "")
