#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "bayesweave/distribution/mixture.hpp"

namespace bayesweave {

/// Throws ModelError, naming the variable, if one of these estimates is NaN: the mark of a moment
/// that draws cannot tell. `what` is "mean" or "variance".
void require_moment(std::span<const double> estimates, const char* what, std::string_view name);

/// Weighted draws of a scalar. The cdf steps at each; the density is a kernel estimate.
class Empirical : public Univariate {
 public:
  /// Weights are to any scale, and equal if there are none. Draws of weight zero are dropped.
  /// `moments` are those of a larger sample that the draws stand for, and `name` is for errors.
  explicit Empirical(std::span<const double> draws, std::span<const double> weights = {},
                     std::optional<Moments> moments = {}, std::string name = {});

  /// In increasing order, with weights that sum to one.
  const std::vector<double>& draws() const { return draws_; }
  std::vector<double> weights() const;

  /// With NaN for any that is withheld.
  const Moments& moments() const { return moments_; }
  const std::string& name() const { return name_; }

  double mean() const override;
  double variance() const override;
  Support support() const override { return {draws_.front(), draws_.back()}; }
  double expectation(const std::function<void(std::span<double>)>& function) const override;

  void log_densities(std::span<const double> points, std::span<double> out) const override;
  void tails(Tail tail, std::span<const double> points, std::span<double> out) const override;
  void quantiles(Tail tail, std::span<const double> chances, std::span<double> out) const override;
  void draw(kernels::Stream& stream, std::span<double> out) const override;
  double cost(Quantity quantity) const override;

 private:
  Mixture smooth(double sd) const;

  std::vector<double> draws_;
  std::vector<double> weights_;
  double total_ = 0;
  /// The probability of the draws before each position, and of those from it on.
  std::vector<double> below_;
  std::vector<double> above_;
  Moments moments_;
  std::string name_;
  UnivariatePtr smoothed_;
};

/// Weighted draws of a vector, laid end to end. Arguments are as for Empirical.
class MultivariateEmpirical : public Multivariate {
 public:
  MultivariateEmpirical(std::size_t dimension, std::span<const double> draws,
                        std::span<const double> weights = {}, std::optional<Moments> moments = {},
                        std::string name = {});

  const std::vector<double>& draws() const { return points_.means; }
  std::vector<double> weights() const { return points_.weights; }
  MultivariateEmpirical marginal(std::span<const int> kept) const;

  const Moments& moments() const { return moments_; }
  const std::string& name() const { return name_; }

  std::vector<double> mean() const override;
  std::vector<double> covariance() const override;

  void log_densities(std::span<const double> points, std::span<double> out) const override;
  void draw(kernels::Stream& stream, std::span<double> out) const override;
  double box(std::span<const double> low, std::span<const double> high) const override;
  double cost(Quantity quantity) const override;

 private:
  Gaussians points_;
  std::vector<double> cumulative_;
  Moments moments_;
  std::string name_;
};

}  // namespace bayesweave
