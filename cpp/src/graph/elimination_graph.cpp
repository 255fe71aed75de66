#include "graph/elimination_graph.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

namespace bayesweave {
namespace {

// Marking a variable's neighbours pays if it has this many, and not far more than the other end.
constexpr double kFewestToMark = 6;
constexpr double kMostUneven = 8;

std::uint64_t edge_key(NodeId one, NodeId other) {
  return static_cast<std::uint64_t>(std::max(one, other)) << 32U |
         static_cast<std::uint64_t>(std::min(one, other));
}

}  // namespace

EliminationGraph::EliminationGraph(const FactorGraph& graph)
    : shapes_(graph.variables),
      weights_(shapes_.size()),
      log_weights_(shapes_.size()),
      sums_(shapes_.size()),
      removed_(shapes_.size(), 1),
      is_touched_(shapes_.size()),
      stretches_(shapes_.size()),
      edges_(std::bit_ceil(4 * graph.scopes.items().size() + 8)),
      marks_(shapes_.size(), -1) {
  links_.reserve(edges_.size());
  for (const NodeId variable : graph.scopes.items()) {
    if (std::exchange(removed_[variable], 0) == 0) continue;
    weights_[variable] = shapes_[variable].states + shapes_[variable].width;
    log_weights_[variable] = std::log2(weights_[variable]);
  }
  for (NodeId factor = 0; factor < graph.scopes.size(); ++factor) connect_all(graph.scopes[factor]);
  steps_ = 0;
}

// Links to removed variables are dropped on the way, so each is passed over once.
template <class Visit>
void EliminationGraph::for_neighbours(NodeId variable, const Visit& visit) {
  Stretch& own = stretches_[variable];
  NodeId* const first = links_.data() + own.begin;
  NodeId* last = first + own.size;
  if (own.size != sums_[variable].degree) {
    last = std::remove_if(first, last, [&](NodeId other) { return removed(other); });
    own.size = static_cast<std::uint32_t>(last - first);
  }
  std::for_each(first, last, visit);
}

std::size_t EliminationGraph::slot(std::uint64_t key) const {
  const std::size_t mask = edges_.size() - 1;
  const auto shift = static_cast<unsigned>(std::countl_zero(std::uint64_t{mask}));
  std::size_t at = (key * 0x9E3779B97F4A7C15U) >> shift;
  while (edges_[at] != 0 && edges_[at] != key) at = (at + 1) & mask;
  return at;
}

bool EliminationGraph::adjacent(NodeId one, NodeId other) const {
  return edges_[slot(edge_key(one, other))] != 0;
}

void EliminationGraph::link(NodeId from, NodeId to) {
  Stretch& own = stretches_[from];
  if (own.size == own.capacity) {
    const auto begin = static_cast<std::uint32_t>(links_.size());
    own.capacity = std::max(2 * own.capacity, 4U);
    links_.resize(links_.size() + own.capacity);
    std::copy_n(links_.data() + std::exchange(own.begin, begin), own.size, links_.data() + begin);
  }
  links_[own.begin + own.size++] = to;
  if (from == marked_) marks_[to] = from;
}

void EliminationGraph::record_edge(NodeId one, NodeId other) {
  if (2 * ++edge_count_ >= edges_.size()) {
    for (const auto key : std::exchange(edges_, std::vector<std::uint64_t>(2 * edges_.size()))) {
      if (key != 0) edges_[slot(key)] = key;
    }
  }
  edges_[slot(edge_key(one, other))] = edge_key(one, other);
  link(one, other);
  link(other, one);
}

void EliminationGraph::touch(NodeId variable) {
  if (std::exchange(is_touched_[variable], 1) == 0) touched_.push_back(variable);
}

void EliminationGraph::connect(NodeId one, NodeId other) {
  const auto [fewer, more] = std::minmax({sums_[one].degree, sums_[other].degree});
  steps_ += static_cast<std::uint64_t>(fewer);
  double shared = 0;
  double shared_weight = 0;
  const double weight = weights_[one] * weights_[other];
  const auto share = [&](NodeId third) {
    shared += 1;
    shared_weight += weights_[third];
    sums_[third].fill -= 1;
    sums_[third].weighted_fill -= weight;
    touch(third);
  };
  if (fewer >= kFewestToMark && more <= kMostUneven * fewer) {
    if (std::exchange(marked_, one) != one) {
      for_neighbours(one, [&](NodeId third) { marks_[third] = one; });
    }
    for_neighbours(other, [&](NodeId third) {
      if (marks_[third] == one) share(third);
    });
  } else {
    if (sums_[one].degree > fewer) std::swap(one, other);
    for_neighbours(one, [&](NodeId third) {
      if (adjacent(third, other)) share(third);
    });
  }
  for (const auto& [from, to] : {std::pair(one, other), std::pair(other, one)}) {
    Neighbourhood& sums = sums_[from];
    sums.fill += sums.degree - shared;
    sums.weighted_fill += weights_[to] * (sums.weight - shared_weight);
    sums.degree += 1;
    sums.weight += weights_[to];
    sums.log_weight += log_weights_[to];
  }
  record_edge(one, other);
}

void EliminationGraph::connect_all(std::span<const NodeId> variables) {
  for (std::size_t one = 1; one < variables.size(); ++one) {
    steps_ += one;
    for (const NodeId other : variables.first(one)) {
      if (!adjacent(variables[one], other)) connect(variables[one], other);
    }
  }
}

double EliminationGraph::clique_cost(NodeId variable) {
  double states = shapes_[variable].states;
  double width = shapes_[variable].width;
  for_neighbours(variable, [&](NodeId other) {
    states *= shapes_[other].states;
    width += shapes_[other].width;
  });
  return states * std::max(1.0, width * width);
}

std::span<const NodeId> EliminationGraph::eliminate(NodeId variable) {
  for (const NodeId other : touched_) is_touched_[other] = 0;
  touched_.clear();
  clique_.clear();
  for_neighbours(variable, [&](NodeId other) { clique_.push_back(other); });
  if (sums_[variable].fill > 0) connect_all(clique_);
  removed_[variable] = 1;
  const Neighbourhood& gone = sums_[variable];
  for (const NodeId other : clique_) {
    // The variable was joined to the rest of the clique, and to no other neighbour of this one.
    Neighbourhood& sums = sums_[other];
    sums.degree -= 1;
    sums.weight -= weights_[variable];
    sums.log_weight -= log_weights_[variable];
    sums.fill -= sums.degree - (gone.degree - 1);
    sums.weighted_fill -= weights_[variable] * (sums.weight - (gone.weight - weights_[other]));
    touch(other);
  }
  steps_ += 4 * (touched_.size() + clique_.size()) + 8;  // With the caller's queue.
  return touched_;
}

}  // namespace bayesweave
