#pragma once

#include "exact/program.hpp"

namespace bayesweave {

/// Carries the observed values, and bounds on the other ones, from parents to children by interval
/// arithmetic. Throws ImpossibleEvidence for an observation that its node cannot then produce. It
/// does nothing unless some general node lies above the evidence.
void check_supports(const ExactModel& model, const Findings& findings);

}  // namespace bayesweave
