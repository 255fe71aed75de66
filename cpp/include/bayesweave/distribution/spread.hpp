#pragma once

#include <span>
#include <vector>

namespace bayesweave {

/// A covariance, singular or not, as independent noises mixed by a unit lower triangle:
///
///     x[order[i]] = e[i] + sum over j < i of mixing[i * size + j] * e[j]
///     e[i] ~ N(0, variances[i])
struct Spread {
  std::vector<int> order;
  std::vector<double> mixing;
  std::vector<double> variances;

  /// Row-major, in the components' own order.
  std::vector<double> covariance() const;
};

/// Pivoted Cholesky factorisation, with tests that no change of units affects. Components that
/// `first` lists lead the order, as listed. Throws ModelError unless the matrix is finite,
/// symmetric and positive semidefinite.
Spread factor_covariance(std::span<const double> matrix, int size, std::span<const int> first = {});

/// As above, for a positive definite precision.
Spread factor_precision(std::span<const double> matrix, int size);

}  // namespace bayesweave
