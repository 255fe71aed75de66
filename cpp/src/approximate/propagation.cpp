#include "approximate/propagation.hpp"

#include <algorithm>
#include <cfenv>
#include <limits>
#include <numeric>
#include <ranges>

#include "approximate/discrete_messages.hpp"
#include "approximate/gaussian_messages.hpp"
#include "base/meter.hpp"
#include "base/parallel.hpp"
#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"

namespace bayesweave {
namespace {

constexpr int kRangeFlags = FE_UNDERFLOW | FE_OVERFLOW;
constexpr std::size_t kWorkBetweenInterrupts = 1U << 16U;
constexpr std::size_t kWorkOfContinuousNode = 1U << 12U;

/// Ends a run on doubles, which is then repeated on wide numbers.
struct OutOfRange : std::exception {};

bool is_degenerate(const LinearGaussian& gaussian) {
  const auto has_zero = [](const auto& own) { return std::ranges::count(own.variances, 0.0) > 0; };
  return has_zero(gaussian) ||
         std::ranges::any_of(gaussian.spreads, [&](const auto& own) { return has_zero(*own); });
}

template <class Number>
class Run final : Factors {
 public:
  Run(const MessageGraph& graph, const PropagationOptions& options)
      : graph_(graph),
        options_(options),
        peeling_(graph.links, graph.link_count(), graph.informative),
        discrete_(graph) {
    if (graph.has_continuous) gaussian_.emplace(graph, options.components);
  }

  Beliefs beliefs(const Layout& layout) {
    Beliefs result;
    meter_.emplace(0, "iterations");
    try {
      result.convergence = pass_messages();
      result.log_evidence = bethe();
      for (const FactorId id : graph_.barren) update_barren(id);
      check_range();
      result.exact = peeling_.loops.empty() && !has_merged() && is_forest();
      result.possible = (peeling_.loops.empty() && !has_merged()) || has_witness();
      read_targets(layout, result);
    } catch (const Overflow&) {
      throw ConvergenceError(concat("belief propagation diverged: the messages at '", name(last_),
                                    "' left the range of doubles. Raise damping or components, or "
                                    "use JunctionTree or GibbsSampler"));
    }
    return result;
  }

  Lambdas lambdas() {
    pass_messages();
    const auto& states = graph_.model.states;
    Lambdas result{{}, std::vector<std::size_t>(states.size() + 1)};
    std::inclusive_scan(states.begin(), states.end(), result.first.begin() + 1, std::plus(),
                        std::size_t{0});
    result.values.resize(result.first.back());
    const auto write = [&](NodeId node, const Number* weights) {
      const Number top = *std::max_element(weights, weights + states[node],
                                           [](Number left, Number right) { return right > left; });
      for (int state = 0; state < states[node]; ++state) {
        const double least = weights[state] > Number{} ? std::numeric_limits<double>::min() : 0;
        result.values[result.first[node] + state] =
            std::max(to_double(weights[state] / top), least);
      }
    };
    for (NodeId node = 0; node < graph_.model.dag.size(); ++node) {
      if (states[node] > 0) write(node, discrete_.belief(node).data());
    }
    // A node's lambda is its cavity in its own table, where it is the last port.
    for (const FactorId id : graph_.informative) {
      const NodeId node = graph_.factors[id].node;
      if (states[node] == 0 || !graph_.is_open(node)) continue;
      const Number* cavities = discrete_.open(id);
      for (const NodeId port : graph_.ports(id)) cavities += states[port];
      write(node, cavities - states[node]);
    }
    return result;
  }

 private:
  bool has_merged() const { return gaussian_ && gaussian_->has_merged(); }
  const std::string& name(FactorId id) const {
    return graph_.model.network.variable(graph_.factors[id].node).name;
  }

  /// Up the trees, round the loops, and down the trees. Mixtures are collapsed in the light of the
  /// other messages, so if any was, a second round does better.
  Convergence pass_messages() {
    if (gaussian_) {
      for (const FactorId id : graph_.informative) update(id, {});
    }
    Convergence report;
    for (int round = 0; round == 0 || (round == 1 && has_merged()); ++round) {
      for (const FactorId id : peeling_.trees) update(id, {});
      check_range();
      const Convergence before = report;
      report = settle(graph_.links, graph_.link_count(), peeling_.loops, options_, *this);
      report.iterations += before.iterations;
      report.updates += before.updates;
      for (const FactorId id : peeling_.trees | std::views::reverse) update(id, {});
      check_range();
      if (report.residual > options_.tolerance) break;
    }
    return report;
  }

