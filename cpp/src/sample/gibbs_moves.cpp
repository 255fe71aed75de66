#include "sample/gibbs_moves.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "bayesweave/base/errors.hpp"
#include "kernels/elementwise.hpp"
#include "sample/defence.hpp"

namespace bayesweave {
namespace {

using MoveKind = Moves::Proposal;
using PerChain = std::array<double, kChains>;

/// The share of steps to accept. It is best for the two-humped steps of one scalar.
constexpr double kAcceptance = 0.3;
/// The part of the warm-up in which each chain sizes its own steps; after it they share one size.
constexpr double kApart = 0.7;
/// A step on the log scale stays below this, far from overflow.
constexpr double kWidestLogStep = 4;
/// A renewal or a leap that is accepted less often than this is tried less often, down to once in
/// kRarest.
constexpr double kWorthwhile = 0.1, kRarest = 16;
constexpr std::size_t kMostJoint = 16;
/// More discrete nodes than this, drawn from their parents, would seldom suit a leap's landing.
constexpr std::size_t kMostCarried = 4;

bool is_step(MoveKind kind) { return kind != MoveKind::Renew && kind != MoveKind::Leap; }

double spread_of(std::span<const double> values) {
  const auto [low, high] = std::ranges::minmax(values);
  return high > low ? (high - low) / 2 : std::max(1.0, std::abs(high)) * 1e-3;
}

class Move : public Update {
 public:
  /// A node to draw from its parents, or a density to weigh. A node that leaps has both.
  struct Stage {
    NodeId node;
    StepPtr redraw;
    DensityPtr density;
    /// Whether a value that it rules out must not reach the later stages.
    bool is_guard;
    bool is_prior;
  };

  Move(std::vector<Input> walked, std::vector<NodeId> changed, std::vector<Stage> stages,
       std::vector<MoveKind> proposals, std::size_t first_tuning,
       std::shared_ptr<const Landings> landings)
      : walked_(std::move(walked)),
        changed_(std::move(changed)),
        stages_(std::move(stages)),
        proposals_(std::move(proposals)),
        first_tuning_(first_tuning),
        landings_(std::move(landings)) {}

  void run(ChainGroup& group) const override {
    if (Tuning& first = group.tunings[first_tuning_]; !is_step(proposals_[0])) {
      const double period = std::clamp(kWorthwhile / first.acceptance, 1.0, kRarest);
      // To a chain that is still far from the evidence, any extreme of a vague prior is a gain.
      if (landings_ && group.progress < 0.5) return;
      if (first.calls++ % static_cast<int>(period) != 0) return;
    }
    Weighed current;
    for (const Stage& stage : stages_) {
      if (stage.density) stage.density->add(group, stage.redraw ? current.leapers : current.score);
    }
    for (std::size_t lane = 0; landings_ && lane < group.lanes(); ++lane)
      current.score.log[lane] += current.leapers.log[lane];
    for (std::size_t at = 0; at < proposals_.size(); ++at) {
      attempt(proposals_[at], group, group.tunings[first_tuning_ + at], current);
    }
  }

 private:
  using Undone = std::array<int, kChains>;

  struct Weighed {
    Score score;
    /// The part of it that is the prior of the nodes that leap.
    Score leapers;
  };

  void attempt(MoveKind proposal, ChainGroup& group, Tuning& tuning, Weighed& before) const {
    Score& current = before.score;
    const std::size_t lanes = group.lanes();
    group.save(changed_);
    PerChain chances{};
    if (is_step(proposal)) step(proposal, group, tuning, chances);
    Undone undone{};
    undone.fill(-1);
    Score proposed;
    try {
      proposed = landings_ ? leap(group, before, undone, chances)
                           : weigh(group, current, false, undone).score;
    } catch (const ModelError&) {
      // A leap, or a step that is not yet tuned, may overflow where the posterior never goes.
      if (!landings_ && !(is_step(proposal) && group.progress < 1)) throw;
      std::iota(undone.begin(), undone.end(), 0);
    }

    for (std::size_t lane = 0; lane < lanes; ++lane) {
      const double ratio = chances[lane] + log_ratio(proposed, current, lane);
      chances[lane] = ratio > -700 && undone[lane] < 0 ? std::min(ratio, 0.0) : -700;
    }
    kernels::active<kernels::Elementwise>().exp(chances.data(), lanes, chances.data());
    PerChain levels{};
    kernels::active<kernels::Random>().uniform(group.block.stream, lanes, levels.data());
    if (group.progress < 1) tune(proposal, group, tuning, current, chances);
    for (std::size_t lane = 0; lane < lanes; ++lane) {
      const bool is_accepted = levels[lane] < chances[lane];
      undone[lane] = is_accepted ? -1 : static_cast<int>(lane);
      current.log[lane] = is_accepted ? proposed.log[lane] : current.log[lane];
      current.masses[lane] = is_accepted ? proposed.masses[lane] : current.masses[lane];
    }
    group.restore(changed_, undone);
  }

