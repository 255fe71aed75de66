#include "bayesweave/model/network.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_map>
#include <unordered_set>

#include "base/text.hpp"
#include "distribution/parameters.hpp"
#include "model/analysis.hpp"
#include "model/ancestry.hpp"

namespace bayesweave {

struct Network::Data {
  std::vector<std::shared_ptr<const Node>> nodes;
  /// Keyed by the names that the nodes' variables hold.
  std::unordered_map<std::string_view, NodeId> ids;
};

Network::Network() : data_(std::make_shared<Data>()) {}

NodeId Network::size() const { return static_cast<NodeId>(data_->nodes.size()); }

const Node& Network::node(NodeId id) const { return *data_->nodes[id]; }

std::optional<NodeId> Network::find(std::string_view name) const {
  const auto found = data_->ids.find(name);
  if (found == data_->ids.end()) return std::nullopt;
  return found->second;
}

NodeId Network::id(std::string_view name) const {
  if (const auto found = find(name)) return *found;
  std::vector<Label> names;
  names.reserve(size());
  for (const auto& node : data_->nodes) names.emplace_back(node->variable->name);
  throw EvidenceError(concat("there is no variable '", name, "'; the network has ",
                             names.empty() ? "none" : describe(names)));
}

NodeId Network::id(const Variable& variable) const {
  const auto found = find(variable.name);
  if (found && node(*found).variable.get() == &variable) return *found;
  throw ModelError(concat("'", variable.name, "' is a handle from another network"));
}

std::vector<NodeId> Network::ids(const std::vector<std::string>& names) const {
  std::vector<NodeId> result(names.empty() ? size() : 0);
  std::iota(result.begin(), result.end(), 0);
  std::unordered_set<NodeId> seen;
  for (const std::string& name : names) {
    if (const NodeId node = id(name); seen.insert(node).second) result.push_back(node);
  }
  return result;
}

Handle Network::add(const std::string& name, Conditional conditional) {
  const Handle variable(
      std::make_shared<const Variable>(Variable{name, conditional.states, conditional.dimension}));
  return add(variable, std::move(conditional));
}

Handle Network::add(const Handle& variable, Conditional conditional) {
  const std::string& name = variable.name();
  naming_node(name, [&] {
    if (name.empty()) throw ModelError("a name cannot be empty");
    if (find(name)) throw ModelError("the network already has a node of this name");
    auto given = checked(std::move(conditional));
    if (given->states != variable.variable()->states ||
        given->dimension != variable.variable()->dimension) {
      throw ModelError("its distribution has other states, or another dimension");
    }
    append(variable.variable(), std::move(given));
  });
  return variable;
}

Handle Network::add(const std::string& name, const Expression& value) {
  return add(name, deterministic(value));
}

void Network::append(std::shared_ptr<const Variable> variable,
                     std::shared_ptr<const Conditional> given) {
  auto node = std::make_shared<const Node>(analyse(*this, std::move(variable), std::move(given)));
  if (data_.use_count() > 1) data_ = std::make_shared<Data>(*data_);
  data_->nodes.push_back(std::move(node));
  data_->ids.emplace(data_->nodes.back()->variable->name, size() - 1);
}

Network Network::intervene(const std::vector<std::pair<std::string, Conditional>>& changes) const {
  struct Change {
    std::shared_ptr<const Conditional> conditional;
    std::vector<NodeId> parents;
  };
  std::unordered_map<NodeId, Change> changed;
  for (const auto& entry : changes) {
    const NodeId target = id(entry.first);
    naming_node(entry.first, [&] {
      Change change{checked(entry.second), {}};
      const Variable& old = variable(target);
      if (change.conditional->states != old.states ||
          change.conditional->dimension != old.dimension) {
        throw ModelError(old.is_discrete() ? concat("its states must stay ", describe(old.states))
                                           : "it must stay continuous, and of the same dimension");
      }
      for (const Variable* parent : mentioned_variables(*change.conditional))
        change.parents.push_back(id(*parent));
      changed[target] = std::move(change);
    });
  }

  // A new conditional may mention a later node, which then has to move ahead of it.
  const auto order = parents_first(*this, ids({}), [&](NodeId child) -> std::span<const NodeId> {
    const auto change = changed.find(child);
    return change == changed.end() ? node(child).parents : change->second.parents;
  });
  Network result;
  for (const NodeId old : order) {
    const auto change = changed.find(old);
    naming_node(variable(old).name, [&] {
      result.append(node(old).variable,
                    change == changed.end() ? node(old).conditional : change->second.conditional);
    });
  }
  return result;
}

Conditional fixed_at(const Variable& variable, const Label& value) {
  if (variable.is_discrete()) {
    std::vector<double> row(variable.states.size());
    row[variable.state(value)] = 1;
    return categorical(variable.states, std::move(row));
  }
  if (const auto number = as_number(value); number && !std::holds_alternative<bool>(value))
    return point_mass(*number);
  throw EvidenceError(
      concat("'", variable.name, "' is continuous, and ", describe(value), " is not a number"));
}

}  // namespace bayesweave
