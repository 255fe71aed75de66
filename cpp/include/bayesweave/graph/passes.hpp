#pragma once

#include <cstdint>
#include <span>

#include "bayesweave/graph/clique_tree.hpp"

namespace bayesweave {

/// The arithmetic of one kind of factor, with its storage. `eliminate(clique)` multiplies the
/// clique's factors and its children's messages, and splits the product into a conditional of the
/// frontal variables and a message over the separator.
template <class Family>
concept Eliminating = requires(Family family, CliqueId clique) { family.eliminate(clique); };

/// `extend(clique)` joins the conditional to the belief on the separator, and `project(clique)`
/// gives each child the belief on its own. A belief may be a distribution, a draw or a maximum.
template <class Family>
concept Distributing = requires(Family family, CliqueId clique) {
  family.extend(clique);
  family.project(clique);
};

/// From the leaves to the roots. On its own, this is variable elimination.
template <Eliminating Family>
void collect(const CliqueTree& tree, Family& family) {
  for (CliqueId clique = 0; clique < tree.size(); ++clique) family.eliminate(clique);
}

/// From the roots to the leaves, after `collect`. Unless it is empty, `wanted` marks the cliques to
/// visit, their ancestors included.
template <Distributing Family>
void distribute(const CliqueTree& tree, Family& family, std::span<const std::uint8_t> wanted = {}) {
  for (CliqueId clique = tree.size() - 1; clique >= 0; --clique) {
    if (!wanted.empty() && wanted[clique] == 0) continue;
    family.extend(clique);
    family.project(clique);
  }
}

}  // namespace bayesweave
