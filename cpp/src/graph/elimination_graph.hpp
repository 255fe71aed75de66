#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "bayesweave/graph/ordering.hpp"

namespace bayesweave {

/// An undirected graph under elimination, which keeps every variable's fill up to date. Removing a
/// leaf of a star takes constant time, and a copy is a few block moves.
class EliminationGraph {
 public:
  /// Sums over a variable's neighbours. A neighbour weighs its states plus its width.
  struct Neighbourhood {
    double degree = 0;
    double weight = 0;
    double log_weight = 0;
    double fill = 0;           ///< Pairs of neighbours with no edge.
    double weighted_fill = 0;  ///< The same, each pair counting the product of its weights.
  };

  explicit EliminationGraph(const FactorGraph& graph);

  const Neighbourhood& around(NodeId variable) const { return sums_[variable]; }
  bool removed(NodeId variable) const { return removed_[variable] != 0; }
  /// Elementary steps taken since construction: a clock that is the same on every machine.
  double steps() const { return static_cast<double>(steps_); }

  /// The entries of the clique that eliminating the variable would form.
  double clique_cost(NodeId variable);

  /// Joins the variable's neighbours and removes it. Returns the variables whose sums changed.
  std::span<const NodeId> eliminate(NodeId variable);

 private:
  /// A variable's stretch of `links_`, which may still hold removed neighbours.
  struct Stretch {
    std::uint32_t begin = 0;
    std::uint32_t size = 0;
    std::uint32_t capacity = 0;
  };

  template <class Visit>
  void for_neighbours(NodeId variable, const Visit& visit);
  std::size_t slot(std::uint64_t key) const;
  bool adjacent(NodeId one, NodeId other) const;
  void link(NodeId from, NodeId to);
  void record_edge(NodeId one, NodeId other);
  void connect(NodeId one, NodeId other);
  void connect_all(std::span<const NodeId> variables);
  void touch(NodeId variable);

  std::span<const VariableShape> shapes_;
  std::vector<double> weights_;
  std::vector<double> log_weights_;
  std::vector<Neighbourhood> sums_;
  std::vector<std::uint8_t> removed_;
  std::vector<std::uint8_t> is_touched_;
  std::vector<Stretch> stretches_;
  std::vector<NodeId> links_;
  std::vector<std::uint64_t> edges_;  // An open-addressing set; 0 is an empty slot.
  std::size_t edge_count_ = 0;
  // Every neighbour of `marked_` has it as its mark, which is quicker to test than `edges_`.
  std::vector<NodeId> marks_;
  NodeId marked_ = -1;
  std::vector<NodeId> touched_;
  std::vector<NodeId> clique_;
  std::uint64_t steps_ = 0;
};

}  // namespace bayesweave
