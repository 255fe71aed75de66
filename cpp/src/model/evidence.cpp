#include "bayesweave/model/evidence.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"
#include "bayesweave/base/state_finder.hpp"

namespace bayesweave {
namespace {

/// Turns each kind of observation on one variable into a finding, or nothing if it is all missing.
struct Resolver {
  NodeId node;
  const Variable& variable;

  [[noreturn]] void refuse(const std::string& cause) const {
    throw EvidenceError(concat("the evidence on '", variable.name, "' ", cause));
  }

  std::vector<double> no_weights() const {
    if (!variable.is_discrete()) refuse("names states, but the variable is continuous");
    return std::vector<double>(variable.states.size());
  }

  Finding weighted(std::vector<double> weights) const {
    if (std::ranges::max(weights) == 0) {
      throw ImpossibleEvidence(concat("the evidence on '", variable.name, "' allows no state"));
    }
    return {node, Finding::Kind::Weights, 0, std::move(weights)};
  }

  std::optional<Finding> operator()(const Label& value) const {
    if (variable.is_discrete())
      return Finding{node, Finding::Kind::State, variable.state(value), {}};
    const auto number = as_number(value);
    if (!number || std::holds_alternative<bool>(value))
      refuse(concat("must be a number, not ", describe(value)));
    if (std::isnan(*number)) refuse("is NaN; leave an unobserved variable out");
    return (*this)(std::vector{*number});
  }

  std::optional<Finding> operator()(const std::vector<double>& values) const {
    if (variable.is_discrete())
      refuse("is a vector; give a label, a set of labels or a Likelihood");
    if (std::ssize(values) != variable.width()) {
      refuse(concat("has ", values.size(), " numbers, where the variable has ", variable.width()));
    }
    if (std::ranges::any_of(values, [](double value) { return std::isinf(value); }))
      refuse("is infinite");
    if (std::ranges::all_of(values, [](double value) { return std::isnan(value); }))
      return std::nullopt;
    return Finding{node, Finding::Kind::Values, 0, values};
  }

  std::optional<Finding> operator()(const AnyOf& set) const {
    std::vector<double> weights = no_weights();
    const StateFinder find(variable.states, variable.name);
    for (const Label& state : set.states) weights[find(state)] = 1;
    return weighted(std::move(weights));
  }

  std::optional<Finding> operator()(const Likelihood& likelihood) const {
    std::vector<double> weights = no_weights();
    std::vector<bool> seen(weights.size());
    const StateFinder find(variable.states, variable.name);
    for (const auto& [label, weight] : likelihood.weights) {
      if (!(weight >= 0) || std::isinf(weight))
        refuse(concat("gives ", describe(label), " the weight ", weight));
      const int state = find(label);
      if (seen[state]) refuse(concat("gives ", describe(label), " two weights"));
      seen[state] = true;
      weights[state] = weight;
    }
    return weighted(std::move(weights));
  }

  std::optional<Finding> operator()(const Interval& range) const {
    if (!(range.low <= range.high))
      refuse(concat("is no interval: from ", range.low, " to ", range.high));
    if (variable.dimension > 0) refuse("is an interval, but the variable is a vector");
    if (!variable.is_discrete())
      return Finding{node, Finding::Kind::Range, 0, {range.low, range.high}};
    std::vector<double> weights;
    for (const Label& state : variable.states) {
      const auto number = as_number(state);
      if (!number)
        refuse(concat("is an interval, but the state ", describe(state), " is not a number"));
      weights.push_back(range.low <= *number && *number <= range.high);
    }
    return weighted(std::move(weights));
  }
};

}  // namespace

const Finding* find_finding(const Findings& findings, NodeId node) {
  const auto found = std::ranges::lower_bound(findings, node, {}, &Finding::node);
  return found != findings.end() && found->node == node ? &*found : nullptr;
}

Findings resolve(const Network& network, const Evidence& evidence) {
  Findings findings;
  findings.reserve(evidence.size());
  for (const auto& [name, observation] : evidence) {
    const NodeId node = network.id(name);
    if (auto finding = std::visit(Resolver{node, network.variable(node)}, observation)) {
      findings.push_back(std::move(*finding));
    }
  }
  std::ranges::sort(findings, {}, &Finding::node);
  if (const auto twice = std::ranges::adjacent_find(findings, {}, &Finding::node);
      twice != findings.end()) {
    throw EvidenceError(
        concat("there are two observations of '", network.variable(twice->node).name, "'"));
  }
  return findings;
}

}  // namespace bayesweave
