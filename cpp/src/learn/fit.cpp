#include "bayesweave/learn/fit.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <list>
#include <numeric>
#include <optional>
#include <random>
#include <utility>

#include "base/meter.hpp"
#include "base/numbers.hpp"
#include "base/parallel.hpp"
#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"
#include "bayesweave/base/runtime.hpp"
#include "learn/data.hpp"
#include "learn/expectation.hpp"

namespace bayesweave {
namespace learn {
namespace {

/// A node starts from the rows that show it and its parents, and this share of imaginary ones, so
/// that it has no zeros.
constexpr double kStartShare = 0.05;
/// A node is rare if this share of the rows says nothing about it.
constexpr double kIdleShare = 0.9;
/// A fall in the log likelihood of a mean row that rounding cannot explain.
constexpr double kRealLoss = 1e-4;
/// Random starts are compared at this tolerance, and only the best goes on.
constexpr double kRoughTolerance = 1e-5;

using AllStatistics = std::vector<Statistics>;
/// One byte a row: 1 for the members of a set.
using Marks = std::vector<std::uint8_t>;
/// By node; see Estimate.
using Held = std::vector<std::vector<double>>;

void check_options(const FitOptions& options) {
  for (const auto& [name, value] : {std::pair("prior", options.prior),
                                    {"pseudocount", options.pseudocount},
                                    {"tolerance", options.tolerance}}) {
    if (!(value >= 0 && value < 1e100))
      throw ModelError(concat(name, " must be a finite number that is not negative, not ", value));
  }
  if (options.max_iterations < 1 || options.starts < 1)
    throw ModelError("max_iterations and starts must be at least 1");
}

std::vector<Members> list_members(const Network& structure) {
  std::vector<Members> members;
  members.reserve(structure.size());
  for (NodeId node = 0; node < structure.size(); ++node)
    members.emplace_back(structure, structure.variable(node), structure.node(node).parents, node);
  return members;
}

/// By node, then by row: whether the row has a value for the node.
std::vector<Marks> find_values(const Rows& rows) {
  std::vector<Marks> present;
  for (const auto& [node, codes, values] : rows.columns) {
    Marks& own = present.emplace_back(rows.size);
    for (std::size_t row = 0; row < codes.size(); ++row) own[row] = codes[row] < 0 ? 0 : 1;
    for (std::size_t row = 0; row < values.size(); ++row)
      own[row] = std::isnan(values[row]) ? 0 : 1;
  }
  return present;
}

double weight_of(const Statistics& statistics) {
  double total = std::reduce(statistics.counts.begin(), statistics.counts.end());
  for (const Moments& moments : statistics.moments) total += moments.weight;
  return total;
}

/// A copy of the marked rows, in the given columns only.
class Subset {
 public:
  Subset(const Rows& all, const Marks& marked, std::span<const NodeId> nodes) {
    rows.size = std::ranges::count(marked, 1);
    rows.weights = pick(all.weights, marked, values_);
    for (const CaseTable::Column& column : all.columns) rows.columns.push_back({column.node});
    for (const NodeId node : nodes) {
      rows.columns[node] = {node, pick(all.columns[node].codes, marked, codes_),
                            pick(all.columns[node].values, marked, values_)};
    }
  }
  Subset(const Subset&) = delete;

  Rows rows;

 private:
  template <class Value>
  static std::span<const Value> pick(std::span<const Value> values, const Marks& marked,
                                     std::vector<std::vector<Value>>& store) {
    std::vector<Value>& picked = store.emplace_back();
    for (std::size_t row = 0; row < values.size(); ++row) {
      if (marked[row] != 0) picked.push_back(values[row]);
    }
    return picked;
  }

