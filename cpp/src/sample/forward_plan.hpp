#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "bayesweave/sample/forward_sampler.hpp"
#include "sample/delegation.hpp"
#include "sample/step.hpp"

namespace bayesweave {

/// A network and the steps that draw its nodes from the prior, each made when first needed.
class PriorSteps {
 public:
  explicit PriorSteps(Network snapshot) : network(std::move(snapshot)), steps_(network.size()) {}

  StepPtr step(NodeId node);

  const Network network;

 private:
  std::mutex mutex_;
  std::vector<StepPtr> steps_;
};

/// Steps that take the place of the network's own, and weight their draws to make up for it.
struct Proposal {
  std::vector<StepPtr> first;
  /// A null step leaves the node's columns to a first or last one.
  std::unordered_map<NodeId, StepPtr> steps;
  std::vector<StepPtr> last;
  /// The nodes whose columns the first and last steps use.
  std::vector<NodeId> needed;
};

/// Everything that decides which draws a call makes.
struct ForwardRun {
  std::shared_ptr<PriorSteps> prior;
  ForwardSampler::Method method = ForwardSampler::Method::Prior;
  Findings findings;
  std::uint64_t n = 0;
  std::uint64_t max_tries = 0;
  std::uint64_t seed = 0;
  std::shared_ptr<const Proposal> proposal{};
};

/// A finished block, and what it took to fill.
struct Draws {
  Block& block;
  /// Of the live lanes; more outranks any weight.
  int point_masses;
  /// For rejection, all that were tried and all that agreed; otherwise both are the block's size.
  std::uint64_t tries, accepted;
};

/// The steps of a run, in order: first the evidence and its ancestors, then the other ancestors
/// of the wanted nodes. Its blocks depend on the seed and their own position alone.
class ForwardPlan {
 public:
  ForwardPlan(ForwardRun run, std::vector<NodeId> wanted);

  /// A plan that repeats this one's draws, and goes on to draw `more`.
  ForwardPlan extended(std::span<const NodeId> more) const;

  const ForwardRun& run() const { return run_; }
  const Network& network() const { return run_.prior->network; }
  /// Whether blocks come with weights other than one.
  bool is_weighted() const;
  /// What the weights leave out of the log evidence.
  double log_scale() const { return log_scale_; }
  /// Whether evidence on another node decides how this one is drawn.
  bool is_constrained(NodeId node) const { return constrained_.contains(node); }
  std::size_t lanes() const { return lanes_; }

  /// Consecutive chunks make a part, which is what another machine may be given.
  std::size_t parts() const;
  std::uint64_t draws_in(std::size_t part) const;

  /// Fills every block, or those of one `part`, on all threads. Consecutive blocks make a chunk,
  /// which one thread hands to `visit` in order, with a slot below `slots`. Then, if given,
  /// `finish` is called for each chunk's slot, on the caller's thread and in order, before the slot
  /// is used again.
  void draw(std::size_t slots, const std::function<void(const Draws&, std::size_t slot)>& visit,
            const std::function<void(std::size_t slot, bool ends_part)>& finish = {},
            std::optional<std::size_t> part = {}) const;

 private:
  struct Stage {
    NodeId node;
    StepPtr step;
    bool is_filter;
  };
  struct Workspace;

  void add_stages(NodeId node, std::span<const Finding* const> findings);
  void run_stage(const Stage& stage, Block& block) const;
  std::uint64_t chunk_count() const;
  std::uint64_t chunks_in_part() const;
  Draws fill(Workspace& workspace, std::uint64_t index) const;
  void fill_by_rejection(Workspace& workspace, std::size_t wanted, Draws& draws) const;

  ForwardRun run_;
  std::vector<NodeId> wanted_;
  std::vector<NodeId> nodes_;
  std::vector<Stage> stages_;
  std::unordered_set<NodeId> constrained_;
  /// How many of the nodes, and of the stages, the evidence needs.
  std::size_t evidence_nodes_ = 0, evidence_stages_ = 0;
  double log_scale_ = 0;
  std::size_t lanes_;
  std::size_t blocks_in_chunk_;
};

/// Every draw of a plan that wants every node.
Samples collect(const ForwardPlan& plan, const Delegation& delegation = {});
/// The worker's side of it.
void collect_part(const ForwardPlan& plan, std::size_t part, Parcel& reply);

/// Throws ModelError unless `n` is a count of draws that a run can make.
void check_draws(std::uint64_t n);

/// The observed variables, for a message.
std::string observed_names(const Network& network, const Findings& findings);

}  // namespace bayesweave
