// Three ways in which particles fail: few have weight; few ancestors decide a variable; or all of
// them miss the data, which leaves their weights alike.

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"
#include "kernels/columns.hpp"
#include "temporal/particle_engine.hpp"

namespace bayesweave::temporal {
namespace {

/// Of a variable's variance. Above it, the variable has not forgotten its ancestors.
constexpr double kMostInherited = 0.9;
constexpr std::size_t kStepsBetweenReplicates = 4;
/// Data from the model itself reaches this doubt with a chance of about exp(-kMostDoubt) a step.
constexpr double kMostDoubt = 25;

double to_tenths(double count) { return std::round(10 * count) / 10; }

[[noreturn]] void refuse_particles(const FilterState& after, const std::string& cause) {
  throw ConvergenceError(concat("at time step ", after.time - 1, ", the particles ", cause));
}

}  // namespace

void ParticleEngine::check_collapse(const FilterState& after, Seen seen) const {
  if (after.ess > 0 && after.ess >= min_ess_) return;
  refuse_particles(after, concat("collapsed: given ", describe_seen(*model, seen),
                                 ", their effective number is ", to_tenths(after.ess), " of ",
                                 options_.n, "; the observation is impossible or far out, ",
                                 after.time <= 2 ? "an initial distribution is too vague, " : "",
                                 "or more particles are needed"));
}

// Few families do no harm once noise has spread each of them out. They are then founded afresh.
void ParticleEngine::check_families(const FilterState& before, FilterState& after) {
  if (after.families.empty() || !needs_resampling(after)) return;
  // A family of k particles has at most k times the sum of their squared weights as its square.
  double largest = 0, start = 0;
  for (const double end : after.families)
    largest = std::max(largest, end - std::exchange(start, end));
  if (after.ess >= min_ess_ * largest) return;
  const auto to_weights = kernels::active<kernels::Columns>().to_weights;
  const std::size_t n = options_.n;
  weights_.resize(n);
  to_weights(after.log_weights.data(), after.log_scale, n, weights_.data());
  const double families = effective_families(after.families, weights_);
  if (families >= min_ess_) return;
  // The new weights may lie on one family, and so hide the variance between them.
  start_weights(before, 0, weights_);
  to_weights(weights_.data(), 0, n, weights_.data());
  find_keys(*model, partition_, after, keys_);
  for (std::size_t row = 0; row < partition_.valued.size(); ++row) {
    const Variable& variable =
        model->variable(model->node_of[model->present[partition_.valued[row]]]);
    if (variable.is_discrete() || inherited_share(after.families, weights_, keys_,
                                                  &after.values[row * n]) <= kMostInherited) {
      continue;
    }
    refuse_particles(after, concat("collapsed: they descend from ", to_tenths(families),
                                   " effective ancestors, and '", variable.name,
                                   "' has too little noise to move away from those; use more "
                                   "particles, or give its transition more noise"));
  }
  after.families.clear();
}

// A node is tested if it depends on a number that particles draw. Discrete states are explored.
void ParticleEngine::plan_replicates(const FilterState& before, Seen seen) {
  replicates_.clear();
  if (min_ess_ == 0 || (before.doubt == 0 && before.time % kStepsBetweenReplicates != 0)) return;
  is_tested_.assign(model->size(), false);
  std::vector<bool> is_drawn(model->size());
  for (NodeId node = 0; node < model->size(); ++node) {
    const NodeId present = node < model->first ? model->carried[node] : node;
    const bool is_number = !model->variable(node).is_discrete();
    const bool inherits =
        std::ranges::any_of(model->networks[SliceModel::kind_at(before.time)].node(node).parents,
                            [&](NodeId parent) -> bool { return is_drawn[parent]; });
    if (model->count_seen(present, seen) < model->width(node)) {
      is_drawn[node] = inherits || is_number;
    } else {
      is_tested_[node] = inherits && is_number && !partition_.is_linear[node];
    }
  }
  if (std::ranges::none_of(is_tested_, std::identity())) return;
  replicates_.assign(before.doubt == 0 ? 1 : totals_.size(), Replicates(model->slot_count()));
}

// Doubt grows while half or more of the tested scalars lie beyond all of their replicates.
void ParticleEngine::check_reach(Seen seen, FilterState& after) const {
  if (replicates_.empty()) return;
  std::size_t tested = 0, missed = 0;
  double count = 0;
  for (std::size_t slot = 0; slot < model->slot_count(); ++slot) {
    if (!is_tested_[model->node_of[slot]]) continue;
    Reach all;
    for (const Replicates& block : replicates_) all.include(block[slot]);
    ++tested;
    if (all.count == 0 || (all.low <= seen[slot] && seen[slot] <= all.high)) continue;
    ++missed;
    count = all.count;
  }
  after.doubt = 2 * missed < tested ? 0 : after.doubt + std::max(std::log(count / 4), 0.0);
  if (after.doubt < kMostDoubt) return;
  refuse_particles(
      after,
      concat("lost the data: for several steps, what is observed of ", describe_seen(*model, seen),
             " has been beyond all that they predict. Give the transition heavier tails, or "
             "leave out these readings if they are faulty"));
}

}  // namespace bayesweave::temporal
