#pragma once

#include <functional>
#include <optional>

#include "temporal/partition.hpp"

namespace bayesweave::temporal {

/// While the same scalars are seen, a Kalman pass's covariances settle. A step is then an affine
/// map of the constants of its rows and of what is seen, which is found by probing the true step.
class SteadyStep {
 public:
  /// A true step from the rows `moving` to `next`. The smoother's pass back also reads the filter's
  /// `fixed` rows. It returns the log density where the `residuals` are zero.
  struct Trial {
    const double *moving, *fixed;
    Seen seen;
    double *next, *summary, *residuals;
    bool has_intercepts;
  };
  using Probe = std::function<double(const Trial&)>;

  /// The model must outlive it.
  SteadyStep(const SliceModel& model, const Partition& partition, bool describes);

  /// Call it at each step: whether the same scalars are seen as in the last.
  bool continues(Seen seen);
  /// Call it after each true step: whether the rows have stopped changing but for their constants.
  bool has_settled(const double* moving) { return ++run_ % kPeriod == 0 && compare(moving); }
  /// How many steps it takes to repay the probing.
  std::size_t payback(bool is_backward) const;
  /// Returns whether `apply` may now take the steps after `moving`. With no `probe`, it can only
  /// use a map that it has already.
  bool enter(const double* moving, const double* fixed, const Probe& probe);
  /// Gives the log density, or nothing if a number is out of range.
  std::optional<double> apply(Seen seen, const double* fixed_constants, double* summary);

  /// Of the moving rows, after the last step.
  std::span<const double> constants() const { return {inputs_.data(), kept_}; }
  /// Writes rows with other constants.
  void assemble(const double* rows, const double* constants, double* out) const;

 private:
  static constexpr std::size_t kPeriod = 16;

  bool compare(const double* moving);
  bool are_alike(const double* one, const double* other) const;
  bool learn(const double* moving, const double* fixed, const Probe& probe);
  void read_constants(const double* rows, double* constants) const;

  const SliceModel& model_;
  std::size_t kept_, length_;
  /// Where a row of a track has means; empty if it is not wanted.
  std::vector<std::size_t> means_;
  std::vector<char> is_seen_;
  /// The true steps since what is seen changed, and the rows a period ago.
  std::size_t run_ = 0;
  std::vector<double> earlier_;

  /// What the map was found for, and the summary and log density that go with it.
  std::vector<double> moving_, fixed_, summary_;
  std::vector<std::size_t> slots_;
  double log_density_ = 0;
  /// The inputs are the moving constants, the fixed ones, what is seen, and a one. The map has a
  /// column for each, over the outputs: the next constants, the means, and the residuals.
  std::vector<double> inputs_, map_, outputs_;
};

}  // namespace bayesweave::temporal
