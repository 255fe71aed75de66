#include "bayesweave/sample/gibbs_sampler.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"
#include "bayesweave/distribution/seeds.hpp"
#include "bayesweave/exact/engine.hpp"
#include "model/ancestry.hpp"
#include "sample/gibbs_run.hpp"
#include "sample/heavy_tails.hpp"
#include "sample/joint_scope.hpp"

namespace bayesweave {
namespace {

using Clock = ChainRun::Clock;
using Seconds = std::chrono::duration<double>;

constexpr std::uint64_t kMostSweeps = std::uint64_t{1} << 50U;
constexpr std::uint64_t kMostChains = 65'536;
/// Batches are long enough to give an honest error only above this.
constexpr double kLeastChainEss = 200;

/// Whole groups, which grow in number with the square root of `n`, so that chains grow longer too.
std::uint64_t default_chains(std::uint64_t n) {
  const auto groups = static_cast<std::uint64_t>(std::sqrt(n / 25'000.0));
  if (groups > 0) return std::min(kMostChains, groups * kChains);
  return std::min(n, std::clamp<std::uint64_t>(n / 500, 4, kChains));
}

bool has_mixed(const Diagnostics& found) {
  return found.rhat <= kLargestRhat && found.ess >= std::min(kLeastChainEss, found.draws / 8.0);
}

/// It keeps no draws: a joint or a shape runs the same chains again.
class GibbsPosterior : public Posterior {
 public:
  GibbsPosterior(ChainSetup setup, std::vector<Attempt> attempts, ChainEstimate estimate)
      : setup_(std::move(setup)), attempts_(std::move(attempts)) {
    layout_ = setup_.layout;
    values_ = std::move(estimate.values);
    errors_ = std::move(estimate.errors);
    diagnostics_ = std::move(estimate.diagnostics);
  }

  const Findings& findings() const override { return setup_.findings; }

  double log_evidence() const override {
    const std::string start =
        "Markov chains do not estimate the log evidence, and exact inference cannot give it: ";
    try {
      return VariableElimination(layout_->network()).log_evidence(setup_.findings);
    } catch (const TooLarge& error) {
      throw TooLarge(start + error.what());
    } catch (const ModelError& error) {
      throw ModelError(start + error.what());
    }
  }

  Joint joint(std::span<const NodeId> nodes) const override;
  Shape shape(NodeId /*target*/) const override { return Shape::Draws; }

 private:
  ChainSetup setup_;
  std::vector<Attempt> attempts_;
};

/// Keeps evenly spaced sweeps of an attempt, up to the bound of a joint.
class SpacedDraws {
 public:
  SpacedDraws(const JointScope& scope, const ChainSetup& setup, double draws, std::size_t groups)
      : scope_(scope),
        chains_(setup.options.chains.value_or(1)),
        spacing_(static_cast<std::uint64_t>(std::ceil(draws / scope.most_draws))),
        kept_(groups) {}

  void operator()(std::size_t index, ChainGroup& group, std::uint64_t first) {
    if (scope_.inputs.empty() || first / chains_ % spacing_ != 0) return;
    for (std::size_t lane = 0; lane < group.chains; ++lane)
      scope_.keep(group.block, lane, 1, kept_[index]);
  }

  Joint joined(Joint whole = {}) const {
    for (const Joint& part : kept_) JointScope::append(part, whole);
    return JointScope::normalised(std::move(whole));
  }

 private:
  const JointScope& scope_;
  std::uint64_t chains_, spacing_;
  std::vector<Joint> kept_;
};

// The table uses every draw.
Joint GibbsPosterior::joint(std::span<const NodeId> nodes) const {
  const Network& network = layout_->network();
  const JointScope scope(network, nodes);
  const std::vector<NodeId> ancestry = parents_first(
      network, nodes, [&](NodeId node) { return std::span(network.node(node).parents); });

  ChainRun run(setup_);
  Joint result;
  result.probabilities.resize(scope.cells);
  std::mutex mutex;
  SpacedDraws keep(scope, setup_, diagnostics_.draws, run.groups());
  const auto visit = [&](std::size_t index, ChainGroup& group, std::uint64_t first) {
    // Nodes that the query did not draw must leave the chains' own stream alone.
    const auto own = std::exchange(group.block.stream, {~setup_.seed, first});
    for (const NodeId node : ancestry) {
      if (group.model.roles[node] == Role::Unused) group.run(*setup_.prior->step(node), node);
    }
    group.block.stream = own;
    keep(index, group, first);
    const std::scoped_lock lock(mutex);
    for (std::size_t lane = 0; lane < group.chains; ++lane) {
      ++result.probabilities[scope.cell(group.block, lane)];
    }
  };
  run.repeat(attempts_, visit);
  return keep.joined(std::move(result));
}

/// The sweeps of the next attempt towards a tolerance, or 0 if there is no need or no time for one.
std::uint64_t next_size(const ChainEstimate& last, double tolerance, double speed, double seconds) {
  const bool is_mixed = has_mixed(last.diagnostics);
  if (is_mixed && last.worst_error <= tolerance) return 0;
  const double growth = is_mixed ? 1.3 * std::pow(last.worst_error / tolerance, 2) : 4;
  const double draws = last.diagnostics.draws;
  const double size = std::min({growth * draws, 0.8 * speed * seconds, 1.0 * kMostSweeps});
  return size > 1.2 * draws ? static_cast<std::uint64_t>(size) : 0;
}

PosteriorPtr estimate(const ChainSetup& setup, Clock::time_point deadline,
                      const Executor& executor) {
  const GibbsOptions& options = setup.options;
  ChainRun run(setup, Delegation(executor));
  std::optional<ChainEstimate> last;
  const JointScope doubtful(setup.prior->network, doubtful_targets(*setup.layout, setup.findings));
  Joint draws;
  for (std::uint64_t n = options.n; n > 0;) {
    const auto before = Clock::now();
    SpacedDraws keep(doubtful, setup, n, run.groups());
    auto latest =
        run.attempt(n, doubtful.inputs.empty() ? ChainRun::Visit() : std::ref(keep), deadline);
    if (!latest) break;
    draws = keep.joined();
    const double speed = latest->diagnostics.draws / Seconds(Clock::now() - before).count();
    const double left = Seconds(deadline - Clock::now()).count();
    if (has_mixed(latest->diagnostics) || !run.strengthen()) {
      n = options.tolerance ? next_size(*latest, *options.tolerance, speed, left) : 0;
    }
    last = std::move(latest);
  }
  if (!last) {
    throw ConvergenceError(concat("Gibbs sampling did not finish ", options.n, " sweeps in ",
                                  options.timeout, " seconds; raise the timeout"));
  }

  const std::string& slowest = setup.prior->network.variable(last->slowest).name;
  PosteriorPtr posterior =
      std::make_shared<GibbsPosterior>(setup, run.attempts(), std::move(*last));
  const Diagnostics& found = posterior->diagnostics();
  if (has_mixed(found))
    return with_honest_moments(posterior, [&](auto /*nodes*/) { return std::move(draws); });
  throw ConvergenceError(
      concat("Gibbs sampling: the chains disagree, most of all about '", slowest, "' (R-hat ",
             std::round(found.rhat.value_or(0) * 1000) / 1000, "; ", found.draws,
             " draws are worth ", std::round(found.ess.value_or(0)), " independent ones); raise ",
             options.tolerance ? "the timeout" : "n", ", or ",
             options.blocks ? "leave the blocks to the sampler" : "name blocks of tied variables"),
      posterior);
}

Chains collect_chains(const ChainSetup& setup, const Executor& executor) {
  const std::uint64_t n = setup.options.n;
  Chains chains{Samples(setup.prior->network, n, false), setup.options.chains.value_or(1), {}};
  const auto store = [&](std::size_t /*index*/, ChainGroup& group, std::uint64_t first) {
    if (first >= n) return;
    group.block.size = std::min<std::uint64_t>(group.chains, n - first);
    group.block.first = first;
    group.block.store(setup.layout->targets(), chains.samples);
  };
  ChainRun run(setup, Delegation(executor));
  while (const auto found = run.attempt(n, store)) {
    chains.diagnostics = found->diagnostics;
    if (has_mixed(chains.diagnostics) || !run.strengthen()) break;
  }
  return chains;
}

/// A draw from a vague prior can take a parameter out of range where the posterior never would.
/// An error that is the model's own comes again.
template <class Work>
auto boldly_then_cautiously(ChainSetup setup, const Work& work) {
  try {
    return work(setup);
  } catch (const ModelError&) {
    setup.is_cautious = true;
  }
  return work(setup);
}

}  // namespace

struct GibbsSampler::State {
  State(Network network, const GibbsOptions& given)
      : prior(std::make_shared<PriorSteps>(std::move(network))), options(given), seeds(given.seed) {
    options.chains = given.chains.value_or(default_chains(given.n));
  }

  ChainSetup set_up(std::vector<NodeId> targets, Findings findings, std::uint64_t seed) const {
    return {prior, options, std::make_shared<const Layout>(prior->network, std::move(targets)),
            std::move(findings), seed};
  }

  std::shared_ptr<PriorSteps> prior;
  GibbsOptions options;
  Seeds seeds;
};

GibbsSampler::GibbsSampler(Network network, const GibbsOptions& options)
    : state_(std::make_shared<State>(std::move(network), options)) {
  const auto check = [](const char* what, std::uint64_t value, std::uint64_t least,
                        std::uint64_t most) {
    if (value >= least && value <= most) return;
    throw ModelError(concat(what, " must be from ", least, " to ", most, ", not ", value));
  };
  check("n", options.n, 1, kMostSweeps);
  check("chains", options.chains.value_or(1), 1, std::min(options.n, kMostChains));
  check("warmup", options.warmup.value_or(0), 0, kMostSweeps);
  if (!(options.tolerance.value_or(1) > 0 && options.timeout > 0)) {
    throw ModelError("the tolerance and the timeout must be positive");
  }
  for (std::size_t at = 0; options.blocks && at < options.blocks->size(); ++at) {
    if ((*options.blocks)[at].empty()) throw ModelError("a block must name some variables");
    state_->prior->network.ids((*options.blocks)[at]);
  }
}

PosteriorPtr GibbsSampler::query(const std::vector<std::string>& targets, const Evidence& evidence,
                                 std::optional<std::uint64_t> seed,
                                 const Executor& executor) const {
  const Network& network = state_->prior->network;
  return answer(network.ids(targets), resolve(network, evidence), seed, executor);
}

PosteriorPtr GibbsSampler::answer(std::vector<NodeId> targets, Findings findings,
                                  std::optional<std::uint64_t> seed,
                                  const Executor& executor) const {
  const GibbsOptions& options = state_->options;
  // Some thirty years, which the clock can hold.
  constexpr double kForever = 1e9;
  const Seconds allowed(options.tolerance ? std::min(options.timeout, kForever) : kForever);
  const auto deadline = Clock::now() + std::chrono::duration_cast<Clock::duration>(allowed);
  return boldly_then_cautiously(
      state_->set_up(std::move(targets), std::move(findings), state_->seeds.next(seed)),
      [&](const ChainSetup& setup) { return estimate(setup, deadline, executor); });
}

Chains GibbsSampler::sample(const Evidence& evidence, std::optional<std::uint64_t> seed,
                            const Executor& executor) const {
  const Network& network = state_->prior->network;
  return boldly_then_cautiously(
      state_->set_up(network.ids({}), resolve(network, evidence), state_->seeds.next(seed)),
      [&](const ChainSetup& setup) { return collect_chains(setup, executor); });
}

std::string GibbsSampler::work(const std::vector<std::string>& targets, const Evidence& evidence,
                               std::string_view order) const {
  const Network& network = state_->prior->network;
  return reply_to(order, [&](Parcel& asked, Parcel& reply) {
    ChainRun::work(state_->set_up(network.ids(targets), resolve(network, evidence), 0), asked,
                   reply);
  });
}

}  // namespace bayesweave
