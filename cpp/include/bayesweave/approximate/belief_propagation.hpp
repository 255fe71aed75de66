#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "bayesweave/model/evidence.hpp"
#include "bayesweave/model/posterior.hpp"

namespace bayesweave {

struct PropagationOptions {
  /// The share of its old value that a message in a loop keeps, below 1. The default starts at 0
  /// and rises whenever the messages stop settling.
  std::optional<double> damping{};
  /// Propagation ends when no update would move a probability by more than this, a mean by this
  /// many standard deviations, or a variance by this share.
  double tolerance = 1e-8;
  /// Sweeps over the loops.
  std::int64_t max_iterations = 5000;
  /// The most Gaussians in a message.
  std::int64_t components = 8;
  /// Joins tables into junction trees whose cliques have at most this many entries. If the whole
  /// query fits, the exact engine answers it. By default there are none, unless automatic damping
  /// fails to settle the messages.
  std::optional<double> largest_cluster{};
};

/// What propagation did about the loops. All zero if there were none.
struct Convergence {
  std::int64_t iterations = 0;
  /// Of factors, each of which sends all its messages.
  std::int64_t updates = 0;
  /// The most that any factor's inputs have moved since its last update.
  double residual = 0;
  /// At the end.
  double damping = 0;
  /// The size of the clusters that were used, or 0.
  double largest_cluster = 0;
};

/// Of an answer from BeliefPropagation, or the estimate in its ConvergenceError.
Convergence convergence(const Posterior& posterior);

/// Sum-product message passing on tables and linear Gaussian nodes, on a snapshot of a network. It
/// is exact if the unobserved part that matters has no loop and no mixture has to be collapsed, and
/// an answer's diagnostics say whether that was so. Any threads may query at once.
///
/// A query may throw ConvergenceError; ImpossibleEvidence; and ModelError, if a target or the
/// evidence depends on another kind of node or on an interval.
class BeliefPropagation {
 public:
  /// Throws ModelError for an option out of range.
  explicit BeliefPropagation(Network network, const PropagationOptions& options = {});

  /// The marginals of `targets`, or of every node if there are none.
  PosteriorPtr query(const std::vector<std::string>& targets = {},
                     const Evidence& evidence = {}) const;
  /// The same, from names that are already resolved.
  PosteriorPtr answer(std::span<const NodeId> targets, Findings findings) const;

  const Network& network() const;

  struct Shared;

 private:
  std::shared_ptr<const Shared> shared_;
};

}  // namespace bayesweave
