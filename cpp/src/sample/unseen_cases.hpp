#pragma once

// Under one state of a switch the evidence may need continuous values that are narrow or far out.
// Draws that miss them weigh nothing, so the state looks impossible, and no weight shows otherwise.

#include "bayesweave/graph/dag.hpp"
#include "sample/forward_plan.hpp"

namespace bayesweave {

/// States of the hidden discrete parents of one node, or one component of an observed mixture.
struct UnseenCase {
  Findings states;
  /// Weights by that component alone, in place of the mixture's own step.
  std::unordered_map<NodeId, StepPtr> component = {};
};

/// The cases of `nodes` in which a run of the plan has too few effective draws to judge them. The
/// log weights are at most about `shift`.
std::vector<UnseenCase> unseen_cases(const ForwardPlan& plan, std::span<const NodeId> nodes,
                                     double shift);

}  // namespace bayesweave