  std::vector<std::vector<StateCode>> codes_;
  std::vector<std::vector<double>> values_;
};

class Fitter {
 public:
  Fitter(const Network& structure, const CaseTable& cases, const FitOptions& options)
      : structure_(structure),
        options_(options),
        members_(list_members(structure)),
        data_(structure, cases, options.weights),
        complete_(members_.begin(), members_.end()),
        known_(complete_),
        generator_(options.seed) {
    for (const Members& family : members_) {
      if (data_.incomplete.size > 0 && involves(family.node, data_.open))
        open_nodes_.push_back(family.node);
      Statistics& prior = prior_.emplace_back(imaginary(family, options.prior));
      for (double& count : prior.counts) count += options.pseudocount;
    }
    parallel_for(members_.size(), thread_count(), [&](std::size_t node, int) {
      known_[node] = complete_[node] = tally(members_[node], data_.complete);
      known_[node].add(prior_[node]);
      if (data_.incomplete.size > 0 && !is_open(node))
        known_[node].add(tally(members_[node], data_.incomplete));
    });
    blank_report_.rows = cases.rows();
    blank_report_.rows_used = data_.complete.size + data_.incomplete.size;
    blank_report_.incomplete_rows = data_.incomplete.size;
  }

  Fitted run() {
    if (open_nodes_.empty()) {
      Held held(members_.size());
      const auto estimates = estimate(known_, held);
      Fitted fitted{build(estimates), blank_report_};
      fitted.report.log_likelihoods = {log_likelihood(estimates, complete_)};
      for (const Estimate& node : estimates) node.explain(fitted.report.notes);
      return fitted;
    }
    const Expectation expectation(structure_, members_, open_nodes_, data_.open, data_.incomplete);
    std::vector<Marks> present = find_values(data_.incomplete);
    tally_shown(present);
    find_rare(std::move(present));
    Meter meter(0, "iterations");
    Run best = start();
    if (std::ranges::count(data_.hidden, 1) > 0) {
      const double rough = std::max(kRoughTolerance, options_.tolerance);
      iterate(expectation, rough, best, meter);
      for (std::int64_t count = 1; count < options_.starts; ++count) {
        Run next = start();
        iterate(expectation, rough, next, meter);
        // A state that has collapsed onto tied values is likelier than any honest fit.
        if (std::pair(next.exact_fits, -next.objective) <
            std::pair(best.exact_fits, -best.objective))
          best = std::move(next);
      }
    }
    iterate(expectation, options_.tolerance, best, meter);
    if (best.fitted.report.converged) return best.fitted;
    throw ConvergenceError(
        concat("EM has not converged in ", options_.max_iterations,
               " iterations: the last changed the log likelihood of a mean row by ", best.gain,
               "; raise max_iterations or tolerance, or give a prior"),
        best.fitted);
  }

 private:
  struct Run {
    Fitted fitted;
    /// What the next estimate is made from.
    AllStatistics statistics;
    Held held;
    /// The log likelihood of the real and the imaginary rows, over the real ones' weight.
    double objective = -kInfinity;
    double gain = kInfinity;
    double gain_before = kInfinity;
    std::size_t exact_fits = 0;
  };

  /// Nodes that few rows bear on, and the E step over those rows if there are any.
  struct Rare {
    Marks marked;
    std::vector<NodeId> nodes;
    std::optional<Subset> subset;
    std::optional<Expectation> expectation;
  };

  void tally_shown(const std::vector<Marks>& present) {
    shown_ = known_;
    for (const NodeId node : open_nodes_) {
      check_interrupt();
      std::vector<NodeId> family = structure_.node(node).parents;
      Marks marked = present[node];
      for (const NodeId parent : family)
        std::ranges::transform(marked, present[parent], marked.begin(), std::bit_and());
      family.push_back(node);
      const Subset subset(data_.incomplete, marked, family);
      if (subset.rows.size > 0) shown_[node].add(tally(members_[node], subset.rows));
    }
  }

