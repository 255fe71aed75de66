#pragma once

// A proposal with a Gaussian for each mode of the posterior. Noise is laid out one scalar after
// another, each with a value for every draw.

#include "bayesweave/distribution/spread.hpp"
#include "sample/step.hpp"

namespace bayesweave {

template <class Work>
StepPtr step_of(Work work) {
  struct WorkStep : Step {
    explicit WorkStep(Work given) : own(std::move(given)) {}
    void run(Block& block) const override { own(block); }
    Work own;
  };
  return std::make_shared<WorkStep>(std::move(work));
}

std::vector<double> noise_of(Block& block, std::span<const Input> scalars);

/// A Gaussian for the noise around one mode.
struct Mode {
  /// Matches the moments of `noise`, under weights that sum to one.
  Mode(std::vector<double> noise, std::span<const double> weights);

  double wide_scale() const;
  /// For each draw, the log of its density, made `scale` times as wide, without the factors of
  /// root two pi; and of that density over the prior's.
  std::vector<double> log_densities(std::span<const double> noise, double scale) const;
  std::vector<double> log_ratios(std::span<const double> noise, double scale) const;
  /// Turns a lane's standard normals into a draw.
  void place(Block& block, std::span<const Input> scalars, std::size_t lane, double scale) const;

  std::vector<double> mean;
  Spread spread;
  double log_mass = 0;
  /// The mean log weight of the mode's draws, were they made from the wide Gaussian.
  double level = 0;
  /// The divergence from the first mode and the prior together.
  double distance = 0;
};

/// Draws all but the plain lanes' noise from a mixture of the modes, each narrow or wide, and sets
/// `log_adaptation` and `parts`, with a part for each mode.
StepPtr mixture_step(const std::vector<Input>& scalars, const std::vector<Mode>& modes);

}  // namespace bayesweave
