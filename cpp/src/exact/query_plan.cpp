#include "exact/query_plan.hpp"

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>

#include "base/parallel.hpp"
#include "bayesweave/base/errors.hpp"

namespace bayesweave {
namespace {

// A check for contradictions is cheap if it takes a few milliseconds, or a microsecond a node.
constexpr double kCheapEntries = 0x1p20;
constexpr double kCheapEntriesOfNode = 500;
constexpr double kCheapBytesOfEntry = 32;
constexpr int kMostAttempts = 48;
// About a second of planning targets in groups.
constexpr double kMostNodesPlanned = 2e6;
constexpr double kBytesOfTarget = 64;

bool has_zero(const Node& node) {
  return node.table && std::ranges::find(*node.table, 0.0) != node.table->end();
}

/// Whether the node can make some evidence impossible.
bool may_contradict(const Node& node) {
  const auto& variances = node.gaussian.variances;
  return has_zero(node) || !node.gaussian.spreads.empty() ||
         std::ranges::find(variances, 0.0) != variances.end();
}

/// The nodes that matter, grouped into pieces that are independent given the observed ones.
struct Pieces {
  static constexpr NodeId kNoVariable = -1;

  Pieces(const ExactModel& model, const Question& question)
      : observed(fully_observed(model, question.findings)) {
    std::vector<NodeId> list(question.targets.begin(), question.targets.end());
    for (const Finding& finding : question.findings) list.push_back(finding.node);
    const NodeMask matters = model.dag.ancestors(list);
    NodeMask varies(observed.size());
    Lists scopes;
    list.resize(observed.size() + 1);
    nodes.reserve(observed.size());
    for (NodeId node = 0; node < model.dag.size(); ++node) {
      varies[node] = observed[node] == 0 && model.states[node] != 1;
    }
    for (NodeId node = 0; node < model.dag.size(); ++node) {
      if (matters[node] == 0) continue;
      NodeId* end = list.data();
      const auto include = [&](NodeId member) {
        *end = member;
        end += varies[member];
      };
      include(node);
      std::ranges::for_each(model.dag.parents(node), include);
      scopes.push_back({list.data(), end});
      nodes.push_back(node);
    }
    of_conditional.reserve(nodes.size());
    of_variable = connected_components(scopes, model.dag.size());
    for (NodeId at = 0; at < scopes.size(); ++at) {
      of_conditional.push_back(scopes[at].empty() ? kNoVariable : of_variable[scopes[at].front()]);
    }
  }

