#include "exact/counts.hpp"

#include <algorithm>

#include "base/parallel.hpp"
#include "bayesweave/base/errors.hpp"
#include "bayesweave/base/runtime.hpp"
#include "exact/case_block.hpp"
#include "kernels/elementwise.hpp"

namespace bayesweave {
namespace {

/// Plans for the beliefs of the tables of `nodes`, and lists their slices. There is no `main` if
/// the plan would be too large.
QueryPlan plan_counts(const ExactModel& model, std::span<const NodeId> nodes, const Findings& shape,
                      std::vector<std::int32_t>& slices) {
  QueryPlan plan;
  try {
    plan.main = std::make_shared<const ExactProgram>(model, Question{Goal::Batch, {}, shape, true},
                                                     model.network.ids({}),
                                                     Budget{model.memory_limit / kCases});
  } catch (const TooLarge&) {
    return plan;
  }
  std::vector<std::int32_t> slice_of(model.states.size());
  for (std::int32_t at = 0; at < plan.main->slice_nodes.size(); ++at)
    slice_of[plan.main->owner[plan.main->slices[at].factor]] = at;
  std::vector<std::int32_t> factors;
  for (const NodeId node : nodes)
    factors.push_back(plan.main->slices[slices.emplace_back(slice_of[node])].factor);
  plan.wanted = plan.main->tables->paths_to(factors);
  plan.layout = std::make_shared<const Layout>(model.network, std::vector<NodeId>());
  return plan;
}

void add_scaled(double weight, std::span<const double> part, std::span<double> sum) {
  kernels::active<kernels::Elementwise>().add_scaled(weight, part.data(), sum.size(), sum.data());
}

void tally_row(const ExactEngine& engine, std::span<const NodeId> nodes, const Findings& findings,
               double weight, ExpectedCounts& sums) {
  sums.log_evidence += weight * engine.log_evidence(findings);
  for (std::size_t at = 0; at < nodes.size(); ++at) {
    std::vector<NodeId> family = engine.network().node(nodes[at]).selectors;
    family.push_back(nodes[at]);
    add_scaled(weight, engine.joint(family, findings).probabilities, sums.tables[at]);
  }
}

}  // namespace

// Each share of the rows has sums of its own, so the thread count does not change the rounding.
ExpectedCounts expected_counts(const Network& network, std::span<const NodeId> nodes,
                               const CaseTable& cases, std::span<const double> weights) {
  constexpr std::size_t kMostShares = 32;
  constexpr std::size_t kLeastRows = 512;
  const ExactModel model(network, {});
  const VariableElimination engine(network);
  const Findings shape = shape_of(model, cases);
  std::vector<std::int32_t> slices;
  const QueryPlan plan = plan_counts(model, nodes, shape, slices);

  ExpectedCounts total;
  std::size_t entries = 0;
  for (const NodeId node : nodes)
    entries += total.tables.emplace_back(network.node(node).table->size()).size();
  std::vector<ExpectedCounts> shares(
      std::min(kMostShares, 1 + (cases.rows() / (kLeastRows + (entries / kCases)))), total);
  const std::size_t share_rows = kCases * (1 + (cases.rows() / kCases / shares.size()));
  const double room = plan.main ? model.memory_limit / (plan.cost().bytes * kCases) : 1;
  const auto workers = static_cast<int>(std::clamp<double>(room, 1, thread_count()));
  std::vector<std::unique_ptr<CaseBlock>> blocks(workers);
  parallel_for(shares.size(), workers, [&](std::size_t share, int worker) {
    auto& block = blocks[worker];
    if (plan.main && !block) block = std::make_unique<CaseBlock>(model, plan, cases, shape);
    const std::size_t end = std::min((share + 1) * share_rows, cases.rows());
    for (std::size_t first = share * share_rows; first < end; first += kCases) {
      check_interrupt();
      if (block && block->tally(first, weights, slices, shares[share])) continue;
      for (std::size_t row = first; row < std::min(first + kCases, end); ++row)
        tally_row(engine, nodes, cases.findings(row), weights[row], shares[share]);
    }
  });
  for (const ExpectedCounts& share : shares) {
    total.log_evidence += share.log_evidence;
    for (std::size_t at = 0; at < nodes.size(); ++at)
      add_scaled(1, share.tables[at], total.tables[at]);
  }
  return total;
}

}  // namespace bayesweave
