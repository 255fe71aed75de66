#pragma once

#include <map>

#include "bayesweave/temporal/filter.hpp"
#include "sample/step.hpp"
#include "temporal/exploration.hpp"
#include "temporal/gaussian_part.hpp"

namespace bayesweave::temporal {

/// The weight of some draws, relative to exp(shift): of all, and of those on each side of a
/// reading. A tie is on both sides.
struct Rank {
  double shift = kDead, weight = 0, square = 0, below = 0, above = 0;

  void include(Rank other);
  /// The chance of a reading as far out on its side. The reading counts as one more draw.
  double tail_chance() const;
};
/// By slot.
using Replicates = std::vector<Rank>;

/// One time step for a block of particles or hypotheses, a lane each. It belongs to one thread.
class SliceBlock {
 public:
  /// The arguments must outlive it.
  SliceBlock(const SliceModel& model, const Partition& partition,
             const Exploration* exploration = nullptr);

  /// Starts a step afresh, with weights of one.
  void begin(std::size_t time, std::size_t lanes);
  Block& block() { return *block_; }
  GaussianPart& gaussians() { return kind_ == 0 ? opening_ : transition_; }
  const Network& network() const { return model_.networks[kind_]; }

  /// Fills a slot from `values[sources[lane]]`, or from `values[lane]` if `sources` is null.
  void load(int slot, const double* values, const std::uint32_t* sources);
  void store(int slot, double* values);
  /// The same for the values that a state carries; from `first` on, where lanes are in order.
  void load(const FilterState& state, const std::uint32_t* sources, std::size_t first = 0);
  void store(FilterState& state, std::size_t first = 0);

  /// Puts what is seen of a node in its columns.
  void observe(NodeId node, Seen seen);
  /// Weights the lanes by what the node's columns hold.
  void weigh(NodeId node) { run(node, StepMode::Weigh, {}); }
  /// Weights by what is seen of the node, and draws the rest of it.
  void draw(NodeId node, Seen seen);
  /// Draws what might have been seen of a node, and ranks what was seen among it.
  void replicate(NodeId node, Seen seen, Replicates& replicates);

  /// Writes the marginal of every node. `weights` is not the block's scratch.
  void describe(Seen seen, const double* weights, double total, double* summary);

 private:
  void run(NodeId node, StepMode mode, Seen partly_seen, bool explores = false);
  void explore(NodeId node);

  const SliceModel& model_;
  const Partition& partition_;
  const Exploration* exploration_;
  std::unique_ptr<Block> block_;
  std::size_t capacity_ = 0;
  int kind_ = 0;
  GaussianPart opening_, transition_;
  /// By node, kind of slice, mode and whether it explores; and for vectors, by their blanks too.
  std::vector<StepPtr> steps_;
  std::map<std::pair<std::size_t, std::vector<bool>>, StepPtr> partial_steps_;
  std::vector<double> spare_weights_;
};

/// Whether a state has `count` lanes' worth of the values and beliefs that the partition carries.
bool fits(const SliceModel& model, const Partition& partition, const FilterState& state,
          std::size_t count);

}  // namespace bayesweave::temporal
