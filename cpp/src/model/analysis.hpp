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

/// Why a node is general, as the end of a sentence that begins with its name.
std::string why_general(const Network& network, const Node& node);

/// Every variable that a conditional mentions, in order of first use and with repeats.
std::vector<const Variable*> mentioned_variables(const Conditional& conditional);

}  // namespace bayesweave
