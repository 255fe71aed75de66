#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "bayesweave/distribution/spread.hpp"
#include "sample/linear_sums.hpp"
#include "sample/step.hpp"

namespace bayesweave {

inline constexpr double kLogRootTwoPi = 0.9189385332046727;

/// Weights a lane by an observation that has no noise: it is a point mass or a contradiction.
/// `mean_varies` says that the mean depends on a hidden continuous value, which sampling cannot
/// hit, so that is refused.
void weigh_without_noise(Block& block, std::size_t lane, double seen, double mean,
                         bool mean_varies);

/// Turns a Gaussian node's columns from means into values: draws the hidden components given the
/// observed ones, and weights by the density of those.
class GaussianNoise {
 public:
  /// `spreads` and `mean_varies` have an entry for each configuration. `seen` is empty, or has a
  /// value or NaN for each component.
  GaussianNoise(std::vector<std::shared_ptr<const Spread>> spreads, std::span<const double> seen,
                const std::vector<bool>& mean_varies, StepMode mode);

  /// Unless the mode is Draw, `held` is what the columns held before the means. It may lie in the
  /// block's scratch, but not in the first column.
  void apply(Block& block, NodeId node, const std::uint32_t* rows, const double* held) const;

 private:
  struct Observed {
    int component;
    double value;
    /// Both are zero where the variance is.
    Coefficient inverse_sd;
    Coefficient log_constant;
    bool may_be_exact;
    /// What the residuals before it add to its mean.
    LinearSums earlier;
  };

  static void observe(const Observed& observed, Block& block, NodeId node,
                      const std::uint32_t* rows, const double* held, double* residual);

  StepMode mode_;
  std::vector<Observed> observed_;
  /// The component of each noise: the observed ones' residuals, then the standard normal draws.
  std::vector<int> components_;
  /// What the noises add to the hidden components.
  std::optional<LinearSums> hidden_;
};

/// The spread of a scalar.
std::shared_ptr<const Spread> scalar_spread(double variance);

}  // namespace bayesweave
