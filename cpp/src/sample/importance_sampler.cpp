#include "bayesweave/sample/importance_sampler.hpp"

#include "sample/heavy_tails.hpp"
#include "sample/importance_run.hpp"

namespace bayesweave {

struct ImportanceSampler::State {
  State(Network network, const ImportanceOptions& given)
      : engine(std::move(network)), options(given), seeds(given.seed) {}

  ImportanceRun tune(const std::vector<std::string>& targets, const Evidence& evidence,
                     bool keeps_draws, std::uint64_t seed) const {
    const Network& network = engine.network();
    return {{engine, resolve(network, evidence), network.ids(targets), options.rao_blackwellise,
             keeps_draws},
            seed};
  }

  JunctionTree engine;
  ImportanceOptions options;
  Seeds seeds;
};

ImportanceSampler::ImportanceSampler(Network network, const ImportanceOptions& options)
    : state_(std::make_shared<State>(std::move(network), options)) {
  check_draws(options.n);
}

PosteriorPtr ImportanceSampler::query(const std::vector<std::string>& targets,
                                      const Evidence& evidence, std::optional<std::uint64_t> seed,
                                      const Executor& executor) const {
  const std::uint64_t own = state_->seeds.next(seed);
  const std::uint64_t n = state_->options.n;
  ImportanceRun run = state_->tune(targets, evidence, false, own);
  const PosteriorPtr posterior =
      run.estimate(n, Delegation(executor).telling(own, false)).checked();
  PosteriorPtr shorter = n <= kMostRepeated ? posterior : nullptr;
  return with_honest_moments(posterior, [&](std::span<const NodeId> doubtful) {
    if (!shorter) shorter = run.estimate(kMostRepeated).posterior;
    return (shorter ? shorter : posterior)->joint(doubtful);
  });
}

Samples ImportanceSampler::sample(const Evidence& evidence, std::optional<std::uint64_t> seed,
                                  const Executor& executor) const {
  const std::uint64_t own = state_->seeds.next(seed);
  return state_->tune({}, evidence, true, own)
      .sample(state_->options.n, Delegation(executor).telling(own, true));
}

// A proposal cannot be sent, so each worker repeats the tuning.
std::string ImportanceSampler::work(const std::vector<std::string>& targets,
                                    const Evidence& evidence, std::string_view order) const {
  return reply_to(order, [&](Parcel& asked, Parcel& reply) {
    const auto seed = asked.next<std::uint64_t>();
    const bool keeps_draws = asked.next<bool>();
    state_->tune(targets, evidence, keeps_draws, seed).work(keeps_draws, asked, reply);
  });
}

}  // namespace bayesweave
