#include "sample/adaptation.hpp"

#include <algorithm>
#include <cmath>

#include "approximate/propagation.hpp"
#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"
#include "distribution/special.hpp"
#include "sample/defence.hpp"
#include "sample/modes.hpp"
#include "sample/noise_proposal.hpp"
#include "sample/pilot_weights.hpp"
#include "sample/table_proposal.hpp"
#include "sample/unseen_cases.hpp"

namespace bayesweave {
namespace {

constexpr int kSweeps = 20;
constexpr std::uint64_t kChallengeSize = 32'768;
constexpr int kMostRounds = 60;
constexpr int kMostWidenings = 7;
/// So many widenings are spent on getting more than the fewest live draws.
constexpr int kEagerWidenings = 4;
constexpr double kWantedLive = 150;
/// Tuning stops after this many tempered rounds with no real gain, a third as many untempered
/// ones, or at this efficiency.
constexpr int kPatience = 9;
constexpr double kGoodEnough = 0.5;
constexpr double kFewestLive = 20;
constexpr std::size_t kMostScalars = 5000;
/// Further modes are sought among this many scalars at most, and of more among only a few.
constexpr std::size_t kMostSearched = 90, kMostOfMany = 20;
/// Among more than these, a first fit that fails is not a matter of a few modes.
constexpr std::size_t kFewScalars = 10;
constexpr std::size_t kMostModes = 64;
/// A mode with less than this share of the mass is left out, and the second such ends the search.
constexpr double kNegligibleMass = 1e-4;
/// A search that is cut short fails if the last mode still had this share.
constexpr double kTellingMass = 0.01;
/// A mode accounts for a draw whose log weight under it is at most this far above the usual.
constexpr double kMargin = 3;
/// A mode is apart if one in e^7 draws aimed at the first reaches it, with e^4 times their weight.
constexpr double kLogRarity = 7, kLogHeaviness = 4;

/// One Gaussian settles on one mode, and its weights then look perfect. So the search is repeated
/// on what the modes found so far do not account for.
class Adaptation {
 public:
  std::shared_ptr<const Proposal> plain() { return proposal(nullptr); }
  Adapted verdict(const std::shared_ptr<const Proposal>& chosen,
                  const std::shared_ptr<const Proposal>& fallback) const {
    // The plain proposal would miss a mode that lies apart, and its weights would not show it.
    return {any_apart_ ? chosen : fallback, has_unseen_, found_case_};
  }

  Adaptation(const ImportanceQuestion& question, std::span<const NodeId> informed,
             const ForwardRun& run)
      : run_(run), informed_(informed.begin(), informed.end()), noise_({}) {
    const Network& network = question.engine.network();
    const ForwardPlan plan(run, informed_);
    std::vector<const Finding*> findings(network.size());
    for (const Finding& finding : run.findings) findings[finding.node] = &finding;

    std::vector<NodeId> tables;
    int choices = 0;
    const auto floored = std::make_shared<Proposal>(*run.proposal);
    run_.proposal = floored;
    const NodeMask matters = question.engine.dag().ancestors(informed);
    for (NodeId id = 0; id < network.size(); ++id) {
      const Finding* finding = findings[id];
      const bool is_fixed = finding && (finding->kind == Finding::Kind::State ||
                                        finding->kind == Finding::Kind::Values);
      const Node& node = network.node(id);
      const bool picks = !node.selectors.empty() || node.conditional->family == Family::Mixture;
      const bool has_noise = node.parents.size() > node.selectors.size() ||
                             !(is_fixed || node.variable->is_discrete());
      if (matters[id] && picks && has_noise && !run.proposal->steps.contains(id))
        switched_.push_back(id);
      if (!matters[id] || is_fixed || run.proposal->steps.contains(id) || plan.is_constrained(id))
        continue;
      if (node.kind == NodeKind::Table) tables.push_back(id);
      if (node.kind == NodeKind::General && node.variable->is_discrete() && !finding &&
          choices++ < kMostFloored)
        floored->steps[id] = make_step({network, id, node, findings, StepMode::Quantile});
      has_mixture_ = has_mixture_ || node.conditional->family == Family::Mixture;
      if (node.variable->is_discrete() || node.conditional->family == Family::PointMass ||
          scalars_.size() > kMostScalars)
        continue;
      for (int part = 0; part < node.variable->width(); ++part) scalars_.push_back({id, part});
      quantile_steps_.emplace(id, make_step({network, id, node, findings, StepMode::Quantile}));
    }
    noise_ = NoiseProposal(scalars_);
    if (tables.empty()) return;
    const Lambdas lambdas = propagate_lambdas(ExactModel(network, {}), question.findings, kSweeps);
    // Messages from continuous children are collapsed mixtures, and so the less to be trusted.
    const double floor = std::min(noise_.scalars().empty() ? 0.1 : 0.25, 1.0 / tables.size());
    for (const NodeId id : tables)
      tables_.emplace_back(network, id, findings[id], lambdas[id], floor);
    untuned_ = tables_;
  }

