#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

namespace bayesweave {

namespace kernels {
struct Stream;
}

/// Named as in scipy.stats. Ppf and Isf invert Cdf and Sf, and exist for scalars only.
enum class Quantity { Pdf, LogPdf, Cdf, Sf, Ppf, Isf };

/// Lower is P(X <= x); Upper is P(X > x). Neither is computed as one minus the other.
enum class Tail { Lower, Upper };

/// A mean and a row-major covariance.
struct Moments {
  std::vector<double> mean;
  std::vector<double> covariance;
};

/// An immutable distribution of a real scalar or vector. Several points lie end to end in one span.
/// The density is infinite wherever probability sits on a point or a subspace.
class Distribution {
 public:
  virtual ~Distribution() = default;

  /// The length of a vector; 0 for a scalar.
  int dimension() const { return dimension_; }
  std::size_t width() const { return dimension_ > 0 ? dimension_ : 1; }

  /// One result a point. Throws EvidenceError for NaN, or a probability outside [0, 1].
  void evaluate(Quantity quantity, std::span<const double> points, std::span<double> out) const;
  std::vector<double> evaluate(Quantity quantity, std::span<const double> points) const;

  /// One seed gives the same draws at any thread count.
  void sample(std::span<double> out, std::uint64_t seed) const;
  std::vector<double> sample(std::size_t count, std::uint64_t seed) const;

  // What a distribution implements. Arguments are checked already, and calls come from any thread.

  virtual void log_densities(std::span<const double> points, std::span<double> out) const = 0;
  virtual void densities(std::span<const double> points, std::span<double> out) const;
  virtual void tails(Tail tail, std::span<const double> points, std::span<double> out) const = 0;
  virtual void quantiles(Tail tail, std::span<const double> chances,
                         std::span<double> out) const = 0;
  virtual void draw(kernels::Stream& stream, std::span<double> out) const = 0;
  /// Roughly the nanoseconds that one point takes, by which work is split into tasks.
  virtual double cost(Quantity quantity) const;

 protected:
  explicit Distribution(int dimension) : dimension_(dimension) {}

  double evaluate_one(Quantity quantity, std::span<const double> point) const;

 private:
  int dimension_;
};

/// The least closed interval that holds all the probability.
struct Support {
  double low;
  double high;
};

class Univariate : public Distribution {
 public:
  /// Each throws ModelError if the moment does not exist.
  virtual double mean() const = 0;
  virtual double variance() const = 0;
  double sd() const;
  virtual Support support() const = 0;
  /// The values that have a probability of their own.
  virtual std::vector<double> atoms() const { return {}; }

  double pdf(double x) const { return evaluate_one(Quantity::Pdf, {&x, 1}); }
  double log_pdf(double x) const { return evaluate_one(Quantity::LogPdf, {&x, 1}); }
  double cdf(double x) const { return evaluate_one(Quantity::Cdf, {&x, 1}); }
  double sf(double x) const { return evaluate_one(Quantity::Sf, {&x, 1}); }
  /// The least value whose cdf is at least `chance`.
  double ppf(double chance) const { return evaluate_one(Quantity::Ppf, {&chance, 1}); }
  /// The least value whose sf is at most `chance`.
  double isf(double chance) const { return evaluate_one(Quantity::Isf, {&chance, 1}); }

  /// E[f(X)], where `function` replaces values by their images. By quadrature, unless overridden.
  /// Throws ModelError if that does not converge.
  virtual double expectation(const std::function<void(std::span<double>)>& function) const;
  /// By root finding, unless overridden.
  void quantiles(Tail tail, std::span<const double> chances, std::span<double> out) const override;

 protected:
  Univariate() : Distribution(0) {}
};

class Multivariate : public Distribution {
 public:
  virtual std::vector<double> mean() const = 0;
  /// Row-major.
  virtual std::vector<double> covariance() const = 0;

  double pdf(std::span<const double> x) const { return evaluate_one(Quantity::Pdf, x); }
  double log_pdf(std::span<const double> x) const { return evaluate_one(Quantity::LogPdf, x); }
  /// The chance that every component is at most, or above, that of `x`.
  double cdf(std::span<const double> x) const { return evaluate_one(Quantity::Cdf, x); }
  double sf(std::span<const double> x) const { return evaluate_one(Quantity::Sf, x); }
  /// The chance of low <= X <= high in every component. Bounds may be infinite.
  double box_probability(std::span<const double> low, std::span<const double> high) const;

  /// As box_probability, for bounds that are checked already.
  virtual double box(std::span<const double> low, std::span<const double> high) const = 0;
  void tails(Tail tail, std::span<const double> points, std::span<double> out) const final;
  void quantiles(Tail tail, std::span<const double> chances, std::span<double> out) const final;

 protected:
  /// Throws ModelError for a vector of no components.
  explicit Multivariate(std::size_t dimension);
};

using DistributionPtr = std::shared_ptr<const Distribution>;
using UnivariatePtr = std::shared_ptr<const Univariate>;
using MultivariatePtr = std::shared_ptr<const Multivariate>;

}  // namespace bayesweave
