#pragma once

#include <span>

#include "exact/program.hpp"

namespace bayesweave {

/// Rules out states that the tables of `nodes` give probability zero, until nothing changes.
/// Throws ImpossibleEvidence if that leaves a variable with none.
void propagate_zeros(const ExactModel& model, std::span<const NodeId> nodes,
                     const Findings& findings);

}  // namespace bayesweave
