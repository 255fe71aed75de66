#pragma once

#include <list>
#include <vector>

#include "bayesweave/graph/ordering.hpp"
#include "exact/continuous_nodes.hpp"
#include "exact/continuous_rows.hpp"
#include "kernels/gaussian.hpp"

namespace bayesweave {

/// The continuous part of a query before it has an order: its scalars, and a factor for each node.
struct ContinuousFactors {
  static constexpr NodeId kNone = -1;

  explicit ContinuousFactors(const ContinuousRequest& request);

  /// Appends an axis for each of these nodes that has a choice of states.
  kernels::Range add_axes(std::span<const NodeId> switches);
  bool is_switch(NodeId variable) const { return graph.variables[variable].width == 0; }

  ContinuousNodes nodes;
  /// By node: the index of its first scalar, or -1 if it plays no part.
  std::vector<std::int32_t> first_scalar;
  /// By scalar, in declared order but for the partial sums, which come first.
  std::vector<Input> scalars;
  std::int32_t partial_scalars = 0;
  /// By scalar: whether it is observed in every run.
  std::vector<std::uint8_t> observed;
  /// By scalar: the size of its noise or, if it has none, of its inputs'. Zero if it is observed.
  std::vector<double> scales;

  /// The nodes that are not fully observed, children first, and a scope for each factor. A scope
  /// starts with the factor's own variable.
  FactorGraph graph;
  std::vector<NodeId> variable_of;
  std::vector<NodeId> node_of;

  std::vector<kernels::GaussianFactor> factors;
  std::vector<kernels::GaussianTerm> terms;
  std::vector<kernels::SwitchAxis> axes;
  std::list<Regressions> regressions;
  /// By node: for a vector, the order of its components' noises.
  std::vector<const int*> noise_order;
  /// See GaussianTree::tail.
  std::size_t tail = 1;

  /// A factor is tight if its noise is tiny beside its inputs'. These have an unobserved node, and
  /// elimination is stable if each of them goes before its parents.
  std::vector<NodeId> tight_factors;
  bool any_tight = false;
  /// Whether a tight factor's node may be observed.
  bool any_constraint = false;

 private:
  void number_variables(const ContinuousRequest& request, std::span<const Finding* const> findings);
  VariableShape add_scalars(NodeId node, const Finding* finding);
  void add_factor(NodeId id, const Finding* finding, Goal goal);
  bool measure_scales(const kernels::GaussianFactor& factor, std::size_t configurations);
  void add_joint_scope(std::span<const NodeId> targets);

  std::vector<NodeId> scope_;
};

}  // namespace bayesweave
