#pragma once

#include <functional>
#include <limits>
#include <span>
#include <vector>

#include "bayesweave/base/buffer.hpp"
#include "bayesweave/model/samples.hpp"
#include "kernels/random.hpp"

namespace bayesweave {

/// The log weight of a draw that contradicts the evidence.
inline constexpr double kDead = -std::numeric_limits<double>::infinity();

/// Discrete nodes whose states pick a row of a table.
struct Selectors {
  Selectors(const Network& network, std::vector<NodeId> parents);

  std::vector<NodeId> nodes;
  std::vector<std::uint32_t> strides;
};

/// Several hundred draws, one a lane, as a column for each scalar of some nodes. Every lane of a
/// discrete column, padding included, always holds a valid code.
class Block {
 public:
  using Lanes = std::span<const std::uint32_t>;

  /// `network` must outlive the block.
  Block(const Network& network, std::span<const NodeId> nodes, std::size_t capacity);

  /// Starts afresh, with weights of one.
  void reset(std::size_t lanes);

  StateCode* codes(NodeId node) { return reinterpret_cast<StateCode*>(columns_[node]); }
  double* values(NodeId node, int component = 0) {
    return reinterpret_cast<double*>(columns_[node]) + component * stride_;
  }
  double* log_weights() { return log_weights_; }
  /// Doubles from one component, or scratch column, to the next.
  std::size_t stride() const { return stride_; }

  /// These three stay valid until the same function is called again.
  kernels::RowIndex row_index(const Selectors& selectors);
  /// Null if there are no selectors.
  const std::uint32_t* rows(const Selectors& selectors);
  double* scratch(std::size_t columns);

  /// The lanes whose weight is not zero.
  void find_live(std::vector<std::uint32_t>& lanes) const;
  /// Appends these lanes of `nodes` from `source`, which may be this block after `size = 0`.
  void append(Block& source, std::span<const NodeId> nodes, Lanes lanes);
  /// Runs `work` on just these lanes of `parents` and `node`, then stores its `node` and weights.
  void on_lanes(Lanes lanes, std::span<const NodeId> parents, NodeId node,
                const std::function<void()>& work);

  /// Fills a node's columns with the draws in `samples` from `start` on.
  void load(NodeId node, const Samples& samples, std::size_t start);
  /// Copies the columns of `nodes` to their place in `samples`.
  void store(std::span<const NodeId> nodes, Samples& samples);

  /// Notes that the lane hit an observed value with positive probability, where others may have
  /// only a density.
  void add_point_mass(std::size_t lane);
  /// The count of each lane; empty while no lane has one.
  std::span<const int> point_masses() const { return point_masses_; }
  /// Kills the lanes that have fewer point masses than some live lane, and gives that count.
  int keep_most_point_masses();
  /// Swaps in other counts of point masses. A lane past the end has none.
  void swap_point_masses(std::vector<int>& counts) { point_masses_.swap(counts); }

  std::size_t size = 0;
  /// The position of the first lane among a run's draws.
  std::uint64_t first = 0;
  kernels::Stream stream{0, 0};
  /// For Program::evaluate.
  std::vector<double> registers;
  /// For importance sampling: the log of an adapted proposal's density over the plain one's. A
  /// mixture has `size` of them for each of its parts, until the last step adds them up.
  std::vector<double> log_adaptation;
  /// For such a mixture: one more than the part that a lane draws from, or zero for a plain lane.
  std::vector<StateCode> parts;

 private:
  std::size_t bytes_of(NodeId node) const;
  void gather(NodeId node, const std::byte* source, Lanes lanes, std::size_t start);

  const Network& network_;
  std::size_t stride_;
  Buffer<std::byte> memory_;
  std::vector<std::byte*> columns_;
  double* log_weights_;
  /// Empty while no lane has one.
  std::vector<int> point_masses_;

  std::vector<const StateCode*> selected_;
  std::vector<std::uint32_t> rows_;
  Buffer<double> scratch_;
};

}  // namespace bayesweave
