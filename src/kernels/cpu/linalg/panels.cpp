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
template <class Body>
void for_each_panel(const Matrices& a, int begin, int end, const Body& body) {
  const int width = panel_width(a);
  const double work = static_cast<double>(a.rows) * width * width;
  const Workspace square = {.elements = width * width};
  for_each_task(a.count * ceil_div(end - begin, width), work, a.dtype, square,
                [&](int64_t task, const Workspace& space) {
                  const int first = begin + static_cast<int>(task / a.count) * width;
                  body(Panel{task % a.count, first, std::min(width, end - first)}, space);
                });
}

// From left to right, calls factor(panel), and then update(that, later) for each later one. A panel is factored as soon
// as it is up to date, while other threads update the rest.
template <class Factorise, class Update>
void sweep(const Matrices& a, const Factorise& factor, const Update& update) {
  const int width = panel_width(a);
  const int side = a.shorter_side();
  const auto on_diagonal = [&](int64_t matrix, int first) {
    return Panel{matrix, first, std::min(width, side - first)};
  };
  // The last panel on the diagonal of a wide matrix may leave a few columns of its own to update.
  const auto factor_within = [&](const Panel& panel, const Workspace& space) {
    const Panel part = on_diagonal(panel.matrix, panel.first);
    factor(part, space);
    if (part.width < panel.width) update(part, Panel{panel.matrix, part.end(), panel.width - part.width}, space);
  };
  for_each_panel(a, 0, width, factor_within);
  for (int first = 0; first < side && first + width < a.columns; first += width) {
    for_each_panel(a, first + width, a.columns, [&](const Panel& later, const Workspace& space) {
      update(on_diagonal(later.matrix, first), later, space);
      if (later.first == first + width && later.first < side) factor_within(later, space);
    });
  }
}

// For each panel of reflectors, the triangle with which LAPACK applies them all at once.
class BlockReflectors {
 public:
  BlockReflectors(const Matrices& like, int reflectors)
      : larfb_(like.dtype, "larfb"),
        memory_(backend(), like.count * reflectors * panel_width(like) * element_size(like.dtype)),
        triangles_{memory_.data(),    like.dtype, like.count, int64_t{reflectors} * panel_width(like),
                   panel_width(like), reflectors} {}

  std::byte* triangle(const Panel& panel) const { return triangles_.at(panel.matrix, 0, panel.first); }
  int step() const { return triangles_.rows; }

  // Multiplies a panel of `a` by a panel of the reflectors in `v`, or by their adjoint.
  void apply(const Matrices& v, const Panel& from, bool is_adjoint, const Matrices& a, const Panel& to,
             const Workspace& space) const {
    const char adjoint = is_complex(a.dtype) ? 'C' : 'T';
    larfb_('L', is_adjoint ? adjoint : 'N', 'F', 'C', a.rows - from.first, to.width, from.width,
           v.at(from.matrix, from.first, from.first), a.rows, triangle(from), step(),
           a.at(to.matrix, from.first, to.first), a.rows, space.work, to.width);
  }

 private:
  Lapack larfb_;
  Scratch<std::byte> memory_;
  Matrices triangles_;
};

}  // namespace

void lu_by_panels(const Matrices& a, int* pivots) {
  const Lapack getrf(a.dtype, "getrf");
  const Lapack laswp(a.dtype, "laswp");
  const Lapack trsm(a.dtype, "trsm");
  const Lapack gemm(a.dtype, "gemm");
  const Factor one(a.dtype, 1);
  const Factor minus_one(a.dtype, -1);
  const int side = a.rows;
  const auto exchange_rows = [&](const Panel& panel, int begin, int end) {
    laswp(panel.width, a.at(panel.matrix, 0, panel.first), side, begin + 1, end, pivots + panel.matrix * side, 1);
  };
  const auto factor = [&](const Panel& panel, const Workspace& /*space*/) {
    int* own_pivots = pivots + panel.matrix * side + panel.first;
    int first_zero = 0;
    getrf(side - panel.first, panel.width, a.at(panel.matrix, panel.first, panel.first), side, own_pivots, &first_zero);
    for (int k = 0; k < panel.width; ++k) own_pivots[k] += panel.first;
  };
  const auto update = [&](const Panel& done, const Panel& later, const Workspace& /*space*/) {
    const auto at = [&](int row, int column) { return a.at(done.matrix, row, column); };
    exchange_rows(later, done.first, done.end());
    trsm('L', 'L', 'N', 'U', done.width, later.width, &one, at(done.first, done.first), side,
         at(done.first, later.first), side);
    gemm('N', 'N', side - done.end(), later.width, done.width, &minus_one, at(done.end(), done.first), side,
         at(done.first, later.first), side, &one, at(done.end(), later.first), side);
  };
  sweep(a, factor, update);
  for_each_panel(a, 0, side, [&](const Panel& panel, const Workspace& /*space*/) {
    if (panel.end() < side) exchange_rows(panel, panel.end(), side);
  });
}

