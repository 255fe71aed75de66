#pragma once

#include "sample/importance_run.hpp"

namespace bayesweave {

/// Each general node whose rare states are drawn more often costs up to 2% of the draws.
inline constexpr int kMostFloored = 50;

struct Adapted {
  /// The proposal to fall back on: as it was before the pilot runs, unless that would miss a mode.
  std::shared_ptr<const Proposal> plain;
  /// Whether some states of a switch had to be searched on their own, and whether any mattered.
  bool had_unseen_cases, found_case;
};

/// Adds to the run's proposal a way to draw each hidden ancestor of `informed`, the nodes that the
/// weights depend on. Tables start from belief propagation on all of the question's evidence, and
/// continuous nodes from their prior. Pilot runs then move both towards the posterior, by matching
/// moments under weights that are tempered to keep a quarter of the draws effective.
Adapted adapt(const ImportanceQuestion& question, std::span<const NodeId> informed, ForwardRun& run,
              Seeds& seeds, const Deadline& deadline);

}  // namespace bayesweave
