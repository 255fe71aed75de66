// The families whose tails are incomplete gamma and beta functions.

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"
#include "distribution/log_gamma.hpp"
#include "distribution/scalar_family.hpp"
#include "distribution/special.hpp"

namespace bayesweave {
namespace {

using kernels::LogDensities;
using kernels::Variates;
using Numbers4 = std::array<double, kMostParameters>;

/// b0 + a1 / (b1 + a2 / (b2 + ...)) by Lentz's method, where `terms(m)` gives am and bm.
template <class Terms>
double continued_fraction(double first, const Terms& terms) {
  double value = first, upper = first, lower = 0;
  for (int m = 1; m < 10'000'000; ++m) {
    const auto [a, b] = terms(static_cast<double>(m));
    lower = 1 / (b + a * lower);
    upper = b + a / upper;
    value *= upper * lower;
    if (!(std::abs(upper * lower - 1) > 2 * kEpsilon)) break;
  }
  return value;
}

/// Temme's expansion of the smaller tail, for a large shape and an x within 5% of it.
double log_gamma_tail_near_mean(double shape, double x) {
  const double excess = (x - shape) / shape;
  double series = 0;
  for (int power = 14; power >= 2; --power) series = 2.0 / power - excess * series;
  const double eta = excess * std::sqrt(series), z = std::abs(eta) * std::sqrt(shape);
  const double first =
      -1.0 / 3 + eta * (1.0 / 12 + eta * (-2.0 / 135 + eta * (1.0 / 864 + eta / 2835)));
  const double second = -1.0 / 540 + eta * (-1.0 / 288 + eta / 378);
  const double log_normal = log_normal_cdf(-z);
  const double correction = normal_hazard(z) * (first + second / shape) / std::sqrt(shape);
  return log_normal + std::log1p(x < shape ? -correction : correction);
}

/// Below this shape nearly all the probability is near zero, and the upper tail is lost unless the
/// log of the lower one is summed from terms that are each as small as the shape.
constexpr double kSmallShape = 1e-4;

/// log Gamma(x + step) - log Gamma(x), for a step below kSmallShape.
double log_gamma_change(double x, double step) {
  double total = 0;
  while (x < 30) total -= std::log1p(step / std::exchange(x, x + 1));
  const double middle = x + step / 2, inverse = 1 / (middle * middle);
  const double digamma = std::log(middle) - 0.5 / middle -
                         inverse * (1.0 / 12 - inverse * (1.0 / 120 - inverse / 252));
  return total + step * digamma;
}

/// The log of x^a / Gamma(1 + a) times 1 + a sum(t_n / (a + n)), where t_n = t_(n-1) ratio(n).
template <class Ratio>
double log_tail_of_small_shape(double a, double x, const Ratio& ratio) {
  double sum = 0, term = 1;
  for (int n = 1; std::abs(term) > kEpsilon / 32; ++n) sum += (term *= ratio(n)) / (a + n);
  return a * std::log(x) - log_gamma_change(1, a) + std::log1p(a * sum);
}

/// Of the gamma distribution of rate one.
double log_gamma_tail(double shape, Tail tail, double x) {
  if (x == 0 || x == kInfinity) return (x == 0) == (tail == Tail::Lower) ? -kInfinity : 0;
  if (shape < kSmallShape && x < shape + 1) {
    const double lower = log_tail_of_small_shape(shape, x, [&](int n) { return -x / n; });
    return tail == Tail::Lower ? lower : log_complement(lower);
  }
  const bool is_central = shape > 1e4 && std::abs(x - shape) < 0.05 * shape;
  const Tail direct = x < (is_central ? shape : shape + 1) ? Tail::Lower : Tail::Upper;
  double result = 0;
  if (is_central) {
    result = log_gamma_tail_near_mean(shape, x);
  } else if (direct == Tail::Lower) {
    double sum = 1, term = 1;
    for (int n = 1; term > kEpsilon / 32 * sum; ++n) sum += term *= x / (shape + n);
    result = std::log(sum);
  } else {
    result = std::log(shape / continued_fraction(x + 1 - shape, [&](double m) {
                        return std::pair(m * (shape - m), x + 1 - shape + 2 * m);
                      }));
  }
  if (!is_central) result += log_density_at(kGammaFamily, Numbers4{shape + 1, 1}.data(), x);
  return tail == direct ? result : log_complement(result);
}

/// Of the beta distribution at x, by DiDonato and Morris's (1992) fraction. `y` is 1 - x.
double log_beta_tail(double a, double b, Tail tail, double x, double y) {
  if (x * (b + 1) > y * (a + 1)) {
    std::swap(a, b);
    std::swap(x, y);
    tail = opposite(tail);
  }
  if (x == 0) return tail == Tail::Lower ? -kInfinity : 0;
  if (a < kSmallShape) {
    const double lower = log_gamma_change(b, a) +
                         log_tail_of_small_shape(a, x, [&](int n) { return (n - b) * x / n; });
    return tail == Tail::Lower ? lower : log_complement(lower);
  }
  const double gap = a * y - b * x + 1;
  const double fraction = continued_fraction(a * gap / (a + 1), [&](double m) {
    const double shared = m * (b - m) * x / (a + (2 * m - 1));
    return std::pair(shared * x * (a + (m - 1)) * (a + b + (m - 1)) / (a + (2 * m - 1)),
                     m + shared + (a + m) * (gap + m * (1 + y)) / (a + 2 * m + 1));
  });
  const Numbers4 shapes{x < y ? a : b, x < y ? b : a};
  const double result = log_density_at(kBetaFamily, shapes.data(), std::min(x, y)) +
                        std::log(x * y) - std::log(fraction);
  return tail == Tail::Lower ? result : log_complement(result);
}

double normal_score(Tail tail, double log_chance) {
  return (tail == Tail::Lower ? 1 : -1) * normal_quantile_of_log(log_chance);
}

// The guess is Wilson and Hilferty's or, near zero, from the first term of the series.
double gamma_quantile(const double* p, Tail tail, double log_chance) {
  const double shape = p[0];
  const double root = 1 - 1 / (9 * shape) + normal_score(tail, log_chance) / (3 * std::sqrt(shape));
  const double log_lower = tail == Tail::Lower ? log_chance : log_complement(log_chance);
  const double guess = root > 0.4 ? shape * root * root * root
                                  : std::exp((log_lower + log_gamma(shape + 1)) / shape);
  const auto by_log = [](double x, double step) { return x * std::exp(step / x); };
  const auto by_sum = [](double x, double step) { return x + step; };
  return solve_quantile(kGammaFamily, Numbers4{shape, 1}.data(), tail, log_chance, guess,
                        tail == Tail::Upper && guess > 0.1 ? +by_sum : +by_log) /
         p[1];
}

/// Adds `shift` to the logit of x.
double shift_odds(double x, double shift) { return x / (x + (1 - x) * std::exp(-shift)); }

double beta_quantile(const double* p, Tail tail, double log_chance) {
  const double shift = normal_score(tail, log_chance) * std::sqrt(1 / p[0] + 1 / p[1]);
  return solve_quantile(kBetaFamily, p, tail, log_chance, shift_odds(p[0] / (p[0] + p[1]), shift),
                        [](double x, double step) { return shift_odds(x, step / (x * (1 - x))); });
}

double student_t_log_tail(const double* p, Tail tail, double x) {
  const double df = p[0], t = std::abs(x - p[1]) / p[2];
  const double outer =
      t > 1e100 ? log_density_at(kStudentTFamily, Numbers4{df, 0, 1}.data(), t) +
                      std::log(std::min(t, kFinite.high)) - std::log(df)
                : log_beta_tail(df / 2, 0.5, Tail::Lower, df / (df + t * t), t * t / (df + t * t)) -
                      std::numbers::ln2;
  return (x < p[1]) == (tail == Tail::Lower) ? outer : log_complement(outer);
}

double student_t_quantile(const double* p, Tail tail, double log_chance) {
  const double z = normal_score(tail, log_chance);
  // Fisher's expansion, whose later terms help only while they shrink.
  const double square = z * z, inverse = 1 / p[0];
  const double second = ((5 * square + 16) * square + 3) / 96;
  const double third = (((3 * square + 19) * square + 17) * square - 15) / 384;
  const double fourth =
      ((((79 * square + 776) * square + 1482) * square - 1920) * square - 945) / 92160;
  const double later = square + 1 < 2 * p[0] ? second + inverse * (third + inverse * fourth) : 0;
  const double guess = z * (1 + inverse * ((square + 1) / 4 + inverse * later));
  const auto advance = [](double x, double step) {
    return std::sinh(std::asinh(x) + step / std::hypot(1.0, x));
  };
  return p[1] + p[2] * solve_quantile(kStudentTFamily, Numbers4{p[0], 0, 1}.data(), tail,
                                      log_chance, guess, advance);
}

double student_t_mean(const double* p) {
  if (p[0] <= 1)
    throw ModelError(concat("a StudentT with df = ", p[0], " has no mean or variance"));
  return p[1];
}

double student_t_variance(const double* p) {
  student_t_mean(p);
  return p[0] > 2 ? p[2] * p[2] * p[0] / (p[0] - 2) : kInfinity;
}

}  // namespace

// clang-format off
const ScalarFamily kGammaFamily{
    .family = Family::Gamma,
    .parameters = {{{"the shape", kShape}, {"the rate", kPositive}}},
    .support = half_line,
    .mean = [](const double* p) { return p[0] / p[1]; },
    .variance = [](const double* p) { return p[0] / p[1] / p[1]; },
    .inner_log_tail = [](const double* p, Tail tail, double x) {
      return log_gamma_tail(p[0], tail, p[1] * x);
    },
    .inner_quantile = gamma_quantile,
    .log_density = kernel_density<&LogDensities::gamma>,
    .draw = kernel_draw<&Variates::gamma>,
};

const ScalarFamily kPoissonFamily{
    .family = Family::Poisson,
    .parameters = {{{"the rate", {0, kernels::kLargestCount, "from 0 to 1e15"}}}},
    .support = [](const double* p) { return Support{0, p[0] > 0 ? kInfinity : 0}; },
    .mean = [](const double* p) { return p[0]; },
    .variance = [](const double* p) { return p[0]; },
    .inner_log_tail = [](const double* p, Tail tail, double count) {
      return log_gamma_tail(count + 1, opposite(tail), p[0]);
    },
    .log_density = kernel_density<&LogDensities::poisson>,
    .draw = kernel_draw<&Variates::poisson>,
};

const ScalarFamily kBetaFamily{
    .family = Family::Beta,
    .parameters = {{{"a", kShape}, {"b", kShape}}},
    .support = [](const double*) { return Support{0, 1}; },
    .mean = [](const double* p) { return p[0] / (p[0] + p[1]); },
    .variance = [](const double* p) {
      const double total = p[0] + p[1];
      return p[0] / total * (p[1] / total) / (total + 1);
    },
    .inner_log_tail = [](const double* p, Tail tail, double x) {
      return log_beta_tail(p[0], p[1], tail, x, 1 - x);
    },
    .inner_quantile = beta_quantile,
    .log_density = kernel_density<&LogDensities::beta>,
    .draw = kernel_draw<&Variates::beta>,
};

const ScalarFamily kStudentTFamily{
    .family = Family::StudentT,
    .parameters = {{{"df", kShape}, {"loc", kFinite}, {"the scale", kPositive}}},
    .support = whole_line,
    .mean = student_t_mean,
    .variance = student_t_variance,
    .inner_log_tail = student_t_log_tail,
    .inner_quantile = student_t_quantile,
    .log_density = kernel_density<&LogDensities::student_t>,
    .draw = kernel_draw<&Variates::student_t>,
};

const ScalarFamily kBinomialFamily{
    .family = Family::Binomial,
    .parameters = {{{"n", {0, kernels::kLargestCount, "a whole number from 0 to 1e15", true}},
                    {"p", {0, 1, "from 0 to 1"}}}},
    .support = [](const double* p) { return Support{p[1] < 1 ? 0 : p[0], p[1] > 0 ? p[0] : 0}; },
    .mean = [](const double* p) { return p[0] * p[1]; },
    .variance = [](const double* p) { return p[0] * p[1] * (1 - p[1]); },
    .inner_log_tail = [](const double* p, Tail tail, double count) {
      return log_beta_tail(count + 1, p[0] - count, opposite(tail), p[1], 1 - p[1]);
    },
    .log_density = kernel_density<&LogDensities::binomial>,
    .draw = kernel_draw<&Variates::binomial>,
};
// clang-format on

}  // namespace bayesweave
