#pragma once

// The order in which factors send their messages. It sees no probabilities.

#include <cstdint>
#include <span>
#include <vector>

#include "bayesweave/approximate/belief_propagation.hpp"
#include "bayesweave/graph/lists.hpp"

namespace bayesweave {

using FactorId = std::int32_t;

/// Where automatic damping stops rising.
inline constexpr double kMostDamping = 0.9;

/// Some factors, split into the loops and the trees that hang from them.
struct Peeling {
  /// `links` lists what each factor exchanges messages through. `factors` are in increasing order.
  Peeling(const Lists& links, std::int32_t link_count, std::span<const FactorId> factors);

  /// Leaves first: each shares at most one link with the later ones and the loops.
  std::vector<FactorId> trees;
  /// In increasing order, which is parents first.
  std::vector<FactorId> loops;
};

/// One update of a factor.
struct Visit {
  double damping = 0;
  /// Whether a mixture may choose afresh which of its components to merge.
  bool regroup = true;
  /// Null, or for each link the distance that its belief has travelled, which the update adds to.
  double* travelled = nullptr;
};

class Factors {
 public:
  /// Sends all of a factor's messages. Returns how far an immediate second update would move them.
  virtual double update(FactorId factor, const Visit& visit) = 0;
  virtual void end_sweep() = 0;

 protected:
  ~Factors() = default;
};

/// Sweeps the loops, with the arcs and against them in turn, until no residual exceeds the
/// tolerance or the iterations run out. A sweep skips the factors whose residual is far below the
/// largest. That spends work where a priority queue would, with no queue, and still carries news
/// across the whole network in one sweep.
Convergence settle(const Lists& links, std::int32_t link_count, std::span<const FactorId> loops,
                   const PropagationOptions& options, Factors& factors);

}  // namespace bayesweave
