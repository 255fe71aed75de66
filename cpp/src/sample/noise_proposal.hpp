#pragma once

#include "sample/step.hpp"

namespace bayesweave {

/// A Gaussian for the standard normals that drive the hidden continuous scalars: noise = mean +
/// root * u, with u standard. The root is a lower triangle, or a diagonal if there are many.
class NoiseProposal {
 public:
  explicit NoiseProposal(std::vector<Input> scalars);

  const std::vector<Input>& scalars() const { return scalars_; }
  /// The scalars of the nodes whose noise is furthest from the prior's, up to `count`.
  std::vector<Input> most_moved(std::size_t count) const;
  /// How many draws a fit needs.
  std::size_t pilot_size() const;

  /// Both steps put the noise in the scalars' columns, and set `log_adaptation`. This one
  /// is for tuning: it keeps each block's u for `observe`, so it runs on one thread.
  StepPtr pilot_step();
  /// Takes some lanes from a wider Gaussian.
  StepPtr final_step() const;

  void observe(const Block& block, const double* weights);
  /// Matches the observed moments, which rest on `ess` independent draws of total weight `weight`.
  void update(double weight, double ess);
  /// Spreads out, to reach a rare region. From then on some lanes always come from a prior that is
  /// as much wider, so that a second such region cannot be lost.
  void widen();

 private:
  struct DrawStep;

  bool is_full() const;
  /// The first column of a row of the root, and the position of one of its entries.
  std::size_t first_column(std::size_t row) const { return is_full() ? 0 : row; }
  std::size_t at(std::size_t row, std::size_t column) const {
    return is_full() ? row * mean_.size() + column : row;
  }

  std::vector<Input> scalars_;
  std::vector<double> mean_;
  std::vector<double> root_;
  double reach_ = 1;
  std::shared_ptr<std::vector<double>> kept_ = std::make_shared<std::vector<double>>();
  std::vector<double> sums_;
  std::vector<double> products_;
};

}  // namespace bayesweave
