#include "bayesweave/approximate/belief_propagation.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <numeric>
#include <utility>

#include "approximate/propagation.hpp"
#include "approximate/schedule.hpp"
#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"
#include "model/analysis.hpp"

namespace bayesweave {
namespace {

/// An exact search for a contradiction is cheap if it fits in this many bytes.
constexpr double kCheapBytes = 32U << 20U;
/// A joint takes a run of propagation for each of its cells.
constexpr double kMostCells = 1U << 16U;
/// What is tried if automatic damping fails.
constexpr double kRescueClusters[] = {100, 1000, 10'000};
constexpr std::int64_t kRescueIterations = 200;

void require(bool holds, const char* what, double value) {
  if (!holds) throw ModelError(concat(what, ", not ", value));
}

PropagationOptions checked(const PropagationOptions& options) {
  const double damping = options.damping.value_or(0);
  require(damping >= 0 && damping < 1, "damping must be at least 0 and below 1", damping);
  require(options.tolerance >= 0 && options.tolerance < 1,
          "tolerance must be at least 0 and below 1", options.tolerance);
  require(options.max_iterations >= 1, "max_iterations must be at least 1",
          static_cast<double>(options.max_iterations));
  require(options.components >= 1, "components must be at least 1",
          static_cast<double>(options.components));
  const double largest = options.largest_cluster.value_or(1);
  require(largest >= 1, "largest_cluster must be at least 1 entry", largest);
  return options;
}

}  // namespace

struct BeliefPropagation::Shared {
  Shared(Network network, const PropagationOptions& given)
      : model(std::move(network), {}), options(checked(given)) {}

  /// The last one is kept, as an engine is often asked for the same targets.
  std::shared_ptr<const Layout> layout(std::span<const NodeId> targets) const {
    const std::scoped_lock lock(mutex);
    if (!last_layout || !std::ranges::equal(last_layout->targets(), targets)) {
      last_layout = std::make_shared<const Layout>(model.network,
                                                   std::vector(targets.begin(), targets.end()));
    }
    return last_layout;
  }

  /// Made when first needed.
  const ExactEngine& exact(bool cheap) const {
    const std::scoped_lock lock(mutex);
    auto& engine = engines[cheap];
    if (!engine) {
      engine.emplace(model.network, ExactOptions{cheap ? kCheapBytes : model.memory_limit});
    }
    return *engine;
  }

  /// The targets, the evidence and their ancestors. Throws ModelError if messages cannot take one.
  std::vector<NodeId> relevant(std::span<const NodeId> targets, const Findings& findings) const {
    const auto refuse = [&](NodeId node, const char* reason) {
      throw ModelError(concat("belief propagation cannot take '", model.network.variable(node).name,
                              "', which ", reason,
                              "; Network.query picks a sampler that can, such as "
                              "LikelihoodWeighting"));
    };
    std::vector<NodeId> nodes(targets.begin(), targets.end());
    for (const Finding& finding : findings) {
      if (finding.kind == Finding::Kind::Range) {
        refuse(finding.node, "is known only to lie in an interval");
      }
      nodes.push_back(finding.node);
    }
    const NodeMask matters = model.dag.ancestors(nodes);
    nodes.clear();
    for (NodeId node = 0; node < model.dag.size(); ++node) {
      if (matters[node] == 0) continue;
      if (model.network.node(node).kind == NodeKind::General) {
        refuse(node, why_general(model.network, model.network.node(node)).c_str());
      }
      nodes.push_back(node);
    }
    return nodes;
  }

  /// Messages round a loop can miss a contradiction.
  void check_exactly_if_cheap(const Findings& findings) const {
    try {
      exact(true).log_evidence(findings);
    } catch (const TooLarge&) {
      return;
    }
  }

  /// Null unless the exact answer needs no clique above the largest cluster.
  PosteriorPtr answer_in_one_cluster(std::span<const NodeId> targets,
                                     const Findings& findings) const {
    if (!options.largest_cluster) return nullptr;
    try {
      const bool fits =
          exact(false).cost(targets, findings).largest_clique <= *options.largest_cluster;
      return fits ? exact(false).answer(targets, findings) : nullptr;
    } catch (const TooLarge&) {
      return nullptr;
    }
  }

  /// Clusters take in the short loops, which are what keeps messages from settling.
  Beliefs settle(const Findings& findings, std::span<const NodeId> nodes,
                 const Layout& layout) const {
    Beliefs first = propagate(model, findings, nodes, layout, options);
    const auto has_settled = [&](const Beliefs& own) {
      return own.convergence.residual <= options.tolerance;
    };
    if (has_settled(first) || options.damping || options.largest_cluster ||
        first.convergence.damping < kMostDamping) {
      return first;
    }
    PropagationOptions clustered = options;
    clustered.max_iterations = kRescueIterations;
    for (const double size : kRescueClusters) {
      clustered.largest_cluster = size;
      if (Beliefs next = propagate(model, findings, nodes, layout, clustered); has_settled(next))
        return next;
    }
    return first;
  }

  ExactModel model;
  PropagationOptions options;
  mutable std::mutex mutex;
  mutable std::shared_ptr<const Layout> last_layout;
  mutable std::optional<VariableElimination> engines[2];
};

namespace {

class PropagatedPosterior : public Posterior {
 public:
  PropagatedPosterior(BeliefPropagation engine, const BeliefPropagation::Shared& shared,
                      std::shared_ptr<const Layout> layout, Findings findings, Beliefs beliefs)
      : engine_(std::move(engine)),
        shared_(shared),
        findings_(std::move(findings)),
        beliefs_(std::move(beliefs)) {
    layout_ = std::move(layout);
    values_ = std::move(beliefs_.values);
    diagnostics_.method = "BeliefPropagation";
    diagnostics_.exact = beliefs_.exact;
  }

