// The constants behind math-inl.h. Polynomials list their coefficients from the constant term up.
#pragma once

#include <array>
#include <cstddef>
#include <limits>
#include <type_traits>

namespace inlay::kernels::cpu {

constexpr double factorial(int n) { return n < 2 ? 1 : n * factorial(n - 1); }
constexpr double alternating(int k) { return k % 2 == 0 ? 1 : -1; }

template <size_t N, class Term>
constexpr std::array<double, N> series_of(Term term) {
  std::array<double, N> coefficients{};
  for (size_t k = 0; k < N; ++k) coefficients[k] = term(static_cast<int>(k));
  return coefficients;
}

template <class T>
struct Series {
  static constexpr bool single = std::is_same_v<T, float>;
  static constexpr int digits = std::numeric_limits<T>::digits - 1;
  static constexpr int bias = std::numeric_limits<T>::max_exponent - 1;
  static constexpr double unit = single ? 0x1p23 : 0x1p52;  // from here to twice this, a T counts in ones
  static constexpr double rounder = 1.5 * unit;             // so adding this rounds to an integer

  // The high part is short enough for its product with any exponent to be exact.
  static constexpr double ln2_high = single ? 0x1.62ep-1 : 0x1.62e42feep-1;
  static constexpr double ln2_low = single ? 3.1946184945309415e-05 : 1.9082149292705877e-10;
  // Just beyond where exp becomes 0 and infinity.
  static constexpr double exp_lowest = single ? -104 : -746;
  static constexpr double exp_highest = single ? 89 : 710;

  // Up to huge_angle, three parts of pi / 2 leave a remainder that is right to the last digit.
  static constexpr double huge_angle = single ? 0x1p17 : 0x1p30;
  static constexpr std::array<double, 3> half_pi =
      single ? std::array{0x1.921fb6p+0, -0x1.777a5cp-25, -0x1.ee59dap-50}
             : std::array{0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110};

  // Taylor series, each cut where the next term is below a quarter of a unit in the last place.
  // (exp(r) - 1 - r) / r^2 in r, up to log(2) / 2:
  static constexpr auto exp = series_of<(single ? 6 : 12)>([](int k) { return 1 / factorial(k + 2); });
  // (2 atanh(s) - 2s) / s^3 in s^2, up to s = 0.172:
  static constexpr auto log = series_of<(single ? 4 : 10)>([](int k) { return 2.0 / (2 * k + 3); });
  // (sin(r) - r) / r^3 and (cos(r) - 1) / r^2 in r^2, up to r = pi / 4:
  static constexpr auto sin = series_of<(single ? 4 : 8)>([](int k) { return -alternating(k) / factorial(2 * k + 3); });
  static constexpr auto cos = series_of<(single ? 5 : 8)>([](int k) { return -alternating(k) / factorial(2 * k + 2); });
  // erf(x) / x - 1 in x^2, up to x = 0.75:
  static constexpr auto erf = series_of<(single ? 8 : 15)>([](int k) {
    return k == 0 ? 0.12837916709551257 : 1.1283791670955126 * alternating(k) / (factorial(k) * (2 * k + 1));
  });

