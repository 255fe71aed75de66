#pragma once

#include "bayesweave/model/posterior.hpp"
#include "sample/summary.hpp"

namespace bayesweave {

/// An estimate from a forward run. It keeps no draws: a joint or a shape replays them.
class SampledPosterior : public Posterior {
 public:
  /// Runs the plan. `findings` are its own and any that its proposal takes care of. If no draw has
  /// weight, the effective sample size is zero and there are no values.
  SampledPosterior(ForwardPlan plan, std::vector<NodeId> targets, std::string method,
                   Findings findings, const Delegation& delegation = {});

  const Findings& findings() const override { return findings_; }
  double log_evidence() const override { return log_evidence_; }
  /// The table uses every draw. So do the components, up to a bound, past which they are an
  /// unbiased weighted subsample.
  Joint joint(std::span<const NodeId> nodes) const override;
  Shape shape(NodeId /*target*/) const override { return Shape::Draws; }

  /// Takes the summaries of some of the targets from an exact answer.
  void adopt(const Posterior& exact);

  const Summary::Totals& totals() const { return totals_; }
  /// Replays the run, and visits the draws that `count` evenly spaced levels of the cumulative
  /// weight pick, each with its share of them.
  void resample(int count,
                const std::function<void(Block&, std::size_t lane, double share)>& visit) const;

 private:
  ForwardPlan plan_;
  Findings findings_;
  Summary::Totals totals_;
  double log_evidence_ = 0;
};

/// The worker's side of a SampledPosterior's run.
void summarise_part(const ForwardPlan& plan, std::vector<NodeId> targets, std::size_t part,
                    Parcel& reply);

}  // namespace bayesweave
