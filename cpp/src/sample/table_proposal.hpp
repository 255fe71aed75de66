#pragma once

#include "sample/step.hpp"

namespace bayesweave {

/// The rows that a table node is drawn from in place of its own.
class TableProposal {
 public:
  /// Starts from the table times `lambda`. A share `floor` of each row goes to the table itself and
  /// to its possible states equally, which bounds the weights.
  TableProposal(const Network& network, NodeId id, const Finding* finding,
                std::span<const double> lambda, double floor);

  NodeId id() const { return id_; }
  /// Weights by the table over the plain proposal, which is the one that it started as.
  StepPtr plain_step() const;
  /// The same, but all but the plain lanes follow the adapted rows. Adds to `log_adaptation`.
  StepPtr adapted_step();
  /// For proposals of one node: each lane follows the one that the block's `parts` say.
  static StepPtr mixture_step(std::span<const TableProposal* const> parts);

  /// Draws this state, but for the floor.
  void aim_at(int state);
  /// Counts the block's draws under these weights.
  void observe(Block& block, const double* weights);
  /// Moves each row towards its counts if they differ by more than chance. `scale` turns a weight
  /// into a number of independent draws.
  void update(double scale);
  /// Evens out each row, to reach states that have not been seen.
  void widen();

 private:
  struct DrawStep;
  struct MixtureStep;

  std::vector<double> floored() const;

  NodeId id_;
  std::size_t states_;
  double floor_;
  Selectors rows_;
  /// The parents and then the node itself, which together pick an entry.
  Selectors entries_;
  /// The table times the node's own evidence, and zero for impossible states.
  std::vector<double> target_;

  std::vector<double> chances_;
  std::vector<double> counts_;
  std::vector<double> plain_chances_;
  std::shared_ptr<const DrawStep> plain_;
  StepPtr adapted_;
};

}  // namespace bayesweave
