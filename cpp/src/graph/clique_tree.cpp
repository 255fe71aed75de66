#include "bayesweave/graph/clique_tree.hpp"

#include <algorithm>
#include <utility>

namespace bayesweave {
namespace {

/// One bucket a variable, all indexed by position in the order.
struct Buckets {
  Lists separators;
  std::vector<std::int32_t> of_factor;
  std::vector<std::int32_t> parent;
  std::vector<std::uint8_t> joins_parent;
};

Buckets fill_buckets(const FactorGraph& graph, std::span<const NodeId> order, Merging merging) {
  const auto count = static_cast<std::int32_t>(order.size());
  std::vector<std::int32_t> rank(graph.variables.size());
  for (NodeId variable = 0; std::cmp_less(variable, rank.size()); ++variable) {
    rank[variable] = count + variable;
  }
  for (std::int32_t at = 0; at < count; ++at) rank[order[at]] = at;
  const auto rank_of = [&](NodeId variable) { return rank[variable]; };
  const auto bucket_of = [&](std::span<const NodeId> scope) {
    const std::int32_t first = scope.empty() ? count : rank[std::ranges::min(scope, {}, rank_of)];
    return first < count ? first : -1;
  };

  Buckets buckets;
  for (NodeId factor = 0; factor < graph.scopes.size(); ++factor) {
    buckets.of_factor.push_back(bucket_of(graph.scopes[factor]));
  }
  buckets.joins_parent.resize(count);
  const Lists factors = Lists::group(buckets.of_factor, count);
  std::vector<std::int32_t> first_child(count, -1);
  std::vector<std::int32_t> next_sibling(count, -1);
  std::vector<std::int32_t> seen_in(rank.size(), -1);
  std::vector<NodeId> separator;
  for (std::int32_t at = 0; at < count; ++at) {
    separator.clear();
    seen_in[order[at]] = at;
    const auto include = [&](std::span<const NodeId> scope) {
      for (const NodeId variable : scope) {
        if (std::exchange(seen_in[variable], at) != at) separator.push_back(variable);
      }
    };
    for (auto child = first_child[at]; child >= 0; child = next_sibling[child]) {
      include(buckets.separators[child]);
    }
    for (const NodeId factor : factors[at]) include(graph.scopes[factor]);
    std::ranges::sort(separator, {}, rank_of);

    const bool may_merge =
        merging == Merging::Maximal ||
        (merging == Merging::Chains && first_child[at] >= 0 && next_sibling[first_child[at]] < 0 &&
         std::ranges::all_of(factors[at], [&](auto f) { return graph.scopes[f].size() == 1; }));
    for (auto child = first_child[at]; may_merge && child >= 0; child = next_sibling[child]) {
      if (buckets.separators[child].size() == separator.size() + 1 &&
          graph.variables[order[child]].stage == graph.variables[order[at]].stage) {
        buckets.joins_parent[child] = 1;
        break;
      }
    }
    buckets.separators.push_back(separator);
    const std::int32_t parent = buckets.parent.emplace_back(bucket_of(separator));
    if (parent >= 0) next_sibling[at] = std::exchange(first_child[parent], at);
  }
  return buckets;
}

}  // namespace

CliqueTree build_clique_tree(const FactorGraph& graph, std::span<const NodeId> order,
                             Merging merging) {
  Buckets buckets = fill_buckets(graph, order, merging);
  const auto count = static_cast<std::int32_t>(order.size());

  // A clique takes its number from its last bucket, which keeps children before parents.
  CliqueTree tree;
  std::vector<CliqueId> clique_of(count);
  for (std::int32_t at = 0; at < count; ++at) {
    if (buckets.joins_parent[at] != 0) continue;
    clique_of[at] = tree.separators.push_back(buckets.separators[at]);
    tree.parent.push_back(buckets.parent[at]);
  }
  tree.home.assign(graph.variables.size(), kNoClique);
  for (std::int32_t at = count - 1; at >= 0; --at) {
    if (buckets.joins_parent[at] != 0) clique_of[at] = clique_of[buckets.parent[at]];
    tree.home[order[at]] = clique_of[at];
  }
  for (auto* references : {&tree.parent, &buckets.of_factor}) {
    for (std::int32_t& bucket : *references) bucket = bucket < 0 ? kNoClique : clique_of[bucket];
  }

  const CliqueId cliques = tree.separators.size();
  const Lists positions = Lists::group(clique_of, cliques);
  std::vector<NodeId> frontal;
  for (CliqueId clique = 0; clique < cliques; ++clique) {
    frontal.clear();
    for (const std::int32_t at : positions[clique]) frontal.push_back(order[at]);
    tree.frontals.push_back(frontal);
  }
  tree.factors = Lists::group(buckets.of_factor, cliques);
  tree.children = Lists::group(tree.parent, cliques);
  return tree;
}

}  // namespace bayesweave
