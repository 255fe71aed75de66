#include "bayesweave/temporal/dynamic_network.hpp"

#include <algorithm>
#include <functional>

#include "base/meter.hpp"
#include "base/parallel.hpp"
#include "base/text.hpp"
#include "bayesweave/base/runtime.hpp"
#include "distribution/parameters.hpp"
#include "distribution/program.hpp"
#include "distribution/rewrite.hpp"
#include "model/analysis.hpp"

namespace bayesweave {
namespace {

constexpr std::string_view kPrevious = "previous(";

/// About what a node, and a term of an expression, take in a network.
constexpr double kNodeBytes = 1000;
constexpr double kTermBytes = 200;

using Renaming = std::function<Handle(const Variable&)>;

bool is_previous(const Variable& variable) { return variable.name.starts_with(kPrevious); }

/// The "x" of "previous(x)".
std::string_view present_name(const Variable& variable) {
  const std::string_view name = variable.name;
  return is_previous(variable) ? name.substr(kPrevious.size(), name.size() - kPrevious.size() - 1)
                               : name;
}

bool same_values(const Variable& one, const Variable& other) {
  return one.states == other.states && one.dimension == other.dimension;
}

Conditional renamed(Conditional conditional, const Renaming& renaming) {
  for (Handle& parent : conditional.given) parent = renaming(*parent.variable());
  conditional.parameters =
      rewrite(conditional.parameters, [&](const Expression& expression, Expressions operands) {
        const Term& old = expression.term();
        if (old.operation == Operation::Constant) return expression;
        Term term;
        term.operation = old.operation;
        term.is_boolean = old.is_boolean;
        term.component = old.component;
        term.numbers = old.numbers;
        term.operands = std::move(operands);
        if (old.variable) term.variable = renaming(*old.variable).variable();
        return Expression(std::move(term));
      });
  for (auto& option : conditional.cases) {
    option = std::make_shared<const Conditional>(renamed(*option, renaming));
  }
  return conditional;
}

/// Adds a root that stands for the variable, unless there is one.
Handle stand_in(Network& network, const Variable& variable) {
  if (network.find(variable.name)) return network[variable.name];
  if (variable.is_discrete()) {
    return network.add(variable.name, fixed_at(variable, variable.states[0]));
  }
  return network.add(variable.name, variable.dimension > 0
                                        ? point_mass(Expressions(variable.dimension, 0.0))
                                        : point_mass(0.0));
}

double bytes_of(const Conditional& conditional) {
  double bytes = kNodeBytes + (2.0 * sizeof(double) * conditional.numbers.size()) +
                 (kTermBytes * Program(conditional.parameters).size());
  for (const auto& option : conditional.cases) bytes += bytes_of(*option);
  return bytes;
}

void check_initial(const std::string& name, const Conditional& conditional) {
  naming_node(name, [&] {
    if (name.starts_with(kPrevious)) throw ModelError("a name cannot start with 'previous('");
    for (const Variable* parent : mentioned_variables(*checked(conditional))) {
      if (!is_previous(*parent)) continue;
      throw ModelError(concat("the first slice has no ", parent->name,
                              ", so the node needs an initial distribution without it"));
    }
  });
}

}  // namespace

DynamicNetwork::DynamicNetwork(const Network& initial, const Network& transition)
    : initial_(initial), transitions_(initial.size()) {
  const auto own = [&](const Variable& variable) {
    const std::string_view name = present_name(variable);
    const auto node = initial_.find(name);
    if (!node || !same_values(variable, initial_.variable(*node))) {
      throw ModelError(concat("the first slice has no variable like '", variable.name, "'"));
    }
    return is_previous(variable) ? previous(name) : initial_[name];
  };
  for (NodeId node = 0; node < initial.size(); ++node) {
    const std::string& name = initial.variable(node).name;
    if (!transition.find(name)) throw ModelError(concat("the transition lacks '", name, "'"));
    check_initial(name, *initial.node(node).conditional);
  }
  for (NodeId node = 0; node < transition.size(); ++node) {
    const Handle handle = own(transition.variable(node));
    if (is_previous(*handle.variable())) continue;
    set_transition(handle.name(), renamed(*transition.node(node).conditional, own));
  }
}

Handle DynamicNetwork::add(const std::string& name, Conditional conditional) {
  check_initial(name, conditional);
  Handle handle = initial_.add(name, std::move(conditional));
  transitions_.emplace_back();
  return handle;
}

Handle DynamicNetwork::previous(std::string_view name) const {
  const auto node = initial_.find(name);
  if (!node) throw ModelError(concat("there is no variable '", name, "' to take the previous of"));
  Variable variable = initial_.variable(*node);
  variable.name = concat(kPrevious, name, ")");
  return Handle(std::make_shared<const Variable>(std::move(variable)));
}

void DynamicNetwork::set_transition(std::string_view name, Conditional conditional) {
  const NodeId node = initial_.id(name);
  const Variable& variable = initial_.variable(node);
  // The node is tried out in a network of its parents alone.
  Network family;
  const auto parent_in_family = [&](const Variable& parent) {
    if (is_previous(parent)) {
      if (!same_values(parent, *previous(present_name(parent)).variable())) {
        throw ModelError(concat("'", parent.name, "' is a handle from another network"));
      }
    } else if (initial_.id(parent) >= node) {
      throw ModelError(concat("its parent '", parent.name, "' must be added before it"));
    }
    return stand_in(family, parent);
  };
  Conditional trial =
      naming_node(variable.name, [&] { return renamed(*checked(conditional), parent_in_family); });
  if (!same_values(*family.add(variable.name, std::move(trial)).variable(), variable)) {
    throw ModelError(concat("node '", name,
                            "': its initial and later distributions must have the same states, "
                            "or the same dimension"));
  }
  transitions_[node] = std::make_shared<const Conditional>(std::move(conditional));
}

void DynamicNetwork::remove_last() {
  if (initial_.size() == 0) throw ModelError("there is no node to remove");
  DynamicNetwork rest;
  for (NodeId node = 0; node + 1 < initial_.size(); ++node)
    rest.initial_.add(Handle(initial_.node(node).variable), *initial_.node(node).conditional);
  rest.transitions_.assign(transitions_.begin(), transitions_.end() - 1);
  const std::string& name = initial_.variable(rest.initial_.size()).name;
  for (NodeId node = 0; node < rest.initial_.size(); ++node) {
    for (const Variable* parent : mentioned_variables(conditional_of(node, false))) {
      if (present_name(*parent) == name)
        throw ModelError(concat("a transition mentions '", name, "'"));
    }
  }
  *this = std::move(rest);
}

const Conditional& DynamicNetwork::conditional_of(NodeId node, bool is_first) const {
  return !is_first && transitions_[node] ? *transitions_[node] : *initial_.node(node).conditional;
}

std::vector<NodeId> DynamicNetwork::carried() const {
  std::vector<NodeId> nodes;
  for (NodeId node = 0; node < initial_.size(); ++node) {
    for (const Variable* parent : mentioned_variables(conditional_of(node, false))) {
      if (is_previous(*parent)) nodes.push_back(initial_.id(present_name(*parent)));
    }
  }
  std::ranges::sort(nodes);
  nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
  return nodes;
}

Network DynamicNetwork::slice(bool is_first) const {
  Network network;
  for (const NodeId node : carried()) {
    stand_in(network, *previous(initial_.variable(node).name).variable());
  }
  for (NodeId node = 0; node < initial_.size(); ++node) {
    network.add(initial_.variable(node).name,
                renamed(conditional_of(node, is_first),
                        [&](const Variable& parent) { return network[parent.name]; }));
  }
  return network;
}

Network DynamicNetwork::unroll(std::size_t steps) const {
  double bytes = 0;
  for (NodeId node = 0; node < initial_.size(); ++node)
    bytes += bytes_of(conditional_of(node, false)) * steps;
  if (bytes > usable_memory() / 2.0) {
    throw TooLarge(concat("a network of ", steps, " slices takes about ", describe_bytes(bytes),
                          "; filter or smooth the dynamic network instead"));
  }
  Network network;
  Meter meter(steps, "steps");
  for (std::size_t time = 0; time < steps && initial_.size() > 0; ++time) {
    const auto in_time = [&](const Variable& parent) {
      return network[concat(present_name(parent), "[", time - is_previous(parent), "]")];
    };
    for (NodeId node = 0; node < initial_.size(); ++node) {
      network.add(concat(initial_.variable(node).name, "[", time, "]"),
                  renamed(conditional_of(node, time == 0), in_time));
    }
    meter.add();
    check_interrupt();
  }
  return network;
}

}  // namespace bayesweave
