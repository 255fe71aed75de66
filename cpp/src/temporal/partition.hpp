#pragma once

#include <array>
#include <vector>

#include "temporal/regression.hpp"
#include "temporal/slice_model.hpp"

namespace bayesweave::temporal {

/// What a filter does with a Gaussian node.
enum class Treatment {
  Exact,       // integrates it out; whatever stands in the way must be observed
  Integrated,  // integrates it out where it can, and else draws it given the step's observations
  Guided,      // draws it given the step's observations
  Blind,       // draws it from its own conditional
};

/// Divides a slice into the nodes that are linear Gaussian given the rest, and the rest.
struct Partition {
  Partition(const SliceModel& model, Treatment treatment);

  /// By node. An early one gets its value before the linear nodes do, and any other after them.
  std::vector<bool> is_linear, is_early;
  /// By slot of the present step: whether some node needs its very value.
  std::vector<bool> is_needed;
  /// The slots of the previous step that are carried inside a Gaussian belief, and as values. A
  /// belief has children before their parents, which keeps the rows of a slice triangular.
  std::vector<int> kept, valued;
  /// By kind of slice, and by slot of a linear node.
  std::array<std::vector<Regression>, 2> regressions;
  /// See kernels::GaussianSlice.
  std::size_t tail = 1;

  std::size_t belief_size() const;
};

}  // namespace bayesweave::temporal