  /// Draws from an even mixture of the prior and the landings, and writes the log of its density at
  /// the old values over that at the new. Against the mixture, a narrow mode and a broad one trade
  /// chains in proportion to their masses; against the prior alone, to their heights.
  Score leap(ChainGroup& group, const Weighed& before, Undone& undone, PerChain& log_ratios) const {
    const auto add_log_density = [&](const Score& weighed, double sign) {
      Score prior = weighed;
      std::vector<double> logs = landings_->log_densities(group);
      PerChain spare{};
      add_in_logs(prior.log, logs.data(), logs.size(), spare.data());
      for (std::size_t lane = 0; lane < logs.size(); ++lane) log_ratios[lane] += sign * logs[lane];
    };
    add_log_density(before.leapers, 1);
    double pick = 0;
    kernels::active<kernels::Random>().uniform(group.block.stream, 1, &pick);
    if (pick >= 0.5) landings_->draw(group);
    const Weighed after = weigh(group, before.score, pick < 0.5, undone);
    add_log_density(after.leapers, -1);
    return after.score;
  }

  /// Moves the walked scalars. Writes the log of the Jacobian if it is not one.
  void step(MoveKind proposal, ChainGroup& group, Tuning& tuning, PerChain& log_jacobian) const {
    const auto& random = kernels::active<kernels::Random>();
    const std::size_t lanes = group.lanes();
    double* const x = group.block.values(walked_[0].node, walked_[0].component);
    if (tuning.calls++ == 0) {
      const bool is_relative = proposal == MoveKind::Scale || proposal == MoveKind::Joint;
      tuning.scales.fill(is_relative ? 1 : spread_of({x, lanes}));
    }
    // Yang and Rodriguez's (2013) Bactrian steps, which are seldom too short to be of use.
    PerChain steps{};
    PerChain picks{};
    random.normal(group.block.stream, lanes, steps.data());
    random.uniform(group.block.stream, lanes, picks.data());
    for (std::size_t lane = 0; lane < lanes; ++lane) {
      steps[lane] =
          (std::copysign(0.95, picks[lane] - 0.5) + 0.3 * steps[lane]) * tuning.scales[lane];
    }
    if (proposal == MoveKind::Joint) return step_jointly(group, tuning, steps);
    if (proposal == MoveKind::Scale) {
      log_jacobian = steps;
      kernels::active<kernels::Elementwise>().exp(steps.data(), lanes, steps.data());
      for (std::size_t lane = 0; lane < lanes; ++lane) x[lane] *= steps[lane];
      return;
    }
    for (std::size_t lane = 0; proposal == MoveKind::WholeShift && lane < lanes; ++lane) {
      // One step in four is of one, so that no whole number is stepped over for good.
      const double size =
          std::abs(picks[lane] - 0.5) < 0.125 ? 1 : std::ceil(std::abs(steps[lane]));
      if (x[lane] == std::floor(x[lane])) steps[lane] = std::copysign(size, steps[lane]);
    }
    for (std::size_t lane = 0; lane < lanes; ++lane) x[lane] += steps[lane];
  }

  // Ter Braak's (2006) differential evolution, on places that are fixed once the warm-up is over.
  void step_jointly(ChainGroup& group, Tuning& tuning, const PerChain& steps) const {
    const std::size_t lanes = group.lanes();
    if (tuning.archive.empty() || group.progress < 1) {
      tuning.archive.clear();
      for (const Input& scalar : walked_) {
        const double* x = group.block.values(scalar.node, scalar.component);
        tuning.archive.insert(tuning.archive.end(), x, x + lanes);
      }
    }
    PerChain picks{};
    kernels::active<kernels::Random>().uniform(group.block.stream, lanes, picks.data());
    std::array<std::pair<int, int>, kChains> pairs;
    const int count = static_cast<int>(lanes);
    for (int lane = 0; lane < count; ++lane) {
      const int pair = static_cast<int>(picks[lane] * count * (count - 1));
      pairs[lane] = {pair % count, (pair + 1 + pair / count) % count};
    }
    const double* places = tuning.archive.data();
    for (const Input& scalar : walked_) {
      double* const x = group.block.values(scalar.node, scalar.component);
      for (int lane = 0; lane < count; ++lane) {
        x[lane] += steps[lane] * (places[pairs[lane].first] - places[pairs[lane].second]);
      }
      places += lanes;
    }
  }