  std::shared_ptr<const Proposal> best(Seeds& seeds, const Deadline& deadline) {
    auto single = search(seeds, deadline);
    // An exact source may hold every scalar, and the caller must know if it hides a case.
    if (scalars_.empty() && !run_.proposal->first.empty())
      find_unseen_cases(single, seeds, deadline);
    if (scalars_.empty() || (scalars_.size() > kFewScalars && ess_of(single, seeds) < kFewestLive))
      return single;
    is_single_plain_ = single->first == run_.proposal->first;
    if (scalars_.size() > kMostSearched) {
      // The modes differ in scalars that the evidence moves. The rest follow their prior.
      noise_ = NoiseProposal(noise_.most_moved(kMostOfMany));
      if (noise_.scalars().empty()) return single;
      start_afresh();
      search(seeds, deadline);
    }
    find_modes(seeds, deadline);
    auto chosen = single;
    if (modes_.size() > 1) {
      auto mixed = mixture();
      if (any_apart_ || ess_of(mixed, seeds) > 2 * ess_of(single, seeds)) chosen = std::move(mixed);
    }
    find_unseen_cases(chosen, seeds, deadline);
    return found_case_ ? mixture() : chosen;
  }

  /// The proposal of single jumps, if it finds clearly more mass than `chosen` does, or as much
  /// with far more even weights; else null.
  std::shared_ptr<const Proposal> challenge(std::shared_ptr<const Proposal> chosen, Seeds& seeds) {
    if (scalars_.size() < 2) return nullptr;
    const auto jumps = proposal(nullptr);
    jumps->first.push_back(make_jump_step(scalars_));
    jumps->steps.insert(quantile_steps_.begin(), quantile_steps_.end());
    try {
      const PilotWeights theirs(plan_of(jumps, kChallengeSize, seeds));
      if (theirs.ess(1) < kFewestLive) return nullptr;
      const PilotWeights ours(plan_of(std::move(chosen), kChallengeSize, seeds));
      if (ours.point_masses > theirs.point_masses) return nullptr;
      const auto [found, found_square] = theirs.sums(1);
      const auto [known, known_square] = ours.sums(1);
      const double scale = std::exp(ours.shift - theirs.shift);
      const double error = std::sqrt(found_square + scale * scale * known_square);
      const double lead = (found - scale * known) / error;
      // Even weights may only mean that a case is missed.
      const bool is_more_even = !found_case_ && theirs.ess(1) > 2 * ours.ess(1);
      return lead > (is_more_even ? -2 : 4) ? jumps : nullptr;
    } catch (const ModelError&) {
      // This far out a parameter has left its domain, which no draw of the answer need do.
      return nullptr;
    }
  }

 private:
  void start_afresh() {
    noise_ = NoiseProposal(noise_.scalars());
    tables_ = untuned_;
  }

  void search_again(Seeds& seeds, const Deadline& deadline) {
    try {
      search(seeds, deadline);
    } catch (const ModelError&) {  // NOLINT(bugprone-empty-catch)
      // This far out a parameter has left its domain. The pilots before it still count.
    }
  }

  [[noreturn]] void give_up() const {
    throw ConvergenceError(concat("importance sampling with evidence on ",
                                  observed_names(run_.prior->network, run_.findings),
                                  ": the search for the posterior's modes was cut short at ",
                                  modes_.size(), "; if there is a timeout, raise it"));
  }

  void keep(const Mode& mode) {
    modes_.push_back(mode);
    mode_tables_.push_back(tables_);
  }

