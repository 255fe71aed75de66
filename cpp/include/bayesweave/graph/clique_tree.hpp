#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "bayesweave/graph/ordering.hpp"

namespace bayesweave {

using CliqueId = std::int32_t;
inline constexpr CliqueId kNoClique = -1;

/// A forest of cliques, numbered so that every child comes before its parent. A clique multiplies
/// its factors and its children's messages, eliminates its frontal variables, and sends its parent
/// a message over its separator. A root's separator holds kept variables only.
struct CliqueTree {
  Lists frontals;    ///< In the order of elimination, all of one stage.
  Lists separators;  ///< In the order of elimination, then the kept variables by id.
  Lists factors;     ///< Indices of scopes. A factor with no eliminated variable is in no clique.
  Lists children;
  std::vector<CliqueId> parent;  ///< `kNoClique` for a root.
  std::vector<CliqueId> home;    ///< By variable: where it is frontal, or `kNoClique`.

  CliqueId size() const { return frontals.size(); }
};

/// When a variable shares the clique of the one eliminated before it.
enum class Merging : std::uint8_t {
  Maximal,  ///< Whenever that clique holds all its neighbours: the classic junction tree.
  Chains,   ///< Only if it brings no other message, and no factor over more variables.
  None,
};

/// Takes time in proportion to the total size of the separators.
CliqueTree build_clique_tree(const FactorGraph& graph, std::span<const NodeId> order,
                             Merging merging = Merging::Maximal);

}  // namespace bayesweave
