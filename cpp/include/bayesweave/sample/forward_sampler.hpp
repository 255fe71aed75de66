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

struct SamplerOptions {
  /// Draws in each call; for rejection, accepted draws.
  std::uint64_t n = 100'000;
  /// A fresh one if empty. It gives the same draws at any thread count.
  std::optional<std::uint64_t> seed = {};
  /// Rejection only. The default is 10,000 for each draw, and at least 10 million.
  std::optional<std::uint64_t> max_tries = {};
};

/// Draws each node after its parents, a block of samples at a time, on all cores. Each call
/// advances the stream, and a `seed` on a call restarts it. Threads may share a sampler.
///
/// A call throws ConvergenceError if no draw agrees with the evidence, or if those that do are
/// worth fewer than 50 independent draws and fewer than half of `n`.
class ForwardSampler {
 public:
  /// No targets means all. Draws only the ancestors of the targets and of the evidence, and keeps
  /// none: memory does not grow with `n`.
  PosteriorPtr query(const std::vector<std::string>& targets = {}, const Evidence& evidence = {},
                     std::optional<std::uint64_t> seed = {}, const Executor& executor = {}) const;

  Samples sample(const Evidence& evidence = {}, std::optional<std::uint64_t> seed = {},
                 const Executor& executor = {}) const;

  /// Does one order of a call that was given an executor. Pass that call's targets and evidence.
  std::string work(const std::vector<std::string>& targets, const Evidence& evidence,
                   std::string_view order) const;

  /// What becomes of the evidence.
  enum class Method { Prior, Rejection, Weighting };

 protected:
  ForwardSampler(Network network, const SamplerOptions& options, Method method);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// Makes `n` draws from the prior, and uses those that agree with the evidence.
struct PriorSampler : ForwardSampler {
  explicit PriorSampler(Network network, const SamplerOptions& options = {})
      : ForwardSampler(std::move(network), options, Method::Prior) {}
};

/// Drops a draw once it contradicts the evidence, and tries until `n` agree.
struct RejectionSampler : ForwardSampler {
  explicit RejectionSampler(Network network, const SamplerOptions& options = {})
      : ForwardSampler(std::move(network), options, Method::Rejection) {}
};

/// Fixes the observed nodes, and weights each of `n` draws by their probability or density.
struct LikelihoodWeighting : ForwardSampler {
  explicit LikelihoodWeighting(Network network, const SamplerOptions& options = {})
      : ForwardSampler(std::move(network), options, Method::Weighting) {}
};

}  // namespace bayesweave
