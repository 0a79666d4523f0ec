// How LAPACK, which OpenBLAS holds, is called: by name, and on one thread for each piece of work, so that the thread
// count changes no bit.
#pragma once

#include <atomic>
#include <cmath>
#include <string>

#include "kernels/cpu/backend.h"
#include "kernels/cpu/parallel.h"
#include "kernels/cpu/products/blas.h"
#include "kernels/cpu/tile.h"
#include "kernels/linalg.h"

namespace inlay::kernels::cpu {

class Lapack {
 public:
  // The name, without the letter of its dtype, for real and for complex numbers.
  Lapack(DType dtype, const char* real_name, const char* complex_name = nullptr)
      : address_(find_blas_routine(
            routine_letter(dtype) +
            std::string(is_complex(dtype) && complex_name != nullptr ? complex_name : real_name) + "_")) {}

  // Fortran takes each argument by address, and then the length of each one that is a string: here up to four letters.
  template <class... Arguments>
  void operator()(const Arguments&... arguments) const {
    using Function = void(Address<Arguments>..., size_t, size_t, size_t, size_t);
    reinterpret_cast<Function*>(address_)(address_of(arguments)..., 1, 1, 1, 1);
  }

 private:
  template <class>
  using Address = const void*;

  template <class T>
  static const void* address_of(const T& argument) {
    if constexpr (std::is_same_v<T, int> || std::is_same_v<T, char>) {
      return &argument;
    } else {
      return argument;
    }
  }

  void* address_;
};

// A number in any of LAPACK's dtypes, by address.
struct Factor {
  Factor(DType dtype, int number) { store_as(&value, dtype, number); }

  Complex<double> value = {};
};

// One thread's working memory: so many elements, real numbers and integers.
struct Workspace {
  int elements = 0;
  int64_t reals = 0;
  int64_t integers = 0;

  std::byte* work = nullptr;
  std::byte* real_work = nullptr;
  int* integer_work = nullptr;
};

// Calls body(task, workspace) for each task, which takes about so many multiplications. They start in order.
template <class Body>
void for_each_task(int64_t tasks, double multiplications, DType dtype, const Workspace& sizes, const Body& body) {
  const auto in_lines = [](int64_t bytes) { return ceil_div(bytes, 64) * 64; };
  const int64_t work_bytes = in_lines(sizes.elements * element_size(dtype));
  const int64_t real_bytes = in_lines(sizes.reals * element_size(real_dtype(dtype)));
  const int64_t bytes = work_bytes + real_bytes + in_lines(sizes.integers * element_size(int32));

  const int64_t workers = threads_for(tasks, static_cast<int64_t>(std::min(multiplications, 1e15)) + 4000);
  prepare_blas(static_cast<int>(workers));
  const Scratch<std::byte> rooms(backend(), workers * bytes);
  const int64_t handful = std::max<int64_t>(1, tasks / (16 * workers));
  std::atomic<int64_t> next = 0;
  parallel_for(workers, bytes_per_thread, [&](int64_t begin, int64_t /*end*/) {
    const BlasTurn turn;
    Workspace space = sizes;
    space.work = rooms.data() + begin * bytes;
    space.real_work = space.work + work_bytes;
    space.integer_work = reinterpret_cast<int*>(space.real_work + real_bytes);
    for (int64_t first = next.fetch_add(handful); first < tasks; first = next.fetch_add(handful)) {
      for (int64_t task = first; task < std::min(tasks, first + handful); ++task) body(task, space);
    }
  });
}

// The same for each matrix, by a routine that says how much working memory it wants when it is given a size of -1.
// `least` has what it does not say.
template <class Body>
void for_each_matrix(const Matrices& a, const Workspace& least, const Body& body) {
  Complex<double> wanted = {};
  Complex<double> wanted_reals = {};
  int wanted_integers = 0;
  {
    prepare_blas(1);
    const BlasTurn turn;
    body(0, Workspace{-1, -1, -1, reinterpret_cast<std::byte*>(&wanted), reinterpret_cast<std::byte*>(&wanted_reals),
                      &wanted_integers});
  }
  // A float may have rounded the answer down.
  const auto rounded_up = [&](const void* answer) {
    return std::ceil(load_as<double>(answer, real_dtype(a.dtype)) * (1 + 0x1p-20));
  };
  if (rounded_up(&wanted) < 1 || std::max(rounded_up(&wanted), rounded_up(&wanted_reals)) > INT32_MAX)
    throw Error("a matrix of " + std::to_string(a.rows) + " x " + std::to_string(a.columns) +
                " is too large for LAPACK");
  const Workspace sizes = {static_cast<int>(rounded_up(&wanted)),
                           std::max(least.reals, static_cast<int64_t>(rounded_up(&wanted_reals))),
                           std::max<int64_t>(least.integers, wanted_integers)};
  for_each_task(a.count, 4.0 * a.rows * a.columns * a.shorter_side(), a.dtype, sizes, body);
}

}  // namespace inlay::kernels::cpu
