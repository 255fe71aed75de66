#pragma once

#include "bayesweave/sample/forward_sampler.hpp"

namespace bayesweave {

struct ImportanceOptions {
  /// Draws in each call, after those that tune the proposal.
  std::uint64_t n = 100'000;
  /// A fresh one if empty. It gives the same draws at any thread count.
  std::optional<std::uint64_t> seed = {};
  /// Whether the exact engine takes over the parts of the network that it can solve cheaply.
  bool rao_blackwellise = true;
};

/// Weighted draws from a proposal that has seen the evidence. Each call advances the stream, and a
/// `seed` on a call restarts it. Threads may share a sampler.
///
/// A call throws ConvergenceError if the draws are worth fewer than 100 independent ones and fewer
/// than half of `n`, or if their weights have a heavy tail; and ImpossibleEvidence if it can tell.
class ImportanceSampler {
 public:
  explicit ImportanceSampler(Network network, const ImportanceOptions& options = {});

  /// No targets means all. Keeps no draws.
  PosteriorPtr query(const std::vector<std::string>& targets = {}, const Evidence& evidence = {},
                     std::optional<std::uint64_t> seed = {}, const Executor& executor = {}) const;

  Samples sample(const Evidence& evidence = {}, std::optional<std::uint64_t> seed = {},
                 const Executor& executor = {}) const;

  /// Does one order of a call that was given an executor. Pass that call's targets and evidence.
  std::string work(const std::vector<std::string>& targets, const Evidence& evidence,
                   std::string_view order) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace bayesweave
