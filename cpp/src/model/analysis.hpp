#pragma once

#include "bayesweave/model/network.hpp"

namespace bayesweave {

/// Makes a node from a checked conditional: finds its parents and its kind, and tabulates it if it
/// is a table or linear Gaussian. Throws ModelError with the cause.
Node analyse(const Network& network, std::shared_ptr<const Variable> variable,
             std::shared_ptr<const Conditional> conditional);

/// About how many numbers `analyse` would tabulate, if every configuration is of the first one's
/// kind, without doing so. Throws ModelError.
double tabulated_numbers(const Network& network, const Conditional& conditional);

/// Every variable that a conditional mentions, in order of first use and with repeats.
std::vector<const Variable*> mentioned_variables(const Conditional& conditional);

}  // namespace bayesweave
