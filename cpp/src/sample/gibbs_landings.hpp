#pragma once

// Small steps weigh a mode rightly only if chains enter and leave it often. So scouts run first,
// and the chains then leap between the places where those settled.

#include <memory>
#include <unordered_map>

#include "sample/gibbs_group.hpp"
#include "sample/modes.hpp"

namespace bayesweave {

/// A group of chains that is never kept, and where it has been.
struct Scouts {
  void record(std::span<const NodeId> nodes);

  std::unique_ptr<ChainGroup> group;
  /// By node: each record's components, a column each.
  std::unordered_map<NodeId, std::vector<double>> paths = {};
  std::size_t records = 0;
};

/// An even mixture of Gaussians over some scalars, one for each place where scouts settled.
class Landings {
 public:
  /// `densities` are those that mention the scalars, and tell which places matter.
  Landings(std::vector<Input> scalars, std::span<const Scouts> scouts,
           std::span<const DensityPtr> densities);

  bool empty() const { return places_.empty(); }
  void draw(ChainGroup& group) const;
  /// At the chains' values.
  std::vector<double> log_densities(ChainGroup& group) const;

 private:
  std::vector<Input> scalars_;
  std::vector<Mode> places_;
};

}  // namespace bayesweave
