// Three ways in which particles fail: few have weight; few ancestors decide a variable; or all of
// them miss the data, which leaves their weights alike.

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"
#include "kernels/columns.hpp"
#include "temporal/particle_engine.hpp"

namespace bayesweave::temporal {
namespace {

/// Of a variable's variance. Above it, the variable has not forgotten its ancestors.
constexpr double kMostInherited = 0.9;
constexpr std::size_t kStepsBetweenReplicates = 4;
/// Doubt is the log likelihood ratio of a run of tail chances, Beta(kLostShape, 1) against uniform.
/// Its sign is the side on which the readings lie.
constexpr double kLostShape = 0.25, kMostDoubt = 20;
/// The most that a step adds, so that a short burst of outliers is not enough.
constexpr double kMostNewDoubt = 3.4;
/// A reading is far out if its tail chance is below this. Only such a one opens a run.
constexpr double kFarOut = 0.04;
/// Below this doubt, one block of particles draws the replicates.
constexpr double kSlightDoubt = 3;
/// The doubt while a test is owed.
constexpr double kOwed = std::numeric_limits<double>::min();

double to_tenths(double count) { return std::round(10 * count) / 10; }

/// Of a step's tested scalars: the tail chance that half of them reach, and its side as a sign.
struct Miss {
  double chance, side;
  bool is_beyond_all;
};

Miss median_miss(std::span<const Rank> ranks) {
  std::vector<Rank> sorted(ranks.begin(), ranks.end());
  std::ranges::sort(sorted, {}, &Rank::tail_chance);
  const std::size_t half = (ranks.size() + 1) / 2;
  const Rank& median = sorted[half - 1];
  // The order of the slots keeps one scalar in the lead while several are far out.
  const Rank& lead = *std::ranges::find_if(ranks, [&](const Rank& rank) {
    return rank.tail_chance() <= std::max(median.tail_chance(), kFarOut);
  });
  // The k-th least of m chances, times m / k, is a valid chance whatever their dependence.
  return {median.tail_chance() * ranks.size() / half, lead.above < lead.below ? 1.0 : -1.0,
          std::min(median.below, median.above) == 0};
}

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
  replicates_.assign(std::abs(before.doubt) < kSlightDoubt ? 1 : totals_.size(),
                     Replicates(model->slot_count()));
}

// A cumulative sum. A reading on the other side clears it, unless that is beyond all replicates:
// otherwise a model that only understates its noise would be refused in the end.
void ParticleEngine::check_reach(Seen seen, FilterState& after) const {
  if (replicates_.empty()) {
    // Blanks may recur with the period of the tests.
    if (after.doubt == 0 && (after.time - 1) % kStepsBetweenReplicates == 0) after.doubt = kOwed;
    return;
  }
  std::vector<Rank> ranks;
  for (std::size_t slot = 0; slot < model->slot_count(); ++slot) {
    if (!is_tested_[model->node_of[slot]]) continue;
    Rank& all = ranks.emplace_back();
    for (const Replicates& block : replicates_) all.include(block[slot]);
  }
  const Miss miss = median_miss(ranks);
  double doubt =
      miss.is_beyond_all ? std::abs(after.doubt) : std::max(miss.side * after.doubt, 0.0);
  if (doubt > kOwed || miss.chance < kFarOut) {
    const double gain = std::log(kLostShape) + ((kLostShape - 1) * std::log(miss.chance));
    doubt += std::min(gain, kMostNewDoubt);
  }
  after.doubt = doubt > kOwed ? miss.side * doubt : 0;
  if (doubt < kMostDoubt) return;
  refuse_particles(
      after,
      concat("lost the data: for several steps, what is observed of ", describe_seen(*model, seen),
             " has been far out in what they predict. Give the transition heavier tails, or "
             "leave out these readings if they are faulty"));
}

}  // namespace bayesweave::temporal
