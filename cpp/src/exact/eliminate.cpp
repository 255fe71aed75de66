#include "bayesweave/exact/eliminate.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "base/parallel.hpp"
#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"
#include "bayesweave/base/runtime.hpp"
#include "bayesweave/graph/passes.hpp"
#include "exact/limits.hpp"
#include "exact/table_steps.hpp"

namespace bayesweave {
namespace {

/// The factors' structure, with their variables numbered as they are met.
struct NamedGraph {
  explicit NamedGraph(std::span<const Factor> factors) {
    std::vector<NodeId> scope;
    const auto add = [&](const Axis& axis, VariableShape shape) {
      const auto [place, is_new] = ids.try_emplace(axis.name, static_cast<NodeId>(axes.size()));
      scope.push_back(place->second);
      if (!is_new) return;
      axes.push_back(axis);
      graph.variables.push_back(shape);
    };
    for (const Factor& factor : factors) {
      scope.clear();
      for (const Axis& axis : continuous_scope(factor)) add(axis, {1, axis.size, 0});
      for (const Axis& axis : discrete_scope(factor)) add(axis, {axis.size, 0, 1});
      graph.scopes.push_back(scope);
    }
  }

  FactorGraph graph;
  Scope axes;
  std::unordered_map<std::string, NodeId> ids;
};

/// The product of some factors, without `names`. They are used up.
Factor contract(std::vector<Factor> factors, const Names& names) {
  std::vector<const Table*> tables;
  tables.reserve(factors.size());
  for (const Factor& factor : factors) tables.push_back(std::get_if<Table>(&factor));
  if (std::ranges::count(tables, nullptr) == 0) return Table::contract(tables, names);
  for (const Factor& factor : std::span(factors).subspan(1)) {
    check_interrupt();
    factors.front() = multiply(factors.front(), factor);
  }
  return marginalize(factors.front(), names);
}

/// The family of the public factors, for the collect pass.
struct FactorFamily {
  void eliminate(CliqueId clique) {
    check_interrupt();
    std::vector<Factor> operands = std::exchange(received[clique], {});
    for (const auto factor : tree.factors[clique]) operands.push_back(std::move(factors[factor]));
    Names names;
    for (const NodeId variable : tree.frontals[clique]) names.push_back(axes[variable].name);
    const CliqueId parent = tree.parent[clique];
    received[parent == kNoClique ? tree.size() : parent].push_back(
        contract(std::move(operands), names));
  }

  const CliqueTree& tree;
  const Scope& axes;
  std::vector<Factor>& factors;
  /// The messages to each clique, then those of the roots.
  std::vector<std::vector<Factor>> received;
};

/// The function one over the kept variables. A product takes its order from its first factor.
Factor unit(const NamedGraph& named, std::span<const NodeId> kept) {
  Scope discrete;
  Scope continuous;
  std::size_t width = 0;
  for (const NodeId variable : kept) {
    const std::size_t own = named.graph.variables[variable].width;
    (own == 0 ? discrete : continuous).push_back(named.axes[variable]);
    width += own;
  }
  const auto cells = static_cast<std::size_t>(table_size(named.graph, kept));
  Table ones(std::move(discrete), std::vector<double>(cells, 1));
  if (width == 0) return ones;
  return multiply(ones, Canonical(std::move(continuous), std::vector<double>(width * width),
                                  std::vector<double>(width), 0));
}

}  // namespace

Factor eliminate(std::vector<Factor> factors, const Names& keep) {
  NamedGraph named(factors);
  FactorGraph& graph = named.graph;
  std::vector<NodeId> kept;
  for (const std::string& name : keep) {
    const auto found = named.ids.find(name);
    if (found == named.ids.end())
      throw EvidenceError(concat("no factor has the variable '", name, "'"));
    if (std::exchange(graph.variables[found->second].stage, VariableShape::kKept) !=
        VariableShape::kKept) {
      kept.push_back(found->second);
    }
  }

  const double memory_limit = static_cast<double>(usable_memory()) / 2;
  const auto require_entries = [&](double entries) {
    if (entries * sizeof(double) > memory_limit)
      refuse_size(entries * sizeof(double), memory_limit);
  };
  require_entries(2 * table_size(graph, kept));
  const Ordering ordering = find_order(graph, {memory_limit, 0.02});
  if (!ordering.complete) require_entries(ordering.cost);
  const CliqueTree tree = build_clique_tree(graph, ordering.order, Merging::Chains);
  double messages = 0;
  for (CliqueId clique = 0; clique < tree.size(); ++clique) {
    messages += table_size(graph, tree.separators[clique]);
  }
  require_entries(messages);

  FactorFamily family{tree, named.axes, factors, {}};
  family.received.resize(tree.size() + 1);
  std::vector<Factor>& last = family.received.back();
  last.push_back(unit(named, kept));
  for (NodeId factor = 0; factor < graph.scopes.size(); ++factor) {
    const auto is_kept = [&](NodeId variable) { return tree.home[variable] == kNoClique; };
    if (std::ranges::all_of(graph.scopes[factor], is_kept))
      last.push_back(std::move(factors[factor]));
  }
  collect(tree, family);
  return contract(std::move(last), {});
}

}  // namespace bayesweave