  /// A lane whose proposal is ruled out goes back at once, before a child's parameter can leave its
  /// domain. Only a chain that has yet to meet the evidence may stay outside it.
  Weighed weigh(ChainGroup& group, const Score& current, bool leaps_to_prior,
                Undone& undone) const {
    Weighed result;
    Score& proposed = result.score;
    for (const Stage& stage : stages_) {
      if (stage.redraw && (!stage.density || leaps_to_prior)) group.run(*stage.redraw, stage.node);
      if (!stage.density) continue;
      if (!stage.is_guard) {
        stage.density->add(group, proposed);
        continue;
      }
      Score own;
      stage.density->add(group, own);
      for (std::size_t lane = 0; lane < group.lanes(); ++lane) {
        proposed.log[lane] += own.log[lane];
        proposed.masses[lane] += own.masses[lane];
        if (stage.redraw) result.leapers.log[lane] += own.log[lane];
        if (!is_possible(own.log[lane]) && (stage.is_prior || is_possible(current.log[lane]))) {
          undone[lane] = static_cast<int>(lane);
        }
      }
      group.restore(changed_, undone);
    }
    return result;
  }

  static void tune(MoveKind proposal, const ChainGroup& group, Tuning& tuning, const Score& current,
                   const PerChain& chances) {
    const std::size_t lanes = group.lanes();
    const double accepted = std::reduce(chances.begin(), chances.begin() + lanes) / lanes;
    tuning.acceptance = std::lerp(tuning.acceptance, accepted, 0.1);
    if (!is_step(proposal)) return;
    const auto scales = std::span(tuning.scales).first(lanes);
    if (group.progress < kApart) {
      PerChain factors{};
      const double gain = 2 * (1 - group.progress);
      for (std::size_t lane = 0; lane < lanes; ++lane) {
        factors[lane] = is_possible(current.log[lane]) ? gain * (chances[lane] - kAcceptance) : 0;
      }
      kernels::active<kernels::Elementwise>().exp(factors.data(), lanes, factors.data());
      for (std::size_t lane = 0; lane < lanes; ++lane) scales[lane] *= factors[lane];
    } else {
      std::ranges::nth_element(scales, scales.begin() + lanes / 2);
      std::ranges::fill(scales, scales[lanes / 2] * std::exp((accepted - kAcceptance) / 2));
    }
    const bool is_relative = proposal == MoveKind::Scale || proposal == MoveKind::Joint;
    for (double& scale : scales) {
      scale = std::clamp(scale, proposal == MoveKind::WholeShift ? 0.5 : 1e-300,
                         is_relative ? kWidestLogStep : 1e300);
    }
  }

