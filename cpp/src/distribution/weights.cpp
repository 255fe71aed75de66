#include "distribution/weights.hpp"

#include <cmath>
#include <numeric>

#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"

namespace bayesweave {

double total_weight(std::span<const double> weights, const char* what) {
  double total = 0;
  for (const double weight : weights) {
    if (!(weight >= 0)) throw ModelError(concat(what, " must be zero or more, not ", weight));
    total += weight;
  }
  if (total == 0 || std::isinf(total)) {
    throw ModelError(concat(what, " must have a positive, finite sum, not ", total));
  }
  return total;
}

std::vector<double> shares_before(std::span<const double> weights) {
  std::vector<double> before(weights.size() + 1);
  std::partial_sum(weights.begin(), weights.end(), before.begin() + 1);
  const double total = before.back();
  for (double& share : before) share /= total;
  return before;
}

std::vector<std::size_t> draw_items(kernels::Stream& stream, std::span<const double> before,
                                    std::size_t count) {
  std::vector<double> uniforms(count);
  kernels::active<kernels::Random>().uniform(stream, count, uniforms.data());
  // All the binary searches advance together, so that none waits on a branch or on memory.
  std::vector<std::size_t> items(count);
  for (std::size_t range = before.size() - 1; range > 1; range -= range / 2) {
    for (std::size_t i = 0; i < count; ++i) {
      items[i] += (before[items[i] + range / 2] <= uniforms[i]) * (range / 2);
    }
  }
  return items;
}

}  // namespace bayesweave