  /// Goes on from the first search.
  void find_modes(Seeds& seeds, const Deadline& deadline) {
    double log_total = kDead;
    for (int negligible = 0; negligible < 2;) {
      if (!known_.empty()) {
        start_afresh();
        search_again(seeds, deadline);
      }
      if (!add_mode()) {
        if (known_.empty() || plain_level_ > kDead) break;
        plain_level_ = log_total;
        continue;
      }
      const Mode& mode = known_.back();
      log_total = log_add(log_total, mode.log_mass);
      const double share = std::exp(mode.log_mass - log_total);
      const bool is_apart =
          !modes_.empty() && mode.distance > std::max(kLogRarity, kLogHeaviness - std::log(share));
      if (!modes_.empty() && !is_apart) plain_level_ = log_total;
      negligible += share < kNegligibleMass;
      if (share >= kNegligibleMass) keep(mode);
      any_apart_ = any_apart_ || (is_apart && share >= kNegligibleMass);
      if (known_.size() < kMostModes && deadline.left() > 0) continue;
      if (!is_apart || share < kTellingMass) break;
      give_up();
    }
  }

  /// Searches within each case that `chosen` hardly sees, and keeps those that matter.
  void find_unseen_cases(std::shared_ptr<const Proposal> chosen, Seeds& seeds,
                         const Deadline& deadline) {
    if (switched_.empty()) return;
    const ForwardPlan plan = plan_of(std::move(chosen), kChallengeSize, seeds);
    const PilotWeights pilot(plan);
    if (pilot.live() == 0) return;
    double log_total = pilot.shift + std::log(pilot.sums(1).weight / kChallengeSize);
    const std::vector<UnseenCase> cases = unseen_cases(plan, switched_, pilot.shift);
    has_unseen_ = !cases.empty();
    if (scalars_.empty()) return;
    known_.clear();
    for (const UnseenCase& unseen : std::span(cases).first(std::min(cases.size(), kMostModes))) {
      start_afresh();
      sought_ = unseen;
      for (const Finding& finding : unseen.states) {
        const auto table = std::ranges::find(tables_, finding.node, &TableProposal::id);
        if (table != tables_.end()) table->aim_at(finding.state);
      }
      search_again(seeds, deadline);
      if (deadline.left() <= 0) give_up();
      if (!add_mode()) continue;
      const Mode mode = std::exchange(known_, {}).back();
      if (mode.log_mass < log_total + std::log(kNegligibleMass)) continue;
      log_total = std::max(log_total, mode.log_mass);
      keep(mode);
      any_apart_ = found_case_ = true;
    }
  }

  /// Of the modes that still matter, each with its own tables.
  std::shared_ptr<const Proposal> mixture() {
    const double log_most = std::ranges::max(modes_, {}, &Mode::log_mass).log_mass;
    for (std::size_t at = modes_.size(); at-- > 0;) {
      if (modes_[at].log_mass >= log_most + std::log(kNegligibleMass)) continue;
      modes_.erase(modes_.begin() + at);
      mode_tables_.erase(mode_tables_.begin() + at);
    }
    auto result = proposal(mixture_step(noise_.scalars(), modes_));
    for (std::size_t at = 0; at < tables_.size(); ++at) {
      std::vector<const TableProposal*> parts;
      parts.reserve(modes_.size());
      for (const auto& tables : mode_tables_) parts.push_back(&tables[at]);
      result->steps[tables_[at].id()] = TableProposal::mixture_step(parts);
    }
    return result;
  }

  ForwardPlan plan_of(std::shared_ptr<const Proposal> candidate, std::uint64_t size,
                      Seeds& seeds) const {
    ForwardRun pilot = run_;
    pilot.n = size;
    pilot.seed = seeds.next();
    pilot.proposal = std::move(candidate);
    return {pilot, informed_};
  }

  double ess_of(std::shared_ptr<const Proposal> candidate, Seeds& seeds) const {
    return PilotWeights(plan_of(std::move(candidate), 2 * noise_.pilot_size(), seeds)).ess(1);
  }

