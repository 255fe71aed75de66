#pragma once

#include <array>
#include <vector>

#include "temporal/slice_model.hpp"

namespace bayesweave::temporal {

/// The slices that particles are drawn from. A few particles in a hundred take each step's rare
/// choices, however rare: a state, a component of a mixture, or a count above zero.
struct Exploration {
  explicit Exploration(const SliceModel& model);

  /// By kind of slice. Their ids are the model's.
  std::array<Network, 2> networks;
  /// By kind of slice and node: whether its conditional differs from the model's.
  std::array<std::vector<bool>, 2> is_changed;
  bool changes_any = false;
};

}  // namespace bayesweave::temporal
