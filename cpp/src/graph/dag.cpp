#include "bayesweave/graph/dag.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace bayesweave {

Dag::Dag(Lists parents)
    : parents_(std::move(parents)), children_(parents_.transposed(parents_.size())) {}

NodeMask Dag::ancestors(std::span<const NodeId> nodes) const {
  NodeMask reached(size());
  std::vector<NodeId> found;
  found.reserve(size());
  const auto reach = [&](NodeId node) {
    if (reached[node] != 0) return;
    reached[node] = 1;
    found.push_back(node);
  };
  std::ranges::for_each(nodes, reach);
  for (std::size_t at = 0; at < found.size() && found.size() < reached.size(); ++at) {
    std::ranges::for_each(parents(found[at]), reach);
  }
  return reached;
}

// Shachter's Bayes ball: each node passes the ball at most once upwards and once downwards.
NodeMask Dag::d_connected(std::span<const NodeId> sources, std::span<const NodeId> given) const {
  struct Visit {
    NodeId node;
    bool from_child;
  };
  NodeMask observed(size());
  for (const NodeId node : given) observed[node] = 1;
  NodeMask passed_up(size());
  NodeMask passed_down(size());
  std::vector<Visit> pending;
  for (const NodeId node : sources) pending.push_back({.node = node, .from_child = true});
  while (!pending.empty()) {
    const auto [node, from_child] = pending.back();
    pending.pop_back();
    const bool hidden = observed[node] == 0;
    if (hidden == from_child && std::exchange(passed_up[node], 1) == 0) {
      for (const NodeId next : parents(node)) pending.push_back({.node = next, .from_child = true});
    }
    if (hidden && std::exchange(passed_down[node], 1) == 0) {
      for (const NodeId next : children(node)) {
        pending.push_back({.node = next, .from_child = false});
      }
    }
  }
  return passed_down;
}

bool Dag::d_separated(std::span<const NodeId> first, std::span<const NodeId> second,
                      std::span<const NodeId> given) const {
  const NodeMask reached = d_connected(first, given);
  return std::ranges::none_of(second, [&](NodeId node) { return reached[node] != 0; });
}

std::vector<NodeId> Dag::markov_blanket(NodeId node) const {
  std::vector<NodeId> blanket(parents(node).begin(), parents(node).end());
  for (const NodeId child : children(node)) {
    blanket.push_back(child);
    blanket.insert(blanket.end(), parents(child).begin(), parents(child).end());
  }
  std::erase(blanket, node);
  std::ranges::sort(blanket);
  blanket.erase(std::ranges::unique(blanket).begin(), blanket.end());
  return blanket;
}

std::vector<NodeId> connected_components(const Lists& scopes, NodeId variables) {
  std::vector<NodeId> label(variables);
  std::iota(label.begin(), label.end(), 0);
  const auto find = [&](NodeId variable) {
    while (label[variable] != variable) variable = label[variable] = label[label[variable]];
    return variable;
  };
  for (NodeId scope = 0; scope < scopes.size(); ++scope) {
    if (scopes[scope].empty()) continue;
    NodeId root = find(scopes[scope].front());
    for (const NodeId variable : scopes[scope]) {
      if (label[variable] == root) continue;
      const NodeId other = find(variable);
      label[std::max(root, other)] = std::min(root, other);
      root = std::min(root, other);
    }
  }
  for (NodeId& entry : label) entry = label[entry];
  return label;
}

}  // namespace bayesweave
