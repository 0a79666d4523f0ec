// OpenBLAS, which is loaded at the first product that needs it and runs on one thread inside each of ours. A pool of
// its own would fight them for the cores.
//
// Each call borrows a large buffer from a table inside OpenBLAS. It crashes when more threads call it than that table
// was built for, and if it cannot map a buffer it tries again for ever. So buffers are mapped beforehand, where a lack
// of room can be an error, and no more threads go in at once than there are buffers.
#pragma once

#include <cblas.h>

#include <string>

namespace inlay::kernels::cpu {

struct BlasRoutines {
  decltype(&cblas_sgemm) sgemm;
  decltype(&cblas_dgemm) dgemm;
  decltype(&cblas_cgemm) cgemm;
  decltype(&cblas_zgemm) zgemm;
  decltype(&cblas_sgemv) sgemv;
  decltype(&cblas_dgemv) dgemv;
  decltype(&cblas_cgemv) cgemv;
  decltype(&cblas_zgemv) zgemv;
};

// Makes room for up to this many more threads to call at once. Throws if there is room for none.
void prepare_blas(int threads);

// One thread's right to call OpenBLAS, for which it may have to wait. prepare_blas comes first.
class BlasTurn {
 public:
  BlasTurn();
  BlasTurn(const BlasTurn&) = delete;
  BlasTurn& operator=(const BlasTurn&) = delete;
  ~BlasTurn();

  const BlasRoutines* operator->() const { return &routines_; }

 private:
  const BlasRoutines& routines_;
  int callers_thread_count_;
};

// A routine by its Fortran symbol, such as "sgetrf_". Call it only during a turn.
void* find_blas_routine(const std::string& name);

// The version and build options, or why it cannot be loaded.
std::string blas_description();

}  // namespace inlay::kernels::cpu
