#pragma once

#include <functional>

#include "bayesweave/model/posterior.hpp"

namespace bayesweave {

/// The continuous targets whose tails only draws can show: the model neither bounds them nor
/// proves them heavy.
std::vector<NodeId> doubtful_targets(const Layout& layout, const Findings& findings);

/// A longer run is not repeated in full just to see its tails.
inline constexpr std::uint64_t kMostRepeated = std::uint64_t{1} << 22;

using DrawsOf = std::function<Joint(std::span<const NodeId>)>;

/// Draws always have a mean and a spread, even where the variable has none. This withholds the
/// moments that a heavy tail puts out of their reach, unless the model has them in closed form, and
/// widens the errors of means that are only just within it. If there are doubtful targets it
/// asks `draws_of` for them, and by default the posterior's own joint. It also gives an error to
/// a mean whose draws were all equal by chance.
PosteriorPtr with_honest_moments(const PosteriorPtr& sampled, DrawsOf draws_of = {});

}  // namespace bayesweave
