#include "bayesweave/distribution/empirical.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"
#include "distribution/matrix.hpp"
#include "distribution/parameters.hpp"
#include "distribution/special.hpp"
#include "distribution/weights.hpp"
#include "kernels/elementwise.hpp"

namespace bayesweave {
namespace {

/// The draws of positive weight, as point masses.
Gaussians checked_points(std::size_t width, Numbers draws, Numbers weights) {
  const std::size_t count = draws.size() / width;
  if (count == 0 || count * width != draws.size()) {
    throw ModelError(concat("an empirical distribution needs at least one draw, of width ", width));
  }
  check_finite("a draw", draws);
  if (weights.empty()) return {width, std::vector(count, 1.0), {draws.begin(), draws.end()}, {}};
  if (weights.size() != count) {
    throw ModelError(concat("there are ", count, " draws, but ", weights.size(), " weights"));
  }
  total_weight(weights, "the weights of the draws");
  // With the greatest weight one, equal weights have exact sums.
  const double greatest = std::ranges::max(weights);
  Gaussians points{width, {}, {}, {}};
  for (std::size_t i = 0; i < count; ++i) {
    if (weights[i] / greatest == 0) continue;
    points.weights.push_back(weights[i] / greatest);
    for (std::size_t k = 0; k < width; ++k) points.means.push_back(draws[i * width + k]);
  }
  return points;
}

/// Kish's.
double effective_size(Numbers weights) {
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  return total * total / dot(weights, weights);
}

bool is_withheld(Numbers estimates) {
  return std::ranges::any_of(estimates, [](double value) { return std::isnan(value); });
}

/// For smoothing, the draws' own will do in place of one that is withheld.
std::vector<double> kernel_shape(const Moments& moments, const Gaussians& points) {
  return is_withheld(moments.covariance) ? points.moments().covariance : moments.covariance;
}

}  // namespace

void require_moment(std::span<const double> estimates, const char* what, std::string_view name) {
  if (!is_withheld(estimates)) return;
  throw ModelError(concat("'", name, "' has no ", what,
                          ", or a tail so heavy that these draws cannot find it; use its median, "
                          "ppf or cdf, or the probability of an interval"));
}

Empirical::Empirical(std::span<const double> draws, std::span<const double> weights,
                     std::optional<Moments> moments, std::string name)
    : name_(std::move(name)) {
  Gaussians points = checked_points(1, draws, weights);
  moments_ = moments ? std::move(*moments) : points.moments();
  const double sd = std::sqrt(kernel_shape(moments_, points)[0]);
  draws_ = std::move(points.means);
  weights_ = std::move(points.weights);
  std::vector<std::pair<double, double>> pairs(draws_.size());
  for (std::size_t i = 0; i < pairs.size(); ++i) pairs[i] = {draws_[i], weights_[i]};
  std::ranges::sort(pairs, {}, &std::pair<double, double>::first);
  for (std::size_t i = 0; i < pairs.size(); ++i) std::tie(draws_[i], weights_[i]) = pairs[i];
  total_ = std::accumulate(weights_.begin(), weights_.end(), 0.0);
  below_ = shares_before(weights_);
  above_ = shares_before(std::vector(weights_.rbegin(), weights_.rend()));
  std::ranges::reverse(above_);
  smoothed_ = std::make_shared<const Mixture>(smooth(sd));
}

double Empirical::mean() const {
  require_moment(moments_.mean, "mean", name_);
  return moments_.mean[0];
}

double Empirical::variance() const {
  require_moment(moments_.covariance, "variance", name_);
  return moments_.covariance[0];
}

/// A Gaussian kernel of Silverman's bandwidth. Draws within a sixteenth of it share one component
/// with their mean and variance, so the cost of a density does not grow with their count.
Mixture Empirical::smooth(double sd) const {
  const auto quartile = [&](double share) {
    return draws_[std::ranges::lower_bound(below_, share) - below_.begin() - 1];
  };
  const double robust = (quartile(0.75) - quartile(0.25)) / 1.34;
  const double bandwidth =
      0.9 * (robust > 0 ? std::min(sd, robust) : sd) * std::pow(effective_size(weights_), -0.2);
  Gaussians bells;
  for (std::size_t first = 0, i = 0; first < draws_.size(); first = i) {
    double weight = 0, sum = 0, squares = 0;
    for (; i < draws_.size() && draws_[i] - draws_[first] <= bandwidth / 16; ++i) {
      const double gap = draws_[i] - draws_[first];
      weight += weights_[i];
      sum += weights_[i] * gap;
      squares += weights_[i] * gap * gap;
    }
    const double offset = sum / weight;
    bells.weights.push_back(weight / total_);
    bells.means.push_back(draws_[first] + offset);
    bells.covariances.push_back(bandwidth * bandwidth + squares / weight - offset * offset);
  }
  return Mixture(std::move(bells));
}

std::vector<double> Empirical::weights() const {
  std::vector<double> shares = weights_;
  for (double& share : shares) share /= total_;
  return shares;
}

double Empirical::expectation(const std::function<void(std::span<double>)>& function) const {
  std::vector<double> values = draws_;
  function(values);
  return dot(values, weights_) / total_;
}

void Empirical::log_densities(std::span<const double> points, std::span<double> out) const {
  smoothed_->log_densities(points, out);
}

void Empirical::tails(Tail tail, std::span<const double> points, std::span<double> out) const {
  const auto& shares = tail == Tail::Lower ? below_ : above_;
  std::ranges::transform(points, out.begin(), [&](double x) {
    return shares[std::ranges::upper_bound(draws_, x) - draws_.begin()];
  });
}

void Empirical::quantiles(Tail tail, std::span<const double> chances, std::span<double> out) const {
  const Numbers up_to = Numbers(below_).subspan(1), beyond = Numbers(above_).subspan(1);
  std::ranges::transform(chances, out.begin(), [&](double chance) {
    if (tail == Tail::Upper) {
      return draws_[std::ranges::lower_bound(beyond, chance, std::greater()) - beyond.begin()];
    }
    if (chance == 1) return draws_.back();
    return draws_[std::ranges::lower_bound(up_to, chance) - up_to.begin()];
  });
}

void Empirical::draw(kernels::Stream& stream, std::span<double> out) const {
  std::ranges::transform(draw_items(stream, below_, out.size()), out.begin(),
                         [&](std::size_t item) { return draws_[item]; });
}

double Empirical::cost(Quantity quantity) const {
  return quantity == Quantity::Pdf || quantity == Quantity::LogPdf ? smoothed_->cost(quantity) : 50;
}

MultivariateEmpirical::MultivariateEmpirical(std::size_t dimension, std::span<const double> draws,
                                             std::span<const double> weights,
                                             std::optional<Moments> moments, std::string name)
    : Multivariate(dimension),
      points_(checked_points(dimension, draws, weights)),
      cumulative_(shares_before(points_.weights)),
      moments_(moments ? std::move(*moments) : points_.moments()),
      name_(std::move(name)) {
  const double total = std::accumulate(points_.weights.begin(), points_.weights.end(), 0.0);
  for (double& weight : points_.weights) weight /= total;
}

std::vector<double> MultivariateEmpirical::mean() const {
  require_moment(moments_.mean, "mean", name_);
  return moments_.mean;
}

std::vector<double> MultivariateEmpirical::covariance() const {
  require_moment(moments_.covariance, "variance", name_);
  return moments_.covariance;
}

MultivariateEmpirical MultivariateEmpirical::marginal(std::span<const int> kept) const {
  complement(kept, width());
  std::vector<double> draws;
  for (std::size_t i = 0; i < points_.size(); ++i) {
    for (const int component : kept) draws.push_back(points_.means[i * width() + component]);
  }
  return {kept.size(), draws, points_.weights,
          Moments{pick(moments_.mean, kept), submatrix(moments_.covariance, width(), kept, kept)},
          name_};
}

/// A Gaussian kernel in the shape of the covariance, scaled by Scott's rule.
void MultivariateEmpirical::log_densities(std::span<const double> points,
                                          std::span<double> out) const {
  const double scale = std::pow(effective_size(points_.weights), -2.0 / (width() + 4));
  auto covariance = kernel_shape(moments_, points_);
  for (double& entry : covariance) entry *= scale;
  std::vector<double> terms(points_.size());
  for (std::size_t i = 0; i < out.size(); ++i) {
    const Numbers point = points.subspan(i * width(), width());
    out[i] = -kInfinity;
    if (std::ranges::any_of(point, [](double x) { return std::isinf(x); })) continue;
    MultivariateNormal({point.begin(), point.end()}, Cov{covariance})
        .log_densities(points_.means, terms);
    out[i] = std::ranges::max(terms);
    if (std::isinf(out[i])) continue;
    for (double& term : terms) term -= out[i];
    kernels::active<kernels::Elementwise>().exp(terms.data(), terms.size(), terms.data());
    out[i] += std::log(dot(terms, points_.weights));
  }
}

void MultivariateEmpirical::draw(kernels::Stream& stream, std::span<double> out) const {
  double* next = out.data();
  for (const std::size_t item : draw_items(stream, cumulative_, out.size() / width())) {
    next = std::copy_n(&points_.means[item * width()], width(), next);
  }
}

double MultivariateEmpirical::box(std::span<const double> low, std::span<const double> high) const {
  double inside = 0, total = 0;
  for (std::size_t i = 0; i < points_.size(); ++i) {
    const double* draw = &points_.means[i * width()];
    bool within = true;
    for (std::size_t k = 0; k < width(); ++k) {
      within = within && low[k] <= draw[k] && draw[k] <= high[k];
    }
    inside += within * points_.weights[i];
    total += points_.weights[i];
  }
  return inside / total;
}

double MultivariateEmpirical::cost(Quantity) const { return 100 + 3.0 * points_.means.size(); }

}  // namespace bayesweave