  /// A row without a value for a node or any descendant says nothing about the node. Counting it
  /// only repeats the last estimate, which stalls EM if most rows are such.
  void find_rare(std::vector<Marks> bears) {
    const Rows& rows = data_.incomplete;
    std::vector<NodeId> all(structure_.size());
    std::iota(all.begin(), all.end(), 0);
    for (NodeId node = structure_.size(); node-- > 0;) {
      check_interrupt();
      const Marks& own = bears[node];
      for (const NodeId parent : structure_.node(node).parents)
        std::ranges::transform(bears[parent], own, bears[parent].begin(), std::bit_or());
      double idle = 0;
      for (std::size_t row = 0; row < rows.size; ++row)
        idle += own[row] != 0 ? 0 : rows.weights[row];
      if (idle < kIdleShare * data_.total_weight) continue;
      auto group = std::ranges::find(rare_, own, &Rare::marked);
      if (group == rare_.end()) (group = rare_.emplace(group))->marked = own;
      group->nodes.push_back(node);
    }
    for (Rare& group : rare_) {
      const Rows& few = group.subset.emplace(rows, group.marked, all).rows;
      if (few.size > 0)
        group.expectation.emplace(structure_, members_, group.nodes, data_.open, few);
    }
  }

  bool involves(NodeId node, const NodeMask& mask) const {
    return mask[node] != 0 || std::ranges::any_of(structure_.node(node).parents,
                                                  [&](NodeId parent) { return mask[parent] != 0; });
  }

  bool is_open(NodeId node) const { return std::ranges::binary_search(open_nodes_, node); }

  /// See FitOptions::prior.
  Statistics imaginary(const Members& family, double rows) const {
    Statistics statistics(family);
    for (double& count : statistics.counts)
      count = rows / static_cast<double>(statistics.counts.size());
    const std::size_t size = family.scalars.size();
    for (Moments& moments : statistics.moments) {
      moments.weight = rows / static_cast<double>(family.configurations);
      for (std::size_t at = 0; at < size; ++at) {
        const Scale scale = data_.scales[family.scalars[at]];
        moments.mean[at] = scale.mean;
        moments.scatter[at * (size + 1)] = moments.weight * scale.variance;
      }
    }
    return statistics;
  }

  /// Random statistics, without which the states of a hidden variable would stay alike.
  void perturb(const Members& family, Statistics& statistics) {
    const auto uniform = [&] { return static_cast<double>(generator_() >> 11U) * 0x1p-53; };
    for (double& count : statistics.counts) count *= 0.1 + uniform();
    for (Moments& moments : statistics.moments) {
      Moments point(family.scalars.size());
      point.weight = moments.weight;
      for (std::size_t at = 0; at < point.mean.size(); ++at) {
        const Scale scale = data_.scales[family.scalars[at]];
        point.mean[at] = scale.mean + (6 * (uniform() - 0.5) * std::sqrt(scale.variance));
      }
      moments.add(point);
    }
  }

  Run start() {
    Run run{{{}, blank_report_}, shown_, Held(members_.size())};
    for (const NodeId node : open_nodes_) {
      const double shown = involves(node, data_.hidden) ? 0 : weight_of(shown_[node]);
      Statistics extra =
          imaginary(members_[node], kStartShare * (shown > 0 ? shown : data_.total_weight));
      if (involves(node, data_.hidden)) perturb(members_[node], extra);
      run.statistics[node].add(extra);
      run.held[node].resize(extra.moments.size());
    }
    return run;
  }

  void iterate(const Expectation& expectation, double tolerance, Run& run, Meter& meter) const {
    FitReport& report = run.fitted.report;
    while (true) {
      report.converged = run.gain <= tolerance && run.gain > -kRealLoss;
      // While the gains keep halving, the remaining digits are cheap.
      const bool is_quick = run.gain > 0 && run.gain < run.gain_before / 2;
      if (report.converged && !is_quick) return;
      if (std::ssize(report.log_likelihoods) == options_.max_iterations) return;
      step(expectation, run);
      meter.add();
    }
  }

