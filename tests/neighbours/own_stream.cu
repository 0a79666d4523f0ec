// A kernel of the user's, on a stream that CUDA does not order with inlay's. own_stream_test.sh builds and runs it.
#include <inlay/all.h>

using namespace inlay;

namespace {

__global__ void add_index(float* x, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) x[i] += static_cast<float>(i % 7);
}

}  // namespace

int main() {
  if (!cuda_available()) {
    print("skipped: no GPU");
    return 77;
  }
  cudaStream_t stream = nullptr;
  if (cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) != cudaSuccess) return 1;

  // Long enough for either side to overtake the other, if it did not wait.
  constexpr int count = 1 << 24;
  constexpr int rounds = 10;
  const Tensor t = zeros({count}, {.device = "cuda"});
  for (int round = 0; round < rounds; ++round) {
    t *= 2;
    with_data_on<float>(stream, t, [&](float* x) { add_index<<<count / 256, 256, 0, stream>>>(x, count); });
  }
  const Tensor wanted = arange(count, {.device = "cuda"}) % 7 * ((1 << rounds) - 1);
  return equal(t, wanted.to(float32)) ? 0 : 1;
}