  std::vector<Input> walked_;
  std::vector<NodeId> changed_;
  std::vector<Stage> stages_;
  std::vector<MoveKind> proposals_;
  std::size_t first_tuning_;
  std::shared_ptr<const Landings> landings_;
};

}  // namespace

bool Moves::can_redraw(NodeId node) const {
  if (is_cautious_ && model_.is_smooth(node)) return false;
  const Finding* finding = model_.finding_of[node];
  return model_.is_moved(node) && (finding == nullptr || finding->kind != Finding::Kind::Values);
}

std::vector<NodeId> Moves::with_followers(std::set<NodeId> nodes) const {
  // Children come later in the set, so the loop reaches them too.
  for (auto node = nodes.begin(); node != nodes.end(); ++node) {
    for (const NodeId child : model_.children[*node]) {
      if (model_.is_rigid[child] != 0 && can_redraw(child)) nodes.insert(child);
    }
  }
  return {nodes.begin(), nodes.end()};
}

void Moves::add(std::vector<Input> walked, std::set<NodeId> redrawn,
                std::vector<MoveKind> proposals, std::shared_ptr<const Landings> landings) {
  std::erase_if(redrawn, [&](NodeId node) { return !can_redraw(node); });
  std::set<NodeId> changed = redrawn;
  for (const Input& scalar : walked) changed.insert(scalar.node);
  std::vector<NodeId> nodes = with_followers(changed);
  for (const NodeId node : nodes) {
    if (changed.insert(node).second) redrawn.insert(node);
  }
  if (changed.empty() || (walked.empty() && !renewals_.insert(redrawn).second)) return;

  std::vector<Move::Stage> stages;
  for (const FactorId id : model_.factors_of(nodes)) {
    const ChainFactor& factor = model_.factors[id];
    if (factor.is_prior && redrawn.contains(factor.node)) {
      stages.push_back({factor.node, model_.prior->step(factor.node), {}, false, true});
    } else if (factor.is_prior && landings && changed.contains(factor.node)) {
      stages.push_back({factor.node, model_.prior->step(factor.node),
                        make_normalised_density(model_.network, factor.node), true, true});
    } else {
      const bool is_guard = changed.contains(factor.node);
      stages.push_back({factor.node, {}, densities_[id], is_guard, factor.is_prior});
    }
  }
  const std::size_t first = std::exchange(tunings_, tunings_ + proposals.size());
  updates_.push_back(std::make_unique<Move>(std::move(walked), std::move(nodes), std::move(stages),
                                            std::move(proposals), first, std::move(landings)));
}

void Moves::add_for(NodeId node) {
  const auto children = model_.children[node];
  const auto walks = [&](NodeId id) { return model_.roles[id] == Role::Walker; };
  if (walks(node)) {
    if (model_.is_determined[node] != 0) return;
    const Node& walker = model_.network.node(node);
    const Family family = walker.conditional->family;
    std::vector proposals{may_count(*walker.conditional) ? MoveKind::WholeShift : MoveKind::Shift};
    if (walker.kind == NodeKind::General && !is_count(family) && family != Family::Normal &&
        family != Family::MultivariateNormal) {
      proposals.push_back(MoveKind::Scale);
    }
    for (const int part : model_.hidden_parts(node)) add({{node, part}}, {}, proposals);
  } else if (model_.roles[node] != Role::Discrete || std::ranges::none_of(children, walks)) {
    return;
  }
  std::vector<NodeId> family(children.begin(), children.end());
  family.push_back(node);
  add_renewal(std::move(family));
}

// Of many nodes it takes those in the most factors: parameters, not what each datum has of its own.
void Moves::add_joint(std::span<const NodeId> nodes) {
  std::vector<Input> scalars;
  bool has_walker = false;
  for (const NodeId id : nodes) {
    if (!model_.is_smooth(id)) continue;
    has_walker = has_walker || model_.roles[id] == Role::Walker;
    for (const int part : model_.hidden_parts(id)) scalars.push_back({id, part});
  }
  if (!has_walker || scalars.size() < 2) return;
  std::ranges::sort(scalars, {}, [&](Input scalar) {
    return std::tuple(-std::ssize(model_.touching[scalar.node]), scalar.node, scalar.component);
  });
  scalars.resize(std::min(scalars.size(), kMostJoint));
  std::vector proposals((scalars.size() + 1) / 2, MoveKind::Joint);
  add(std::move(scalars), {}, std::move(proposals));
}

void Moves::add_leaps(std::span<const NodeId> nodes, std::span<const Scouts> scouts) {
  std::vector<Input> scalars;
  for (const NodeId node : nodes) {
    for (const int part : model_.hidden_parts(node)) scalars.push_back({node, part});
  }
  const std::vector<NodeId> changed = with_followers({nodes.begin(), nodes.end()});
  std::vector<DensityPtr> densities;
  std::set<NodeId> discrete;
  for (const FactorId id : model_.factors_of(changed)) {
    densities.push_back(densities_[id]);
    for (const NodeId node : model_.scopes[id]) {
      if (model_.roles[node] == Role::Discrete && model_.is_rigid[node] == 0) discrete.insert(node);
    }
  }
  const auto landings = std::make_shared<const Landings>(scalars, scouts, densities);
  if (landings->empty()) return;
  add(scalars, {}, {Proposal::Leap}, landings);
  if (!discrete.empty() && discrete.size() <= kMostCarried)
    add(scalars, discrete, {Proposal::Leap}, landings);
}

void Moves::add_renewal(std::vector<NodeId> nodes) {
  add({}, {nodes.begin(), nodes.end()}, {MoveKind::Renew});
}

}  // namespace bayesweave
