#include "exact/supports.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"
#include "distribution/calculus.hpp"
#include "distribution/scalar_family.hpp"

namespace bayesweave {
namespace {

/// How far the caller's rounding may have moved the inputs and the value of an exact function.
constexpr double kObservedRounding = 1e-6;
constexpr double kNoBound = std::numeric_limits<double>::infinity();

Bounds widened(Bounds x, double share) {
  return {x.low * (1 - std::copysign(share, x.low)), x.high * (1 + std::copysign(share, x.high))};
}

/// Each end of a support is monotone in each parameter, so its extremes lie at corners.
Bounds widest_support(const ScalarFamily& family, std::span<const Bounds> parameters) {
  Bounds widest{kNoBound, -kNoBound};
  std::array<double, kMostParameters> values{};
  for (std::size_t corner = 0; corner < (std::size_t{1} << parameters.size()); ++corner) {
    for (std::size_t at = 0; at < parameters.size(); ++at) {
      const Domain& domain = family.parameters[at].domain;
      const auto [low, high] = parameters[at];
      values[at] = std::clamp(((corner >> at) & 1U) == 0 ? low : high, domain.low, domain.high);
    }
    const Support support = family.support(values.data());
    widest = {std::min(widest.low, support.low), std::max(widest.high, support.high)};
  }
  return widest;
}

/// The states and values that the nodes may still have. It errs on the side of too many.
class Possibilities {
 public:
  explicit Possibilities(const Network& network)
      : network_(network), states_(network.size()), values_(network.size()) {}

  /// Parents come first. False if nothing that the node can produce agrees with `seen`.
  bool add(NodeId id, const Finding* seen) {
    const Node& node = network_.node(id);
    return node.variable->is_discrete() ? add_states(node, seen, states_[id])
                                        : add_values(node, seen, values_[id]);
  }

 private:
  bool add_states(const Node& node, const Finding* seen, std::vector<bool>& states) const {
    states.resize(node.variable->state_count());
    each_case(*node.conditional, [&](const Conditional& part) { mark_states(part, states); });
    // Parameters that are out of range throughout are the model's fault, not the evidence's.
    if (std::ranges::count(states, true) == 0) states.flip();
    for (int state = 0; seen != nullptr && state < std::ssize(states); ++state) {
      if (seen->kind == Finding::Kind::State ? state != seen->state : seen->numbers[state] == 0)
        states[state] = false;
    }
    return std::ranges::count(states, true) > 0;
  }

  void mark_states(const Conditional& part, std::vector<bool>& states) const {
    if (part.form == Form::Table) {
      each_configuration(part, [&](std::size_t row) {
        for (std::size_t state = 0; state < states.size(); ++state) {
          if (part.numbers[(row * states.size()) + state] > 0) states[state] = true;
        }
      });
    } else if (part.family == Family::Categorical && part.form == Form::Plain) {
      const std::vector<Bounds> chances = parameters(part, 0);
      for (std::size_t state = 0; state < states.size(); ++state) {
        if (!(chances[state].high <= 0)) states[state] = true;
      }
    } else {
      states.assign(states.size(), true);
    }
  }

  bool add_values(const Node& node, const Finding* seen, std::vector<Bounds>& values) const {
    std::vector<Bounds> wanted(node.variable->width(), {-kNoBound, kNoBound});
    for (std::size_t at = 0; seen != nullptr && at < wanted.size(); ++at) {
      if (seen->kind == Finding::Kind::Range) {
        wanted[at] = {seen->numbers[0], seen->numbers[1]};
      } else if (!std::isnan(seen->numbers[at])) {
        wanted[at] = {seen->numbers[at], seen->numbers[at]};
      }
    }
    each_case(*node.conditional, [&](const Conditional& part) {
      std::vector<Bounds> own = supports(part);
      for (std::size_t at = 0; at < own.size(); ++at) {
        auto& [low, high] = own[at];
        low = std::max(wanted[at].low, low);
        high = std::min(wanted[at].high, high);
        if ((is_count(part.family) ? std::ceil(low) : low) > high) return;
      }
      if (values.empty()) values = own;
      for (std::size_t at = 0; at < own.size(); ++at) values[at] = join(values[at], own[at]);
    });
    if (!values.empty()) return true;
    values = std::move(wanted);
    return seen == nullptr;
  }

