#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "exact/program.hpp"

namespace bayesweave {

/// All that is fixed by the shape of a query.
struct QueryPlan {
  /// For what the targets depend on.
  std::shared_ptr<const ExactProgram> main;
  /// The slots of its table plan whose beliefs are needed.
  std::vector<std::uint8_t> wanted;
  /// Of the marginals, and the positions in it of the targets that `main` answers.
  std::shared_ptr<const Layout> layout;
  std::vector<std::size_t> positions;
  /// Plans for the other targets, if one plan for them all would be too large.
  std::vector<QueryPlan> others;
  /// The continuous targets that depend on an unobserved discrete node, in increasing order.
  std::vector<NodeId> mixtures;

  /// Cheap parts of the rest that could hold a contradiction.
  std::vector<ExactProgram> checks;
  /// The tables with zeros in the parts that are not cheap.
  std::vector<NodeId> unchecked;
  /// Whether `main` and `checks` cover all the evidence.
  bool complete = true;

  /// Why there is no `main`.
  std::string refusal;

  /// Sets `wanted` and `positions`, once there is a `main` and a `layout`.
  void aim(const ExactModel& model, std::span<const NodeId> targets);
  ExactCost cost() const;
  /// What keeping this plan takes.
  double kept_bytes() const;
};

/// Keeps the ancestors of the targets and the evidence, cuts the graph at the observed nodes, and
/// plans the pieces that hold a target. A batch, draws and a query with no target need every piece.
/// Marginals too large for one plan are planned a few targets at a time.
QueryPlan plan_query(const ExactModel& model, const Question& question, const Budget& budget);

}  // namespace bayesweave
