#pragma once

#include <memory_resource>
#include <vector>

#include "kernels/tiling.hpp"
#include "temporal/slice_model.hpp"

namespace bayesweave::temporal {

/// A plan for taking a table over the carried variables across one slice. The slice's factors are
/// multiplied in one at a time, and a variable is summed out as soon as nothing more needs it.
class Frontier {
 public:
  /// A table's axes, the last fastest.
  using Scope = std::vector<NodeId>;

  /// What a link multiplies in.
  struct Factor {
    enum class Kind {
      Inner,     // the table of a node that something depends on
      Leaf,      // the chance of what is seen of any other discrete node
      Emission,  // the density of what is seen of some connected continuous nodes
    } kind;
    std::vector<NodeId> nodes;
    Scope scope;
  };

  /// Which of a link's patterns is whose.
  enum View { kBefore, kFactor, kAfter, kOwnState, kViews };

  /// Link `i` turns table `i` into table `i + 1`.
  struct Link {
    Factor factor;
    /// All the axes, and for each view, the stride of each.
    Scope axes;
    std::vector<std::size_t> strides;
    kernels::Tiling tiling;
    /// Empty unless the factor is mostly zeros: for each other term, its offset in each view.
    std::vector<std::array<std::uint32_t, kViews>> entries{};
  };

  /// Throws TooLarge.
  Frontier(const SliceModel& model, int kind);

  /// The entries of a table over these axes.
  std::size_t size(const Scope& scope) const;

  std::vector<Link> links;
  std::vector<Scope> tables;
  /// Where each table starts if they lie end to end, and then their size.
  std::vector<std::size_t> offsets{0};
  /// By table: the inner nodes that no later table has.
  std::vector<std::vector<NodeId>> ending;

 private:
  void link(Factor factor, Scope after);
  void list_entries(Link& link, std::span<const double> table) const;

  const SliceModel& model_;
  std::pmr::monotonic_buffer_resource memory_;
};

}  // namespace bayesweave::temporal
