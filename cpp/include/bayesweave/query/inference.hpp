#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "bayesweave/exact/engine.hpp"

namespace bayesweave {

/// These matter only where the answer has to be sampled.
struct QueryOptions {
  /// A fresh one if empty.
  std::optional<std::uint64_t> seed = {};
  /// The largest standard error wanted. For marginals it is of a probability, or of a mean in
  /// standard deviations, and 0.003 by default; for an event it is relative, and 0.01.
  std::optional<double> tolerance = {};
  /// Seconds, after which a less precise answer will do if it passes its diagnostics.
  double timeout = 30;
  /// For a batch that is a slice of a table: where it starts, so that each row keeps its draws.
  std::uint64_t first_row = 0;
};

struct Probability {
  double value = 0;
  /// Zero if the answer is exact.
  double standard_error = 0;
  Diagnostics diagnostics;
};

/// How a query would be answered.
struct Explanation {
  std::string method;
  bool exact = false;
  std::string reason;
  /// Estimates for one thread; empty where they cannot be known before the run.
  std::optional<double> seconds = {};
  std::optional<double> bytes = {};
};

/// Answers questions on a snapshot of a network: exactly wherever the part that matters allows it
/// and fits in memory, and otherwise by the sampler that suits it. An estimate that fails its
/// diagnostics throws ConvergenceError. It keeps its plans, and threads may share it.
class Inference {
 public:
  explicit Inference(const Network& network, const ExactOptions& options = {});

  /// The marginals of `targets`, or of every node if there are none.
  PosteriorPtr query(const std::vector<std::string>& targets = {}, const Evidence& evidence = {},
                     const QueryOptions& options = {}) const;

  /// Plans an exact query, or makes the short pilot runs of a sampled one.
  Explanation explain(const std::vector<std::string>& targets = {}, const Evidence& evidence = {},
                      const QueryOptions& options = {}) const;

  /// That everything in `event` holds: labels, sets of labels and intervals.
  Probability probability(const Evidence& event, const Evidence& evidence = {},
                          const QueryOptions& options = {}) const;

  /// Unweighted draws of every node. They are exact wherever the evidence and its ancestors allow
  /// it, and otherwise resampled from weighted draws that are worth as many.
  Samples sample(std::uint64_t n, const Evidence& evidence = {},
                 const QueryOptions& options = {}) const;

  /// A case a row, and the options apply to each. With no target it gives the log evidence alone.
  BatchPosterior query_batch(std::span<const NodeId> targets, const CaseTable& cases,
                             const QueryOptions& options = {}) const;

  /// For what has no sampled counterpart, such as the most probable values. In its network the
  /// findings have made exact what general nodes they can, of those that bear on `targets`.
  ExactEngine engine_for(std::span<const NodeId> targets, const Findings& findings) const;
  const Dag& dag() const { return exact_.dag(); }
  const Network& network() const { return exact_.network(); }

 private:
  PosteriorPtr answer(std::span<const NodeId> targets, const Findings& findings,
                      const QueryOptions& options) const;

  ExactOptions options_;
  JunctionTree exact_;
  std::vector<NodeId> general_;
};

}  // namespace bayesweave
