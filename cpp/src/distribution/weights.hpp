#pragma once

// Checking weights, and drawing from them.

#include <cstddef>
#include <span>
#include <vector>

#include "kernels/random.hpp"

namespace bayesweave {

/// The sum of weights. Throws ModelError, which begins with `what`, unless they are finite, none
/// is negative and some are positive.
double total_weight(std::span<const double> weights, const char* what);

/// The weight before each item, as a share of the total, and then one.
std::vector<double> shares_before(std::span<const double> weights);
/// Draws `count` items by the result of shares_before.
std::vector<std::size_t> draw_items(kernels::Stream& stream, std::span<const double> before,
                                    std::size_t count);

}  // namespace bayesweave
