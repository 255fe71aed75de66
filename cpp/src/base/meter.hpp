#pragma once

#include <atomic>

#include "bayesweave/base/progress.hpp"

namespace bayesweave {

/// Counts a stage of long work for current_progress(), unless the thread is already in a stage.
class Meter {
 public:
  /// `unit` must be a literal.
  Meter(std::uint64_t total, std::string_view unit);
  ~Meter();
  Meter(const Meter&) = delete;
  Meter& operator=(const Meter&) = delete;

  /// Any thread may call it.
  void add(std::uint64_t count = 1) { done_.fetch_add(count, std::memory_order_relaxed); }
  std::uint64_t done() const { return done_.load(std::memory_order_relaxed); }

 private:
  std::atomic<std::uint64_t> done_{0};
};

}  // namespace bayesweave
