// A batch of products, cut into blocks so that every thread has work.
#pragma once

#include <cstdint>

#include "kernels/cpu/parallel.h"
#include "kernels/loop.h"
#include "kernels/products.h"

namespace inlay::kernels::cpu {

// One matrix, as BLAS takes it.
struct Factor {
  explicit Factor(const View& view) : data(view.data), dtype(view.dtype), layout(as_matrix(view).value_or(Matrix{})) {}

  // In elements: from one row to the next, and from one column to the next.
  int64_t row_step() const { return layout.transposed ? 1 : layout.leading; }
  int64_t column_step() const { return layout.transposed ? layout.leading : 1; }

  Factor moved(int64_t offset, int64_t row, int64_t column) const {
    Factor other = *this;
    other.data += (offset + row * row_step() + column * column_step()) * element_size(dtype);
    return other;
  }
  Factor turned() const {
    Factor other = *this;
    other.layout.transposed = !layout.transposed;
    return other;
  }
  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data);
  }

  std::byte* data;
  DType dtype;
  Matrix layout;
};

// out[m, n] = a[m, k] times b[k, n].
struct Product {
  Product turned() const { return {out.turned(), b.turned(), a.turned(), n, m, k, accumulate}; }

  Factor out;
  Factor a;
  Factor b;
  int64_t m;
  int64_t n;
  int64_t k;
  bool accumulate;
};

class ProductBatch {
 public:
  // As ProductKernels::matmul takes them, but the dtypes may differ.
  ProductBatch(const View& out, const View& a, const View& b, bool accumulate);

  // The first product, whole; and the offsets of the result and the factors of each.
  const Product& first() const { return first_; }
  const Loop<3>& offsets() const { return offsets_; }

  int64_t blocks() const { return offsets_.count * down_ * across_; }
  Product block(int64_t index) const;
  int threads() const { return threads_for(blocks(), block_cost_); }
  // Calls body(begin, end) for each thread's share of the blocks.
  template <class Body>
  void share(const Body& body) const {
    parallel_for(blocks(), block_cost_, body);
  }

 private:
  void cut_each_into(int64_t count);

  Product first_;
  Loop<3> offsets_;
  int64_t height_;
  int64_t width_;
  int64_t down_ = 1;
  int64_t across_ = 1;
  int64_t block_cost_ = 0;
};

}  // namespace inlay::kernels::cpu
