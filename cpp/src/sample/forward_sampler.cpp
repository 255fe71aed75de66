#include "bayesweave/sample/forward_sampler.hpp"

#include <algorithm>
#include <array>

#include "base/meter.hpp"
#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"
#include "bayesweave/base/runtime.hpp"
#include "bayesweave/distribution/seeds.hpp"
#include "sample/heavy_tails.hpp"
#include "sample/sampled_posterior.hpp"

namespace bayesweave {
namespace {

using Method = ForwardSampler::Method;

constexpr double kLeastEss = 50;

const char* name_of(Method method) {
  constexpr std::array kNames{"PriorSampler", "RejectionSampler", "LikelihoodWeighting"};
  return kNames[static_cast<int>(method)];
}

template <class Result>
Result diagnosed(Result result, double ess, const ForwardRun& run) {
  if (ess >= std::min(kLeastEss, run.n / 2.0)) return result;
  const std::string start = concat(name_of(run.method), " with evidence on ",
                                   observed_names(run.prior->network, run.findings), ": ");
  const char* advice = run.method == Method::Weighting
                           ? "; raise n, or use ImportanceSampler or net.query"
                           : "; raise n, or use net.query";
  if (ess == 0) {
    throw ConvergenceError(concat(start, "none of ", run.n,
                                  " draws agrees with it, so it is rare or impossible", advice));
  }
  throw ConvergenceError(concat(start, run.n, " draws are worth only ", static_cast<int>(ess),
                                " independent ones", advice),
                         std::move(result));
}

/// Shows `visit` the blocks that workers filled with collect_part.
void draw_elsewhere(const ForwardPlan& plan, const Delegation& delegation,
                    const std::function<void(const Draws&, std::size_t)>& visit) {
  const std::vector<NodeId> nodes = plan.network().ids({});
  Block block(plan.network(), nodes, plan.lanes());
  Meter meter(plan.run().n, "draws");
  delegation.run(plan.parts(), [&](std::size_t part, Parcel& reply) {
    for (const std::uint64_t end = meter.done() + plan.draws_in(part); meter.done() < end;) {
      block.reset(std::min<std::uint64_t>(plan.lanes(), end - meter.done()));
      block.first = meter.done();
      reply.get_columns(plan.network(), nodes, block, block.size);
      if (plan.is_weighted())
        reply.read(std::as_writable_bytes(std::span(block.log_weights(), block.size)));
      visit({block, reply.next<int>(), block.size, block.size}, 0);
      meter.add(block.size);
    }
  });
}

}  // namespace

void collect_part(const ForwardPlan& plan, std::size_t part, Parcel& reply) {
  const std::vector<NodeId> nodes = plan.network().ids({});
  std::vector<Parcel> chunks(4 * static_cast<std::size_t>(thread_count()));
  const auto visit = [&](const Draws& draws, std::size_t slot) {
    Block& block = draws.block;
    chunks[slot].put_columns(plan.network(), nodes, block, block.size);
    if (plan.is_weighted())
      chunks[slot].write(std::as_bytes(std::span(block.log_weights(), block.size)));
    chunks[slot].put(draws.point_masses);
  };
  const auto finish = [&](std::size_t slot, bool /*ends_part*/) {
    reply.bytes += chunks[slot].bytes;
    chunks[slot].bytes.clear();
  };
  plan.draw(chunks.size(), visit, finish, part);
}

Samples collect(const ForwardPlan& plan, const Delegation& delegation) {
  const Network& network = plan.network();
  const std::vector<NodeId> nodes = network.ids({});
  Samples samples(network, plan.run().n, plan.is_weighted());
  std::vector<int> point_masses(plan.is_weighted() ? plan.run().n / plan.lanes() + 1 : 0);
  const auto store = [&](const Draws& draws, std::size_t /*slot*/) {
    Block& block = draws.block;
    block.store(nodes, samples);
    if (!plan.is_weighted()) return;
    std::copy_n(block.log_weights(), block.size, &samples.mutable_log_weights()[block.first]);
    point_masses[block.first / plan.lanes()] = draws.point_masses;
  };
  if (delegation) {
    draw_elsewhere(plan, delegation, store);
  } else {
    plan.draw(SIZE_MAX, store);
  }
  const int most = point_masses.empty() ? 0 : std::ranges::max(point_masses);
  for (std::size_t draw = 0; most > 0 && draw < samples.size(); ++draw) {
    if (point_masses[draw / plan.lanes()] < most) samples.mutable_log_weights()[draw] = kDead;
  }
  return samples;
}

void check_draws(std::uint64_t n) {
  constexpr std::uint64_t kMostDraws = std::uint64_t{1} << 50;
  if (n < 1 || n > kMostDraws)
    throw ModelError(concat("n must be from 1 to ", kMostDraws, ", not ", n));
}

std::string observed_names(const Network& network, const Findings& findings) {
  std::vector<Label> names;
  names.reserve(findings.size());
  for (const Finding& finding : findings) names.emplace_back(network.variable(finding.node).name);
  return describe(names);
}

struct ForwardSampler::State {
  State(Network network, const SamplerOptions& given, Method chosen)
      : prior(std::make_shared<PriorSteps>(std::move(network))),
        options(given),
        method(chosen),
        seeds(given.seed) {}

