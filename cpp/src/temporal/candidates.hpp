#pragma once

#include "temporal/slice_block.hpp"

namespace bayesweave::temporal {

/// Every way in which some hypotheses can go on for one step: each of them with each possible
/// joint state of the slice's discrete nodes. A candidate is a lane of a block.
class Candidates {
 public:
  /// The model must outlive it.
  Candidates(const SliceModel& model, Partition exact);

  /// Lists the candidates and fills in all that is known of them, short of running the Gaussian
  /// part. Throws ModelError if something that must be observed is not. If there are
  /// sorted `keys`, a candidate has a lane for each that is its own, whose position is in
  /// `futures`.
  void list(const FilterState& before, Seen seen, std::span<const std::uint64_t> keys = {});
  /// A hash of a hypothesis's discrete states.
  std::uint64_t key_of(const FilterState& state, std::size_t hypothesis) const;
  /// After the Gaussian part has run: counts each lane's point masses.
  void find_ranks(const FilterState& before);
  /// After `list`: runs the Gaussian part, writes each lane's belief, and returns the log of the
  /// total weight. `log_weights` are then relative to that, and `ranks` to the highest.
  double weigh(const FilterState& before, Seen seen, double* beliefs,
               GaussianPart::Request request);
  /// The lanes' beliefs of a step before.
  Beliefs beliefs_of(const FilterState& before) const {
    return {before.beliefs.empty() ? nullptr : before.beliefs.data(), parents.data()};
  }
  /// Writes the marginals, given `probabilities` that sum to one.
  void describe(Seen seen, double* summary);

  std::size_t size() const { return parents.size(); }

  const Partition partition;
  SliceBlock lanes;
  /// The discrete nodes of the slice, in order.
  std::vector<NodeId> discrete;
  /// By lane.
  std::vector<std::uint32_t> parents, futures;
  std::vector<double> log_weights, ranks, probabilities;

 private:
  void branch(int kind, Seen seen, std::size_t depth, std::uint32_t parent, double log_weight);
  void add_lanes(std::uint32_t parent, double log_weight);
  void check_observed(Seen seen) const;

  const SliceModel& model_;
  /// The continuous nodes whose values something needs, and those that are not linear.
  std::vector<NodeId> needed_, others_;
  /// By kind of slice and node; empty unless it is a table.
  std::array<std::vector<std::vector<double>>, 2> log_tables_;
  std::size_t most_lanes_;
  std::span<const std::uint64_t> keys_;
  /// By node, for the candidate in hand; then by lane and by discrete node.
  std::vector<StateCode> states_, codes_;
  std::vector<int> masses_;
};

}  // namespace bayesweave::temporal
