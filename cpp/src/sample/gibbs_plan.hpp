#pragma once

#include <optional>
#include <vector>

#include "bayesweave/sample/gibbs_sampler.hpp"
#include "sample/gibbs_blocking.hpp"
#include "sample/gibbs_moves.hpp"

namespace bayesweave {

/// The updates of a sweep.
class ChainPlan {
 public:
  /// Throws TooLarge if one of the blocks that the options name is. A cautious plan keeps away from
  /// the extremes of vague priors, where a child's parameter may overflow.
  ChainPlan(const ChainModel& model, const GibbsOptions& options, bool is_cautious,
            std::uint64_t seed);

  /// Whether each sweep is an exact draw, whatever came before.
  bool is_independent() const { return is_independent_; }
  /// Adds dearer blocks, if it has any to add.
  bool strengthen();

  /// Puts the chains in dispersed states of positive probability. False if it finds too few.
  /// Smooth nodes start `reach` times as far out as their priors would put them.
  bool start(ChainGroup& group, double reach = 1) const;
  void sweep(ChainGroup& group) const;
  /// Completes a sweep that is kept.
  void draw_barren(ChainGroup& group) const;

 private:
  void add_blocks(const std::vector<BlockShape>& shapes, NodeMask& in_block);
  std::vector<BlockShape> named_blocks(const std::vector<std::vector<std::string>>& blocks) const;
  void add_leaps(Moves& moves, const Lists& components, std::uint64_t seed);
  std::vector<Scouts> scout(std::span<const NodeId> watched, std::uint64_t seed) const;
  bool can_leap(NodeId node) const;
  void scatter(ChainGroup& group, bool is_wide, double reach) const;
  std::vector<int> possible_lanes(ChainGroup& group) const;

  const ChainModel& model_;
  Scan scan_;
  bool is_cautious_;
  std::vector<NodeId> moved_;
  /// For each of those: draws it within its own evidence.
  std::vector<StepPtr> first_steps_;
  /// By factor.
  std::vector<DensityPtr> densities_;
  std::optional<Blocking> blocking_;
  std::vector<UpdatePtr> updates_, barren_;
  std::size_t tunings_ = 0;
  bool is_independent_ = true;
};

}  // namespace bayesweave