  // A Chebyshev fit of (x + pivot) * exp(x^2 / 2) * erfc(x / sqrt(2)) / 2 in (x - pivot) / (x + pivot), for x from 0 to
  // tail_end, where the normal distribution's tail has underflowed.
  static constexpr double tail_pivot = single ? 3 : 4;
  static constexpr double tail_end = single ? 15 : 39;
  static constexpr auto tail = [] {
    if constexpr (single) {
      return std::array{0.729083682,   -0.509332185,  0.230018268,     -0.0472577911,   -0.0104676931,
                        0.00693425988, 0.00103301111, -0.000935871743, -0.000219139892, 3.97312982e-05};
    } else {
      return std::array{
          0.7552851304157515,     -0.6078966419718917,     0.38713740074221886,     -0.18652185795969417,
          0.06039657489069947,    -0.007540188965593059,   -0.0034796923622425332,  0.0016308184418903596,
          0.00013334425401904912, -0.0002310948183193762,  -1.9078665316613576e-06, 3.5144181157760973e-05,
          7.150055959216099e-07,  -5.918892731763236e-06,  -6.25132104047868e-07,   1.0198048518135172e-06,
          2.6368248576407624e-07, -1.5426320536771075e-07, -7.63808205349045e-08,   1.457859334703646e-08,
          1.392402399350171e-08,  7.26954547902669e-11,    -9.653425420228504e-10};
    }
  }();
};

// Chebyshev fits of erfinv(x) / x. With w = -log(1 - x^2), the middle is in w less its centre, up to its end. The tails
// are in the root of w less their centres; only a double comes so near to 1 that w passes 16.
template <size_t N>
struct Fit {
  double centre;
  double end;
  std::array<double, N> coefficients;
};
template <class T>
struct ErfinvFits;
template <>
struct ErfinvFits<float> {
  static constexpr Fit<10> middle = {
      2.5,
      5,
      {1.50140936, 0.246640279, -0.00417739288, -0.00125272639, 0.000218349386, -4.97241969e-06, -3.46398527e-06,
       4.68131348e-07, 2.33359672e-08, -8.93192597e-09}};
  static constexpr Fit<10> tail = {3,
                                   16,
                                   {2.8329768, 1.00167505, 0.00944569745, -0.00763886613, 0.00568311856, -0.00358918537,
                                    0.00149596777, -7.34078972e-05, -0.00031884785, 0.000127476385}};
};
template <>
struct ErfinvFits<double> {
  static constexpr Fit<24> middle = {
      3.125, 6.25, {1.6536545626831027,      0.2401581824255883,      -0.00603367087142785,    -0.000740702534154477,
                    0.00018673420802464837,  -1.3882523394405316e-05, -1.3654691850603575e-06, 4.234788173782339e-07,
                    -2.9070382262927266e-08, -4.11266082002324e-09,   1.0512181539804126e-09,  -5.414287198084716e-11,
                    -1.2976885526532075e-11, 2.6304834740560442e-12,  -8.118399443074353e-14,  -4.001237735091896e-14,
                    6.596407712420834e-15,   -4.0282154327661744e-17, -1.3016928016796445e-16, 1.557432024623325e-17,
                    1.150022252066253e-18,   -3.4996044354754177e-19, -1.113483769832702e-21,  3.240704459379902e-21}};
  static constexpr Fit<20> tail = {
      3.25, 16, {3.0838856104922208,     1.0052589676941652,     0.00537091455357168,    -0.003751208508215561,
                 0.0024914420969817607,  -0.0016882755357337071, 0.0009532893637435638,  -0.00035503780975963814,
                 2.4031257015092525e-05, 6.828708654753377e-05,  -4.731898412011245e-05, 1.2465167157087251e-05,
                 2.9257291901789823e-06, -3.986084395214756e-06, 1.4987130784186127e-06, -2.7004219280868947e-08,
                 -2.713451105439456e-07, 1.3104351499972014e-07, 6.969241977629694e-10,  -1.5102695423335065e-08}};
  static constexpr Fit<19> far_tail = {
      5,
      36.1,
      {4.849906401408584, 1.0103004648645453, -0.0001387193183793902, -0.00021503011982656274, 7.599527807604776e-05,
       -1.9681770719043677e-05, 4.526052743790951e-06, -9.9302927406069e-07, 2.290516780486715e-07,
       -6.755650411430056e-08, 2.9021987809100164e-08, -1.525464535688987e-08, 7.815701028842222e-09,
       -3.471592786518304e-09, 1.3217356090705064e-09, -4.3752073162016196e-10, 6.646144734325846e-11,
       4.2883063927487056e-11, -1.968931701962243e-11}};
};

}  // namespace inlay::kernels::cpu