void cholesky_by_panels(const Matrices& a, int* failures) {
  const Lapack potrf(a.dtype, "potrf");
  const Lapack trsm(a.dtype, "trsm");
  const Lapack gemm(a.dtype, "gemm");
  const Factor one(a.dtype, 1);
  const Factor minus_one(a.dtype, -1);
  const char adjoint = is_complex(a.dtype) ? 'C' : 'T';
  const int side = a.rows;
  std::fill_n(failures, a.count, 0);
  const auto factor = [&](const Panel& panel, const Workspace& /*space*/) {
    std::byte* corner = a.at(panel.matrix, panel.first, panel.first);
    int failure = 0;
    potrf('L', panel.width, corner, side, &failure);
    if (failure != 0) failures[panel.matrix] = failure;
    if (panel.end() == side) return;
    trsm('R', 'L', adjoint, 'N', side - panel.end(), panel.width, &one, corner, side,
         a.at(panel.matrix, panel.end(), panel.first), side);
  };
  const auto update = [&](const Panel& done, const Panel& later, const Workspace& /*space*/) {
    std::byte* lower = a.at(done.matrix, later.first, done.first);
    gemm('N', adjoint, side - later.first, later.width, done.width, &minus_one, lower, side, lower, side, &one,
         a.at(later.matrix, later.first, later.first), side);
  };
  sweep(a, factor, update);
}

void householder_by_panels(const Matrices& a, std::byte* scales) {
  const Lapack geqrt3(a.dtype, "geqrt3");
  const BlockReflectors blocks(a, a.shorter_side());
  const int64_t bytes = element_size(a.dtype);
  const auto factor = [&](const Panel& panel, const Workspace& /*space*/) {
    int bad_argument = 0;
    geqrt3(a.rows - panel.first, panel.width, a.at(panel.matrix, panel.first, panel.first), a.rows,
           blocks.triangle(panel), blocks.step(), &bad_argument);
    std::byte* own_scales = scales + (panel.matrix * a.shorter_side() + panel.first) * bytes;
    for (int k = 0; k < panel.width; ++k)  // they are the triangle's diagonal
      std::memcpy(own_scales + k * bytes, blocks.triangle(panel) + k * (blocks.step() + 1) * bytes, bytes);
  };
  sweep(a, factor, [&](const Panel& done, const Panel& later, const Workspace& space) {
    blocks.apply(a, done, true, a, later, space);
  });
}

void form_q_by_panels(const Matrices& q, const std::byte* scales, int reflectors) {
  const Lapack larft(q.dtype, "larft");
  const Lapack laset(q.dtype, "laset");
  const Factor zero(q.dtype, 0);
  const Factor one(q.dtype, 1);
  const int64_t bytes = element_size(q.dtype);
  const int64_t column_bytes = q.rows * bytes;
  const Scratch<std::byte> copy(backend(), q.count * reflectors * column_bytes);
  const Matrices v = {copy.data(), q.dtype, q.count, int64_t{reflectors} * q.rows, q.rows, reflectors};
  const BlockReflectors blocks(q, reflectors);
  for_each_panel(q, 0, reflectors, [&](const Panel& panel, const Workspace& /*space*/) {
    std::memcpy(v.at(panel.matrix, 0, panel.first), q.at(panel.matrix, 0, panel.first), panel.width * column_bytes);
    larft('F', 'C', q.rows - panel.first, panel.width, v.at(panel.matrix, panel.first, panel.first), q.rows,
          scales + (panel.matrix * reflectors + panel.first) * bytes, blocks.triangle(panel), blocks.step());
  });

  // Each panel starts as the identity's, which the reflectors to its right leave as it is.
  const int width = panel_width(q);
  for_each_panel(q, 0, q.columns, [&](const Panel& panel, const Workspace& space) {
    std::memset(q.at(panel.matrix, 0, panel.first), 0, panel.width * column_bytes);
    laset('A', panel.width, panel.width, &zero, &one, q.at(panel.matrix, panel.first, panel.first), q.rows);
    for (int first = panel.first; first >= 0; first -= width) {
      if (first < reflectors)
        blocks.apply(v, {panel.matrix, first, std::min(width, reflectors - first)}, false, q, panel, space);
    }
  });
}

}  // namespace inlay::kernels::cpu
