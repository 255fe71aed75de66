#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "base/meter.hpp"
#include "sample/gibbs_monitor.hpp"
#include "sample/gibbs_plan.hpp"

namespace bayesweave {

/// Everything that decides where the chains start and how they move.
struct ChainSetup {
  std::shared_ptr<PriorSteps> prior;
  /// With the count of chains filled in.
  GibbsOptions options;
  std::shared_ptr<const Layout> layout;
  Findings findings;
  std::uint64_t seed;
  /// See ChainPlan.
  bool is_cautious = false;
};

/// One of a run's attempts.
struct Attempt {
  std::uint64_t n;
  /// How often the plan had been strengthened.
  std::uint64_t strengthenings;
};

/// The chains of one call. They go on from one attempt to the next, and depend on the setup and the
/// attempts alone.
class ChainRun {
 public:
  using Clock = std::chrono::steady_clock;
  /// Is shown a group after each kept sweep, and the place of its first chain among the draws.
  /// Threads call it at once, for different groups.
  using Visit = std::function<void(std::size_t index, ChainGroup& group, std::uint64_t first)>;

  /// Plans, and starts the chains. `setup` must outlive the run. A worker runs `only` one group,
  /// and the first as far as it must: every group's sums are taken about that one's values.
  explicit ChainRun(const ChainSetup& setup, Delegation delegation = {},
                    std::optional<std::size_t> only = {});

  /// The worker's side of a delegated attempt.
  static void work(ChainSetup setup, Parcel& order, Parcel& reply);

  std::size_t groups() const { return groups_.size(); }
  /// See ChainPlan::strengthen.
  bool strengthen();

  /// Warms up, then keeps at least `n` sweeps. Gives nothing if the deadline passes first.
  std::optional<ChainEstimate> attempt(std::uint64_t n, const Visit& visit = {},
                                       Clock::time_point deadline = Clock::time_point::max());
  /// Those that have finished.
  const std::vector<Attempt>& attempts() const { return attempts_; }
  /// Makes another run's attempts, and shows `visit` the last.
  Monitor repeat(std::span<const Attempt> attempts, const Visit& visit);

 private:
  /// Calls `step(index, sweep)` for every group and sweep. False if the deadline passes first.
  bool advance(std::uint64_t sweeps, Clock::time_point deadline, Meter& meter,
               const std::function<void(std::size_t, std::uint64_t)>& step);
  /// After a worker's last attempt, the first group is of no more use.
  std::optional<Monitor> run_here(std::uint64_t n, const Visit& visit, Clock::time_point deadline,
                                  bool is_last = false);
  Monitor run_elsewhere(std::uint64_t n, const Visit& visit);
  [[noreturn]] void refuse_start() const;

  const ChainSetup& setup_;
  ChainModel model_;
  ChainPlan plan_;
  Delegation delegation_;
  std::optional<std::size_t> only_;
  std::vector<std::unique_ptr<ChainGroup>> groups_;
  /// The groups that this process runs.
  std::vector<std::size_t> running_;
  std::vector<Attempt> attempts_;
  std::uint64_t strengthenings_ = 0;
};

}  // namespace bayesweave