  void read_targets(const Layout& layout, Beliefs& result) const {
    const bool merged = has_merged();
    result.values.resize(layout.offsets().back());
    for (std::size_t at = 0; at < layout.targets().size(); ++at) {
      const NodeId node = layout.targets()[at];
      double* values = &result.values[layout.offsets()[at]];
      if (graph_.model.states[node] > 0) {
        const auto belief = discrete_.belief(node);
        const Number total = std::accumulate(belief.begin(), belief.end(), Number{});
        // Loops can drive a possible state below any double. Only a contradiction gives a zero.
        const double least = result.exact ? 0 : std::numeric_limits<double>::min();
        std::ranges::transform(belief, values, [&](Number own) {
          return own > Number{} ? std::max(to_double(own / total), least) : 0;
        });
      } else if (gaussian_ && graph_.is_open(node)) {
        Gaussians belief = gaussian_->belief(node);
        const Moments moments = belief.moments();
        std::ranges::copy(moments.covariance, std::ranges::copy(moments.mean, values).out);
        if (merged || belief.size() > 1) result.mixtures.emplace(node, std::move(belief));
      } else {
        std::ranges::copy(graph_.finding[node]->numbers, values);
      }
    }
  }

  /// Only the node itself has anything to learn.
  void update_barren(FactorId id) {
    const MessageGraph::Factor& factor = graph_.factors[id];
    const Visit visit;
    contract(id, &visit);
    if (factor.table != nullptr && graph_.is_open(factor.node)) send(id, visit, factor.ports - 1);
  }

  double update(FactorId id, const Visit& visit) override {
    arc_change_ = 0;
    contract(id, &visit);
    const double change = arc_change_ + send(id, visit, 0);
    // A cluster's ports may share a variable, so its own messages are news to it.
    return graph_.factors[id].cluster != nullptr ? change : visit.damping * change;
  }

  void end_sweep() override {
    if (meter_) meter_->add();
    check_range();
    count_work(peeling_.loops.size());
  }

  void check_range() const {
    if (std::is_same_v<Number, double> && std::fetestexcept(kRangeFlags) != 0) throw OutOfRange();
  }

  void count_work(std::size_t amount) {
    work_ += amount;
    if (work_ < kWorkBetweenInterrupts) return;
    work_ = 0;
    check_interrupt();
  }

  [[noreturn]] void refuse_evidence(FactorId id) const {
    check_range();
    const bool is_cluster = graph_.factors[id].cluster != nullptr;
    throw ImpossibleEvidence(concat("the evidence has probability zero: no value of '", name(id),
                                    is_cluster ? "' and the variables before it" : "'",
                                    " agrees with it"));
  }

  /// Finds a factor's messages, and returns its total under the messages that it receives.
  /// A continuous node sends along its arcs at once, unless `visit` is null.
  Wide contract(FactorId id, const Visit* visit) {
    const MessageGraph::Factor& factor = graph_.factors[id];
    count_work(factor.cluster != nullptr ? kWorkBetweenInterrupts : factor.size);
    const Number* cavities = discrete_.open(id);
    Wide total{};
    if (factor.cluster != nullptr) {
      check_range();
      const std::optional<Wide> found = discrete_.contract(*factor.cluster);
      if (!found) throw OutOfRange();
      total = *found;
    } else if constexpr (std::is_same_v<Number, double>) {
      const double sum = discrete_.contract(factor.table);
      if (!std::isfinite(sum)) throw OutOfRange();
      total = to_wide(sum);
    } else {
      table_.resize(factor.size);
      if (factor.table != nullptr) {
        std::transform(factor.table, factor.table + factor.size, table_.begin(), to_number<Wide>);
      } else if (gaussian_) {
        last_ = id;
        count_work(kWorkOfContinuousNode);
        arc_change_ = gaussian_->update(id, chances(id, cavities), table_, visit);
      }
      total = discrete_.contract(table_.data());
    }
    if (total.mantissa == 0) refuse_evidence(id);
    return total;
  }

  /// The outer product of the cavities.
  std::span<const Wide> chances(FactorId id, const Wide* cavities) {
    chances_.assign(1, to_wide(1.0));
    for (const NodeId port : graph_.ports(id)) {
      const std::size_t states = graph_.model.states[port];
      chances_.resize(chances_.size() * states);
      for (std::size_t at = chances_.size(); at-- > 0;) {
        chances_[at] = chances_[at / states] * cavities[at % states];
      }
      cavities += states;
    }
    return chances_;
  }

  double send(FactorId id, const Visit& visit, std::size_t first_port) {
    const auto change = discrete_.send(visit, first_port);
    if (!change) refuse_evidence(id);
    return *change;
  }

