// linspace gives every point that its dtype can hold exactly.
#include "testing.h"

using namespace inlay;
using namespace testing;

TEST_CASE("linspace hits its exact points") {
  CHECK_VALUES(linspace(-0.5, 0.5, 11, on())[5], {0});
  CHECK_VALUES(linspace(-1e308, 1e308, 3, on(float64)), {-1e308, 0, 1e308});
  for (int64_t steps = 1; steps < 60; ++steps) {
    for (const int64_t stop : {7, 30, -49}) {
      CAPTURE(steps, stop);
      const Values whole = values(linspace(0, static_cast<double>(stop), steps + 1, on(int64)));
      const Values real = values(linspace(0, static_cast<double>(stop), steps + 1, on(float64)));
      Values truncated;
      Values nearest;
      for (int64_t i = 0; i <= steps; ++i) {
        const int64_t quotient = stop * i / steps;
        truncated.push_back(static_cast<double>(quotient));
        nearest.push_back(static_cast<double>(stop * i) / static_cast<double>(steps));
      }
      CHECK(whole == truncated);
      CHECK(real == nearest);
    }
  }
}
