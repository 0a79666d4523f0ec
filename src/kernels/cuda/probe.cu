#include "kernels/cuda/probe.h"

#include <string>

#include "inlay/error.h"
#include "kernels/cuda/memory.h"

namespace inlay::kernels::cuda {
namespace {

__global__ void do_nothing() {}

}  // namespace

void run_probe() {
  cudaLaunchConfig_t config = {};
  config.gridDim = 1;
  config.blockDim = 32;
  config.stream = stream();
  cudaError_t status = cudaLaunchKernelEx(&config, do_nothing);
  if (status == cudaSuccess) status = cudaStreamSynchronize(stream());
  if (status == cudaErrorNoKernelImageForDevice || status == cudaErrorUnsupportedPtxVersion) {
    cudaGetLastError();
    throw Error(std::string("the CUDA module has no code that this GPU and driver can run (") +
                cudaGetErrorString(status) + "); build inlay on this machine, or update the driver");
  }
  check(status, "run a kernel");
}

}  // namespace inlay::kernels::cuda
