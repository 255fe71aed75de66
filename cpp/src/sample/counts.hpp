#pragma once

// Arithmetic on counts of draws.

#include <algorithm>

#include "base/numbers.hpp"

namespace bayesweave {

/// An event that was never drawn may still have a probability of 3 / ess (the rule of three), and
/// this much error, added in quadrature, makes a 95% interval reach that far.
inline double unseen_error(double ess) { return std::min(0.5, 1.5 / ess); }

}  // namespace bayesweave