  std::vector<Bounds> supports(const Conditional& part) const {
    if (part.family == Family::PointMass) {
      std::vector<Bounds> values = parameters(part, kObservedRounding);
      for (Bounds& value : values) value = widened(value, kObservedRounding);
      return values;
    }
    if (part.family >= Family::Uniform)
      return {widest_support(scalar_family(part.family), parameters(part, 0))};
    return std::vector<Bounds>(std::max(part.dimension, 1), {-kNoBound, kNoBound});
  }

  std::vector<Bounds> parameters(const Conditional& part, double rounding) const {
    const auto bound_leaf = [&](const Term& leaf) {
      const NodeId id = network_.id(*leaf.variable);
      if (leaf.operation == Operation::Component)
        return widened(values_[id][leaf.component], rounding);
      Bounds bounds{kNoBound, -kNoBound};
      for (std::size_t state = 0; state < leaf.numbers.size(); ++state) {
        if (states_[id][state]) bounds = join(bounds, {leaf.numbers[state], leaf.numbers[state]});
      }
      return bounds;
    };
    return enclose(Program(part.parameters), bound_leaf).outputs;
  }

  /// Visits each distribution that the cases and mixtures may lead to.
  void each_case(const Conditional& part,
                 const std::function<void(const Conditional&)>& visit) const {
    if (part.family == Family::Case) {
      each_configuration(part, [&](std::size_t at) { each_case(*part.cases[at], visit); });
    } else if (part.family == Family::Mixture) {
      const std::vector<Bounds> weights = parameters(part, 0);
      for (std::size_t at = 0; at < weights.size(); ++at) {
        if (!(weights[at].high <= 0)) each_case(*part.cases[at], visit);
      }
    } else {
      visit(part);
    }
  }

  /// Visits the possible configurations of `given` that begin with `start`, over `axis` axes.
  template <class Visit>
  void each_configuration(const Conditional& part, const Visit& visit, std::size_t axis = 0,
                          std::size_t start = 0) const {
    while (axis < part.given.size() && part.given[axis].variable()->state_count() == 1) ++axis;
    if (axis == part.given.size()) return visit(start);
    const std::vector<bool>& states = states_[network_.id(*part.given[axis].variable())];
    for (std::size_t state = 0; state < states.size(); ++state) {
      if (states[state]) each_configuration(part, visit, axis + 1, (start * states.size()) + state);
    }
  }

  const Network& network_;
  std::vector<std::vector<bool>> states_;
  std::vector<std::vector<Bounds>> values_;
};

}  // namespace

void check_supports(const ExactModel& model, const Findings& findings) {
  const Network& network = model.network;
  std::vector<NodeId> nodes;
  nodes.reserve(findings.size());
  for (const Finding& finding : findings) nodes.push_back(finding.node);
  const NodeMask matters = model.dag.ancestors(nodes);
  nodes.clear();
  for (NodeId node = 0; node < network.size(); ++node) {
    if (matters[node] != 0) nodes.push_back(node);
  }
  const auto is_general = [&](NodeId id) { return model.nodes[id].kind == NodeKind::General; };
  if (std::ranges::none_of(nodes, is_general)) return;

  Possibilities possibilities(network);
  for (const NodeId node : nodes) {
    if (possibilities.add(node, find_finding(findings, node))) continue;
    throw ImpossibleEvidence(concat("the evidence on '", network.variable(node).name,
                                    "' has probability zero: it lies outside the support"));
  }
}

}  // namespace bayesweave
