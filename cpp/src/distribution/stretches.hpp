#pragma once

// Splitting work into stretches, and drawing from weights.

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include "base/parallel.hpp"
#include "bayesweave/base/runtime.hpp"
#include "kernels/random.hpp"

namespace bayesweave {

struct Stretch {
  std::size_t index;
  std::size_t first;
  std::size_t size;
};

/// Calls `task` on consecutive stretches of `size` items out of `count`, on any thread.
template <class Task>
void for_stretches(std::size_t count, std::size_t size, const Task& task) {
  if (count <= size) return task(Stretch{0, 0, count});
  parallel_for((count + size - 1) / size, thread_count(), [&](std::size_t index, int) {
    task(Stretch{index, index * size, std::min(size, count - index * size)});
  });
}

/// The sum of weights. Throws ModelError, which begins with `what`, unless they are finite, none
/// is negative and some are positive.
double total_weight(std::span<const double> weights, const char* what);

/// The weight before each item, as a share of the total, and then one.
std::vector<double> shares_before(std::span<const double> weights);
/// Draws `count` items by the result of shares_before.
std::vector<std::size_t> draw_items(kernels::Stream& stream, std::span<const double> before,
                                    std::size_t count);

}  // namespace bayesweave
