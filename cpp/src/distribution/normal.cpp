// The normal family and its relatives.

#include <algorithm>
#include <optional>

#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"
#include "bayesweave/distribution/families.hpp"
#include "distribution/special.hpp"
#include "distribution/truncation.hpp"

namespace bayesweave {
namespace {

using kernels::LogDensities;
using kernels::Variates;

constexpr Domain kBound{-kInfinity, kInfinity, "a number"};

double log_tail(const double* p, Tail tail, double x) {
  return log_normal_cdf((tail == Tail::Lower ? x - p[0] : p[0] - x) / p[1]);
}

double from_score(const double* p, Tail tail, double z) {
  return p[1] == 0 ? p[0] : p[0] + (tail == Tail::Lower ? p[1] : -p[1]) * z;
}

double quantile_of_log(const double* p, Tail tail, double log_chance) {
  return from_score(p, tail, normal_quantile_of_log(log_chance));
}

double log_normal_mean(const double* p) { return std::exp(p[0] + p[1] * p[1] / 2); }

Portion whole_portion(const double* p) { return {kNormalFamily, p, p[2], p[3]}; }
Truncation truncation(const Column* p) { return {kNormalFamily, p, p[2], p[3]}; }

/// An interval so many standard deviations from the mean that differences of the normal's log tails
/// would lose their digits. It works in `t`, the standard deviations past the nearer end.
struct FarInterval {
  static std::optional<FarInterval> of(const double* p) {
    const bool is_above = p[0] < p[2];
    const double end = is_above ? p[2] : p[3], unit = is_above ? p[1] : -p[1];
    if (std::max(p[2] - p[0], p[0] - p[3]) < 3e3 * p[1]) return std::nullopt;
    const double score = (end - p[0]) / unit;
    if (!(score > 0 && score < kInfinity)) return std::nullopt;
    return FarInterval{end, unit, score, (p[3] - p[2]) / p[1]};
  }

  static std::optional<FarInterval> of(const Column* p, std::size_t lane) {
    return of(std::array{p[0][lane], p[1][lane], p[2][lane], p[3][lane]}.data());
  }

  /// The log of the normal's tail at `t`, over that at the end.
  double log_beyond(double t) const { return -t * (score + t / 2) - std::log1p(t / score); }
  double log_mass() const { return log_complement(log_beyond(length)); }
  bool is_outer(Tail tail) const { return (tail == Tail::Upper) == (unit > 0); }

  double log_tail(Tail tail, double x) const {
    const double beyond = log_beyond((x - end) / unit);
    if (!is_outer(tail)) return log_complement(beyond) - log_mass();
    return beyond > -kInfinity ? beyond + log_complement(log_beyond(length) - beyond) - log_mass()
                               : beyond;
  }

  double log_density(double x) const {
    const double t = (x - end) / unit;
    return std::log(score + 1 / score) - std::log(std::abs(unit)) - t * (score + t / 2) -
           log_mass();
  }

  double quantile(Tail tail, double log_chance) const {
    const double part = log_chance + log_mass();
    const double wanted = is_outer(tail) ? log_add(log_beyond(length), part) : log_complement(part);
    double t = 0;
    for (int step = 0; step < 4; ++step) t += (log_beyond(t) - wanted) / (score + t);
    return end + unit * t;
  }

