#include "sample/linear_sums.hpp"

#include <utility>

namespace bayesweave {

LinearSums::LinearSums(std::size_t configurations, std::span<const int> components, int inputs,
                       const Weight& weight) {
  const auto constant_part = [&](int component, int input) {
    const double value = weight(0, component, input);
    const auto own = [&](std::size_t at) { return weight(at, component, input); };
    for (std::size_t at = 1; at < configurations; ++at) {
      if (own(at) == value) continue;
      varying_.push_back({component, input, {configurations, own}});
      return 0.0;
    }
    return value;
  };
  std::vector<double> dense;
  for (std::size_t first = 0; first < components.size() && inputs > 0;) {
    Group group{std::min(kernels::kProductRows, components.size() - first), {}, {}, {}};
    dense.resize(group.rows * inputs);
    for (std::size_t row = 0; row < group.rows; ++row) {
      group.components[row] = components[first++];
      for (int input = 0; input < inputs; ++input)
        dense[row * inputs + input] = constant_part(group.components[row], input);
    }
    group.inputs.reserve(inputs);
    for (int input = 0; input < inputs; ++input) {
      bool is_used = false;
      for (std::size_t row = 0; row < group.rows; ++row)
        is_used = is_used || dense[row * inputs + input] != 0;
      if (is_used) group.inputs.push_back(input);
    }
    group.weights.reserve(group.rows * group.inputs.size());
    for (std::size_t row = 0; row < group.rows; ++row) {
      for (const int input : group.inputs) group.weights.push_back(dense[row * inputs + input]);
    }
    if (!group.inputs.empty()) groups_.push_back(std::move(group));
  }
}

}  // namespace bayesweave
