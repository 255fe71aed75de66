#include "bayesweave/distribution/distribution.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/stretches.hpp"
#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"
#include "bayesweave/base/runtime.hpp"
#include "distribution/special.hpp"
#include "kernels/elementwise.hpp"
#include "kernels/linear.hpp"
#include "kernels/random.hpp"

namespace bayesweave {
namespace {

bool has_nan(std::span<const double> values) {
  const auto find_outside = kernels::active<kernels::Elementwise>().find_outside;
  return find_outside(values.data(), values.size(), -kInfinity, kInfinity) < values.size();
}

void require_no_nan(std::span<const double> points) {
  if (has_nan(points)) throw EvidenceError("a distribution cannot be evaluated at NaN");
}

void require_chances(std::span<const double> chances) {
  for (const double chance : chances) {
    if (chance < 0 || chance > 1) {
      throw EvidenceError(concat("a quantile needs a probability from 0 to 1, not ", chance));
    }
  }
}

/// Newton's method on the log of the nearer tail, within a bracket. Where that stalls, as it does
/// at an atom, bisection finds the very double at which the tail passes `chance`.
double find_quantile(const Univariate& distribution, Support bracket, Tail tail, double chance) {
  if (chance > 0.5) {
    tail = tail == Tail::Lower ? Tail::Upper : Tail::Lower;
    chance = 1 - chance;
  }
  const double sign = tail == Tail::Lower ? 1 : -1;
  if (chance == 0) return sign > 0 ? bracket.low : bracket.high;
  double low = std::nextafter(bracket.low, -kInfinity), high = bracket.high;
  double x = std::clamp(0.0, bracket.low, bracket.high);
  for (int round = 0;; ++round) {
    double mass = 0, density = 0;
    distribution.tails(tail, {&x, 1}, {&mass, 1});
    (sign * (mass - chance) >= 0 ? high : low) = x;
    const double middle = middle_double(low, high);
    if (middle == low) return high;
    if (round >= 24) {
      x = middle;
      continue;
    }
    distribution.densities({&x, 1}, {&density, 1});
    const double miss = std::log(mass / chance), next = x - sign * miss * mass / density;
    if (density > 0 && density < kInfinity && std::abs(miss) <= 4 * kEpsilon) return x;
    if (next == x && std::abs(miss) < 1e-9) return x;
    x = low < next && next < high ? next : low / 2 + high / 2;
    if (!(low < x && x < high)) x = middle;
  }
}

}  // namespace

void Distribution::evaluate(Quantity quantity, std::span<const double> points,
                            std::span<double> out) const {
  if (points.size() != out.size() * width()) {
    throw EvidenceError(concat("each point needs ", width(), " components, but ", points.size(),
                               " numbers were given for ", out.size(), " points"));
  }
  // A task takes about 100 microseconds, in whole panels unless single points are slow.
  const double each = cost(quantity);
  const auto panels = static_cast<std::size_t>(1e5 / each / kernels::kPanel) + 1;
  for_stretches(out.size(), each > 1e6 ? 1 : panels * kernels::kPanel, [&](Stretch stretch) {
    const auto part = points.subspan(stretch.first * width(), stretch.size * width());
    const auto results = out.subspan(stretch.first, stretch.size);
    require_no_nan(part);
    if (quantity == Quantity::Pdf) {
      densities(part, results);
    } else if (quantity == Quantity::LogPdf) {
      log_densities(part, results);
    } else if (quantity == Quantity::Cdf || quantity == Quantity::Sf) {
      tails(quantity == Quantity::Cdf ? Tail::Lower : Tail::Upper, part, results);
    } else {
      require_chances(part);
      quantiles(quantity == Quantity::Ppf ? Tail::Lower : Tail::Upper, part, results);
    }
    if (has_nan(results))
      throw ModelError("doubles cannot reach this value with such parameters; change the units");
  });
}

std::vector<double> Distribution::evaluate(Quantity quantity,
                                           std::span<const double> points) const {
  std::vector<double> out(points.size() / width());
  evaluate(quantity, points, out);
  return out;
}

double Distribution::evaluate_one(Quantity quantity, std::span<const double> point) const {
  double result = 0;
  evaluate(quantity, point, {&result, 1});
  return result;
}

void Distribution::sample(std::span<double> out, std::uint64_t seed) const {
  if (out.size() % width() != 0) {
    throw ModelError(concat("room for ", out.size(), " numbers is no whole count of draws of ",
                            width(), " components"));
  }
  const std::size_t rows = (1024 / width() + 1) * kernels::kPanel;
  for_stretches(out.size() / width(), rows, [&](Stretch stretch) {
    kernels::Stream stream(seed, stretch.index);
    draw(stream, out.subspan(stretch.first * width(), stretch.size * width()));
  });
}

std::vector<double> Distribution::sample(std::size_t count, std::uint64_t seed) const {
  require_room(static_cast<double>(count) * width() * sizeof(double), "the draws");
  std::vector<double> out(count * width());
  sample(out, seed);
  return out;
}

void Distribution::densities(std::span<const double> points, std::span<double> out) const {
  log_densities(points, out);
  kernels::active<kernels::Elementwise>().exp(out.data(), out.size(), out.data());
}

double Distribution::cost(Quantity) const { return 10; }

double Univariate::sd() const { return std::sqrt(variance()); }

void Univariate::quantiles(Tail tail, std::span<const double> chances,
                           std::span<double> out) const {
  const Support bracket = support();
  for (std::size_t i = 0; i < out.size(); ++i) {
    out[i] = find_quantile(*this, bracket, tail, chances[i]);
  }
}

double Univariate::expectation(const std::function<void(std::span<double>)>& function) const {
  // Over t = -log(tail probability), both tails at once, which reaches as far as doubles do.
  static constexpr std::array<double, 13> kBreaks{
      std::numbers::ln2, 1, 2, 4, 8, 16, 32, 64, 128, 256, 400, 550, 700};
  Integral total;
  for (const Tail tail : {Tail::Lower, Tail::Upper}) {
    const auto integrand = [&](std::span<double> depths) {
      check_interrupt();
      std::vector<double> chances(depths.size());
      std::ranges::transform(depths, chances.begin(), [](double t) { return std::exp(-t); });
      quantiles(tail, chances, depths);
      function(depths);
      for (std::size_t i = 0; i < depths.size(); ++i) depths[i] *= chances[i];
    };
    const Integral half = integrate(integrand, kBreaks, 1e-12);
    double beyond = kBreaks.back();
    integrand({&beyond, 1});
    total = {total.value + half.value, total.error + half.error + std::abs(beyond),
             total.magnitude + half.magnitude};
  }
  if (!(total.error <= 1e-6 * total.magnitude) || !std::isfinite(total.value)) {
    throw ModelError("the moment is infinite, or lies further into the tails than doubles reach");
  }
  return total.value;
}

Multivariate::Multivariate(std::size_t dimension) : Distribution(static_cast<int>(dimension)) {
  if (dimension == 0) throw ModelError("a distribution needs at least one component");
}

double Multivariate::box_probability(std::span<const double> low,
                                     std::span<const double> high) const {
  for (const auto bounds : {low, high}) {
    if (bounds.size() != width()) {
      throw EvidenceError(concat("a box needs ", width(), " bounds a side, not ", bounds.size()));
    }
    require_no_nan(bounds);
  }
  for (std::size_t i = 0; i < width(); ++i) {
    if (low[i] > high[i]) {
      throw EvidenceError(concat("the box runs from ", low[i], " down to ", high[i],
                                 " in component ", i, "; low must not exceed high"));
    }
  }
  return box(low, high);
}

void Multivariate::tails(Tail tail, std::span<const double> points, std::span<double> out) const {
  std::vector<double> low(width(), -kInfinity), high(width(), kInfinity);
  for (std::size_t i = 0; i < points.size(); ++i) {
    const std::size_t component = i % width();
    if (tail == Tail::Lower) {
      high[component] = points[i];
    } else {
      low[component] = std::isinf(points[i]) ? points[i] : std::nextafter(points[i], kInfinity);
    }
    if (component + 1 == width()) out[i / width()] = box(low, high);
  }
}

void Multivariate::quantiles(Tail, std::span<const double>, std::span<double>) const {
  throw ModelError("a vector has no quantiles; take the marginal of one component first");
}

}  // namespace bayesweave
