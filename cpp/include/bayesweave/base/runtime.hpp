#pragma once

#include <cstddef>
#include <string_view>

namespace bayesweave {

/// Sets how many threads one call may use; 0 restores the default, the CPUs that the process may
/// use. No result depends on it.
void set_threads(int count);
int thread_count();

/// Bytes that the process may use: the least of physical memory and its cgroup and address limits.
std::size_t usable_memory();
/// Throws TooLarge, naming `what` and ending in any `advice`, if so many bytes would not fit.
void require_room(double bytes, std::string_view what, std::string_view advice = {});

/// Installs a function that long work calls about 20 times a second, on the thread that started
/// the work. It stops the work by throwing; the engine stays usable.
void set_interrupt_check(void (*check)());

}  // namespace bayesweave
