#include "exact/continuous_factors.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "bayesweave/graph/dag.hpp"

namespace bayesweave {
namespace {

/// A noise is tiny if it is this far below an input's.
constexpr double kTight = 1e-4;
/// Keeps the square of a scale finite.
constexpr double kLargestScale = 1e150;

}  // namespace

ContinuousFactors::ContinuousFactors(const ContinuousRequest& request) : nodes(request) {
  std::vector<const Finding*> findings(nodes.size());
  for (const Finding& finding : request.findings) findings[finding.node] = &finding;
  number_variables(request, findings);

  std::size_t inputs = 0;
  for (const NodeId id : nodes.members()) inputs += nodes[id].gaussian.inputs.size();
  terms.reserve(inputs + 6 * scalars.size());
  factors.reserve(nodes.members().size());
  scales.resize(scalars.size());
  noise_order.resize(nodes.size());
  for (const NodeId id : nodes.members()) add_factor(id, findings[id], request.goal);
  if (request.goal == Goal::Joint && !request.targets.empty()) add_joint_scope(request.targets);
}

void ContinuousFactors::number_variables(const ContinuousRequest& request,
                                         std::span<const Finding* const> findings) {
  const NodeId count = nodes.size();
  std::vector<std::uint8_t> used(count);
  for (const NodeId node : request.targets) used[node] = 1;
  for (const NodeId node : nodes.members()) {
    used[node] = 1;
    if (std::ssize(nodes.members()) == count) continue;
    for (const NodeId parent : nodes[node].parents) used[parent] = 1;
  }
  std::vector<VariableShape> shapes(count);
  first_scalar.assign(count, -1);
  scalars.reserve(count);
  observed.reserve(count);
  const NodeId declared = request.network.size();
  for (NodeId node = declared; node < count; ++node) shapes[node] = add_scalars(node, nullptr);
  partial_scalars = static_cast<std::int32_t>(scalars.size());
  for (NodeId node = 0; node < declared; ++node) {
    if (used[node] == 0) continue;
    const Variable& variable = nodes.variable(node);
    if (!variable.is_discrete()) {
      shapes[node] = add_scalars(node, findings[node]);
    } else if (findings[node] == nullptr || findings[node]->kind != Finding::Kind::State) {
      shapes[node] = {.states = variable.state_count(), .stage = VariableShape::kKept};
    }
  }
  variable_of.assign(count, kNone);
  node_of.reserve(count);
  graph.variables.reserve(count);
  for (NodeId node = count - 1; node >= 0; --node) {
    if (shapes[node].states == 1 && shapes[node].width == 0) continue;
    variable_of[node] = static_cast<NodeId>(node_of.size());
    node_of.push_back(node);
    graph.variables.push_back(shapes[node]);
  }
}

VariableShape ContinuousFactors::add_scalars(NodeId node, const Finding* finding) {
  VariableShape shape;
  first_scalar[node] = static_cast<std::int32_t>(scalars.size());
  for (int component = 0; component < nodes.variable(node).width(); ++component) {
    const bool seen = finding != nullptr && !std::isnan(finding->numbers[component]);
    scalars.push_back({node, component});
    observed.push_back(seen ? 1 : 0);
    shape.width += seen ? 0 : 1;
  }
  return shape;
}

kernels::Range ContinuousFactors::add_axes(std::span<const NodeId> switches) {
  const std::size_t begin = axes.size();
  for (const NodeId node : switches) {
    const int states = nodes.variable(node).state_count();
    if (states > 1) axes.push_back({.node = node, .states = states, .stride = 0});
  }
  std::size_t stride = 1;
  for (std::size_t at = axes.size(); at-- > begin; stride *= axes[at].states) {
    axes[at].stride = stride;
  }
  return {begin, axes.size()};
}

void ContinuousFactors::add_factor(NodeId id, const Finding* finding, Goal goal) {
  const Node& node = nodes[id];
  const LinearGaussian& own = node.gaussian;
  kernels::GaussianFactor factor{.axes = add_axes(node.selectors),
                                 .terms = terms.size(),
                                 .inputs = static_cast<std::int32_t>(own.inputs.size()),
                                 .rows = node.variable->width(),
                                 .intercepts = own.intercepts.data(),
                                 .variances = own.variances.data(),
                                 .coefficients = own.coefficients.data()};
  if (factor.rows > 1) {
    std::vector<int> seen;
    for (int at = 0; finding != nullptr && at < factor.rows; ++at) {
      if (goal == Goal::Batch || !std::isnan(finding->numbers[at])) seen.push_back(at);
    }
    const Regressions& rows = regressions.emplace_back(node, seen);
    factor.inputs += factor.rows;
    factor.intercepts = rows.intercepts.data();
    factor.variances = rows.variances.data();
    factor.coefficients = rows.coefficients.data();
    noise_order[id] = rows.order.data();
  }
  terms.resize(terms.size() + factor.inputs + factor.rows);
  auto* term = &terms[factor.terms];
  for (const Input input : own.inputs) term++->scalar = first_scalar[input.node] + input.component;
  while (term != terms.data() + terms.size()) {
    for (int at = 0; at < factor.rows; ++at) term++->scalar = first_scalar[id] + at;
  }

  if (measure_scales(factor, node.configurations)) {
    any_tight = true;
    any_constraint = any_constraint || finding != nullptr;
    // Partial sums cannot all go before their terms: that would be the wide clique again.
    if (variable_of[id] != kNone && !nodes.is_partial_sum(id)) {
      tight_factors.push_back(static_cast<NodeId>(factors.size()));
    }
  }
  factors.push_back(factor);
  scope_.resize(node.parents.size() + 1);
  NodeId* end = scope_.data();
  const auto add = [&](NodeId member) {
    *end = variable_of[member];
    end += *end != kNone;
  };
  add(id);
  std::ranges::for_each(node.parents, add);
  graph.scopes.push_back({scope_.data(), end});
}

/// Returns whether the factor is tight.
bool ContinuousFactors::measure_scales(const kernels::GaussianFactor& factor,
                                       std::size_t configurations) {
  const kernels::GaussianTerm* inputs = &terms[factor.terms];
  const std::size_t rows = configurations * factor.rows;
  const auto widen = [&](std::size_t row, double scale) {
    const std::int32_t own = inputs[factor.inputs + row % factor.rows].scalar;
    if (observed[own] == 0) scales[own] = std::max(scales[own], std::min(scale, kLargestScale));
  };
  for (std::size_t row = 0; row < rows; ++row) widen(row, std::sqrt(factor.variances[row]));
  bool tight = false;
  for (std::size_t row = 0; row < rows; ++row) {
    const double* coefficients = factor.coefficients + row * factor.inputs;
    const double bound = std::sqrt(factor.variances[row]) / kTight;
    double largest = bound;
    for (int at = 0; at < factor.inputs; ++at) {
      const double term = std::abs(coefficients[at]) * scales[inputs[at].scalar];
      if (term > largest) [[unlikely]]
        largest = term;
    }
    tight = tight || largest > bound;
    if (factor.variances[row] > 0) continue;
    tail = 1 + kernels::kShadows;
    widen(row, largest);
  }
  return tight;
}

/// A last, empty factor holds the targets and every switch that they depend on. No mixture is
/// collapsed between its clique and the root.
void ContinuousFactors::add_joint_scope(std::span<const NodeId> targets) {
  Lists continuous;
  for (NodeId factor = 0; factor < graph.scopes.size(); ++factor) {
    scope_.clear();
    std::ranges::copy_if(graph.scopes[factor], std::back_inserter(scope_),
                         [&](NodeId variable) { return !is_switch(variable); });
    continuous.push_back(scope_);
  }
  const auto part = connected_components(continuous, static_cast<NodeId>(node_of.size()));
  scope_.clear();
  for (const NodeId node : targets) {
    if (variable_of[node] != kNone) scope_.push_back(variable_of[node]);
  }
  std::vector<std::uint8_t> asked(node_of.size());
  for (const NodeId variable : scope_) asked[part[variable]] = 1;
  for (NodeId factor = 0; factor < continuous.size(); ++factor) {
    if (continuous[factor].empty() || asked[part[continuous[factor][0]]] == 0) continue;
    for (const NodeId variable : graph.scopes[factor]) {
      if (is_switch(variable) && std::exchange(asked[variable], 1) == 0) {
        scope_.push_back(variable);
      }
    }
  }
  graph.scopes.push_back(scope_);
}

}  // namespace bayesweave
