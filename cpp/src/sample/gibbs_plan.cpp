#include "sample/gibbs_plan.hpp"

#include <algorithm>
#include <cmath>

#include "base/parallel.hpp"
#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"
#include "bayesweave/base/runtime.hpp"
#include "distribution/parameters.hpp"

namespace bayesweave {
namespace {

/// The entries of a block that the user names: in each sweep, and once.
constexpr double kMostEachSweep = 1e6, kMostOnce = 2e8;
/// Each attempt at a start takes twice the sweeps of the one before.
constexpr int kStartAttempts = 8;
/// Scouts settle for the first sweeps, and are then recorded after every few.
constexpr int kScoutSweeps = 192, kSettlingSweeps = 64, kRecordSpacing = 4;
/// Two groups of scouts start from the prior, and two from this many times as far out. Beyond so
/// many nodes there is one group.
constexpr double kScoutReach = 2.5;
constexpr std::size_t kMostWidelyScouted = 50;
/// A scout's path fixes the covariance of no more scalars than this.
constexpr int kMostLeaping = 6;

class ForwardUpdate : public Update {
 public:
  ForwardUpdate(NodeId node, StepPtr step) : node_(node), step_(std::move(step)) {}

  void run(ChainGroup& group) const override { group.run(*step_, node_); }

