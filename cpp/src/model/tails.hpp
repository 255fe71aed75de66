#pragma once

// What draws can tell of a variable's moments. A moment that they cannot tell is withheld: it is
// NaN in a result, and reading it throws.

#include <span>

#include "bayesweave/model/posterior.hpp"

namespace bayesweave {

/// Zhang and Stephens's (2009) estimate of the shape of a generalised Pareto distribution, from
/// positive excesses in increasing order.
double pareto_shape(std::span<const double> excesses);

/// The shape k of the tail of one of the joint's scalars: its moments exist up to the order 1 / k.
/// Zero if no draw lies far out. It looks at every `spacing`-th component.
double tail_shape(const Joint& draws, std::size_t scalar, std::size_t spacing = 1);

/// Shapes above which draws do not settle on a variance, and on a mean. Each leaves room for the
/// error of the estimate below the shape at which the moment ceases to exist.
inline constexpr double kShapeWithoutVariance = 0.45, kShapeWithoutMean = 0.82;

/// Withholds those of one component's moments that a tail of this shape rules out.
void withhold_moments(double shape, std::size_t component, std::span<double> mean,
                      std::span<double> covariance);

}  // namespace bayesweave
