#include "bayesweave/graph/ordering.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <queue>
#include <random>
#include <tuple>
#include <utility>

#include "graph/elimination_graph.hpp"

namespace bayesweave {
namespace {

constexpr double kMostSteps = 3e7;
// A first order this far above the limit is beyond the reach of restarts. So is any that is above
// it, and takes so many steps that few restarts would fit.
constexpr double kHopeless = 0x1p14;
constexpr double kStepsOfFewRestarts = kMostSteps / 8;

enum class Rule : std::uint8_t { WeightedFill, Fill, RelativeFill, Size };

/// One greedy elimination in progress. A copy resumes from the same point.
class Greedy {
 public:
  explicit Greedy(const FactorGraph& graph)
      : shapes_(graph.variables), graph_(graph), bias_(shapes_.size(), 1), score_(shapes_.size()) {
    for (NodeId variable = 0; std::cmp_less(variable, shapes_.size()); ++variable) {
      if (is_pending(variable)) pending_.push_back(variable);
    }
    fill_queue();
  }

  /// Switches to another rule, with each variable's score scaled by up to `1 + noise`.
  void perturb(Rule rule, double noise, std::minstd_rand& random) {
    rule_ = rule;
    for (const NodeId variable : pending_) {
      bias_[variable] = 1 + (noise * static_cast<double>(random()) / std::minstd_rand::max());
    }
    fill_queue();
  }

  /// Eliminates until the cost passes `limit` or, if `free_only`, until an edge would be added.
  /// A run that is long stops at `limit_if_long`.
  void run(double limit, double limit_if_long, bool free_only) {
    while (!queue_.empty()) {
      const auto [stage, score, variable] = queue_.top();
      if (graph_.removed(variable) || score != score_[variable]) {
        queue_.pop();
        continue;
      }
      if (free_only && graph_.around(variable).fill > 0) break;
      result_.cost += graph_.clique_cost(variable);
      result_.complete = result_.cost <= (steps() > kStepsOfFewRestarts ? limit_if_long : limit);
      if (!result_.complete) return;
      queue_.pop();
      result_.order.push_back(variable);
      for (const NodeId other : graph_.eliminate(variable)) {
        if (is_pending(other) && score_of(other) != score_[other]) enqueue(other);
      }
    }
    std::erase_if(pending_, [&](NodeId variable) { return graph_.removed(variable); });
  }

  bool finished() const { return pending_.empty() || !result_.complete; }
  std::size_t pending() const { return pending_.size(); }
  const Ordering& result() const { return result_; }
  double steps() const { return graph_.steps(); }

 private:
  using Entry = std::tuple<std::int32_t, double, NodeId>;

  bool is_pending(NodeId variable) const {
    return !graph_.removed(variable) && shapes_[variable].stage != VariableShape::kKept;
  }

  double score_of(NodeId variable) const {
    const EliminationGraph::Neighbourhood& sums = graph_.around(variable);
    // Eliminations that add no edge come first, the smallest of them first.
    if (sums.fill == 0) return -1 / (1 + sums.weight);
    const double bias = bias_[variable];
    const double tie_break = 1e-3 * sums.log_weight;
    switch (rule_) {
      case Rule::WeightedFill:
        return (sums.weighted_fill + tie_break) * bias;
      case Rule::Fill:
        return (sums.fill + tie_break) * bias;
      case Rule::RelativeFill:
        return sums.weighted_fill / (sums.weight * shapes_[variable].states) * bias;
      case Rule::Size:
        break;
    }
    return sums.log_weight + (2 * bias);
  }

  void enqueue(NodeId variable) {
    score_[variable] = score_of(variable);
    queue_.emplace(shapes_[variable].stage, score_[variable], variable);
  }

  void fill_queue() {
    queue_ = {};
    for (const NodeId variable : pending_) enqueue(variable);
  }

  std::span<const VariableShape> shapes_;
  EliminationGraph graph_;
  Rule rule_ = Rule::WeightedFill;
  std::vector<double> bias_;
  std::vector<double> score_;
  std::vector<NodeId> pending_;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue_;
  Ordering result_;
};

}  // namespace

Ordering find_order(const FactorGraph& graph, const OrderingOptions& options) {
  if (graph.scopes.items().empty()) return {};
  const double hopeless = std::min(options.cost_limit * kHopeless, 1e300);
  Greedy start(graph);
  start.run(hopeless, hopeless, true);
  if (start.finished()) return start.result();

  Greedy trial = start;
  trial.run(hopeless, std::min(options.cost_limit, hopeless), false);
  Ordering best = trial.result();
  const auto copy_steps = static_cast<double>(graph.scopes.items().size());
  const double trial_steps = trial.steps() - start.steps() + copy_steps;
  const auto budget = [&] {
    return std::min(options.effort * (best.cost - start.result().cost), kMostSteps);
  };
  std::minstd_rand random(1);  // NOLINT(bugprone-random-generator-seed): plans must repeat.
  double spent = 0;
  // A small graph has few orders worth trying.
  const auto rounds = static_cast<int>(std::min<std::size_t>(4 * start.pending(), 65536));
  for (int round = 1; round <= rounds && best.complete && spent + trial_steps <= budget();
       ++round) {
    trial = start;
    const int cycle = round / 4;
    trial.perturb(static_cast<Rule>(round % 4), cycle == 0 ? 0 : std::ldexp(0.1, cycle % 5),
                  random);
    trial.run(best.cost, best.cost, false);
    spent += trial.steps() - start.steps() + copy_steps;
    if (trial.result().complete && trial.result().cost < best.cost) best = trial.result();
  }
  return best;
}

}  // namespace bayesweave
