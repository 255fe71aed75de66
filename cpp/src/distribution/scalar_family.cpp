#include "distribution/scalar_family.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "distribution/parameters.hpp"
#include "distribution/special.hpp"

namespace bayesweave {
namespace {

/// Strides away from a normal approximation until the tail is passed, then bisects.
double count_quantile(const ScalarFamily& family, const double* p, Tail tail, double log_chance) {
  // A chance that is the tail at some count, to rounding, gives that count.
  const double slack = kEpsilon - 1e-13 * log_chance;
  const auto reaches = [&](double count) {
    const double excess = family.log_tail(p, tail, count) - log_chance;
    return (tail == Tail::Lower ? excess : -excess) >= -slack;
  };
  const Support support = family.support(p);
  const double z = normal_quantile_of_log(log_chance) * (tail == Tail::Lower ? 1 : -1);
  double count = std::round(family.mean(p) + z * std::sqrt(family.variance(p)));
  double low = support.low - 1, high = std::min(support.high, 0x1p53);
  count = std::clamp(count, support.low, high - 1);
  for (double stride = 1; high - low > 1; stride *= 2) {
    if (!(low < count && count < high)) count = std::floor(low / 2 + high / 2);
    const bool is_enough = reaches(count);
    (is_enough ? high : low) = count;
    count += is_enough ? -stride : stride;
  }
  return high;
}

}  // namespace

const ScalarFamily& scalar_family(Family family) {
  for (const ScalarFamily* each :
       {&kNormalFamily, &kLogNormalFamily, &kTruncatedNormalFamily, &kUniformFamily,
        &kExponentialFamily, &kLaplaceFamily, &kWeibullFamily, &kGammaFamily, &kPoissonFamily,
        &kBetaFamily, &kStudentTFamily, &kBinomialFamily}) {
    if (each->family == (family == Family::PointMass ? Family::Normal : family)) return *each;
  }
  throw ModelError(concat(family_name(family), " is not a family of scalars"));
}

std::size_t ScalarFamily::parameter_count() const {
  return std::ranges::find(parameters, nullptr, &Parameter::name) - parameters.begin();
}

void ScalarFamily::check(const Column* columns, std::size_t size) const {
  const std::size_t count = parameter_count();
  for (std::size_t at = 0; at < count; ++at) {
    if (columns[at].values == nullptr) continue;
    const auto& [name, domain] = parameters[at];
    const std::span values(columns[at].values, columns[at].stride == 0 ? 1 : size);
    check_range(name, values, domain.low, domain.high, domain.in_words);
    if (!domain.is_whole) continue;
    for (const double value : values) {
      if (value != static_cast<double>(static_cast<std::int64_t>(value)))
        throw ModelError(concat(name, " is ", value, ", but must be ", domain.in_words));
    }
  }
  if (!ends_with_bounds) return;
  const Column low = columns[count - 2], high = columns[count - 1];
  if (low.values == nullptr || high.values == nullptr) return;
  for (std::size_t lane = 0; lane < (low.stride + high.stride == 0 ? 1 : size); ++lane) {
    if (low[lane] >= high[lane])
      throw ModelError(
          concat("low must be below high, but they are ", low[lane], " and ", high[lane]));
  }
}

double ScalarFamily::log_tail(const double* p, Tail side, double x) const {
  const auto [low, high] = support(p);
  // No count's mean is above 1e15, and the tails' arithmetic would overflow.
  if (x >= high || (is_count(family) && x > 1e300)) return side == Tail::Lower ? 0 : -kInfinity;
  if (is_count(family) ? x < low : x <= low) return side == Tail::Lower ? -kInfinity : 0;
  return std::min(inner_log_tail(p, side, is_count(family) ? std::floor(x) : x), 0.0);
}

double ScalarFamily::quantile_of_log(const double* p, Tail side, double log_chance) const {
  const auto [low, high] = support(p);
  if (low == high || log_chance == -kInfinity) return side == Tail::Lower ? low : high;
  if (log_chance >= 0) return side == Tail::Lower ? high : low;
  if (is_count(family)) return count_quantile(*this, p, side, log_chance);
  return std::clamp(log_chance > -std::numbers::ln2
                        ? inner_quantile(p, opposite(side), log_complement(log_chance))
                        : inner_quantile(p, side, log_chance),
                    low, high);
}

Support whole_line(const double*) { return {-kInfinity, kInfinity}; }
Support half_line(const double*) { return {0, kInfinity}; }

double log_density_at(const ScalarFamily& family, const double* p, double x) {
  const Column columns[kMostParameters] = {{p, 0}, {p + 1, 0}, {p + 2, 0}, {p + 3, 0}};
  double result = 0;
  family.log_density(columns, {&x, 0}, 1, &result);
  return result;
}

double solve_quantile(const ScalarFamily& family, const double* p, Tail tail, double log_chance,
                      double guess, double (*advance)(double x, double step)) {
  const double sign = tail == Tail::Lower ? 1 : -1;
  auto [low, high] = family.support(p);
  double x = guess;
  for (int round = 0;; ++round) {
    if (round > 40 || !(low < x && x < high)) x = middle_double(low, high);
    if (x == low) return high;
    const double log_mass = family.log_tail(p, tail, x), miss = log_mass - log_chance;
    (sign * miss >= 0 ? high : low) = x;
    const double next =
        advance(x, -sign * miss * std::exp(log_mass - log_density_at(family, p, x)));
    if (std::isfinite(next) && std::abs(miss) < (next == x ? 1 : 1e-8 - 1e-14 * log_chance))
      return next;
    x = next;
  }
}

}  // namespace bayesweave