  /// Fits a mode to the best pilot of the latest search, unless that saw too little.
  bool add_mode() {
    if (!best_pilot_) return false;
    const ForwardPlan plan(*best_pilot_, informed_);
    const PilotWeights pilot(plan);
    const double power = pilot.power();
    if (pilot.live() < kFewestLive || pilot.point_masses < point_masses_) return false;
    point_masses_ = pilot.point_masses;
    const std::size_t count = noise_.scalars().size();
    const double total = pilot.sums(power).weight;
    std::vector<std::vector<double>> rows(count);
    std::vector<double> noise, weights, plain, own(plan.lanes());
    plan.draw(1, [&](const Draws& draws, std::size_t /*slot*/) {
      const std::size_t size = draws.block.size;
      if (draws.point_masses < pilot.point_masses) return;
      pilot.tempered({draws.block.log_weights(), size}, power, own.data());
      for (std::size_t lane = 0; lane < size; ++lane) {
        if (!(own[lane] > 1e-12)) continue;
        weights.push_back(own[lane] / total);
        plain.push_back(plain_log_weights_[lane]);
        for (std::size_t row = 0; row < count; ++row)
          rows[row].push_back(drawn_[row * size + lane]);
      }
    });
    if (weights.size() <= 2 * count) return false;
    for (const auto& row : rows) noise.insert(noise.end(), row.begin(), row.end());
    Mode mode(noise, weights);
    if (!(std::ranges::min(mode.spread.variances) > 0)) return false;
    mode.log_mass = pilot.shift + std::log(pilot.sums(1).weight / best_pilot_->n);
    const Mode& main = known_.empty() ? mode : known_[0];
    const auto narrow = mode.log_ratios(noise, 1), wide = mode.log_ratios(noise, mode.wide_scale()),
               first = main.log_ratios(noise, main.wide_scale());
    double excess = -mode.log_mass;
    for (std::size_t at = 0; at < weights.size(); ++at) {
      mode.level += weights[at] * (plain[at] - wide[at]);
      // One draw in eight comes from the first mode's wide Gaussian, unless all are plain.
      const double covered = is_single_plain_ ? 0 : std::max(first[at] - std::log(8), 0.0);
      mode.distance += weights[at] * (narrow[at] - covered);
      excess += weights[at] * (plain[at] - covered);
    }
    // A Gaussian that straddles several modes lies near the first, but its draws' weights tell.
    if (known_.empty()) first_excess_ = std::max(excess, 0.0);
    mode.distance = std::max(mode.distance, excess - first_excess_);
    // Tempered draws are far lighter than the mode's own.
    if (power < 1) mode.level = std::max(mode.level, mode.log_mass);
    known_.push_back(std::move(mode));
    return true;
  }

  /// Kills the draws that a known mode accounts for, or that lie outside the case that is sought.
  std::shared_ptr<const Proposal> pilot_proposal() {
    auto result = proposal(noise_.pilot_step());
    result->steps.insert(sought_.component.begin(), sought_.component.end());
    for (const Finding& finding : sought_.states)
      result->last.insert(result->last.begin(),
                          make_filter(run_.prior->network.variable(finding.node), finding));
    if (noise_.scalars().empty() || noise_.scalars().size() > kMostSearched) return result;
    result->first.push_back(
        step_of([this](Block& block) { drawn_ = noise_of(block, noise_.scalars()); }));
    result->last.insert(
        result->last.end() - 1,
        step_of([this, known = known_.size(), level = plain_level_](Block& block) {
          double* const log_weights = block.log_weights();
          plain_log_weights_.assign(log_weights, log_weights + block.size);
          for (const Mode& mode : std::span(known_).first(known)) {
            const std::vector<double> ratios = mode.log_ratios(drawn_, mode.wide_scale());
            for (std::size_t lane = 0; lane < block.size; ++lane) {
              if (log_weights[lane] < std::max(ratios[lane] + mode.level, level) + kMargin)
                log_weights[lane] = kDead;
            }
          }
        }));
    return result;
  }

