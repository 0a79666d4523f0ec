// How LAPACK is called: on one thread for each piece of work, so that the thread count changes no bit.
#pragma once

#include <atomic>
#include <cmath>
#include <string>

#include "kernels/cpu/backend.h"
#include "kernels/cpu/linalg/routines.h"
#include "kernels/cpu/parallel.h"
#include "kernels/cpu/tile.h"

namespace inlay::kernels::cpu {

// One thread's working memory: so many elements, real numbers and integers.
template <class T>
struct Workspace {
  int elements = 0;
  int64_t reals = 0;
  int64_t integers = 0;

  T* work = nullptr;
  RealOf<T>* real_work = nullptr;
  int* integer_work = nullptr;
};

// Calls body(task, workspace) for each task, which takes about so many multiplications. They start in order.
template <class T, class Body>
void for_each_task(int64_t tasks, double multiplications, const Workspace<T>& sizes, const Body& body) {
  const auto in_lines = [](int64_t bytes) { return ceil_div(bytes, 64) * 64; };
  const int64_t work_bytes = in_lines(sizes.elements * element_size(lapack_dtype<T>));
  const int64_t real_bytes = in_lines(sizes.reals * element_size(lapack_dtype<RealOf<T>>));
  const int64_t bytes = work_bytes + real_bytes + in_lines(sizes.integers * element_size(int32));

  const int64_t workers = threads_for(tasks, static_cast<int64_t>(std::min(multiplications, 1e15)) + 4000);
  prepare_blas(static_cast<int>(workers));
  const Scratch<std::byte> rooms(backend(), workers * bytes);
  const int64_t handful = std::max<int64_t>(1, tasks / (16 * workers));
  std::atomic<int64_t> next = 0;
  parallel_for(workers, bytes_per_thread, [&](int64_t begin, int64_t /*end*/) {
    const BlasTurn turn;
    std::byte* room = rooms.data() + begin * bytes;
    Workspace<T> space = sizes;
    space.work = reinterpret_cast<T*>(room);
    space.real_work = reinterpret_cast<RealOf<T>*>(room + work_bytes);
    space.integer_work = reinterpret_cast<int*>(room + work_bytes + real_bytes);
    for (int64_t first = next.fetch_add(handful); first < tasks; first = next.fetch_add(handful)) {
      for (int64_t task = first; task < std::min(tasks, first + handful); ++task) body(task, space);
    }
  });
}

// The same for each matrix, by a routine that says how much working memory it wants when it is given a size of -1.
// `least` has what it does not say, or may say wrongly: it counts in 32 bits. The ops refuse a matrix that needs more.
template <class T, class Body>
void for_each_matrix(const Matrices& a, const Workspace<T>& least, const Body& body) {
  T wanted = {};
  RealOf<T> wanted_reals = 0;
  int wanted_integers = 0;
  {
    prepare_blas(1);
    const BlasTurn turn;
    body(0, Workspace<T>{-1, -1, -1, &wanted, &wanted_reals, &wanted_integers});
  }
  // A float may have rounded the answer down.
  const auto rounded_up = [](double answer) {
    return static_cast<int>(std::clamp<double>(std::ceil(answer * (1 + 0x1p-20)), 0, INT32_MAX));
  };
  const Workspace<T> sizes = {std::max(least.elements, rounded_up(convert<double>(wanted))),
                              std::max<int64_t>(least.reals, rounded_up(wanted_reals)),
                              std::max<int64_t>(least.integers, wanted_integers)};
  if (sizes.elements < 1)
    throw Error("a matrix of " + std::to_string(a.rows) + " x " + std::to_string(a.columns) +
                " is too large for LAPACK");
  for_each_task(a.count, 4.0 * a.rows * a.columns * a.shorter_side(), sizes, body);
}

}  // namespace inlay::kernels::cpu
