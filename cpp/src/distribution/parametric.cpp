#include <algorithm>
#include <numeric>

#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"
#include "bayesweave/base/runtime.hpp"
#include "bayesweave/distribution/families.hpp"
#include "distribution/scalar_family.hpp"
#include "distribution/special.hpp"

namespace bayesweave {
namespace {

std::array<Column, kMostParameters> as_columns(const std::array<double, kMostParameters>& numbers) {
  std::array<Column, kMostParameters> columns{};
  for (std::size_t at = 0; at < kMostParameters; ++at) columns[at] = {&numbers[at], 0};
  return columns;
}

double reached(double moment, Family family) {
  if (!std::isnan(moment)) return moment;
  throw ModelError(
      concat(family_name(family), ": doubles cannot reach its moments; change the units"));
}

}  // namespace

Parametric::Parametric(Family family, const Parameters& parameters)
    : family_(&scalar_family(family)), parameters_(parameters) {
  try {
    family_->check(as_columns(parameters_).data(), 1);
  } catch (const ModelError& error) {
    throw ModelError(concat(family_name(family), ": ", error.what()));
  }
}

double Parametric::mean() const {
  return reached(family_->mean(parameters_.data()), family_->family);
}
double Parametric::variance() const {
  return reached(family_->variance(parameters_.data()), family_->family);
}
Support Parametric::support() const { return family_->support(parameters_.data()); }

// Of the counts, those whose probability a double can hold.
std::vector<double> Parametric::atoms() const {
  const auto [low, high] = support();
  if (!is_count(family_->family)) return std::vector<double>(low == high, low);
  const double first = family_->quantile_of_log(parameters_.data(), Tail::Lower, -746);
  const double count = family_->quantile_of_log(parameters_.data(), Tail::Upper, -746) - first + 1;
  require_room(count * sizeof(double), "the list of possible counts");
  std::vector<double> counts(static_cast<std::size_t>(count));
  std::iota(counts.begin(), counts.end(), first);
  return counts;
}

double Parametric::expectation(const std::function<void(std::span<double>)>& function) const {
  if (!is_count(family_->family)) return Univariate::expectation(function);
  std::vector<double> values = atoms();
  const std::vector<double> chances = evaluate(Quantity::Pdf, values);
  function(values);
  double total = 0, last = 0;
  for (std::size_t at = 0; at < values.size(); ++at) {
    if (chances[at] > 0) total += last = chances[at] * values[at];
  }
  if (!std::isfinite(total) ||
      (support().high == kInfinity && std::abs(last) > 1e-9 * std::abs(total)))
    throw ModelError("the moment is infinite, or lies further into the tails than doubles reach");
  return total;
}

void Parametric::log_densities(std::span<const double> points, std::span<double> out) const {
  family_->log_density(as_columns(parameters_).data(), {points.data(), 1}, out.size(), out.data());
}

void Parametric::densities(std::span<const double> points, std::span<double> out) const {
  if (!family_->density) return Univariate::densities(points, out);
  std::ranges::transform(points, out.begin(),
                         [&](double x) { return family_->density(parameters_.data(), x); });
}

void Parametric::tails(Tail tail, std::span<const double> points, std::span<double> out) const {
  const double* p = parameters_.data();
  std::ranges::transform(points, out.begin(), [&](double x) {
    return family_->tail ? family_->tail(p, tail, x) : std::exp(family_->log_tail(p, tail, x));
  });
}

void Parametric::quantiles(Tail tail, std::span<const double> chances,
                           std::span<double> out) const {
  const double* p = parameters_.data();
  std::ranges::transform(chances, out.begin(), [&](double chance) {
    return family_->quantile ? family_->quantile(p, tail, chance)
                             : family_->quantile_of_log(p, tail, std::log(chance));
  });
}

void Parametric::draw(kernels::Stream& stream, std::span<double> out) const {
  family_->draw(as_columns(parameters_).data(), stream, out.size(), out.data());
}

double Parametric::cost(Quantity quantity) const {
  if (family_->tail || quantity == Quantity::Pdf || quantity == Quantity::LogPdf) return 10;
  return quantity == Quantity::Cdf || quantity == Quantity::Sf ? 100 : 500;
}

}  // namespace bayesweave
