// The most probable assignment and exact draws: both choose states from the roots to the leaves.

#include <algorithm>
#include <ranges>
#include <utility>
#include <vector>

#include "base/numbers.hpp"
#include "base/parallel.hpp"
#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"
#include "bayesweave/base/runtime.hpp"
#include "bayesweave/graph/passes.hpp"
#include "exact/solve.hpp"

namespace bayesweave {
namespace {

constexpr std::size_t kDrawsInBlock = 256;

/// The distribute pass in which a belief is a column of assignments. A step has one frontal
/// variable or none. With no stream to draw from, it takes the best state of one assignment.
template <class Number>
class Chooser {
 public:
  /// `columns` is indexed by node.
  Chooser(const TablePass<Number>& pass, std::span<StateCode* const> columns, std::size_t count,
          kernels::Stream* stream)
      : pass_(pass), columns_(columns), rows_(count), numbers_(count), stream_(stream) {}

  void extend(CliqueId step) {
    const TablePlan& plan = pass_.plan();
    const auto frontal = plan.tree().frontals[step];
    if (frontal.empty() || (stream_ == nullptr && !plan.step(step).maximize)) return;
    const NodeId node = frontal.front();
    weights_.assign(rows_.size() * states(node), to_number<Number>(1));
    for (const std::int32_t operand : plan.operands(step)) {
      const auto scope = plan.scope(operand);
      if (scope.front() == node) multiply(pass_.values(operand), scope);
    }
    if (stream_ != nullptr) return draw(columns_[node]);
    const auto below = [](const Number& a, const Number& b) { return b > a; };
    *columns_[node] =
        static_cast<StateCode>(std::ranges::max_element(weights_, below) - weights_.begin());
  }

  /// The children read the states that they need from the columns.
  void project(CliqueId) {}

 private:
  std::size_t states(NodeId node) const {
    return pass_.plan().product().graph.variables[node].states;
  }

  /// Multiplies in a table whose first axis is the frontal variable.
  void multiply(std::span<const Number> table, std::span<const NodeId> scope) {
    const std::size_t count = rows_.size();
    std::size_t* const rows = rows_.data();
    std::fill_n(rows, count, 0);
    std::size_t stride = 1;
    for (const NodeId node : std::views::reverse(scope.subspan(1))) {
      const StateCode* codes = columns_[node];
      for (std::size_t at = 0; at < count; ++at) rows[at] += stride * codes[at];
      stride *= states(node);
    }
    Number* weights = weights_.data();
    for (std::size_t first = 0; first < table.size(); first += stride, weights += count) {
      for (std::size_t at = 0; at < count; ++at)
        weights[at] = weights[at] * table[first + rows[at]];
    }
  }

  /// Counts the running sums that fall short of a share of the total, so a zero is never drawn.
  void draw(StateCode* codes) {
    const std::size_t count = rows_.size();
    Number* const totals = &weights_[weights_.size() - count];
    for (Number* sums = weights_.data(); sums != totals; sums += count) {
      for (std::size_t at = 0; at < count; ++at) sums[count + at] = sums[count + at] + sums[at];
    }
    double* const numbers = numbers_.data();
    kernels::active<kernels::Random>().uniform(*stream_, count, numbers);
    for (std::size_t at = 0; at < count; ++at)
      totals[at] = totals[at] * to_number<Number>(std::exchange(numbers[at], 0));
    for (const Number* sums = weights_.data(); sums != totals; sums += count) {
      for (std::size_t at = 0; at < count; ++at) numbers[at] += totals[at] > sums[at] ? 1.0 : 0.0;
    }
    for (std::size_t at = 0; at < count; ++at) codes[at] = static_cast<StateCode>(numbers[at]);
  }