  /// A belief is exactly the product of its messages and sums to one, so discrete variables
  /// add no terms.
  double bethe() {
    Wide product = to_wide(1.0);
    for (const FactorId id : graph_.informative) {
      product = product * contract(id, nullptr);
      if (!gaussian_) continue;
      const Wide overlap = gaussian_->overlap(id);
      if (overlap.mantissa == 0) refuse_evidence(id);
      product = product / overlap;
    }
    for (const Finding* finding : graph_.finding) {
      if (finding != nullptr && graph_.model.states[finding->node] == 1) {
        product = product * to_wide(discrete_.belief(finding->node).front());
      }
    }
    return log_of(product);
  }

  bool is_forest() const {
    if (graph_.barren.empty()) return true;
    std::vector<FactorId> all(graph_.factors.size());
    std::iota(all.begin(), all.end(), 0);
    return Peeling(graph_.links, graph_.link_count(), all).loops.empty();
  }

  /// Whether the evidence has a chance if each node in turn takes its likeliest possible state.
  bool has_witness() const {
    const ExactModel& model = graph_.model;
    std::vector<std::size_t> chosen(model.states.size());
    for (NodeId id = 0; id < model.dag.size(); ++id) {
      if (graph_.above_evidence[id] == 0) continue;
      const Node& node = model.network.node(id);
      if (!node.table) {
        if (is_degenerate(node.gaussian)) return false;
        continue;
      }
      std::size_t row = 0;
      for (const NodeId parent : node.selectors) row = row * model.states[parent] + chosen[parent];
      const auto belief = discrete_.belief(id);
      Number best{};
      for (std::size_t state = 0; state < belief.size(); ++state) {
        if ((*node.table)[row * belief.size() + state] > 0 && belief[state] > best) {
          best = belief[state];
          chosen[id] = state;
        }
      }
      if (!(best > Number{})) return false;
    }
    return true;
  }

  const MessageGraph& graph_;
  const PropagationOptions& options_;
  Peeling peeling_;
  DiscreteMessages<Number> discrete_;
  std::optional<GaussianMessages> gaussian_;
  std::vector<Wide> table_;
  std::vector<Wide> chances_;
  /// The continuous factor at work, and how far it moved its arcs.
  FactorId last_ = 0;
  double arc_change_ = 0;
  std::size_t work_ = 0;
  std::optional<Meter> meter_;
};

/// Calls `finish(run)` on doubles, and again on wide numbers if those run out of range. Densities
/// and point masses always need wide numbers.
template <class Finish>
auto run(const MessageGraph& graph, const PropagationOptions& options, const Finish& finish) {
  if (graph.has_continuous) return finish(Run<Wide>(graph, options));
  try {
    std::feclearexcept(kRangeFlags);
    return finish(Run<double>(graph, options));
  } catch (const OutOfRange&) {
    return finish(Run<Wide>(graph, options));
  }
}

}  // namespace

Beliefs propagate(const ExactModel& model, const Findings& findings, std::span<const NodeId> nodes,
                  const Layout& layout, const PropagationOptions& options) {
  const MessageGraph graph(model, findings, nodes, options.largest_cluster);
  Beliefs beliefs = run(graph, options, [&](auto&& own) { return own.beliefs(layout); });
  beliefs.convergence.largest_cluster = options.largest_cluster.value_or(0);
  if (findings.empty()) beliefs.log_evidence = 0;
  return beliefs;
}

Lambdas propagate_lambdas(const ExactModel& model, const Findings& findings, int sweeps) {
  Findings points = findings;
  std::erase_if(points, [](const Finding& own) { return own.kind == Finding::Kind::Range; });
  std::vector<NodeId> nodes;
  for (const Finding& finding : points) nodes.push_back(finding.node);
  const NodeMask above_evidence = model.dag.ancestors(nodes);
  // The continuous nodes that can send messages to a child, or need not.
  NodeMask usable = fully_observed(model, points);
  const auto is_usable = [&](NodeId node) { return model.states[node] > 0 || usable[node] != 0; };
  nodes.clear();
  for (NodeId node = 0; node < model.dag.size(); ++node) {
    if (above_evidence[node] != 0 && model.network.node(node).kind != NodeKind::General &&
        std::ranges::all_of(model.dag.parents(node), is_usable)) {
      nodes.push_back(node);
      usable[node] = 1;
    }
  }
  const auto attempt = [&] {
    return run(MessageGraph(model, points, nodes, {}),
               {.tolerance = 1e-3, .max_iterations = sweeps, .components = 2},
               [](auto&& own) { return own.lambdas(); });
  };
  try {
    return attempt();
  } catch (const Overflow&) {
    std::erase_if(nodes, [&](NodeId node) { return model.states[node] == 0; });
    return attempt();
  }
}

}  // namespace bayesweave
