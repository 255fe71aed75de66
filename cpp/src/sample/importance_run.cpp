#include "sample/importance_run.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"
#include "sample/adaptation.hpp"
#include "sample/modes.hpp"
#include "sample/rare_states.hpp"
#include "sample/weight_tail.hpp"

namespace bayesweave {
namespace {

constexpr std::uint64_t kPilot = 8192;
constexpr double kLeastImportanceEss = 100;
/// A heavy tail is a failure unless the heaviest draw is negligible even so: then it is one of few
/// distinct values, as a discrete network's weights are.
constexpr double kHeavyShape = 0.7;
constexpr double kNegligibleShare = 0.005;
/// Below this efficiency an exact source may be holding back nodes that need to be adapted.
constexpr double kPoorEfficiency = 0.1;

bool has_mixture(const Conditional& conditional) {
  return conditional.family == Family::Mixture ||
         std::ranges::any_of(conditional.cases, [](auto& option) { return has_mixture(*option); });
}

/// The hidden nodes with a state or component that may be rare, and that lie above a continuous
/// target outside `solved`. However rare, such a state may dominate the target's mean.
std::vector<NodeId> rare_causes(const ImportanceQuestion& question, const NodeMask& solved) {
  constexpr double kRare = 1e-3;
  const Network& network = question.engine.network();
  std::vector<NodeId> nodes;
  std::ranges::copy_if(question.targets, std::back_inserter(nodes), [&](NodeId node) {
    return !question.keeps_draws && !network.variable(node).is_discrete() && !solved[node];
  });
  NodeMask above = question.engine.dag().ancestors(nodes);
  for (const Finding& finding : question.findings)
    above[finding.node] &= finding.kind != Finding::Kind::State;
  nodes.clear();
  const auto is_rare = [](double p) { return 0 < p && p < kRare; };
  for (NodeId id = 0, others = 0; id < network.size(); ++id) {
    const Node& node = network.node(id);
    if (!above[id]) continue;
    const bool picks = node.variable->is_discrete() || has_mixture(*node.conditional);
    const bool is_function = node.conditional->family == Family::Categorical &&
                             std::ranges::any_of(node.conditional->parameters,
                                                 [](auto& p) { return p.term().is_boolean; });
    if (node.table ? std::ranges::any_of(*node.table, is_rare)
                   : picks && !is_function && others++ < kMostFloored)
      nodes.push_back(id);
  }
  return nodes;
}

/// Whether the sink sums out a few switches below drawn continuous values. One of their cases may
/// need values that no draw has, which only a search with the switches drawn would find.
bool hides_cases(const ImportanceQuestion& question, const ExactSink& sink) {
  constexpr std::size_t kFewSwitches = 8;
  const Network& network = question.engine.network();
  std::vector<NodeId> observed;
  NodeMask is_hidden = sink.nodes;
  for (const Finding& finding : question.findings) {
    observed.push_back(finding.node);
    is_hidden[finding.node] = 0;
  }
  const NodeMask matters = question.engine.dag().ancestors(observed);
  const auto is_continuous = [&](NodeId node) { return !network.variable(node).is_discrete(); };
  std::set<NodeId> switches;
  for (NodeId node = 0; node < network.size(); ++node) {
    if (!sink.nodes[node] || !matters[node] || !is_continuous(node)) continue;
    std::ranges::copy_if(network.node(node).selectors, std::inserter(switches, switches.end()),
                         [&](NodeId parent) { return is_hidden[parent]; });
  }
  return !switches.empty() && switches.size() <= kFewSwitches &&
         std::ranges::any_of(sink.inputs, is_continuous);
}

}  // namespace

// A proposal that misses a mode has the more even weights, but finds less mass.
bool ImportanceRun::Tuned::is_better_than(const Tuned& other) const {
  if (efficiency == 0 || other.efficiency == 0) return efficiency > 0;
  const double lead =
      (log_mass - other.log_mass) / std::sqrt((1 / efficiency + 1 / other.efficiency) / kPilot);
  if (std::abs(lead) > 4) return lead > 0;
  // A pilot is too short to show the mass of a case that the other may miss.
  return (found_case && !other.found_case) ||
         efficiency > std::min(other.efficiency, kPoorEfficiency / 2);
}

ImportanceRun::ImportanceRun(const ImportanceQuestion& question, std::uint64_t seed,
                             const Deadline& deadline)
    : targets_(question.targets), findings_(question.findings), seeds_(seed) {
  std::optional<Tuned> best;
  const auto source = question.rao_blackwellise
                          ? ExactSource::find(question.engine, question.findings)
                          : std::nullopt;
  if (source) best = tune(question, source, deadline);
  // An exact draw would never visit a rare state on which a mean outside the source may hang.
  const bool hides =
      source && std::ranges::any_of(rare_causes(question, source->nodes),
                                    [&](NodeId node) { return source->nodes[node]; });
  try {
    // Nor can the search within a case move the source's nodes.
    if (!best || hides || best->had_unseen_cases || best->efficiency < kPoorEfficiency) {
      auto other = tune(question, std::nullopt, deadline);
      if (!best || (other && other->is_better_than(*best))) best = std::move(other);
    }
    if (best && best->sink && hides_cases(question, *best->sink)) {
      auto drawn = tune(question, std::nullopt, deadline, false);
      if (drawn && drawn->found_case && drawn->is_better_than(*best)) best = std::move(drawn);
    }
  } catch (const ModelError&) {
    // Only the exact engine can meet some observations that have no noise.
    if (!best) throw;
  }
  if (best) tuned_ = std::move(*best);
}

std::optional<ImportanceRun::Tuned> ImportanceRun::tune(const ImportanceQuestion& question,
                                                        const std::optional<ExactSource>& source,
                                                        const Deadline& deadline, bool may_sink) {
  const Network& network = question.engine.network();
  const NodeMask in_source = source ? source->nodes : NodeMask(network.size());
  Tuned tuned;
  if (may_sink && question.rao_blackwellise && !question.keeps_draws)
    tuned.sink = ExactSink::find(question.engine, question.findings, targets_, in_source);
  const auto in_sink = [&](NodeId node) { return tuned.sink && tuned.sink->nodes[node]; };

  const auto proposal = std::make_shared<Proposal>();
  std::vector<NodeId> informed;
  if (source) proposal->first = {source->step};
  for (NodeId node = 0; node < network.size(); ++node) {
    if (!in_source[node]) continue;
    proposal->steps[node] = nullptr;
    informed.push_back(node);
  }
  std::ranges::remove_copy_if(targets_, std::back_inserter(tuned.wanted), in_sink);
  if (tuned.sink) {
    proposal->last = {tuned.sink};
    std::ranges::copy(tuned.sink->inputs, std::back_inserter(informed));
    for (const NodeId carrier : tuned.sink->carriers) {
      proposal->steps[carrier] = nullptr;
      tuned.wanted.push_back(carrier);
    }
  }
  ForwardRun& run = tuned.run;
  for (const Finding& finding : question.findings) {
    if (in_source[finding.node] || in_sink(finding.node)) continue;
    run.findings.push_back(finding);
    informed.push_back(finding.node);
  }
  if (source && run.findings.empty() && !tuned.sink && !question.keeps_draws) {
    std::vector<NodeId> solved;
    std::ranges::copy_if(targets_, std::back_inserter(solved),
                         [&](NodeId node) { return in_source[node]; });
    tuned.exact = question.engine.answer(solved, question.findings);
  }
  // Adaptation puts floors under the ancestors of the evidence; other rare causes get theirs here.
  const NodeMask adapted = question.engine.dag().ancestors(informed);
  const std::vector<NodeId> rare = rare_causes(question, in_source);
  for (const NodeId node : rare) {
    if (adapted[node] || in_sink(node)) continue;
    proposal->steps[node] = floored_step(network, node, std::min(0.1, 1.0 / rare.size()));
  }
  proposal->needed = informed;
  if (tuned.sink) std::ranges::copy(tuned.sink->carriers, std::back_inserter(proposal->needed));
  run.prior = std::make_shared<PriorSteps>(tuned.sink ? tuned.sink->carrying : network);
  run.method = ForwardSampler::Method::Weighting;
  run.proposal = proposal;
  run.n = kPilot;
  if (source) {
    // Solving evidence for one of the source's nodes would undo its exact draw.
    const ForwardPlan trial(run, {});
    if (std::ranges::any_of(
            informed, [&](NodeId node) { return in_source[node] && trial.is_constrained(node); }))
      return std::nullopt;
  }
  const Adapted adapted_to = adapt(question, informed, run, seeds_, deadline);
  tuned.plain = adapted_to.plain;
  tuned.found_case = adapted_to.found_case;
  tuned.had_unseen_cases = adapted_to.had_unseen_cases;

  run.seed = seeds_.next();
  const Deadline watch;
  const SampledPosterior pilot(ForwardPlan(run, tuned.wanted), {}, {}, {});
  tuned.efficiency = pilot.diagnostics().ess.value_or(0) / kPilot;
  if (tuned.efficiency > 0)
    tuned.log_mass = pilot.totals().shift + std::log(pilot.totals().weight / kPilot);
  tuned.seconds_per_draw = watch.spent() / kPilot;
  return tuned;
}

ForwardPlan ImportanceRun::plan(std::uint64_t n) {
  ForwardRun run = tuned_.run;
  run.n = n;
  run.seed = seeds_.next();
  return {std::move(run), tuned_.wanted};
}

Delegation ImportanceRun::about(const ForwardPlan& made, const Delegation& delegation) const {
  return delegation.telling(made.run().n, made.run().seed, made.run().proposal == tuned_.plain);
}

void ImportanceRun::work(bool keeps_draws, Parcel& order, Parcel& reply) const {
  ForwardRun run = tuned_.run;
  order.get(run.n, run.seed);
  if (order.next<bool>()) run.proposal = tuned_.plain;
  const ForwardPlan made(std::move(run), tuned_.wanted);
  const auto part = order.next<std::size_t>();
  keeps_draws ? collect_part(made, part, reply) : summarise_part(made, tuned_.wanted, part, reply);
}

std::string ImportanceRun::failure(std::uint64_t n, double ess, double heaviest_share,
                                   double shape) const {
  const std::string start = concat("importance sampling with evidence on ",
                                   observed_names(tuned_.run.prior->network, findings_), ": ");
  if (ess == 0)
    return concat(start, "none of ", n, " draws agrees with it, so it is very rare or impossible");
  // Where cases had to be sought, a few giant weights are the edge of one that was not found.
  const double least = tuned_.had_unseen_cases
                           ? std::clamp(n / 200.0, kLeastImportanceEss, 10 * kLeastImportanceEss)
                           : kLeastImportanceEss;
  if (ess < std::min(least, n / 2.0)) {
    return concat(start, n, " draws are worth only ", static_cast<int>(ess),
                  " independent ones; make more, or use GibbsSampler");
  }
  if (shape > kHeavyShape && heaviest_share > kNegligibleShare && heaviest_share * n > 10) {
    return concat(start,
                  "the weights have a heavy tail (Pareto k = ", std::round(shape * 100) / 100,
                  "); make more draws, or use GibbsSampler");
  }
  return {};
}

// A failure may be a mode that adaptation lost, and that the plain proposal covers.
ImportanceRun::Estimate ImportanceRun::estimate(std::uint64_t n, const Delegation& delegation) {
  Estimate adapted = attempt(n, delegation);
  if (adapted.failure.empty() || tuned_.run.proposal->first == tuned_.plain->first) return adapted;
  const auto proposal = std::exchange(tuned_.run.proposal, tuned_.plain);
  Estimate plain = attempt(n, delegation);
  if (plain.failure.empty()) return plain;
  tuned_.run.proposal = proposal;
  return adapted;
}

ImportanceRun::Estimate ImportanceRun::attempt(std::uint64_t n, const Delegation& delegation) {
  const ForwardPlan made = plan(n);
  const auto sampled = std::make_shared<SampledPosterior>(made, tuned_.wanted, "ImportanceSampler",
                                                          findings_, about(made, delegation));
  const Diagnostics& found = sampled->diagnostics();
  const Summary::Totals& totals = sampled->totals();
  Estimate result{nullptr, totals.point_masses,
                  failure(n, found.ess.value_or(0), 1 / totals.weight, found.pareto_k.value_or(0))};
  if (tuned_.exact && totals.weight > 0) sampled->adopt(*tuned_.exact);
  if (totals.weight > 0)
    result.posterior = tuned_.sink ? tuned_.sink->combine(sampled, targets_) : sampled;
  return result;
}

const PosteriorPtr& ImportanceRun::Estimate::checked() const {
  if (failure.empty()) return posterior;
  throw ConvergenceError(failure, posterior ? std::any(posterior) : std::any());
}

Samples ImportanceRun::sample(std::uint64_t n, const Delegation& delegation) {
  const ForwardPlan made = plan(n);
  const Samples samples = collect(made, about(made, delegation));
  WeightTail tail;
  const auto log_weights = samples.log_weights();
  const double largest = std::ranges::max(log_weights);
  double total = 0;
  for (const double& log_weight : log_weights) {
    tail.add({&log_weight, 1}, 0);
    total += std::exp(log_weight - largest);
  }
  const double ess = samples.ess();
  const std::string failed = failure(n, ess, 1 / total, tail.shape(ess));
  if (!failed.empty()) throw ConvergenceError(failed, ess > 0 ? std::any(samples) : std::any());
  return samples;
}

}  // namespace bayesweave
