#pragma once

#include <cstddef>
#include <functional>

namespace bayesweave {

/// Calls `task(index, worker)` for each index below `count`, on up to `workers` threads (pass
/// thread_count(), read once), the caller's among them. `worker` is below `workers`, and no two
/// running tasks share one, so it can pick scratch memory. A nested call runs on its own thread.
/// Checks for an interrupt between tasks. The first exception cancels the rest, and is rethrown.
void parallel_for(std::size_t count, int workers,
                  const std::function<void(std::size_t index, int worker)>& task);

/// Lets the application stop long work, by throwing. Costs a clock reading.
void check_interrupt();

}  // namespace bayesweave
