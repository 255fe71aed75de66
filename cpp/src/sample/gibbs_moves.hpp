#pragma once

#include <set>
#include <span>
#include <vector>

#include "sample/gibbs_landings.hpp"

namespace bayesweave {

/// Makes Metropolis updates, which tune themselves during the warm-up. In each, the nodes that
/// would have no choice but to follow are drawn again from their parents.
class Moves {
 public:
  /// `densities` is indexed by factor. Cautious moves draw no smooth node from its prior. New
  /// updates are appended to `updates`.
  Moves(const ChainModel& model, std::span<const DensityPtr> densities, bool is_cautious,
        std::vector<UpdatePtr>& updates)
      : model_(model), densities_(densities), is_cautious_(is_cautious), updates_(updates) {}

  /// Whatever a node needs beside a draw from its full conditional, if it has one.
  void add_for(NodeId node);
  /// Steps of several continuous nodes at once, along the differences between chains.
  void add_joint(std::span<const NodeId> nodes);
  /// Proposes to draw these nodes afresh from their parents.
  void add_renewal(std::vector<NodeId> nodes);
  /// Proposes to draw these smooth nodes from their parents or from where the scouts settled,
  /// alone and then with the discrete nodes beside them, if those are few.
  void add_leaps(std::span<const NodeId> nodes, std::span<const Scouts> scouts);

  /// How many a group must hold.
  std::size_t tunings() const { return tunings_; }

  enum class Proposal : std::uint8_t { Shift, WholeShift, Scale, Joint, Renew, Leap };

 private:
  bool can_redraw(NodeId node) const;
  std::vector<NodeId> with_followers(std::set<NodeId> nodes) const;
  /// Adds the followers of both lists to `redrawn`.
  void add(std::vector<Input> walked, std::set<NodeId> redrawn, std::vector<Proposal> proposals,
           std::shared_ptr<const Landings> landings = {});

  const ChainModel& model_;
  std::span<const DensityPtr> densities_;
  bool is_cautious_;
  std::vector<UpdatePtr>& updates_;
  std::size_t tunings_ = 0;
  std::set<std::set<NodeId>> renewals_;
};

}  // namespace bayesweave
