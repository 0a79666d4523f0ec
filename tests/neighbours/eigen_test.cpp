// Eigen's matrices as tensors, and the other way round.
#include <Eigen/Core>

#include "testing.h"

using namespace inlay;
using namespace testing;

namespace {

// Any matrix, map or block. One that is const gives a read-only tensor.
template <class Matrix>
Tensor tensor_on(Matrix&& m) {
  return from_blob(m.data(), {m.rows(), m.cols()}, {.strides = {m.rowStride(), m.colStride()}});
}

}  // namespace

TEST_CASE("Eigen: a column-major matrix and a block of it are tensors") {
  Eigen::MatrixXd m(3, 4);
  m << 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11;
  CHECK_VALUES(tensor_on(m)[1], {4, 5, 6, 7});
  const Tensor block = tensor_on(m.block(1, 1, 2, 2));
  block[block > 5] = tensor({-1.0, -2.0, -3.0});
  CHECK((m(1, 1) == 5 && m(1, 2) == -1 && m(2, 1) == -2 && m(2, 2) == -3 && m.sum() == 35));
  CHECK_VALUES(tensor_on(m.row(2)), {8, -2, -3, 11});
  CHECK_ERROR(tensor_on(std::as_const(m)).zero_(), "read-only");
}

TEST_CASE("Eigen: a strided view of a tensor is a map") {
  const Tensor t = arange(12, {.dtype = float64}).reshape({3, 4});
  const Tensor view = t[{"1:", "::2"}];
  using Strides = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;
  view.with_data<double>([&](double* elements) {
    Eigen::Map<Eigen::MatrixXd, 0, Strides> m(elements, 2, 2, Strides(view.strides()[1], view.strides()[0]));
    CHECK((m(0, 1) == 6 && m(1, 0) == 8));
    m.col(1).setZero();
  });
  CHECK_VALUES(t[{":", 2}], {2, 0, 0});
}
