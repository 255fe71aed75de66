#pragma once

#include <chrono>
#include <limits>

#include "bayesweave/distribution/seeds.hpp"
#include "sample/exact_parts.hpp"

namespace bayesweave {

/// The time left of some seconds, which may be infinite.
class Deadline {
 public:
  explicit Deadline(double seconds = std::numeric_limits<double>::infinity()) : seconds_(seconds) {}

  double spent() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }
  double left() const { return seconds_ - spent(); }

 private:
  double seconds_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// What an importance sampler is asked.
struct ImportanceQuestion {
  const ExactEngine& engine;
  Findings findings;
  std::vector<NodeId> targets;
  bool rao_blackwellise = true;
  /// Every node must then be drawn, and none summed out.
  bool keeps_draws = false;
};

/// A proposal tuned for one question, from which any number of draws can then be made.
class ImportanceRun {
 public:
  /// Tuning stops early at the deadline.
  ImportanceRun(const ImportanceQuestion& question, std::uint64_t seed,
                const Deadline& deadline = Deadline());

  /// The effective sample size for each draw, and the time of a draw, as a pilot run found them.
  double efficiency() const { return tuned_.efficiency; }
  double seconds_per_draw() const { return tuned_.seconds_per_draw; }

  struct Estimate {
    /// Throws ConvergenceError if there is a failure.
    const PosteriorPtr& checked() const;

    /// Null if no draw has weight.
    PosteriorPtr posterior;
    int point_masses;
    /// Which diagnostic failed; empty if none did.
    std::string failure;
  };
  Estimate estimate(std::uint64_t n, const Delegation& delegation = {});
  /// Throws ConvergenceError if they fail the diagnostics.
  Samples sample(std::uint64_t n, const Delegation& delegation = {});
  /// The worker's side of either, on a run that was tuned as the caller's was.
  void work(bool keeps_draws, Parcel& order, Parcel& reply) const;

 private:
  struct Tuned {
    bool is_better_than(const Tuned& other) const;

    ForwardRun run;
    std::shared_ptr<const Proposal> plain;
    std::vector<NodeId> wanted;
    std::shared_ptr<const ExactSink> sink;
    /// Of the targets in the source, if all the evidence is there too.
    PosteriorPtr exact;
    bool had_unseen_cases = false, found_case = false;
    double log_mass = kDead;
    double efficiency = 0;
    double seconds_per_draw = 0;
  };

  std::optional<Tuned> tune(const ImportanceQuestion& question,
                            const std::optional<ExactSource>& source, const Deadline& deadline,
                            bool may_sink = true);
  ForwardPlan plan(std::uint64_t n);
  /// Adds what `work` needs to make the same plan.
  Delegation about(const ForwardPlan& made, const Delegation& delegation) const;
  Estimate attempt(std::uint64_t n, const Delegation& delegation);
  std::string failure(std::uint64_t n, double ess, double heaviest_share, double shape) const;

  std::vector<NodeId> targets_;
  Findings findings_;
  Seeds seeds_;
  Tuned tuned_;
};

}  // namespace bayesweave