  double end, unit, score, length;
};

double truncated_log_tail(const double* p, Tail tail, double x) {
  if (const auto far = FarInterval::of(p)) return far->log_tail(tail, x);
  const Portion part(kNormalFamily, p, tail == Tail::Lower ? p[2] : x,
                     tail == Tail::Lower ? x : p[3]);
  return part.log_mass() - whole_portion(p).log_mass();
}

void truncated_log_density(const Column* p, Column x, std::size_t size, double* out) {
  std::vector<double> log_masses(size);
  truncation(p).log_masses(size, log_masses.data());
  kNormalFamily.log_density(p, x, size, out);
  for (std::size_t lane = 0; lane < size; ++lane) {
    const bool is_inside = p[2][lane] <= x[lane] && x[lane] <= p[3][lane];
    out[lane] = is_inside ? out[lane] - log_masses[lane] : -kInfinity;
    if (!is_inside || log_masses[lane] > -1e6) continue;
    if (const auto far = FarInterval::of(p, lane)) out[lane] = far->log_density(x[lane]);
  }
}

void draw_truncated(const Column* p, kernels::Stream& stream, std::size_t size, double* out) {
  truncation(p).draw(stream, size, out, nullptr);
  const bool varies = std::ranges::any_of(std::span(p, 4), &Column::stride);
  std::vector<double> chances;
  for (std::size_t lane = 0; lane < size; ++lane) {
    const auto far = FarInterval::of(p, lane);
    if (!far && !varies) return;
    if (!far) continue;
    if (chances.empty()) {
      chances.resize(size);
      kernels::active<kernels::Random>().uniform(stream, size, chances.data());
    }
    const Tail outer = far->unit > 0 ? Tail::Upper : Tail::Lower;
    out[lane] = std::clamp(far->quantile(outer, std::log(chances[lane])), p[2][lane], p[3][lane]);
  }
}

/// By quadrature about the mode, since the closed forms cancel in a tail or a narrow interval.
std::pair<double, double> truncated_moments(const double* p) {
  const double mode = std::clamp(p[0], p[2], p[3]), score = (mode - p[0]) / p[1];
  const double reach = std::min(10.0, 50 / std::abs(score));
  const std::array breaks{std::max((p[2] - mode) / p[1], -reach), 0.0,
                          std::min((p[3] - mode) / p[1], reach)};
  const auto integral = [&](double centre, int power) {
    const auto integrand = [&](std::span<double> points) {
      for (double& t : points) t = std::pow(t - centre, power) * std::exp(-t * (score + t / 2));
    };
    return integrate(integrand, breaks, 1e-13).value;
  };
  const double mass = integral(0, 0), offset = integral(0, 1) / mass;
  return {mode + p[1] * offset, p[1] * p[1] * integral(offset, 2) / mass};
}

double spread(const Expression& expression, const char* what) {
  const auto value = expression.constant();
  if (!value) throw ModelError(concat("Normal: the ", what, " must be a number"));
  if (!(*value >= 0)) {
    throw ModelError(concat("Normal: the ", what, " must be zero or more, not ", *value));
  }
  return *value;
}

}  // namespace

// clang-format off
const ScalarFamily kNormalFamily{
    .family = Family::Normal,
    .parameters = {{{"the mean", kFinite},
                    {"the standard deviation", {0, kFinite.high, "finite and not negative"}}}},
    .support = [](const double* p) { return p[1] > 0 ? whole_line(p) : Support{p[0], p[0]}; },
    .mean = [](const double* p) { return p[0]; },
    .variance = [](const double* p) { return p[1] * p[1]; },
    .inner_log_tail = log_tail,
    .inner_quantile = quantile_of_log,
    .log_density = kernel_density<&LogDensities::normal>,
    .draw = kernel_draw<&Variates::normal>,
    .tail = [](const double* p, Tail tail, double x) {
      return normal_tail(p[0], p[1], tail == Tail::Upper, x);
    },
    .quantile = [](const double* p, Tail tail, double chance) {
      return from_score(p, tail, normal_quantile(chance));
    },
};

const ScalarFamily kLogNormalFamily{
    .family = Family::LogNormal,
    .parameters = {{{"mu", kFinite}, {"sigma", kPositive}}},
    .support = half_line,
    .mean = log_normal_mean,
    .variance = [](const double* p) {
      return std::exp(2 * (p[0] + p[1] * p[1])) * -std::expm1(-p[1] * p[1]);
    },
    .inner_log_tail = [](const double* p, Tail tail, double x) {
      return log_tail(p, tail, std::log(x));
    },
    .inner_quantile = [](const double* p, Tail tail, double log_chance) {
      return std::exp(quantile_of_log(p, tail, log_chance));
    },
    .log_density = kernel_density<&LogDensities::log_normal>,
    .draw = kernel_draw<&Variates::log_normal>,
};

const ScalarFamily kTruncatedNormalFamily{
    .family = Family::TruncatedNormal,
    .parameters = {{{"the mean", kFinite}, {"the standard deviation", kPositive},
                    {"low", kBound}, {"high", kBound}}},
    .ends_with_bounds = true,
    .support = [](const double* p) { return Support{p[2], p[3]}; },
    .mean = [](const double* p) { return truncated_moments(p).first; },
    .variance = [](const double* p) { return truncated_moments(p).second; },
    .inner_log_tail = truncated_log_tail,
    .inner_quantile = [](const double* p, Tail tail, double log_chance) {
      const auto far = FarInterval::of(p);
      return far ? far->quantile(tail, log_chance) : whole_portion(p).quantile(tail, log_chance);
    },
    .log_density = truncated_log_density,
    .draw = draw_truncated,
};
// clang-format on

Normal::Normal(double mean, double sd, double variance)
    : Parametric(Family::Normal, {mean, sd}), variance_(variance) {}

Normal::Normal(double mean, const Sd& sd)
    : Parametric(Family::Normal, {mean, spread(sd.value, "standard deviation")}),
      variance_(Parametric::variance()) {}

Normal::Normal(double mean, const Var& variance)
    : Normal(mean, std::sqrt(spread(variance.value, "variance")),
             spread(variance.value, "variance")) {}

// From the peak of the density, as the variance may be out of range where the sd is not.
double Normal::entropy() const { return 0.5 - log_pdf(mean()); }

}  // namespace bayesweave