  /// Tunes one Gaussian and the tables, and gives the best proposal on the way.
  std::shared_ptr<const Proposal> search(Seeds& seeds, const Deadline& deadline) {
    best_pilot_.reset();
    // The prior's own steps are faster than those that take a given noise.
    auto chosen = proposal(nullptr);
    if (tables_.empty() && noise_.scalars().empty()) return chosen;
    double best_score = 0;
    for (int round = 0, idle = 0, widenings = 0;
         round < kMostRounds && idle < kPatience && deadline.left() > 0; ++round) {
      ForwardRun pilot = run_;
      pilot.n = noise_.pilot_size();
      pilot.seed = seeds.next();
      pilot.proposal = pilot_proposal();
      const ForwardPlan plan(pilot, informed_);
      const PilotWeights weights(plan);
      // While the weights are far from even, the power tells more than their effective size does.
      const double power = weights.power();
      const double score = power * weights.ess(power) / pilot.n;
      idle = score > 1.1 * best_score ? 0 : idle + (power < 1 ? 1 : 3);
      if (score > best_score && (round > 0 || has_mixture_)) chosen = proposal(noise_.final_step());
      if (score > best_score) best_pilot_ = pilot;
      best_score = std::max(best_score, score);
      if (score > kGoodEnough) break;
      if (weights.live() >= (widenings < kEagerWidenings ? kWantedLive : kFewestLive)) {
        update(plan, weights, power);
      } else if (widenings++ < kMostWidenings) {
        idle = 0;
        noise_.widen();
        for (TableProposal& table : tables_) table.widen();
      }
    }
    return chosen;
  }

  /// Without a step for the noise, it is the plain one.
  std::shared_ptr<Proposal> proposal(StepPtr noise) {
    auto result = std::make_shared<Proposal>(*run_.proposal);
    for (TableProposal& table : tables_)
      result->steps[table.id()] = noise ? table.adapted_step() : table.plain_step();
    if (noise) {
      result->first.push_back(std::move(noise));
      result->last.push_back(make_defence_step());
      for (const Input& scalar : noise_.scalars())
        result->steps.emplace(scalar.node, quantile_steps_.at(scalar.node));
    }
    return result;
  }

  /// Replays the pilot, now that the power is known.
  void update(const ForwardPlan& plan, const PilotWeights& pilot, double power) {
    std::vector<double> weights(plan.lanes());
    plan.draw(1, [&](const Draws& draws, std::size_t /*slot*/) {
      if (draws.point_masses < pilot.point_masses) return;
      pilot.tempered({draws.block.log_weights(), draws.block.size}, power, weights.data());
      noise_.observe(draws.block, weights.data());
      for (TableProposal& table : tables_) table.observe(draws.block, weights.data());
    });
    const auto [weight, square] = pilot.sums(power);
    noise_.update(weight, weight * weight / square);
    for (TableProposal& table : tables_) table.update(weight / square);
  }

  ForwardRun run_;
  std::vector<NodeId> informed_;
  /// The drawn nodes in which states or components meet continuous values.
  std::vector<NodeId> switched_;
  std::vector<Input> scalars_;
  std::vector<TableProposal> untuned_, tables_;
  NoiseProposal noise_;
  std::unordered_map<NodeId, StepPtr> quantile_steps_;

  /// Every mode that was found; and those that matter, with their tables.
  std::vector<Mode> known_, modes_;
  std::vector<std::vector<TableProposal>> mode_tables_;
  UnseenCase sought_{};
  bool has_unseen_ = false, found_case_ = false;
  /// The plain proposal puts no floor under a mixture's weights.
  bool has_mixture_ = false;
  bool is_single_plain_ = false;
  /// Once a search has found nothing apart, the next leave out what plain draws account for too.
  double plain_level_ = kDead;
  double first_excess_ = 0;
  bool any_apart_ = false;
  int point_masses_ = 0;
  std::optional<ForwardRun> best_pilot_;
  /// The noise of a pilot's latest block, and its weights against the plain proposal.
  std::vector<double> drawn_, plain_log_weights_;
};

}  // namespace

Adapted adapt(const ImportanceQuestion& question, std::span<const NodeId> informed, ForwardRun& run,
              Seeds& seeds, const Deadline& deadline) {
  Adaptation adaptation(question, informed, run);
  auto plain = adaptation.plain();
  run.proposal = adaptation.best(seeds, deadline);
  if (auto jumps = adaptation.challenge(run.proposal, seeds)) plain = run.proposal = jumps;
  return adaptation.verdict(run.proposal, plain);
}

}  // namespace bayesweave