  const TablePass<Number>& pass_;
  std::span<StateCode* const> columns_;
  std::vector<std::size_t> rows_;
  std::vector<double> numbers_;  // The uniform draws, and then the counts.
  std::vector<Number> weights_;  // States by assignments.
  kernels::Stream* stream_;
};

/// One thread's columns of codes. Those of observed nodes never change.
struct DrawBlock {
  DrawBlock(std::span<const NodeId> nodes, std::span<const StateCode> observed)
      : codes(nodes.size() * kDrawsInBlock), columns(observed.size()) {
    for (std::size_t at = 0; at < nodes.size(); ++at) {
      columns[nodes[at]] = &codes[at * kDrawsInBlock];
      std::fill_n(columns[nodes[at]], kDrawsInBlock, observed[nodes[at]]);
    }
  }

  std::vector<StateCode> codes;
  std::vector<StateCode*> columns;
  Scratch work;
};

}  // namespace

Findings ExactEngine::most_probable(std::span<const NodeId> targets,
                                    const Findings& findings) const {
  const ExactModel& model = planner_->model();
  const auto continuous =
      std::ranges::find_if(targets, [&](NodeId node) { return model.states[node] == 0; });
  if (continuous != targets.end() && std::ssize(targets) < model.network.size()) {
    throw ModelError(concat("'", model.network.variable(*continuous).name,
                            "' is continuous, but the most probable values are found either for "
                            "every node or for discrete ones"));
  }
  Planner::Loan loan(*planner_);
  Workspace::Memory& memory = loan.memory();
  const auto plan = planner_->plan({Goal::Maximum, targets, findings}, memory);
  check_rest(model, *plan, findings, memory);
  Findings best;
  solve(model, *plan->main, findings, memory, [&](const auto& pass) {
    const auto states = observed_states(model, findings, memory);
    std::vector<StateCode*> columns;
    for (StateCode& state : states) columns.push_back(&state);
    Chooser chooser(pass, columns, 1, nullptr);
    distribute(pass.plan().tree(), chooser);
    for (const NodeId node : targets) {
      if (model.states[node] > 0) best.push_back({node, Finding::Kind::State, states[node], {}});
    }
    if (continuous != targets.end()) {
      plan->main->continuous->maximum(memory.continuous, states, best);
    }
    return true;
  });
  std::ranges::sort(best, {}, &Finding::node);
  return best;
}

NodeMask ExactEngine::draw(const Findings& findings, std::uint64_t seed, Samples& samples) const {
  const ExactModel& model = planner_->model();
  std::vector<NodeId> nodes;
  for (const Finding& finding : findings) nodes.push_back(finding.node);
  NodeMask drawn = model.dag.ancestors(nodes);
  nodes.clear();
  for (NodeId node = 0; node < model.dag.size(); ++node) {
    if (drawn[node] != 0 && model.states[node] > 0) nodes.push_back(node);
  }

  Planner::Loan loan(*planner_);
  Workspace::Memory& memory = loan.memory();
  const auto plan = planner_->plan({Goal::Draws, {}, findings}, memory);
  solve(model, *plan->main, findings, memory, [&](const auto& pass) {
    const auto observed = observed_states(model, findings, memory);
    const int workers = thread_count();
    std::vector<std::unique_ptr<DrawBlock>> blocks(workers);
    const auto draw_block = [&](std::size_t index, int worker) {
      if (!blocks[worker]) blocks[worker] = std::make_unique<DrawBlock>(nodes, observed);
      DrawBlock& block = *blocks[worker];
      const std::size_t first = index * kDrawsInBlock;
      const std::size_t count = std::min(kDrawsInBlock, samples.size() - first);
      kernels::Stream stream(seed, index);
      Chooser chooser(pass, block.columns, count, &stream);
      distribute(pass.plan().tree(), chooser);
      for (const NodeId node : nodes) {
        if (node < model.network.size())
          samples.put_codes(node, first, {block.columns[node], count});
      }
      if (const auto& continuous = plan->main->continuous) {
        continuous->draw(memory.continuous, block.work,
                         {block.columns.data(), block.columns.size()}, stream, first, count,
                         samples);
      }
    };
    parallel_for(divide_up(samples.size(), kDrawsInBlock), workers, draw_block);
    return true;
  });
  drawn.resize(model.network.size());
  return drawn;
}

}  // namespace bayesweave
