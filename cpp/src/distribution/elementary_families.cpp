// The families whose tails and quantiles have closed forms.

#include <algorithm>

#include "distribution/log_gamma.hpp"
#include "distribution/scalar_family.hpp"
#include "distribution/special.hpp"

namespace bayesweave {
namespace {

using kernels::LogDensities;
using kernels::Variates;

constexpr Domain kEnd{kFinite.low / 2, kFinite.high / 2, "finite"};

double uniform_tail(const double* p, Tail tail, double x) {
  return std::clamp((tail == Tail::Lower ? x - p[0] : p[1] - x) / (p[1] - p[0]), 0.0, 1.0);
}

double uniform_quantile(const double* p, Tail tail, double chance) {
  return tail == Tail::Lower ? std::lerp(p[0], p[1], chance) : std::lerp(p[1], p[0], chance);
}

/// Of the exponential distribution of rate one.
double unit_log_tail(Tail tail, double x) { return tail == Tail::Upper ? -x : log_complement(-x); }
double unit_quantile(Tail tail, double log_chance) {
  return tail == Tail::Upper ? -log_chance : -log_complement(log_chance);
}

double laplace_log_tail(const double* p, Tail tail, double x) {
  const double outer = -std::abs(x - p[0]) / p[1] - std::numbers::ln2;
  return (x < p[0]) == (tail == Tail::Lower) ? outer : log_complement(outer);
}

// Far down, the lower tail is the power itself, which may underflow where its log does not.
constexpr double kLinearBelow = -40;

double weibull_tail(const double* p, Tail tail, double x) {
  const double power = std::pow(std::max(x, 0.0) / p[1], p[0]);
  return tail == Tail::Lower ? -std::expm1(-power) : std::exp(-power);
}

double weibull_log_tail(const double* p, Tail tail, double x) {
  const double power = std::pow(x / p[1], p[0]);
  if (tail == Tail::Lower && power < std::exp(kLinearBelow)) return p[0] * std::log(x / p[1]);
  return unit_log_tail(tail, power);
}

double weibull_quantile(const double* p, Tail tail, double log_chance) {
  if (tail == Tail::Lower && log_chance < kLinearBelow) return p[1] * std::exp(log_chance / p[0]);
  return p[1] * std::pow(unit_quantile(tail, log_chance), 1 / p[0]);
}

double weibull_mean(const double* p) { return p[1] * std::tgamma(1 + 1 / p[0]); }

double weibull_variance(const double* p) {
  const double mean = weibull_mean(p);
  return mean * mean * std::expm1(log_gamma(1 + 2 / p[0]) - 2 * log_gamma(1 + 1 / p[0]));
}

}  // namespace

// clang-format off
const ScalarFamily kUniformFamily{
    .family = Family::Uniform,
    .parameters = {{{"low", kEnd}, {"high", kEnd}}},
    .ends_with_bounds = true,
    .support = [](const double* p) { return Support{p[0], p[1]}; },
    .mean = [](const double* p) { return p[0] / 2 + p[1] / 2; },
    .variance = [](const double* p) { return (p[1] - p[0]) * (p[1] - p[0]) / 12; },
    .inner_log_tail = [](const double* p, Tail tail, double x) {
      return std::log(uniform_tail(p, tail, x));
    },
    .inner_quantile = [](const double* p, Tail tail, double log_chance) {
      return uniform_quantile(p, tail, std::exp(log_chance));
    },
    .log_density = kernel_density<&LogDensities::uniform>,
    .draw = kernel_draw<&Variates::uniform>,
    .tail = uniform_tail,
    .quantile = uniform_quantile,
    .density = [](const double* p, double x) { return (p[0] <= x && x <= p[1]) / (p[1] - p[0]); },
};

const ScalarFamily kExponentialFamily{
    .family = Family::Exponential,
    .parameters = {{{"the rate", kPositive}}},
    .support = half_line,
    .mean = [](const double* p) { return 1 / p[0]; },
    .variance = [](const double* p) { return 1 / p[0] / p[0]; },
    .inner_log_tail = [](const double* p, Tail tail, double x) {
      return unit_log_tail(tail, p[0] * x);
    },
    .inner_quantile = [](const double* p, Tail tail, double log_chance) {
      return unit_quantile(tail, log_chance) / p[0];
    },
    .log_density = kernel_density<&LogDensities::exponential>,
    .draw = kernel_draw<&Variates::exponential>,
};

const ScalarFamily kLaplaceFamily{
    .family = Family::Laplace,
    .parameters = {{{"loc", kFinite}, {"the scale", kPositive}}},
    .support = whole_line,
    .mean = [](const double* p) { return p[0]; },
    .variance = [](const double* p) { return 2 * p[1] * p[1]; },
    .inner_log_tail = laplace_log_tail,
    .inner_quantile = [](const double* p, Tail tail, double log_chance) {
      return p[0] + (tail == Tail::Lower ? p[1] : -p[1]) * (log_chance + std::numbers::ln2);
    },
    .log_density = kernel_density<&LogDensities::laplace>,
    .draw = kernel_draw<&Variates::laplace>,
};
// clang-format on

const ScalarFamily kWeibullFamily{
    .family = Family::Weibull,
    .parameters = {{{"the shape", kShape}, {"the scale", kPositive}}},
    .support = half_line,
    .mean = weibull_mean,
    .variance = weibull_variance,
    .inner_log_tail = weibull_log_tail,
    .inner_quantile = weibull_quantile,
    .log_density = kernel_density<&LogDensities::weibull>,
    .draw = kernel_draw<&Variates::weibull>,
    .tail = weibull_tail,
};

}  // namespace bayesweave
