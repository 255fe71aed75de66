#pragma once

#include "bayesweave/model/posterior.hpp"
#include "sample/step.hpp"

namespace bayesweave {

/// Draws a node from its parents, but its rare states or components more often. The weights make up
/// for that, but not for a `reach` other than one, by which its noise is multiplied.
StepPtr floored_step(const Network& network, NodeId id, double floor, double reach = 1);

/// A scalar whose draws were all equal may still differ in a state too rare to have been drawn.
/// This adds such a state's error to `errors`, a copy of the posterior's, and tells whether it did.
bool allow_for_rare_states(const Posterior& sampled, std::span<double> errors);

}  // namespace bayesweave
