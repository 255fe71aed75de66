#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "bayesweave/model/posterior.hpp"

namespace bayesweave {

/// The marginal of every variable of a slice, at each of some time steps. Copies share the memory.
class Track {
 public:
  /// Uninitialised, for a filter to fill. Throws TooLarge if it would not fit in memory.
  Track(std::shared_ptr<const Layout> layout, std::size_t steps);

  std::size_t steps() const { return steps_; }
  const std::shared_ptr<const Layout>& layout() const { return layout_; }

  /// Each throws EvidenceError for a step past the end or a variable of the wrong kind. The moments
  /// of an unobserved variable are NaN if it has no variance, or is a mixture of vectors.
  std::span<const double> probabilities(std::string_view name, std::size_t step = 0) const;
  std::span<const double> mean(std::string_view name, std::size_t step = 0) const;
  std::span<const double> covariance(std::string_view name, std::size_t step = 0) const;

  /// A row for each step: the numbers that the layout describes; the log density of the step's
  /// observations given the earlier ones; and the effective number of particles, or 0.
  std::size_t width() const { return width_; }
  double* row(std::size_t step) const { return values_.get() + step * width_; }
  /// Forgets the steps from `steps` on.
  void truncate(std::size_t steps) { steps_ = steps; }

  /// The time of the first row.
  std::size_t start = 0;
  /// Of all the observations up to the last row, those before `start` included.
  double log_evidence = 0;
  std::string method;
  bool exact = true;

 private:
  std::span<const double> summary(std::string_view name, std::size_t step, bool discrete) const;

  std::shared_ptr<const Layout> layout_;
  std::size_t steps_;
  std::size_t width_;
  std::shared_ptr<double> values_;
};

}  // namespace bayesweave
