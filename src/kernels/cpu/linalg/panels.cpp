#include "kernels/cpu/linalg/panels.h"

#include <cstring>

#include "kernels/cpu/linalg/lapack.h"

namespace inlay::kernels::cpu {
namespace {

// Some columns of one matrix.
struct Panel {
  int end() const { return first + width; }

  int64_t matrix;
  int first;
  int width;
};

// Wider panels make faster products, and fewer tasks.
int panel_width(const Matrices& a) {
  if (a.shorter_side() < 512) return 32;
  return a.shorter_side() < 2048 ? 64 : 128;
}

// Calls body(panel, workspace) for the panels of each matrix from column `begin` to `end`, the leftmost first.
template <class T, class Body>
void for_each_panel(const Matrices& a, int begin, int end, const Body& body) {
  const int width = panel_width(a);
  const double work = static_cast<double>(a.rows) * width * width;
  const Workspace<T> square = {.elements = width * width};
  for_each_task(a.count * ceil_div(end - begin, width), work, square, [&](int64_t task, const Workspace<T>& space) {
    const int first = begin + static_cast<int>(task / a.count) * width;
    body(Panel{task % a.count, first, std::min(width, end - first)}, space);
  });
}

// From left to right, calls factor(panel), and then update(that, later) for each later one. A panel is factored as soon
// as it is up to date, while other threads update the rest.
template <class T, class Factorise, class Update>
void sweep(const Matrices& a, const Factorise& factor, const Update& update) {
  const int width = panel_width(a);
  const int side = a.shorter_side();
  const auto on_diagonal = [&](int64_t matrix, int first) {
    return Panel{matrix, first, std::min(width, side - first)};
  };
  // The last panel on the diagonal of a wide matrix may leave a few columns of its own to update.
  const auto factor_within = [&](const Panel& panel, const Workspace<T>& space) {
    const Panel part = on_diagonal(panel.matrix, panel.first);
    factor(part, space);
    if (part.width < panel.width) update(part, Panel{panel.matrix, part.end(), panel.width - part.width}, space);
  };
  for_each_panel<T>(a, 0, width, factor_within);
  for (int first = 0; first < side && first + width < a.columns; first += width) {
    for_each_panel<T>(a, first + width, a.columns, [&](const Panel& later, const Workspace<T>& space) {
      update(on_diagonal(later.matrix, first), later, space);
      if (later.first == first + width && later.first < side) factor_within(later, space);
    });
  }
}

// For each panel of reflectors, the triangle with which LAPACK applies them all at once.
template <class T>
class BlockReflectors {
 public:
  BlockReflectors(const Matrices& like, int reflectors)
      : reflectors_(reflectors), step_(panel_width(like)), memory_(backend(), like.count * reflectors * step_) {}

  T* triangle(const Panel& panel) const { return memory_.data() + (panel.matrix * reflectors_ + panel.first) * step_; }
  int step() const { return step_; }

  // Multiplies a panel of `a` by a panel of the reflectors in `v`, or by their adjoint.
  void apply(const Matrices& v, const Panel& from, bool is_adjoint, const Matrices& a, const Panel& to,
             const Workspace<T>& space) const {
    Lapack<T>::get().larfb('L', is_adjoint ? Lapack<T>::adjoint : 'N', 'F', 'C', a.rows - from.first, to.width,
                           from.width, element<T>(v, from.matrix, from.first, from.first), a.rows, triangle(from),
                           step(), element<T>(a, to.matrix, from.first, to.first), a.rows, space.work, to.width, 1, 1,
                           1, 1);
  }

