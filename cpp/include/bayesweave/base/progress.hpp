#pragma once

#include <cstdint>
#include <string_view>

namespace bayesweave {

/// How far a stage of long work has come. A call may have several: pilot runs, then the main one.
struct Progress {
  std::uint64_t done = 0;
  /// Zero if it is not known beforehand.
  std::uint64_t total = 0;
  /// What is counted, such as "draws" or "rows".
  std::string_view unit;
  /// Counts the stages that this thread has begun.
  std::uint64_t stage = 0;
  bool is_running = false;
};

/// Of the stage that this thread is in, or else of its last one. Call it from the interrupt check.
Progress current_progress();

}  // namespace bayesweave
