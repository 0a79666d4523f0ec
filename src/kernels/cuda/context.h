// Which GPU a thread's CUDA calls go to.
//
// cudaSetDevice creates a context, so putting back a thread's default device would take memory on GPU 0, which the
// program may never use. We switch the driver's current context instead, which may be none at all.
#pragma once

#include <cuda_runtime.h>

namespace inlay::kernels::cuda {

// Throws if `status` is an error.
void check(cudaError_t status, const char* action);

// The driver's CUcontext.
using Context = void*;

// The context that all users of the CUDA runtime in this process share. It is created now, unless it exists.
Context primary_context(int index);

// That of a default stream is the current one.
Context context_of(cudaStream_t stream);

// Makes a context current, and puts the caller's back afterwards.
class InContext {
 public:
  explicit InContext(Context context) noexcept;
  InContext(const InContext&) = delete;
  InContext& operator=(const InContext&) = delete;
  ~InContext();

 private:
  Context context_;
  Context previous_ = nullptr;
};

// A private context, current for as long as it lives. It leaves nothing behind on the GPU.
class TrialContext {
 public:
  explicit TrialContext(int index);
  TrialContext(const TrialContext&) = delete;
  TrialContext& operator=(const TrialContext&) = delete;
  ~TrialContext();

 private:
  Context context_ = nullptr;
};

}  // namespace inlay::kernels::cuda