  /// An M step, then an E step. The first only scores the start.
  void step(const Expectation& expectation, Run& run) const {
    check_interrupt();
    const Held held = run.held;
    const auto estimates = estimate(run.statistics, run.held);
    run.fitted.network = build(estimates);
    AllStatistics next = known_;
    const double total = log_likelihood(estimates, complete_) +
                         expectation.add(run.fitted.network, run.statistics, next);
    if (!std::isfinite(total))
      throw ConvergenceError("EM reached parameters that rule out some row; give a prior");
    for (const Rare& group : rare_) {
      AllStatistics own = known_;
      if (group.expectation) group.expectation->add(run.fitted.network, run.statistics, own);
      for (const NodeId node : group.nodes) {
        if (weight_of(own[node]) > 0) next[node] = std::move(own[node]);
      }
    }
    run.statistics = std::move(next);

    FitReport& report = run.fitted.report;
    if (run.objective > -kInfinity) report.log_likelihoods.push_back(total);
    report.notes.clear();
    run.exact_fits = 0;
    for (const Estimate& node : estimates) {
      node.explain(report.notes);
      run.exact_fits += node.exact_fits();
    }
    const double objective = (total + log_likelihood(estimates, prior_)) / data_.total_weight;
    const double gain = objective - std::exchange(run.objective, objective);
    // Undoing a collapse loses likelihood, which says nothing about convergence.
    run.gain_before = std::exchange(run.gain, held == run.held ? gain : std::min(gain, -kRealLoss));
  }

  std::vector<Estimate> estimate(const AllStatistics& statistics, Held& held) const {
    std::vector<Estimate> estimates;
    estimates.reserve(members_.size());
    for (const Members& family : members_) {
      estimates.emplace_back(structure_, family, statistics[family.node], data_.scales[family.node],
                             held[family.node]);
    }
    return estimates;
  }

  static Network build(const std::vector<Estimate>& estimates) {
    Network network;
    for (const Estimate& node : estimates) node.add_to(network);
    return network;
  }

  static double log_likelihood(const std::vector<Estimate>& estimates, const AllStatistics& rows) {
    double total = 0;
    for (std::size_t at = 0; at < rows.size(); ++at)
      total += estimates[at].log_likelihood(rows[at]);
    return total;
  }

  const Network& structure_;
  const FitOptions& options_;
  std::vector<Members> members_;
  Data data_;
  /// The nodes that EM estimates: they or a parent lack some value.
  std::vector<NodeId> open_nodes_;
  AllStatistics complete_;
  AllStatistics prior_;
  /// All that needs no inference: the prior, and rows in which the node is not open.
  AllStatistics known_;
  /// `known_`, and the other rows that show the node and its parents.
  AllStatistics shown_;
  std::list<Rare> rare_;
  FitReport blank_report_;
  std::mt19937_64 generator_;
};

}  // namespace
}  // namespace learn

Network outline_network(const std::vector<Outline>& variables) {
  Network network;
  for (const Outline& outline : variables) {
    std::vector<NodeId> parents;
    parents.reserve(outline.parents.size());
    for (const std::string& name : outline.parents) parents.push_back(network.id(name));
    const learn::Members members(network, {outline.name, outline.states}, parents, network.size());
    const std::size_t size = members.states;
    std::vector<Handle> given;
    Expressions inputs;
    for (const NodeId parent : parents) {
      const Handle handle(network.node(parent).variable);
      if (size > 0) {
        given.push_back(handle);
      } else {
        const auto& states = handle.variable()->states;
        inputs.push_back(states.empty() ? Expression(handle) : handle.is(states[0]));
      }
    }
    network.add(outline.name,
                size > 0 ? categorical(outline.states,
                                       std::vector(members.configurations * size,
                                                   1 / static_cast<double>(size)),
                                       std::move(given))
                         : normal(weighted_sum(std::vector(inputs.size(), 1.0), inputs), Var{1.0}));
  }
  return network;
}

Fitted fit(const Network& structure, const CaseTable& cases, const FitOptions& options) {
  learn::check_options(options);
  return learn::Fitter(structure, cases, options).run();
}

}  // namespace bayesweave