 private:
  NodeId node_;
  StepPtr step_;
};

/// Replaces the draws of a vague prior with numbers near one, within its support.
void narrow(std::span<double> draws, kernels::Stream& stream) {
  constexpr double kWide = 100, kTiny = 1e-10;
  const auto [low, high] = std::ranges::minmax(draws);
  const bool hugs_zero = low >= 0 && low < kTiny && low <= kTiny * high;
  if (high - low <= kWide && !hugs_zero) return;
  kernels::active<kernels::Random>().uniform(stream, draws.size(), draws.data());
  if (hugs_zero) return;
  const double first = std::clamp(-2.0, low, high - 4);
  for (double& draw : draws) draw = first + 4 * draw;
}

}  // namespace

ChainPlan::ChainPlan(const ChainModel& model, const GibbsOptions& options, bool is_cautious,
                     std::uint64_t seed)
    : model_(model), scan_(options.scan), is_cautious_(is_cautious) {
  const Network& network = model.network;
  for (NodeId node = 0; node < network.size(); ++node) {
    if (!model.is_moved(node)) continue;
    moved_.push_back(node);
    const Finding* finding = model.finding_of[node];
    first_steps_.push_back(naming_node(network.variable(node).name, [&] {
      return finding == nullptr || finding->kind == Finding::Kind::Values
                 ? model.prior->step(node)
                 : make_step({network, node, network.node(node), model.finding_of});
    }));
  }
  for (FactorId id = 0; id < model.first_barren; ++id)
    densities_.push_back(make_density(model, id));

  NodeMask in_block(network.size());
  const std::vector<BlockShape> shapes =
      options.blocks ? named_blocks(*options.blocks) : blocking_.emplace(model).essential();
  add_blocks(shapes, in_block);
  ChainGroup scratch(model, kChains, {0, 0});
  const auto single_site = [&](NodeId node, std::span<const FactorId> factors) {
    return make_block_update({model, {&node, 1}, factors, kMostOnce}, scratch);
  };
  // Gaussians go first, so that a start's discrete states get their chance to be possible.
  for (const Role role : {Role::Gaussian, Role::Discrete}) {
    for (const NodeId node : moved_) {
      if (model.roles[node] != role || in_block[node] != 0) continue;
      updates_.push_back(single_site(node, model.touching[node]));
    }
  }
  for (FactorId id = model.first_barren; id < model.scopes.size(); ++id) {
    const NodeId node = model.factors[id].node;
    barren_.push_back(scratch.columns.expected[node] != nullptr
                          ? single_site(node, {&id, 1})
                          : std::make_unique<ForwardUpdate>(node, model.prior->step(node)));
  }

  Moves moves(model, densities_, is_cautious, updates_);
  for (const NodeId node : moved_) moves.add_for(node);
  std::vector<std::size_t> block_size(network.size(), 1);
  for (const BlockShape& shape : shapes) {
    for (const NodeId node : shape.nodes)
      block_size[node] = std::max(block_size[node], shape.nodes.size());
  }
  const Lists components = moved_components(model, [](NodeId) { return true; });
  for (int at = 0; at < components.size(); ++at) {
    const auto nodes = components[at];
    if (model.roles[nodes[0]] != Role::Walker && block_size[nodes[0]] == nodes.size()) continue;
    is_independent_ = false;
    if (options.blocks) continue;
    moves.add_joint(nodes);
    moves.add_renewal({nodes.begin(), nodes.end()});
  }
  for (std::size_t at = 0; options.blocks && at < options.blocks->size(); ++at) {
    std::vector<NodeId> nodes = network.ids((*options.blocks)[at]);
    std::erase_if(nodes, [&](NodeId node) { return !model.is_moved(node); });
    moves.add_joint(nodes);
  }
  is_independent_ = is_independent_ && scan_ == Scan::Systematic;
  tunings_ = moves.tunings();
  add_leaps(moves, options.blocks ? Lists() : components, seed);
  tunings_ = moves.tunings();
}

bool ChainPlan::can_leap(NodeId node) const {
  const Finding* finding = model_.finding_of[node];
  return model_.is_smooth(node) && (finding == nullptr || finding->kind != Finding::Kind::Values) &&
         model_.network.variable(node).width() <= kMostLeaping;
}

// Each walker leaps alone, and together with those of its component that are in the most factors.
void ChainPlan::add_leaps(Moves& moves, const Lists& components, std::uint64_t seed) {
  const auto walks = [&](NodeId node) { return model_.roles[node] == Role::Walker; };
  std::vector<std::vector<NodeId>> sets;
  for (const NodeId node : moved_) {
    if (walks(node) && can_leap(node)) sets.push_back({node});
  }
  for (int at = 0; at < components.size(); ++at) {
    std::vector<NodeId> nodes;
    std::ranges::copy_if(components[at], std::back_inserter(nodes),
                         [&](NodeId node) { return can_leap(node); });
    if (nodes.size() < 2 || std::ranges::none_of(nodes, walks)) continue;
    std::ranges::sort(nodes, std::greater(),
                      [&](NodeId node) { return model_.touching[node].size(); });
    std::size_t count = 0;
    for (int width = 0; count < nodes.size(); ++count) {
      width += model_.network.variable(nodes[count]).width();
      if (width > kMostLeaping) break;
    }
    if (count > 1) sets.emplace_back(nodes.begin(), nodes.begin() + count);
  }
  std::set<NodeId> watched;
  for (const auto& nodes : sets) watched.insert(nodes.begin(), nodes.end());
  if (watched.empty()) return;
  const std::vector<Scouts> scouts = scout(std::vector(watched.begin(), watched.end()), seed);
  for (const auto& nodes : sets) {
    check_interrupt();
    moves.add_leaps(nodes, scouts);
  }
}

std::vector<Scouts> ChainPlan::scout(std::span<const NodeId> watched, std::uint64_t seed) const {
  std::vector<Scouts> scouts(watched.size() <= kMostWidelyScouted ? 4 : 1);
  parallel_for(scouts.size(), thread_count(), [&](std::size_t index, int /*worker*/) {
    Scouts own{std::make_unique<ChainGroup>(model_, kChains, kernels::Stream(seed, ~index))};
    const double reach = index < 2 ? 1 : kScoutReach;
    try {
      if (!start(*own.group, reach)) return;
      for (int done = 0; done < kScoutSweeps; ++done) {
        check_interrupt();
        own.group->progress = 0.5 * done / kScoutSweeps;
        sweep(*own.group);
        if (done >= kSettlingSweeps && done % kRecordSpacing == 0) own.record(watched);
      }
      scouts[index] = std::move(own);
    } catch (const ModelError&) {
      // A parameter may leave its domain out there, where the chains need never go.
      if (reach == 1) throw;
    }
  });
  std::erase_if(scouts, [](const Scouts& each) { return !each.group; });
  return scouts;
}

std::vector<BlockShape> ChainPlan::named_blocks(
    const std::vector<std::vector<std::string>>& blocks) const {
  std::vector<BlockShape> shapes;
  for (const auto& names : blocks) {
    std::vector<NodeId> nodes = model_.network.ids(names);
    std::erase_if(nodes, [&](NodeId node) {
      return !model_.is_moved(node) || model_.roles[node] == Role::Walker;
    });
    if (nodes.empty()) continue;
    std::ranges::sort(nodes);
    const BlockShape& shape =
        shapes.emplace_back(model_, nodes, model_.factors_of(nodes), kMostOnce);
    if (shape.each_sweep > kMostEachSweep || shape.once > kMostOnce) {
      throw TooLarge(
          concat("the block that starts with '", names[0], "' would take at least ",
                 shape.each_sweep + shape.once,
                 " table entries to draw; split it, or leave the blocks to the sampler"));
    }
  }
  return shapes;
}

void ChainPlan::add_blocks(const std::vector<BlockShape>& shapes, NodeMask& in_block) {
  if (shapes.empty()) return;
  ChainGroup scratch(model_, kChains, {0, 0});
  for (const BlockShape& shape : shapes) {
    check_interrupt();
    updates_.push_back(make_block_update(shape, scratch));
    for (const NodeId node : shape.nodes) in_block[node] = 1;
  }
}

bool ChainPlan::strengthen() {
  if (!blocking_) return false;
  const std::size_t before = updates_.size();
  NodeMask in_block(model_.network.size());
  add_blocks(blocking_->further(), in_block);
  blocking_.reset();
  return updates_.size() > before;
}

// Wide starts give every other chain discrete states regardless of their prior, since a rare state
// may be the one that explains the evidence.
void ChainPlan::scatter(ChainGroup& group, bool is_wide, double reach) const {
  std::array<double, kChains> levels{};
  for (std::size_t at = 0; at < moved_.size(); ++at) {
    const NodeId node = moved_[at];
    if (reach > 1 && can_leap(node)) {
      for (const int part : model_.hidden_parts(node)) {
        const std::span noise(group.block.values(node, part), group.lanes());
        kernels::active<kernels::Random>().normal(group.block.stream, noise.size(), noise.data());
        for (double& each : noise) each *= reach;
      }
      const Network& network = model_.network;
      group.run(
          *make_step({network, node, network.node(node), model_.finding_of, StepMode::Quantile}),
          node);
    } else {
      group.run(*first_steps_[at], node);
    }
    if (is_cautious_ && model_.is_smooth(node)) {
      for (const int part : model_.hidden_parts(node)) {
        narrow({group.block.values(node, part), group.lanes()}, group.block.stream);
      }
    }
    group.put_observed(node);
    if (!is_wide || model_.roles[node] != Role::Discrete || model_.is_rigid[node] != 0) continue;
    kernels::active<kernels::Random>().uniform(group.block.stream, kChains, levels.data());
    const int states = model_.network.variable(node).state_count();
    for (std::size_t lane = 1; lane < group.lanes(); lane += 2) {
      group.block.codes(node)[lane] = static_cast<StateCode>(levels[lane] * states);
    }
  }
}

std::vector<int> ChainPlan::possible_lanes(ChainGroup& group) const {
  Score score;
  for (const DensityPtr& density : densities_) density->add(group, score);
  std::vector<int> lanes;
  for (std::size_t lane = 0; lane < group.lanes(); ++lane) {
    if (is_possible(score.log[lane])) lanes.push_back(static_cast<int>(lane));
  }
  return lanes;
}

// Sweeps lead a chain out of an impossible state, unless it is trapped; then it starts again.
bool ChainPlan::start(ChainGroup& group, double reach) const {
  group.tunings.resize(tunings_);
  std::vector<int> possible;
  std::array<int, kChains> sources{};
  for (int attempt = 0, sweeps = 1; attempt < (is_independent_ ? 1 : kStartAttempts);
       ++attempt, sweeps *= 2) {
    group.save(moved_);
    scatter(group, attempt == 0, reach);
    sources.fill(-1);
    for (const int lane : possible) sources[lane] = lane;
    group.restore(moved_, sources);
    for (int sweep = 0; sweep < sweeps; ++sweep) {
      check_interrupt();
      for (const UpdatePtr& update : updates_) update->run(group);
    }
    possible = possible_lanes(group);
    if (possible.size() == group.lanes()) return true;
  }
  // Copies of only a few could agree with each other while all are stuck.
  if (4 * possible.size() < group.lanes()) return false;
  for (std::size_t lane = 0; lane < group.lanes(); ++lane) {
    sources[lane] = possible[lane % possible.size()];
  }
  group.save(moved_);
  group.restore(moved_, sources);
  for (const UpdatePtr& update : updates_) update->run(group);
  return true;
}

void ChainPlan::sweep(ChainGroup& group) const {
  if (scan_ == Scan::Systematic) {
    for (const UpdatePtr& update : updates_) update->run(group);
    return;
  }
  std::array<double, kChains> picks{};
  for (std::size_t at = 0; at < updates_.size(); ++at) {
    if (at % picks.size() == 0) {
      kernels::active<kernels::Random>().uniform(group.block.stream, picks.size(), picks.data());
    }
    updates_[static_cast<std::size_t>(picks[at % picks.size()] * updates_.size())]->run(group);
  }
}

void ChainPlan::draw_barren(ChainGroup& group) const {
  for (const UpdatePtr& update : barren_) update->run(group);
}

}  // namespace bayesweave