  const Findings& findings() const override { return findings_; }
  const Convergence& convergence() const { return beliefs_.convergence; }
  double log_evidence() const override { return beliefs_.log_evidence; }

  Shape shape(NodeId target) const override {
    return beliefs_.mixtures.contains(target) ? Shape::Mixture : Shape::Gaussian;
  }

  Joint joint(std::span<const NodeId> nodes) const override {
    const auto& states = shared_.model.states;
    std::vector<NodeId> order(nodes.begin(), nodes.end());
    const auto is_continuous = [&](NodeId node) { return states[node] == 0; };
    const std::size_t continuous = std::erase_if(order, is_continuous);
    std::ranges::copy_if(nodes, std::back_inserter(order), is_continuous);
    if (continuous == 1 && nodes.size() == 1 && layout_->contains(name(nodes[0]))) {
      return components(nodes[0]);
    }
    // Messages hold no covariance between two nodes.
    if (continuous > 1 || diagnostics_.exact) return shared_.exact(false).joint(nodes, findings_);
    double cells = 1;
    for (const NodeId node : nodes) cells *= std::max(states[node], 1);
    if (cells > kMostCells) {
      throw TooLarge(concat("this joint has ", cells,
                            " cells, but belief propagation takes at most ", kMostCells,
                            "; use JunctionTree or a sampler"));
    }
    Joint joint;
    joint.probabilities.resize(static_cast<std::size_t>(cells));
    add_cells(order, findings_, 0, 1, joint);
    const double total = std::reduce(joint.probabilities.begin(), joint.probabilities.end());
    if (total == 0) throw ImpossibleEvidence("no cell of this joint agrees with the evidence");
    for (double& probability : joint.probabilities) probability /= total;
    for (double& weight : joint.weights) weight /= total;
    return joint;
  }

 private:
  const std::string& name(NodeId node) const { return layout_->network().variable(node).name; }

  Joint components(NodeId target) const {
    if (const auto found = beliefs_.mixtures.find(target); found != beliefs_.mixtures.end()) {
      const Gaussians& own = found->second;
      return {{1}, std::vector<std::int64_t>(own.size()), own.weights, own.means, own.covariances};
    }
    const auto first = mean(name(target)), second = covariance(name(target));
    return {{1}, {0}, {1}, {first.begin(), first.end()}, {second.begin(), second.end()}};
  }

  /// The chain rule: the first node's marginal, times the joint of the rest given each state.
  void add_cells(std::span<const NodeId> nodes, const Findings& findings, std::size_t cell,
                 double weight, Joint& joint) const {
    if (nodes.empty()) {
      joint.probabilities[cell] = weight;
      return;
    }
    const NodeId node = nodes.front();
    PosteriorPtr marginal;
    try {
      marginal = engine_.answer({&node, 1}, findings);
    } catch (const ImpossibleEvidence&) {
      return;  // In a loop, messages can give weight to a state that is impossible.
    }
    const int states = shared_.model.states[node];
    if (states == 0) {
      const Joint parts = marginal->joint(nodes);
      joint.probabilities[cell] = weight;
      for (const double share : parts.weights) joint.weights.push_back(weight * share);
      joint.cells.resize(joint.weights.size(), static_cast<std::int64_t>(cell));
      std::ranges::copy(parts.means, std::back_inserter(joint.means));
      std::ranges::copy(parts.covariances, std::back_inserter(joint.covariances));
      return;
    }
    Findings given = findings;
    auto place = std::ranges::lower_bound(given, node, {}, &Finding::node);
    if (place == given.end() || place->node != node) place = given.insert(place, Finding{});
    for (int state = 0; state < states; ++state) {
      *place = {node, Finding::Kind::State, state, {}};
      const double share = weight * marginal->values()[state];
      if (share > 0) add_cells(nodes.subspan(1), given, cell * states + state, share, joint);
    }
  }

  BeliefPropagation engine_;
  const BeliefPropagation::Shared& shared_;
  Findings findings_;
  Beliefs beliefs_;
};

}  // namespace

Convergence convergence(const Posterior& posterior) {
  const auto* own = dynamic_cast<const PropagatedPosterior*>(&posterior);
  return own != nullptr ? own->convergence() : Convergence{};
}

BeliefPropagation::BeliefPropagation(Network network, const PropagationOptions& options)
    : shared_(std::make_shared<const Shared>(std::move(network), options)) {}

const Network& BeliefPropagation::network() const { return shared_->model.network; }

PosteriorPtr BeliefPropagation::query(const std::vector<std::string>& targets,
                                      const Evidence& evidence) const {
  return answer(network().ids(targets), resolve(network(), evidence));
}

PosteriorPtr BeliefPropagation::answer(std::span<const NodeId> targets, Findings findings) const {
  const PropagationOptions& options = shared_->options;
  const std::vector<NodeId> nodes = shared_->relevant(targets, findings);
  if (PosteriorPtr exact = shared_->answer_in_one_cluster(targets, findings)) return exact;
  auto layout = shared_->layout(targets);
  Beliefs beliefs = shared_->settle(findings, nodes, *layout);
  if (!beliefs.possible) shared_->check_exactly_if_cheap(findings);
  const Convergence report = beliefs.convergence;
  PosteriorPtr posterior = std::make_shared<const PropagatedPosterior>(
      *this, *shared_, std::move(layout), std::move(findings), std::move(beliefs));
  if (report.residual <= options.tolerance) return posterior;
  throw ConvergenceError(
      concat("belief propagation did not converge in ", report.iterations,
             " iterations at damping ", report.damping, ": beliefs still move by ", report.residual,
             ". Raise damping, max_iterations or largest_cluster, or use GibbsSampler"),
      posterior);
}

}  // namespace bayesweave
