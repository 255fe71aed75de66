#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <vector>

#include "bayesweave/exact/engine.hpp"
#include "exact/continuous.hpp"
#include "exact/expansion.hpp"
#include "exact/table_plan.hpp"

namespace bayesweave {

/// A network, with what every plan for it needs.
struct ExactModel {
  /// Unless it `expands`, its nodes are just the network's, parents before children.
  ExactModel(Network snapshot, const ExactOptions& options, bool expands = false);

  Network network;
  /// What plans are made of, and its arcs. They outnumber the network's nodes if some are expanded.
  ExpandedNodes nodes;
  Dag dag;
  /// The network's own arcs, where they differ.
  std::optional<Dag> stated_dag;
  double memory_limit;
  std::vector<NodeId> order;
  /// By node: how many states it has, or 0 if it is continuous.
  std::vector<std::int32_t> states;
};

/// The shape of a query. Of the findings, only the nodes, kinds and blanks matter.
struct Question {
  Goal goal;
  std::span<const NodeId> targets;
  const Findings& findings;
  /// Makes every table a slice, so that a pass can give its beliefs.
  bool families = false;
};

struct Budget {
  double memory_limit;
  /// The most entries that the cliques of the table pass may have.
  double cost_limit = std::numeric_limits<double>::infinity();
  /// See OrderingOptions::effort. The default suits a plan that may run only once.
  double effort = 0.02;
  /// See TablePlan::skip_zeros; 0 keeps the zeros.
  double listed_cost = 0;
};

/// The conditionals of some nodes, planned for one question. Nodes with a State finding are sliced
/// out of every table; other findings and the marginals go through a factor over the node alone.
class ExactProgram {
 public:
  static constexpr std::int32_t kNone = -1;

  /// A node's table with some axes fixed by findings.
  struct Slice {
    std::int32_t factor;
    const double* table;
  };

  /// `nodes` are in increasing order, and have every parent that is not fully observed.
  ExactProgram(const ExactModel& model, const Question& question, std::span<const NodeId> nodes,
               const Budget& budget);

  ExactCost cost() const;
  /// What keeping this program takes, without the scratch memory of its tables.
  double kept_bytes() const;

  std::unique_ptr<TablePlan> tables;
  std::vector<Slice> slices;
  Lists slice_nodes;
  Lists slice_strides;
  /// By node: its own factor, or kNone.
  std::vector<std::int32_t> own_factor;
  std::vector<std::int32_t> own_factors;
  /// By factor: the node that it comes from, or kNone.
  std::vector<NodeId> owner;
  /// Of ones, over the targets of a discrete joint.
  std::int32_t joint_factor = kNone;

  std::unique_ptr<const ContinuousPlan> continuous;
  /// One for each of its scopes.
  std::vector<std::int32_t> continuous_factors;
  std::size_t continuous_entries = 0;

 private:
  void add_tables(const ExactModel& model, std::span<const NodeId> nodes, const NodeMask& sliced,
                  bool families, TableProduct& product);
  void add_continuous(const ExactModel& model, const Question& question,
                      std::span<const NodeId> nodes, const Budget& budget, TableProduct& product);
};

/// The nodes whose findings fix their whole value.
NodeMask fully_observed(const ExactModel& model, const Findings& findings);

/// An order for the table pass that follows the user's, if there is one.
Ordering order_tables(const ExactModel& model, const FactorGraph& graph, const Budget& budget);

}  // namespace bayesweave
