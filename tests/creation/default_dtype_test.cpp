#include "default_dtype.h"

#include <inlay/layers.h>

using namespace inlay;
using namespace testing;

TEST_CASE("set_default_dtype: all that would be float32 by default follows it") {
  const Tensor single = ones({2}), whole = tensor({1, 2});
  {
    const InFloat64 by_default;
    CHECK(get_default_dtype() == float64);
    for (const Tensor& t : {empty({1}),
                            zeros({1}),
                            ones({1}),
                            full({1}, 0.1),
                            eye(1),
                            rand({1}),
                            randn({1}),
                            tensor(0.1),
                            arange(0.5),
                            linspace(0, 1, 2),
                            fft::fftfreq(2),
                            hann_window(2),
                            whole / 3,
                            whole * 0.1,
                            sqrt(whole),
                            where(whole > 1, 0.1, 0),
                            trapezoid(whole),
                            nn::Linear(1, 1).weight,
                            nn::BatchNorm(1).running_var,
                            nn::GRU(1, 1).weights[0].bias_hh})
      CHECK(t.dtype() == float64);
    CHECK(tensor(std::complex(0.1, 0.2)).dtype() == complex128);
    CHECK(fft::fft(whole).dtype() == complex128);
    CHECK_VALUES(whole * 0.1, {0.1, 0.2});

    CHECK((single * 0.1).dtype() == float32);
    CHECK((single * std::complex(0., 1.)).dtype() == complex64);
    CHECK(tensor(std::vector{1.0F}).dtype() == float32);
    CHECK(arange(2).dtype() == int64);
    CHECK(to_string(ones({1})) == "tensor([1.])");
    CHECK(to_string(single) == "tensor([1., 1.], dtype=float32)");
  }
  CHECK_ERROR(set_default_dtype(int64), "set_default_dtype", "float64", "int64");
  CHECK(zeros({1}).dtype() == float32);
}