  NodeMask observed;
  std::vector<NodeId> nodes;
  std::vector<NodeId> of_conditional;  // for each of `nodes`
  std::vector<NodeId> of_variable;     // by node
};

/// Plans checks for as many of these pieces as are cheap, halving a group that is not.
void plan_checks(const ExactModel& model, const Findings& findings,
                 std::vector<std::vector<NodeId>> pieces, QueryPlan& plan) {
  std::ranges::sort(pieces, {},
                    [](const auto& piece) { return std::pair(piece.size(), piece.front()); });
  std::vector<std::span<const std::vector<NodeId>>> groups{pieces};
  std::vector<NodeId> nodes;
  for (int attempt = 0; !groups.empty(); ++attempt) {
    const auto group = groups.back();
    groups.pop_back();
    nodes.clear();
    for (const auto& piece : group) nodes.insert(nodes.end(), piece.begin(), piece.end());
    std::ranges::sort(nodes);
    if (attempt < kMostAttempts) {
      const double entries =
          kCheapEntries + (kCheapEntriesOfNode * static_cast<double>(nodes.size()));
      try {
        plan.checks.emplace_back(
            model, Question{Goal::Marginals, {}, findings}, nodes,
            Budget{std::min(model.memory_limit, entries * kCheapBytesOfEntry), entries});
        continue;
      } catch (const TooLarge&) {
        if (group.size() > 1) {
          groups.push_back(group.subspan(group.size() / 2));
          groups.push_back(group.first(group.size() / 2));
          continue;
        }
      }
    }
    plan.complete = false;
    for (const NodeId node : nodes) {
      if (has_zero(model.nodes[node])) plan.unchecked.push_back(node);
    }
  }
}

bool is_exact(const ExactModel& model, const Findings& findings, NodeId node) {
  if (model.nodes[node].kind == NodeKind::General) return false;
  const Finding* finding = model.states[node] == 0 ? find_finding(findings, node) : nullptr;
  return finding == nullptr || finding->kind != Finding::Kind::Range;
}

/// Sorts the nodes that the targets do not depend on into checks, and those that need none.
void plan_rest(const ExactModel& model, const Findings& findings, const Lists& rest,
               std::span<const NodeId> nodes, QueryPlan& plan) {
  std::vector<std::vector<NodeId>> risky;
  for (NodeId piece = 0; piece < rest.size(); ++piece) {
    std::vector<NodeId> members;
    bool exact = true;
    bool at_risk = false;
    for (const NodeId at : rest[piece]) {
      members.push_back(nodes[at]);
      exact = exact && is_exact(model, findings, nodes[at]);
      at_risk = at_risk || may_contradict(model.nodes[nodes[at]]);
    }
    if (exact && at_risk) {
      risky.push_back(std::move(members));
    } else if (!members.empty()) {
      plan.complete = false;
      for (const NodeId node : members) {
        if (at_risk && has_zero(model.nodes[node])) plan.unchecked.push_back(node);
      }
    }
  }
  if (!risky.empty()) plan_checks(model, findings, std::move(risky), plan);
}

QueryPlan plan_targets(const ExactModel& model, const Question& question, const Budget& budget,
                       std::shared_ptr<const Layout> layout) {
  check_interrupt();
  Pieces pieces(model, question);
  const bool everything = question.targets.empty() || question.goal == Goal::Batch;
  NodeMask needed(model.states.size());
  for (const NodeId target : question.targets) needed[pieces.of_variable[target]] = 1;

  QueryPlan plan;
  std::vector<NodeId> nodes;
  nodes.reserve(pieces.nodes.size());
  NodeMask has_switch(model.states.size());
  for (std::size_t at = 0; at < pieces.nodes.size(); ++at) {
    const NodeId node = pieces.nodes[at];
    NodeId& piece = pieces.of_conditional[at];
    if (model.states[node] > 1 && pieces.observed[node] == 0) has_switch[piece] = 1;
    if (everything || (piece == Pieces::kNoVariable ? is_exact(model, question.findings, node)
                                                    : needed[piece] != 0)) {
      nodes.push_back(node);
      piece = Pieces::kNoVariable;
    } else if (piece == Pieces::kNoVariable) {
      plan.complete = false;
    }
  }
  plan.main = std::make_shared<const ExactProgram>(model, question, nodes, budget);
  plan.layout = std::move(layout);
  plan.aim(model, question.targets);
  for (const NodeId target : question.targets) {
    if (model.states[target] == 0 && has_switch[pieces.of_variable[target]] != 0) {
      plan.mixtures.push_back(target);
    }
  }

  if (nodes.size() < pieces.nodes.size()) {
    plan_rest(model, question.findings, Lists::group(pieces.of_conditional, model.dag.size()),
              pieces.nodes, plan);
  }
  return plan;
}

/// Unobserved children tie their parents together only in a plan that includes them, so targets
/// may be cheap in groups and hopeless together. Halves the groups until they are cheap. Returns
/// nothing if that takes too many attempts.
std::optional<QueryPlan> plan_in_groups(const ExactModel& model, const Question& question,
                                        const Budget& budget,
                                        const std::shared_ptr<const Layout>& layout) {
  // Late nodes tend to have the most ancestors, so a hopeless query fails at the first attempt.
  std::vector<NodeId> targets(question.targets.begin(), question.targets.end());
  std::ranges::sort(targets, std::greater<>());
  const auto plan_group = [&](std::span<const NodeId> group, const Budget& own) {
    return plan_targets(model, {Goal::Marginals, group, question.findings}, own, layout);
  };
  QueryPlan plan = plan_group(std::span(targets).first(1), budget);
  Budget cheap = budget;
  cheap.cost_limit =
      kCheapEntries + (kCheapEntriesOfNode * model.dag.size()) + plan.cost().operations;
  cheap.effort = 0;
  std::vector<std::span<const NodeId>> groups{std::span(targets).subspan(1)};
  for (double planned = 0, bytes = 0; !groups.empty(); planned += model.dag.size()) {
    if (planned > kMostNodesPlanned || bytes > budget.memory_limit) return {};
    const auto group = groups.back();
    groups.pop_back();
    try {
      const QueryPlan& part =
          plan.others.emplace_back(plan_group(group, group.size() > 1 ? cheap : budget));
      plan.mixtures.insert(plan.mixtures.end(), part.mixtures.begin(), part.mixtures.end());
      bytes += part.kept_bytes();
    } catch (const TooLarge&) {
      if (group.size() == 1) throw;
      groups.push_back(group.subspan(group.size() / 2));
      groups.push_back(group.first(group.size() / 2));
    }
  }
  return plan;
}

}  // namespace

QueryPlan plan_query(const ExactModel& model, const Question& question, const Budget& budget) {
  const auto layout = std::make_shared<const Layout>(
      model.network, std::vector(question.targets.begin(), question.targets.end()));
  QueryPlan plan;
  try {
    plan = plan_targets(model, question, budget, layout);
  } catch (const TooLarge&) {
    if (question.goal != Goal::Marginals || question.targets.size() < 2) throw;
    auto in_groups = plan_in_groups(model, question, budget, layout);
    if (!in_groups) throw;
    plan = std::move(*in_groups);
  }
  std::ranges::sort(plan.mixtures);
  return plan;
}

void QueryPlan::aim(const ExactModel& model, std::span<const NodeId> targets) {
  std::vector<std::int32_t> factors;
  if (main->joint_factor != ExactProgram::kNone) factors.push_back(main->joint_factor);
  bool any_continuous = false;
  positions.reserve(targets.size());
  for (const NodeId target : targets) {
    positions.push_back(layout->position(target));
    any_continuous = any_continuous || model.states[target] == 0;
    if (main->own_factor[target] != ExactProgram::kNone)
      factors.push_back(main->own_factor[target]);
  }
  if (any_continuous) {
    factors.insert(factors.end(), main->continuous_factors.begin(), main->continuous_factors.end());
  }
  wanted = main->tables->paths_to(factors);
}

ExactCost QueryPlan::cost() const {
  ExactCost total = main->cost();
  const auto add = [&](const ExactCost& part) {
    total = {total.operations + part.operations, std::max(total.bytes, part.bytes),
             std::max(total.largest_clique, part.largest_clique)};
  };
  for (const ExactProgram& check : checks) add(check.cost());
  for (const QueryPlan& other : others) add(other.cost());
  return total;
}

double QueryPlan::kept_bytes() const {
  double bytes = kBytesOfTarget * static_cast<double>(positions.size());
  if (main.use_count() == 1) bytes += main->kept_bytes();
  for (const ExactProgram& check : checks) bytes += check.kept_bytes();
  for (const QueryPlan& other : others) bytes += other.kept_bytes();
  return bytes;
}

}  // namespace bayesweave
