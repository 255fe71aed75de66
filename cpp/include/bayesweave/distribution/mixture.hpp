#pragma once

#include <span>
#include <utility>
#include <vector>

#include "bayesweave/distribution/multivariate_normal.hpp"

namespace bayesweave {

/// Weighted Gaussians of one width, laid end to end. A zero covariance is a point mass.
struct Gaussians {
  std::size_t width = 1;
  std::vector<double> weights;
  std::vector<double> means;
  std::vector<double> covariances;

  std::size_t size() const { return weights.size(); }
  /// Of the mixture in proportion to the weights. No covariances at all means point masses.
  Moments moments() const;
};

/// The most components that `collapse` merges pair by pair, which takes quadratic time.
inline constexpr std::size_t kMaxCollapsed = 20'000;

/// At most `count` components with the same total weight, mean and covariance. The pair that is
/// cheapest by Runnalls's bound on the KL divergence is merged first.
Gaussians collapse(const Gaussians& gaussians, std::size_t count);

/// Which of `count` to merge each into, sparing rare ones for later evidence. Weights are positive.
std::vector<std::size_t> merge_groups(const Gaussians& gaussians, std::size_t count);

/// A mixture of scalars. Weights within 1e-6 of summing to one are normalised.
class Mixture : public Univariate {
 public:
  using Others = std::vector<std::pair<double, UnivariatePtr>>;

  /// `others` are weighted components that are not Gaussian.
  explicit Mixture(Gaussians gaussians, Others others = {});

  const Gaussians& gaussians() const { return gaussians_; }
  const Others& others() const { return others_; }
  /// Components that are not Gaussian enter with their mean and variance.
  Mixture collapse(std::size_t count) const;

  double mean() const override;
  double variance() const override;
  Support support() const override;
  std::vector<double> atoms() const override { return atoms_; }

  void log_densities(std::span<const double> points, std::span<double> out) const override;
  void tails(Tail tail, std::span<const double> points, std::span<double> out) const override;
  void draw(kernels::Stream& stream, std::span<double> out) const override;
  double cost(Quantity quantity) const override;

 private:
  Gaussians matched() const;

  Gaussians gaussians_;
  Others others_;
  std::vector<double> sds_;
  /// Running sums of the weights, the Gaussians' first.
  std::vector<double> cumulative_;
  /// Sorted.
  std::vector<double> atoms_;
  /// The mean, 1 / sd and log peak density of each Gaussian that has a density.
  std::vector<double> bells_;
};

/// A mixture of Gaussian vectors. Weights within 1e-6 of summing to one are normalised.
class MultivariateMixture : public Multivariate {
 public:
  explicit MultivariateMixture(Gaussians gaussians);

  const Gaussians& gaussians() const { return gaussians_; }
  MultivariateMixture collapse(std::size_t count) const;
  MultivariateMixture marginal(std::span<const int> kept) const;
  /// Components that cannot give the values go, and so does a density beside a point mass at them.
  /// Throws ImpossibleEvidence if none is left.
  MultivariateMixture condition(std::span<const int> observed,
                                std::span<const double> values) const;

  std::vector<double> mean() const override { return gaussians_.moments().mean; }
  std::vector<double> covariance() const override { return gaussians_.moments().covariance; }

  void log_densities(std::span<const double> points, std::span<double> out) const override;
  void draw(kernels::Stream& stream, std::span<double> out) const override;
  double box(std::span<const double> low, std::span<const double> high) const override;
  double cost(Quantity quantity) const override;

 private:
  Gaussians gaussians_;
  std::vector<MultivariateNormal> components_;
  std::vector<double> cumulative_;
};

}  // namespace bayesweave
