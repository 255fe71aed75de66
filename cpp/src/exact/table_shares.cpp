#include "exact/table_shares.hpp"

#include <algorithm>
#include <queue>
#include <utility>
#include <vector>

namespace bayesweave {
namespace {

// Waking the threads twice takes about this many operations.
constexpr double kSharingOverhead = 1e5;
// Planning the shares takes this many for each step.
constexpr double kPlanningStep = 50;
// A tiled step of this size uses all threads by itself, with this efficiency.
constexpr double kLargeStep = 0x1p17;
constexpr double kLargeStepEfficiency = 0.65;
constexpr int kSharesOfThread = 4;

/// The steps to keep out of the shares, parents first. Takes the root off the heaviest subtree,
/// again and again, and picks the moment with the shortest estimated time.
std::vector<CliqueId> choose_trunk(const TablePlan& plan, std::span<const double> below,
                                   int threads) {
  const CliqueTree& tree = plan.tree();
  std::priority_queue<std::pair<double, CliqueId>> subtrees;
  for (CliqueId step = 0; step < tree.size(); ++step) {
    if (tree.parent[step] == kNoClique) subtrees.emplace(below[step], step);
  }
  std::vector<CliqueId> trunk;
  std::pair<double, std::size_t> best(plan.operations(), 0);
  double trunk_time = 0;
  for (double shared = plan.operations(); !subtrees.empty() && trunk_time < best.first;) {
    const auto [heaviest, step] = subtrees.top();
    const double time = std::max(heaviest, shared / threads) + (heaviest / kSharesOfThread);
    best = std::min(best, {trunk_time + time, trunk.size()});
    if (heaviest * kSharesOfThread * threads < shared) break;
    subtrees.pop();
    for (const CliqueId child : tree.children[step]) subtrees.emplace(below[child], child);
    trunk.push_back(step);
    const bool is_large = plan.step(step).entries.count == 0 && plan.clique_size(step) > kLargeStep;
    trunk_time += plan.operations(step) / (is_large ? kLargeStepEfficiency * threads : 1);
    shared -= plan.operations(step);
  }
  trunk.resize(best.second);
  return trunk;
}

}  // namespace

Lists share_steps(const TablePlan& plan, int threads) {
  const CliqueTree& tree = plan.tree();
  if (threads == 1 || plan.operations() < 4 * (kSharingOverhead + (kPlanningStep * tree.size())))
    return {};
  std::vector<double> below(tree.size());
  for (CliqueId step = 0; step < tree.size(); ++step) {
    below[step] += plan.operations(step);
    if (tree.parent[step] != kNoClique) below[tree.parent[step]] += below[step];
  }
  const int count = kSharesOfThread * threads;
  std::vector<std::int32_t> share(tree.size(), -1);
  for (const CliqueId step : choose_trunk(plan, below, threads)) share[step] = count;

  // The heaviest subtrees are dealt first, each to the lightest share.
  std::vector<CliqueId> roots;
  for (CliqueId step = 0; step < tree.size(); ++step) {
    const CliqueId parent = tree.parent[step];
    if (share[step] < 0 && (parent == kNoClique || share[parent] == count)) roots.push_back(step);
  }
  if (roots.size() < 2) return {};
  std::ranges::sort(roots, std::greater<>(), [&](CliqueId step) { return below[step]; });
  std::vector<double> loads(count);
  for (const CliqueId root : roots) {
    share[root] = static_cast<std::int32_t>(std::ranges::min_element(loads) - loads.begin());
    loads[share[root]] += below[root];
  }
  for (CliqueId step = tree.size() - 1; step >= 0; --step) {
    if (share[step] < 0) share[step] = share[tree.parent[step]];
  }
  return Lists::group(share, count + 1);
}

}  // namespace bayesweave
