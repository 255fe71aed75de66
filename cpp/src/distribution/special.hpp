#pragma once

// Scalar functions and numerical methods.

#include <cmath>
#include <functional>
#include <limits>
#include <numbers>
#include <span>
#include <vector>

#include "base/numbers.hpp"

namespace bayesweave {

/// Of the standard normal, with full relative accuracy in the lower tail.
inline double normal_cdf(double z) { return 0.5 * std::erfc(-z * (std::numbers::sqrt2 / 2)); }
inline double normal_pdf(double z) { return std::exp(-0.5 * (z * z + kLogTwoPi)); }
double normal_quantile(double chance);
/// P(low <= Z <= high), accurate in both tails.
inline double normal_between(double low, double high) {
  if (!(low < high)) return 0;
  return low > 0 ? normal_cdf(-low) - normal_cdf(-high) : normal_cdf(high) - normal_cdf(low);
}

/// Of a normal whose `sd` may be zero: P(X > x) if `upper`, else P(X <= x).
inline double normal_tail(double mean, double sd, bool upper, double x) {
  if (sd == 0) return (x < mean) == upper;
  return normal_cdf((upper ? mean - x : x - mean) / sd);
}

/// log(exp(a) + exp(b)).
inline double log_add(double a, double b) {
  if (a < b) std::swap(a, b);
  return std::isinf(a) || std::isinf(b) ? a : a + std::log1p(std::exp(b - a));
}

/// log(1 - exp(a)), for a <= 0.
inline double log_complement(double a) {
  if (a >= 0) return -kInfinity;
  return a > -std::numbers::ln2 ? std::log(-std::expm1(a)) : std::log1p(-std::exp(a));
}

/// These three hold at any depth in a tail. The hazard is the density over the upper tail.
double log_normal_cdf(double z);
double normal_hazard(double z);
double normal_quantile_of_log(double log_chance);

/// The double with as many others between it and `low` as between it and `high`; `low` if the two
/// are neighbours. Bisection by it ends within 64 steps from any bounds, infinite ones included.
double middle_double(double low, double high);

struct Integral {
  double value = 0;
  double error = 0;
  /// The integral of the absolute value.
  double magnitude = 0;
};

/// Adaptive Gauss-Kronrod quadrature over the pieces between sorted `breaks`, until the error is
/// below `tolerance` times the magnitude or 2,000 pieces are in use. `function` works in place.
Integral integrate(const std::function<void(std::span<double>)>& function,
                   std::span<const double> breaks, double tolerance);

}  // namespace bayesweave
