#pragma once

#include <list>
#include <span>
#include <vector>

#include "exact/continuous.hpp"

namespace bayesweave {

/// The nodes of a request, after a sum of very many unknowns, which would put them all in one
/// clique, has been cut into a chain of exact partial sums. Their ids follow the network's.
class ContinuousNodes {
 public:
  explicit ContinuousNodes(const ContinuousRequest& request);

  NodeId size() const { return static_cast<NodeId>(nodes_.size()); }
  const Node& operator[](NodeId id) const { return *nodes_[id]; }
  const Variable& variable(NodeId id) const { return *nodes_[id]->variable; }
  bool is_partial_sum(NodeId id) const { return id >= network_.size(); }
  /// Those whose conditionals take part, parents first.
  std::span<const NodeId> members() const { return members_; }

 private:
  void cut(NodeId id);

  Network network_;
  std::vector<const Node*> nodes_;
  std::vector<NodeId> members_;
  std::list<Node> made_;
};

}  // namespace bayesweave
