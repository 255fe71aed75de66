#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "bayesweave/model/evidence.hpp"
#include "bayesweave/model/posterior.hpp"
#include "bayesweave/model/samples.hpp"
#include "bayesweave/sample/executor.hpp"

namespace bayesweave {

/// Chains agree below this R-hat, at which half of one is ten autocorrelation times long.
inline constexpr double kLargestRhat = 1.05;

/// The order of a sweep's updates: each in turn, or as many picked at random.
enum class Scan : std::uint8_t { Systematic, Random };

struct GibbsOptions {
  /// Kept sweeps, of all chains together. With a `tolerance`, those of the first attempt.
  std::uint64_t n = 100'000;
  /// By default 64 at the default `n`, and more as `n` grows. Up to 32 share a thread.
  std::optional<std::uint64_t> chains = {};
  /// The sweeps that each chain discards; by default a quarter of those it keeps, and at least 400.
  std::optional<std::uint64_t> warmup = {};
  Scan scan = Scan::Systematic;
  /// Sets of variables to draw together; the others are drawn one at a time. An empty list is
  /// single-site sampling. By default, the sampler finds the variables that are tied.
  std::optional<std::vector<std::vector<std::string>>> blocks = {};
  /// A fresh one if empty. It gives the same draws at any thread count.
  std::optional<std::uint64_t> seed = {};

  /// Makes a query run longer, until its chains agree and no standard error is above this: that of
  /// a probability, or that of a mean in units of the variable's standard deviation.
  std::optional<double> tolerance = {};
  /// Seconds, after which such a query settles for its last finished attempt.
  double timeout = 60;
};

/// The kept draws of several chains, a sweep at a time: draw `i` belongs to chain `i % count`.
struct Chains {
  Samples samples;
  std::uint64_t count;
  Diagnostics diagnostics;
};

/// Runs Markov chains in vector lanes, on all cores. Each call advances the stream, and a `seed` on
/// a call restarts it. Threads may share a sampler.
///
/// A call throws ImpossibleEvidence or ConvergenceError if it finds no state to start from.
class GibbsSampler {
 public:
  /// Throws ModelError for an option out of range, and EvidenceError for an unknown name.
  explicit GibbsSampler(Network network, const GibbsOptions& options = {});

  /// No targets means all. Keeps no draws. Throws ConvergenceError if the chains disagree.
  PosteriorPtr query(const std::vector<std::string>& targets = {}, const Evidence& evidence = {},
                     std::optional<std::uint64_t> seed = {}, const Executor& executor = {}) const;
  /// The same, from names that are already resolved.
  PosteriorPtr answer(std::vector<NodeId> targets, Findings findings,
                      std::optional<std::uint64_t> seed = {}, const Executor& executor = {}) const;

  /// `n` draws of every node, whether or not the chains agree.
  Chains sample(const Evidence& evidence = {}, std::optional<std::uint64_t> seed = {},
                const Executor& executor = {}) const;

  /// Does one order of a call that was given an executor. Pass that call's targets and evidence.
  std::string work(const std::vector<std::string>& targets, const Evidence& evidence,
                   std::string_view order) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace bayesweave