  ForwardRun start(const Evidence& evidence) const {
    Findings findings = resolve(prior->network, evidence);
    const std::uint64_t max_tries =
        options.max_tries.value_or(std::max<std::uint64_t>(options.n, 1000) * 10'000);
    return {prior, method, std::move(findings), options.n, max_tries};
  }

  std::shared_ptr<PriorSteps> prior;
  SamplerOptions options;
  Method method;
  Seeds seeds;
};

ForwardSampler::ForwardSampler(Network network, const SamplerOptions& options, Method method)
    : state_(std::make_shared<State>(std::move(network), options, method)) {
  check_draws(options.n);
}

PosteriorPtr ForwardSampler::query(const std::vector<std::string>& targets,
                                   const Evidence& evidence, std::optional<std::uint64_t> seed,
                                   const Executor& executor) const {
  const std::vector<NodeId> nodes = state_->prior->network.ids(targets);
  ForwardRun run = state_->start(evidence);
  run.seed = state_->seeds.next(seed);
  const PosteriorPtr posterior = std::make_shared<SampledPosterior>(
      ForwardPlan(run, nodes), nodes, name_of(run.method), run.findings,
      Delegation(executor).telling(run.seed, false));
  diagnosed(posterior, posterior->diagnostics().ess.value_or(0), run);
  return with_honest_moments(posterior, [&](std::span<const NodeId> doubtful) {
    if (run.n <= kMostRepeated) return posterior->joint(doubtful);
    run.n = kMostRepeated;
    return SampledPosterior(ForwardPlan(run, {}), {}, {}, run.findings).joint(doubtful);
  });
}

std::string ForwardSampler::work(const std::vector<std::string>& targets, const Evidence& evidence,
                                 std::string_view order) const {
  return reply_to(order, [&](Parcel& asked, Parcel& reply) {
    ForwardRun run = state_->start(evidence);
    asked.get(run.seed);
    const bool keeps_draws = asked.next<bool>();
    const std::vector<NodeId> nodes = state_->prior->network.ids(targets);
    const ForwardPlan plan(run, nodes);
    const auto part = asked.next<std::size_t>();
    keeps_draws ? collect_part(plan, part, reply) : summarise_part(plan, nodes, part, reply);
  });
}

Samples ForwardSampler::sample(const Evidence& evidence, std::optional<std::uint64_t> seed,
                               const Executor& executor) const {
  ForwardRun run = state_->start(evidence);
  run.seed = state_->seeds.next(seed);
  const ForwardPlan plan(run, state_->prior->network.ids({}));
  Samples samples = collect(plan, Delegation(executor).telling(run.seed, true));
  if (plan.is_weighted() && plan.run().method == Method::Prior) {
    std::vector<std::size_t> agreeing;
    for (std::size_t draw = 0; draw < samples.size(); ++draw) {
      if (samples.log_weights()[draw] > kDead) agreeing.push_back(draw);
    }
    samples = samples.take(agreeing);
  }
  return diagnosed(samples, samples.ess(), plan.run());
}

}  // namespace bayesweave
