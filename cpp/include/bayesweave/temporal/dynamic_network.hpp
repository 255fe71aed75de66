#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "bayesweave/model/network.hpp"

namespace bayesweave {

/// A network that repeats over time: one slice, whose nodes may depend on the slice before. A copy
/// is a snapshot. A call that throws ModelError leaves the network as it was.
class DynamicNetwork {
 public:
  DynamicNetwork() = default;
  /// From what `initial` and `transition` gave. Variables are matched by name.
  DynamicNetwork(const Network& initial, const Network& transition);

  /// Adds a node with this conditional in every slice.
  Handle add(const std::string& name, Conditional conditional);
  /// The variable as it was one step earlier, for use in a transition. It is called "previous(x)".
  Handle previous(std::string_view name) const;
  /// Gives a node another conditional in every slice but the first. It may mention the nodes that
  /// were added before this one, and the previous value of any node.
  void set_transition(std::string_view name, Conditional conditional);

  /// Takes back the last `add`, unless a transition mentions that node.
  void remove_last();

  /// The first slice.
  const Network& initial() const { return initial_; }
  /// The nodes that the next slice depends on, in order.
  std::vector<NodeId> carried() const;
  /// Any later slice: a root for each of `carried`, with a conditional that means nothing, and then
  /// the nodes of `initial`.
  Network transition() const { return slice(false); }
  /// The first slice, after the same roots.
  Network opening() const { return slice(true); }
  /// A network of `steps` slices, in which variable "x" at time 3 is "x[3]". Throws TooLarge.
  Network unroll(std::size_t steps) const;

 private:
  const Conditional& conditional_of(NodeId node, bool is_first) const;
  Network slice(bool is_first) const;

  Network initial_;
  /// By node; null where the first slice's conditional holds.
  std::vector<std::shared_ptr<const Conditional>> transitions_;
};

}  // namespace bayesweave
