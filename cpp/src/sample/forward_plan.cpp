#include "sample/forward_plan.hpp"

#include <algorithm>
#include <cmath>

#include "base/meter.hpp"
#include "base/parallel.hpp"
#include "base/text.hpp"
#include "bayesweave/base/runtime.hpp"
#include "distribution/parameters.hpp"
#include "model/ancestry.hpp"
#include "sample/constraints.hpp"
#include "sample/counts.hpp"

namespace bayesweave {
namespace {

using Method = ForwardSampler::Method;

/// A block should stay in cache, yet have lanes enough to make each step's set-up negligible.
constexpr std::size_t kBlockBytes = std::size_t{2} << 20;
constexpr std::size_t kFewestLanes = 128;
constexpr std::size_t kMostLanes = 1024;
/// The work that makes a task worth handing to another thread.
constexpr std::size_t kChunkBytes = std::size_t{1} << 20;

bool is_always_count(const Conditional& conditional) {
  if (conditional.cases.empty()) return is_count(conditional.family);
  return std::ranges::all_of(conditional.cases,
                             [](const auto& option) { return is_always_count(*option); });
}

}  // namespace

StepPtr PriorSteps::step(NodeId node) {
  const std::scoped_lock lock(mutex_);
  if (!steps_[node]) steps_[node] = make_step({network, node, network.node(node), {}});
  return steps_[node];
}

struct ForwardPlan::Workspace {
  Block block;
  /// For rejection: the tries, of which `block` collects the survivors.
  std::optional<Block> trial;
  std::vector<std::uint32_t> live;
};

ForwardPlan::ForwardPlan(ForwardRun run, std::vector<NodeId> wanted)
    : run_(std::move(run)), wanted_(std::move(wanted)) {
  std::vector<const Finding*> findings(network().size());
  std::vector<NodeId> roots;
  for (const Finding& finding : run_.findings) {
    findings[finding.node] = &finding;
    roots.push_back(finding.node);
  }
  if (run_.proposal) std::ranges::copy(run_.proposal->needed, std::back_inserter(roots));
  roots.insert(roots.end(), wanted_.begin(), wanted_.end());
  const auto special =
      (run_.method == Method::Weighting ? Constraints(network(), findings) : Constraints()).stages;
  nodes_ = parents_first(network(), roots, [&](NodeId node) {
    const auto found = special.find(node);
    return std::span(found == special.end() ? network().node(node).parents : found->second.inputs);
  });

  std::size_t lane_bytes = sizeof(double);
  for (std::size_t at = 0; at < nodes_.size(); ++at) {
    if (at % 1024 == 1023) check_interrupt();
    const Variable& variable = network().variable(nodes_[at]);
    lane_bytes += variable.is_discrete() ? sizeof(StateCode) : variable.width() * sizeof(double);
    if (const auto found = special.find(nodes_[at]); found != special.end()) {
      stages_.push_back({nodes_[at], found->second.step, false});
      constrained_.insert(nodes_[at]);
    } else {
      naming_node(variable.name, [&] { add_stages(nodes_[at], findings); });
    }
    if (findings[nodes_[at]] == nullptr) continue;
    evidence_nodes_ = at + 1;
    evidence_stages_ = stages_.size();
  }
  lanes_ =
      std::clamp(kBlockBytes / lane_bytes / kFewestLanes * kFewestLanes, kFewestLanes, kMostLanes);
  blocks_in_chunk_ = divide_up(kChunkBytes, lanes_ * lane_bytes);
}

void ForwardPlan::add_stages(NodeId node, std::span<const Finding* const> findings) {
  if (run_.proposal && run_.proposal->steps.contains(node)) {
    if (const StepPtr& step = run_.proposal->steps.at(node)) stages_.push_back({node, step, false});
    return;
  }
  const Finding* finding = findings[node];
  const Variable& variable = network().variable(node);
  if (run_.method == Method::Weighting && finding != nullptr) {
    stages_.push_back({node, make_step({network(), node, network().node(node), findings}), false});
    return;
  }
  stages_.push_back({node, run_.prior->step(node), false});
  if (finding == nullptr) return;
  if (finding->kind == Finding::Kind::Values &&
      is_always_count(*network().node(node).conditional)) {
    const double count = finding->numbers[0];
    stages_.push_back(
        {node, make_filter(variable, {node, Finding::Kind::Range, 0, {count, count}}), true});
    return;
  }
  if (finding->kind == Finding::Kind::Values) {
    throw ModelError(
        "it is continuous, so no draw will equal its observed value; use LikelihoodWeighting, or "
        "give an Interval");
  }
  stages_.push_back({node, make_filter(variable, *finding), true});
  if (variable.is_discrete()) log_scale_ += state_weights(variable, *finding).second;
}

ForwardPlan ForwardPlan::extended(std::span<const NodeId> more) const {
  std::vector<NodeId> wanted = wanted_;
  wanted.insert(wanted.end(), more.begin(), more.end());
  ForwardPlan plan(run_, std::move(wanted));
  plan.lanes_ = lanes_;
  plan.blocks_in_chunk_ = blocks_in_chunk_;
  return plan;
}

bool ForwardPlan::is_weighted() const {
  return run_.method != Method::Rejection &&
         (!run_.findings.empty() || (run_.proposal && run_.method == Method::Weighting));
}

void ForwardPlan::run_stage(const Stage& stage, Block& block) const {
  naming_node(network().variable(stage.node).name, [&] { stage.step->run(block); });
}

// Tries run the evidence's stages alone, and close ranks whenever half of them have died.
void ForwardPlan::fill_by_rejection(Workspace& workspace, std::size_t wanted, Draws& draws) const {
  const auto nodes = std::span(nodes_).first(evidence_nodes_);
  if (!workspace.trial) workspace.trial.emplace(network(), nodes, lanes_);
  Block& block = workspace.block;
  Block& trial = *workspace.trial;
  auto& live = workspace.live;
  const std::uint64_t allowance = run_.max_tries / divide_up(run_.n, lanes_);
  trial.stream = block.stream;
  draws.tries = draws.accepted = block.size = 0;
  while (block.size < wanted) {
    if (draws.tries >= allowance) {
      throw ConvergenceError(concat("rejection sampling kept ", draws.accepted, " of ", draws.tries,
                                    " tries, too few to reach ", run_.n,
                                    " draws within max_tries = ", run_.max_tries,
                                    ": the evidence is rare or impossible; use net.query"));
    }
    if (draws.tries > 0) check_interrupt();
    const double needed = 1.2 * (wanted - block.size) * (draws.tries + 1) / (draws.accepted + 1);
    trial.reset(std::min<double>(
        {needed + kernels::kPadding, 1.0 * lanes_, 1.0 * (allowance - draws.tries)}));
    draws.tries += trial.size;
    std::size_t drawn = 0;
    for (std::size_t at = 0; at < evidence_stages_ && trial.size > 0; ++at) {
      run_stage(stages_[at], trial);
      drawn += !stages_[at].is_filter;
      if (!stages_[at].is_filter) continue;
      trial.find_live(live);
      if (2 * live.size() > trial.size || at + 1 == evidence_stages_) continue;
      trial.size = 0;
      trial.append(trial, nodes.first(drawn), live);
    }
    draws.accepted += live.size();
    block.append(trial, nodes, std::span(live).first(std::min(live.size(), wanted - block.size)));
  }
  block.stream = trial.stream;
}

Draws ForwardPlan::fill(Workspace& workspace, std::uint64_t index) const {
  Block& block = workspace.block;
  const std::size_t size = std::min<std::uint64_t>(lanes_, run_.n - index * lanes_);
  block.stream = kernels::Stream(run_.seed, index);
  block.reset(size);
  block.first = index * lanes_;
  Draws draws{block, 0, size, size};
  const bool rejects = run_.method == Method::Rejection && evidence_stages_ > 0;
  if (rejects) fill_by_rejection(workspace, size, draws);
  if (run_.proposal) {
    for (const StepPtr& step : run_.proposal->first) step->run(block);
  }
  for (const Stage& stage : std::span(stages_).subspan(rejects ? evidence_stages_ : 0))
    run_stage(stage, block);
  if (run_.proposal) {
    for (const StepPtr& step : run_.proposal->last) step->run(block);
  }
  draws.point_masses = block.keep_most_point_masses();
  return draws;
}

std::uint64_t ForwardPlan::chunk_count() const {
  return divide_up(run_.n, lanes_ * blocks_in_chunk_);
}

// A longer run has both more parts and longer ones.
std::uint64_t ForwardPlan::chunks_in_part() const {
  constexpr std::uint64_t kMostParts = 4096;
  return std::max(static_cast<std::uint64_t>(4 * std::sqrt(chunk_count())),
                  divide_up(chunk_count(), kMostParts));
}

std::size_t ForwardPlan::parts() const { return divide_up(chunk_count(), chunks_in_part()); }

std::uint64_t ForwardPlan::draws_in(std::size_t part) const {
  const std::uint64_t whole = chunks_in_part() * blocks_in_chunk_ * lanes_;
  return std::min(whole, run_.n - part * whole);
}

void ForwardPlan::draw(std::size_t slots,
                       const std::function<void(const Draws&, std::size_t)>& visit,
                       const std::function<void(std::size_t, bool)>& finish,
                       std::optional<std::size_t> part) const {
  const std::uint64_t blocks = divide_up(run_.n, lanes_);
  const std::uint64_t in_part = chunks_in_part();
  const std::uint64_t end = part ? std::min(chunk_count(), (*part + 1) * in_part) : chunk_count();
  Meter meter(part ? draws_in(*part) : run_.n, "draws");
  const int workers = thread_count();
  const bool rejects = run_.method == Method::Rejection;
  const std::size_t capacity = rejects ? lanes_ : std::min<std::uint64_t>(lanes_, run_.n);
  std::vector<std::unique_ptr<Workspace>> workspaces(workers);
  for (std::uint64_t start = part.value_or(0) * in_part; start < end;) {
    const std::size_t count = std::min<std::uint64_t>(slots, end - start);
    parallel_for(count, workers, [&](std::size_t slot, int worker) {
      auto& workspace = workspaces[worker];
      if (!workspace)
        workspace = std::make_unique<Workspace>(Workspace{{network(), nodes_, capacity}, {}, {}});
      const std::uint64_t first = (start + slot) * blocks_in_chunk_;
      for (std::uint64_t index = first; index < std::min(blocks, first + blocks_in_chunk_);
           ++index) {
        visit(fill(*workspace, index), slot);
      }
      meter.add(std::min<std::uint64_t>(blocks_in_chunk_ * lanes_, run_.n - first * lanes_));
    });
    for (std::size_t slot = 0; finish && slot < count; ++slot) {
      const std::uint64_t next = start + slot + 1;
      finish(slot, next % in_part == 0 || next == end);
    }
    start += count;
    check_interrupt();
  }
}

}  // namespace bayesweave
