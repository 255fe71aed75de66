#pragma once

#include <algorithm>

#include "base/numbers.hpp"
#include "base/parallel.hpp"
#include "bayesweave/base/runtime.hpp"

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
  parallel_for(divide_up(count, size), thread_count(), [&](std::size_t index, int) {
    task(Stretch{index, index * size, std::min(size, count - index * size)});
  });
}

}  // namespace bayesweave
