#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/text.hpp"
#include "bayesweave/query/inference.hpp"
#include "query/fallback.hpp"
#include "sample/step.hpp"

namespace bayesweave {
namespace {

/// Up to this many states are multiplied out one by one, which lets each query prune.
constexpr std::size_t kShortChain = 4;
constexpr double kDefaultEventTolerance = 0.01;
/// A count with a larger relative error says little more than that the event is rare.
constexpr double kRoughest = 0.2;

/// The event's findings, with any interval last. Nothing if one of them allows no value.
std::optional<Findings> resolve_event(const Network& network, Evidence event) {
  for (auto& [name, observation] : event) {
    const auto* label = std::get_if<Label>(&observation);
    const auto number = label ? as_number(*label) : std::nullopt;
    if (number && is_count(network.node(network.id(name)).conditional->family))
      observation = Interval{*number, *number};
    if (std::holds_alternative<Likelihood>(observation)) {
      throw EvidenceError(concat("a Likelihood on '", name, "' is evidence, not an event"));
    }
    const bool is_interval = std::holds_alternative<Interval>(observation);
    if (!is_interval && !network.variable(network.id(name)).is_discrete()) {
      throw EvidenceError(concat("'", name, "' is continuous, so an event on it is an Interval"));
    }
  }
  try {
    Findings findings = resolve(network, event);
    std::ranges::partition(findings,
                           [](const Finding& each) { return each.kind != Finding::Kind::Range; });
    return findings;
  } catch (const ImpossibleEvidence&) {
    return std::nullopt;
  }
}

/// Adds part of an event to what is known of its node. False if the two contradict each other.
bool conjoin(const Network& network, const Finding& extra, Findings& findings) {
  const auto place = std::ranges::lower_bound(findings, extra.node, {}, &Finding::node);
  if (place == findings.end() || place->node != extra.node) {
    findings.insert(place, extra);
    return true;
  }
  std::vector<double>& known = place->numbers;
  if (extra.kind == Finding::Kind::Range) {
    if (place->kind == Finding::Kind::Values)
      return extra.numbers[0] <= known[0] && known[0] <= extra.numbers[1];
    known = {std::max(known[0], extra.numbers[0]), std::min(known[1], extra.numbers[1])};
    return known[0] <= known[1];
  }
  const auto allowed = state_weights(network.variable(extra.node), extra).first;
  if (place->kind == Finding::Kind::State) return allowed[place->state] > 0;
  for (std::size_t state = 0; state < allowed.size(); ++state) known[state] *= allowed[state];
  return std::ranges::max(known) > 0;
}

/// Takes the difference in whichever tail keeps its digits.
double interval_mass(const Joint& mixture, double low, double high) {
  double total = 0;
  for (std::size_t at = 0; at < mixture.weights.size(); ++at) {
    const double mean = mixture.means[at];
    const double scale = std::sqrt(2 * mixture.covariances[at]);
    double mass = low <= mean && mean <= high;
    if (scale > 0) {
      const double a = (low - mean) / scale;
      const double b = (high - mean) / scale;
      mass = (a > 0   ? std::erfc(a) - std::erfc(b)
              : b < 0 ? std::erfc(-b) - std::erfc(-a)
                      : std::erf(b) - std::erf(a)) /
             2;
    }
    total += mixture.weights[at] * mass;
  }
  return total;
}

/// The chain rule. A ratio of evidences is the shorter way, but knows nothing of point masses.
double exact_probability(const ExactEngine& engine, const Findings& event, Findings findings) {
  const Network& network = engine.network();
  const auto is_free_state = [&](const Finding& finding) {
    return network.variable(finding.node).is_discrete() &&
           !std::ranges::binary_search(findings, finding.node, {}, &Finding::node);
  };
  const auto is_discrete = [&](const Finding& finding) {
    return network.variable(finding.node).is_discrete();
  };
  if (event.size() > kShortChain && std::ranges::all_of(event, is_free_state) &&
      std::ranges::all_of(findings, is_discrete)) {
    const double before = engine.log_evidence(findings);
    findings.insert(findings.end(), event.begin(), event.end());
    std::ranges::sort(findings, {}, &Finding::node);
    try {
      return std::exp(engine.log_evidence(findings) - before);
    } catch (const ImpossibleEvidence&) {
      return 0;
    }
  }
  double product = 1;
  for (const Finding& part : event) {
    if (product == 0) break;
    const Joint marginal = engine.joint({&part.node, 1}, findings);
    if (part.kind == Finding::Kind::Range) {
      if (&part != &event.back()) throw ModelError("several intervals have no closed form");
      return product * interval_mass(marginal, part.numbers[0], part.numbers[1]);
    }
    const auto allowed = state_weights(network.variable(part.node), part).first;
    double chance = 0;
    for (std::size_t state = 0; state < allowed.size(); ++state)
      chance += allowed[state] * marginal.probabilities[state];
    product *= chance;
    conjoin(network, part, findings);
  }
  return product;
}

Expression indicator(const Network& network, const Findings& event) {
  Expression all = equal(0, 0);
  for (const Finding& part : event) {
    const Handle handle(network.node(part.node).variable);
    if (part.kind == Finding::Kind::Range) {
      all = all & (handle >= part.numbers[0]) & (handle <= part.numbers[1]);
    } else {
      const auto allowed = state_weights(*handle.variable(), part).first;
      all = all & select({&handle, 1}, Expressions(allowed.begin(), allowed.end()));
    }
  }
  return all;
}

/// The ratio of two evidences, each from a proposal of its own, so that rarity costs little.
Probability by_ratio(const ExactEngine& engine, const Findings& event, const Findings& findings,
                     const QueryOptions& options) {
  const Network& network = engine.network();
  const Deadline deadline(options.timeout);
  const double tolerance = options.tolerance.value_or(kDefaultEventTolerance) /
                           (findings.empty() ? 1 : std::numbers::sqrt2);
  const bool may_solve = std::ranges::none_of(
      findings, [&](const Finding& finding) { return has_exact_observation(network, finding); });
  Seeds seeds(options.seed);
  const auto estimate = [&](const Findings& given, double seconds) {
    auto found = estimate_log_evidence({engine, given, {}, may_solve}, tolerance, seeds.next(),
                                       Deadline(seconds));
    if (!found.failure.empty()) throw ConvergenceError(found.failure);
    return found;
  };
  const auto below = estimate(findings, deadline.left() / 3);
  Probability result{0, 0, below.posterior->diagnostics()};
  Findings both = findings;
  if (!std::ranges::all_of(event,
                           [&](const Finding& part) { return conjoin(network, part, both); }))
    return result;
  try {
    const auto above = estimate(both, deadline.left() / 2);
    if (above.point_masses < below.point_masses) return result;
    if (above.point_masses > below.point_masses)
      throw ConvergenceError("the evidence has a point mass that was not drawn");
    result.value =
        std::min(1.0, std::exp(above.posterior->log_evidence() - below.posterior->log_evidence()));
    result.standard_error =
        result.value * std::hypot(above.posterior->diagnostics().log_evidence_error,
                                  result.diagnostics.log_evidence_error);
    result.diagnostics = above.posterior->diagnostics();
    return result;
  } catch (const ImpossibleEvidence&) {
    return result;
  }
}

/// The share of draws in which the event holds, which also serves where only chains will run.
Probability by_counting(const Network& network, const Findings& event, const Evidence& evidence,
                        QueryOptions options) {
  Network extended = network;
  std::string name = "the event";
  while (extended.find(name)) name += '+';
  extended.add(name, indicator(extended, event));
  options.tolerance = options.tolerance.value_or(kDefaultEventTolerance) / 4;
  options.timeout /= 2;
  const PosteriorPtr posterior = Inference(extended).query({name}, evidence, options);
  return {posterior->probabilities(name)[1], posterior->standard_error(name)[1],
          posterior->diagnostics()};
}

}  // namespace

Probability Inference::probability(const Evidence& event, const Evidence& evidence,
                                   const QueryOptions& options) const {
  check_options(options);
  const auto parts = resolve_event(network(), event);
  const Findings findings = resolve(network(), evidence);
  if (!parts || parts->empty()) {
    // The answer is plain, provided that the evidence is possible.
    std::vector<NodeId> observed;
    for (const Finding& finding : findings) observed.push_back(finding.node);
    return {parts ? 1.0 : 0.0, 0, answer(observed, findings, options)->diagnostics()};
  }
  std::vector<NodeId> nodes;
  for (const Finding& part : *parts) nodes.push_back(part.node);
  const ExactEngine engine = engine_for(nodes, findings);
  const auto exact = [&] {
    Probability result{std::min(1.0, exact_probability(engine, *parts, findings)), 0, {}};
    result.diagnostics.method = "JunctionTree";
    result.diagnostics.exact = true;
    return result;
  };
  return exact_or_sampled(exact, [&](const std::string&) {
    std::string failure;
    try {
      return by_ratio(engine, *parts, findings, options);
    } catch (const ConvergenceError& error) {
      failure = error.what();
    } catch (const ModelError& error) {
      failure =
          concat("the event is too rare to count in chains, and importance sampling failed at ",
                 error.what());
    }
    const Probability counted = by_counting(network(), *parts, evidence, options);
    if (counted.standard_error > kRoughest * counted.value) throw ConvergenceError(failure);
    return counted;
  });
}

}  // namespace bayesweave
