#pragma once

#include "bayesweave/base/buffer.hpp"
#include "kernels/slice.hpp"
#include "temporal/slice_rows.hpp"

namespace bayesweave::temporal {

using kernels::Beliefs;

/// Some linear nodes of one kind of slice, laid out for the kernels, with their scratch memory. A
/// pass takes a lane of a block for each hypothesis, and puts the nodes' means in their columns.
class GaussianPart {
 public:
  /// What a pass finds out, beside the beliefs and the weights.
  struct Request {
    /// The moments of the nodes.
    bool nodes = true;
    /// For one lane: a row of a track to write them to, in place of the block.
    double* summary = nullptr;
    /// Those of the kept scalars together, in this step or in the one before.
    enum class Kept { Neither, Now, Before } kept = Kept::Neither;
    /// Draws of the scalars that the partition needs, which take the place of their means.
    bool draws = false;
    bool maximize = false;
    std::size_t time = 0;
    /// As in kernels::GaussianSlice.
    double* residuals = nullptr;
    bool has_intercepts = true;
  };

  /// The model and the partition must outlive it.
  GaussianPart(const SliceModel& model, const Partition& partition, int kind,
               std::vector<NodeId> nodes);
  GaussianPart(const GaussianPart&) = delete;

  const std::vector<NodeId>& nodes() const { return nodes_; }

  /// Finds the parameters, which hold for later passes until the block's scratch is used again.
  void evaluate(Block& block) { rows_.evaluate(block); }
  /// Multiplies the weights by the density of what is seen, and writes each lane's new belief.
  void advance(Block& block, Seen seen, Beliefs before, double* after, Request request);
  /// As in kernels::Slices. With a `summary`, it leaves the weights alone, and the `belief` is the
  /// one after the step if it `retreats_from_after`. Otherwise it is the one before.
  bool retreats_from_after() const { return rows_.separate_moves() > 0; }
  void retreat(Block& block, Seen seen, Beliefs belief, Beliefs later, double* earlier,
               Request request);

  /// From the last pass, by lane. The first is null if no lane can have one.
  const double* point_masses() const;
  const double* covariance(NodeId node, std::size_t entry) const {
    return &moments_[(covariance_starts_[node] + entry) * moment_stride_];
  }
  /// Appends the moments of the kept scalars in one lane.
  void append_kept(std::size_t lane, std::vector<double>& means,
                   std::vector<double>& covariances) const;

 private:
  void number_columns(Seen seen, bool has_before, bool is_backward, bool draws);
  void prepare(Block& block, Seen seen, bool has_before, bool is_backward, Request request);
  void multiply_weights(Block& block);
  void check_range(const double* summary) const;

  const SliceModel& model_;
  const Partition& partition_;
  std::vector<NodeId> nodes_;

  SliceRows rows_;

  /// The slots of the nodes, then the kept ones, then those a step before.
  std::vector<std::int32_t> slots_;
  std::size_t scalars_ = 0;
  std::vector<std::uint8_t> is_kept_;
  std::vector<std::int32_t> column_of_;
  std::vector<kernels::SliceReadout> readouts_;
  /// By node, and then for the kept scalars.
  std::vector<std::size_t> covariance_starts_;
  std::size_t moment_stride_ = 1;
  /// `columns_` holds the weights, the means of the kept scalars, and the normal draws.
  Buffer<double> moments_, columns_, work_;
  kernels::GaussianSlice slice_{};
};

/// Writes the marginal of a node over a block's lanes, whose `weights` sum to `total`, as a Layout
/// describes. `part` is null unless the node is one of its own.
void describe_node(const SliceModel& model, NodeId node, Seen seen, Block& block,
                   const double* weights, double total, const GaussianPart* part, double* summary);

}  // namespace bayesweave::temporal