 private:
  int reflectors_;
  int step_;
  Scratch<T> memory_;
};

template <class T>
void lu_of(const Lapack<T>& lapack, const Matrices& a, int* pivots) {
  const T one = convert<T>(1);
  const int side = a.rows;
  const auto exchange_rows = [&](const Panel& panel, int begin, int end) {
    lapack.laswp(panel.width, element<T>(a, panel.matrix, 0, panel.first), side, begin + 1, end,
                 pivots + panel.matrix * side, 1);
  };
  const auto factor = [&](const Panel& panel, const Workspace<T>& /*space*/) {
    int* own_pivots = pivots + panel.matrix * side + panel.first;
    int first_zero = 0;
    lapack.getrf(side - panel.first, panel.width, element<T>(a, panel.matrix, panel.first, panel.first), side,
                 own_pivots, first_zero);
    for (int k = 0; k < panel.width; ++k) own_pivots[k] += panel.first;
  };
  const auto update = [&](const Panel& done, const Panel& later, const Workspace<T>& /*space*/) {
    const auto at = [&](int row, int column) { return element<T>(a, done.matrix, row, column); };
    exchange_rows(later, done.first, done.end());
    lapack.trsm('L', 'L', 'N', 'U', done.width, later.width, one, at(done.first, done.first), side,
                at(done.first, later.first), side, 1, 1, 1, 1);
    lapack.gemm('N', 'N', side - done.end(), later.width, done.width, -one, at(done.end(), done.first), side,
                at(done.first, later.first), side, one, at(done.end(), later.first), side, 1, 1);
  };
  sweep<T>(a, factor, update);
  for_each_panel<T>(a, 0, side, [&](const Panel& panel, const Workspace<T>& /*space*/) {
    if (panel.end() < side) exchange_rows(panel, panel.end(), side);
  });
}

template <class T>
void cholesky_of(const Lapack<T>& lapack, const Matrices& a, int* failures) {
  const T one = convert<T>(1);
  const int side = a.rows;
  std::fill_n(failures, a.count, 0);
  const auto factor = [&](const Panel& panel, const Workspace<T>& /*space*/) {
    T* corner = element<T>(a, panel.matrix, panel.first, panel.first);
    int failure = 0;
    lapack.potrf('L', panel.width, corner, side, failure, 1);
    if (failure != 0) failures[panel.matrix] = failure;
    if (panel.end() == side) return;
    lapack.trsm('R', 'L', Lapack<T>::adjoint, 'N', side - panel.end(), panel.width, one, corner, side,
                element<T>(a, panel.matrix, panel.end(), panel.first), side, 1, 1, 1, 1);
  };
  const auto update = [&](const Panel& done, const Panel& later, const Workspace<T>& /*space*/) {
    const T* lower = element<T>(a, done.matrix, later.first, done.first);
    lapack.gemm('N', Lapack<T>::adjoint, side - later.first, later.width, done.width, -one, lower, side, lower, side,
                one, element<T>(a, later.matrix, later.first, later.first), side, 1, 1);
  };
  sweep<T>(a, factor, update);
}

template <class T>
void householder_of(const Lapack<T>& lapack, const Matrices& a, T* scales) {
  const BlockReflectors<T> blocks(a, a.shorter_side());
  const auto factor = [&](const Panel& panel, const Workspace<T>& /*space*/) {
    int bad_argument = 0;
    lapack.geqrt3(a.rows - panel.first, panel.width, element<T>(a, panel.matrix, panel.first, panel.first), a.rows,
                  blocks.triangle(panel), blocks.step(), bad_argument);
    T* own_scales = scales + panel.matrix * a.shorter_side() + panel.first;
    for (int k = 0; k < panel.width; ++k) own_scales[k] = blocks.triangle(panel)[k * (blocks.step() + 1)];
  };
  sweep<T>(a, factor, [&](const Panel& done, const Panel& later, const Workspace<T>& space) {
    blocks.apply(a, done, true, a, later, space);
  });
}

template <class T>
void form_q_of(const Lapack<T>& lapack, const Matrices& q, const T* scales, int reflectors) {
  const int64_t column_bytes = q.rows * element_size(q.dtype);
  const Scratch<std::byte> copy(backend(), q.count * reflectors * column_bytes);
  const Matrices v = {copy.data(), q.dtype, q.count, int64_t{reflectors} * q.rows, q.rows, reflectors};
  const BlockReflectors<T> blocks(q, reflectors);
  for_each_panel<T>(q, 0, reflectors, [&](const Panel& panel, const Workspace<T>& /*space*/) {
    std::memcpy(v.at(panel.matrix, 0, panel.first), q.at(panel.matrix, 0, panel.first), panel.width * column_bytes);
    lapack.larft('F', 'C', q.rows - panel.first, panel.width, element<T>(v, panel.matrix, panel.first, panel.first),
                 q.rows, scales + panel.matrix * reflectors + panel.first, blocks.triangle(panel), blocks.step(), 1, 1);
  });

  // Each panel starts as the identity's, which the reflectors to its right leave as it is.
  const int width = panel_width(q);
  for_each_panel<T>(q, 0, q.columns, [&](const Panel& panel, const Workspace<T>& space) {
    std::memset(q.at(panel.matrix, 0, panel.first), 0, panel.width * column_bytes);
    lapack.laset('A', panel.width, panel.width, T{}, convert<T>(1),
                 element<T>(q, panel.matrix, panel.first, panel.first), q.rows, 1);
    for (int first = panel.first; first >= 0; first -= width) {
      if (first < reflectors)
        blocks.apply(v, {panel.matrix, first, std::min(width, reflectors - first)}, false, q, panel, space);
    }
  });
}

}  // namespace

void lu_by_panels(const Matrices& a, int* pivots) {
  with_lapack(a.dtype, [&](const auto& lapack) { lu_of(lapack, a, pivots); });
}

void cholesky_by_panels(const Matrices& a, int* failures) {
  with_lapack(a.dtype, [&](const auto& lapack) { cholesky_of(lapack, a, failures); });
}

void householder_by_panels(const Matrices& a, std::byte* scales) {
  with_lapack(a.dtype,
              [&]<class T>(const Lapack<T>& lapack) { householder_of(lapack, a, reinterpret_cast<T*>(scales)); });
}

void form_q_by_panels(const Matrices& q, const std::byte* scales, int reflectors) {
  with_lapack(q.dtype, [&]<class T>(const Lapack<T>& lapack) {
    form_q_of(lapack, q, reinterpret_cast<const T*>(scales), reflectors);
  });
}

}  // namespace inlay::kernels::cpu
