#include "exact/program.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"
#include "bayesweave/base/runtime.hpp"
#include "exact/table_steps.hpp"
#include "model/analysis.hpp"

namespace bayesweave {
namespace {

// Below this many entries a variable, fewer and larger steps are the faster.
constexpr double kSmallCliques = 100;

template <class NodeAt>
Dag make_dag(NodeId size, const NodeAt& node_at) {
  Lists parents;
  for (NodeId node = 0; node < size; ++node) parents.push_back(node_at(node).parents);
  return Dag(std::move(parents));
}

void refuse_other_kinds(const ExactModel& model, const Findings& findings,
                        std::span<const NodeId> nodes) {
  const auto refuse = [&](NodeId node, const char* reason) {
    throw ModelError(
        concat("exact inference cannot take '", model.network.variable(node).name, "', which ",
               reason, "; Network.query picks a sampler that can, such as LikelihoodWeighting"));
  };
  for (const NodeId node : nodes) {
    if (model.nodes[node].kind == NodeKind::General) {
      refuse(node, why_general(model.network, model.nodes[node]).c_str());
    }
  }
  for (const Finding& finding : findings) {
    if (finding.kind == Finding::Kind::Range && std::ranges::binary_search(nodes, finding.node)) {
      refuse(finding.node, "is known only to lie in an interval");
    }
  }
}

bool any_continuous(const ExactModel& model, std::span<const NodeId> nodes) {
  return std::ranges::any_of(nodes, [&](NodeId node) { return model.states[node] == 0; });
}

}  // namespace

ExactModel::ExactModel(Network snapshot, const ExactOptions& options, bool expands)
    : network(std::move(snapshot)),
      nodes(network, expands),
      dag(make_dag(nodes.size(), [&](NodeId id) -> const Node& { return nodes[id]; })),
      memory_limit(options.memory_limit ? *options.memory_limit
                                        : static_cast<double>(usable_memory()) / 2) {
  if (!(memory_limit > 0)) {
    throw ModelError(concat("memory_limit must be a positive number of bytes, not ", memory_limit));
  }
  if (!options.order.empty()) order = network.ids(options.order);
  states.reserve(nodes.size());
  for (NodeId node = 0; node < nodes.size(); ++node) {
    states.push_back(nodes[node].variable->state_count());
  }
  if (nodes.size() > network.size())
    stated_dag =
        make_dag(network.size(), [&](NodeId id) -> const Node& { return network.node(id); });
}

NodeMask fully_observed(const ExactModel& model, const Findings& findings) {
  NodeMask observed(model.states.size());
  for (const Finding& finding : findings) {
    observed[finding.node] =
        finding.kind == Finding::Kind::State ||
        (finding.kind == Finding::Kind::Values &&
         std::ranges::none_of(finding.numbers, [](double value) { return std::isnan(value); }));
  }
  return observed;
}

Ordering order_tables(const ExactModel& model, const FactorGraph& graph, const Budget& budget) {
  const OrderingOptions options{std::min(budget.cost_limit, budget.memory_limit), budget.effort};
  if (model.order.empty()) return find_order(graph, options);
  FactorGraph staged = graph;
  const auto count = static_cast<std::int32_t>(model.order.size());
  for (VariableShape& shape : staged.variables) shape.stage = (shape.stage * (count + 1)) + count;
  for (std::int32_t at = 0; at < count; ++at) staged.variables[model.order[at]].stage -= count - at;
  return find_order(staged, options);
}

ExactProgram::ExactProgram(const ExactModel& model, const Question& question,
                           std::span<const NodeId> nodes, const Budget& budget)
    : own_factor(model.states.size(), kNone) {
  refuse_other_kinds(model, question.findings, nodes);
  const NodeMask sliced = fully_observed(model, question.findings);
  const auto varies = [&](NodeId node) { return model.states[node] > 1 && sliced[node] == 0; };
  TableProduct product;
  product.graph.variables.reserve(model.states.size());
  for (const std::int32_t states : model.states) product.graph.variables.push_back({states});
  add_tables(model, nodes, sliced, question.families, product);

  const auto add_own_factor = [&](NodeId node) {
    if (own_factor[node] != kNone) return;
    own_factor[node] = own_factors.emplace_back(product.add({&node, varies(node) ? 1U : 0U}));
    owner.push_back(node);
  };
  for (const Finding& finding : question.findings) {
    if (finding.kind == Finding::Kind::Weights && std::ranges::binary_search(nodes, finding.node)) {
      add_own_factor(finding.node);
    }
  }
  if (question.goal == Goal::Marginals || question.goal == Goal::Batch) {
    for (const NodeId node : question.targets) {
      if (model.states[node] > 0 && sliced[node] == 0) add_own_factor(node);
    }
  } else if (question.goal == Goal::Maximum) {
    for (const NodeId node : question.targets) product.graph.variables[node].stage = 1;
  } else if (question.goal == Goal::Joint && !any_continuous(model, question.targets)) {
    const double size = table_size(product.graph, question.targets);
    const double limit =
        std::min(budget.memory_limit, TableProduct::kLargestFactor * sizeof(double));
    if (size * sizeof(double) > limit) refuse_size(size * sizeof(double), limit);
    std::vector<NodeId> scope;
    std::vector<std::int32_t> strides;
    auto stride = static_cast<std::int32_t>(size);
    for (const NodeId node : question.targets) {
      stride /= model.states[node];
      if (!varies(node)) continue;
      scope.push_back(node);
      strides.push_back(stride);
    }
    joint_factor = product.add(scope, strides, nullptr);
  }
  add_continuous(model, question, nodes, budget, product);
  owner.resize(product.constants.size(), kNone);

  const Ordering ordering = order_tables(model, product.graph, budget);
  if (!ordering.complete || ordering.cost > budget.cost_limit) {
    refuse_size(ordering.cost * sizeof(double), budget.memory_limit);
  }
  Merging merging = Merging::None;  // A value is chosen for one variable at a time.
  if (question.goal != Goal::Maximum && question.goal != Goal::Draws) {
    const bool small = ordering.cost < kSmallCliques * static_cast<double>(ordering.order.size());
    merging = small ? Merging::Maximal : Merging::Chains;
  }
  const double reserved = continuous ? continuous->bytes() : 0;
  tables = std::make_unique<TablePlan>(std::move(product), ordering.order, merging,
                                       budget.memory_limit - reserved);
  if (budget.listed_cost > 0)
    tables->skip_zeros(budget.listed_cost, budget.memory_limit - reserved);
}

void ExactProgram::add_tables(const ExactModel& model, std::span<const NodeId> nodes,
                              const NodeMask& sliced, bool families, TableProduct& product) {
  struct Axes {
    std::vector<NodeId> nodes;
    std::vector<std::int32_t> strides;
  };
  Axes open;
  Axes fixed;
  for (const NodeId id : nodes) {
    if (model.states[id] == 0) continue;
    const Node& node = model.nodes[id];
    for (auto* list : {&open.nodes, &open.strides, &fixed.nodes, &fixed.strides}) list->clear();
    std::int32_t stride = 1;
    const auto add_axis = [&](NodeId variable) {
      if (model.states[variable] == 1) return;
      Axes& axes = sliced[variable] != 0 ? fixed : open;
      axes.nodes.push_back(variable);
      axes.strides.push_back(std::exchange(stride, stride * model.states[variable]));
    };
    add_axis(id);
    std::for_each(node.selectors.rbegin(), node.selectors.rend(), add_axis);
    const double* table = node.table->data();
    const bool is_constant = fixed.nodes.empty() && !families;
    const auto factor = product.add(open.nodes, open.strides, is_constant ? table : nullptr);
    owner.push_back(id);
    if (is_constant) continue;
    slices.push_back({factor, table});
    slice_nodes.push_back(fixed.nodes);
    slice_strides.push_back(fixed.strides);
  }
}

void ExactProgram::add_continuous(const ExactModel& model, const Question& question,
                                  std::span<const NodeId> nodes, const Budget& budget,
                                  TableProduct& product) {
  std::vector<NodeId> members;
  members.reserve(nodes.size());
  std::ranges::copy_if(nodes, std::back_inserter(members),
                       [&](NodeId node) { return model.states[node] == 0; });
  const bool asked = any_continuous(model, question.targets);
  if (members.empty() && !(asked && question.goal == Goal::Joint)) return;

  std::vector<NodeId> targets;
  if (question.goal == Goal::Draws || (asked && question.goal == Goal::Maximum)) {
    targets = members;
  } else if (asked) {
    targets.reserve(question.targets.size());
    const NodeMask observed = fully_observed(model, question.findings);
    std::ranges::copy_if(question.targets, std::back_inserter(targets), [&](NodeId node) {
      return question.goal == Goal::Joint ||
             (model.states[node] == 0 && (question.goal == Goal::Batch || observed[node] == 0));
    });
  }
  continuous = std::make_unique<const ContinuousPlan>(
      ContinuousRequest{model.network, question.goal, members, targets, question.findings,
                        model.order, budget.memory_limit, budget.effort});
  const Lists& scopes = continuous->scopes();
  for (std::int32_t scope = 0; scope < scopes.size(); ++scope) {
    continuous_factors.push_back(product.add(scopes[scope]));
    continuous_entries += static_cast<std::size_t>(table_size(product.graph, scopes[scope]));
  }
}

double ExactProgram::kept_bytes() const {
  const std::size_t by_node = sizeof(VariableShape) + sizeof(CliqueId) + sizeof(own_factor[0]);
  return tables->plan_bytes() + static_cast<double>(own_factor.size() * by_node) +
         (continuous ? continuous->bytes() : 0);
}

ExactCost ExactProgram::cost() const {
  ExactCost cost{tables->operations(), tables->plan_bytes() + tables->run_bytes(sizeof(double)),
                 tables->largest_clique()};
  if (continuous) {
    cost.operations += continuous->operations();
    cost.bytes += continuous->bytes();
  }
  return cost;
}

}  // namespace bayesweave
