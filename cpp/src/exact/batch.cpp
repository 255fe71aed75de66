// ExactEngine::query_batch: one plan with cases in the vector lanes, and single queries for the
// rows that it cannot take.

#include <algorithm>
#include <atomic>
#include <limits>
#include <vector>

#include "base/meter.hpp"
#include "base/numbers.hpp"
#include "base/parallel.hpp"
#include "bayesweave/base/errors.hpp"
#include "bayesweave/base/runtime.hpp"
#include "exact/case_block.hpp"
#include "exact/solve.hpp"

namespace bayesweave {
namespace {

// Work to hand to a thread at a time, in operations.
constexpr double kTaskOperations = 2e5;

/// Answers what rows it can in lanes, and marks them `done`.
void answer_in_lanes(const Planner& planner, const CaseTable& cases, BatchPosterior& result,
                     std::span<std::uint8_t> done, Meter& meter) {
  const ExactModel& model = planner.model();
  const Findings shape = shape_of(model, cases);
  Planner::Plan plan;
  try {
    Workspace::Memory memory;
    plan = planner.plan({Goal::Batch, result.layout->targets(), shape}, memory);
  } catch (const TooLarge&) {
    return;
  } catch (const ModelError&) {
    return;  // A single row may not depend on the node in question.
  }
  const ExactCost cost = plan->cost();
  const auto workers = static_cast<int>(
      std::clamp<double>(model.memory_limit / (cost.bytes * kCases), 1, thread_count()));
  const std::size_t task_rows =
      kCases * static_cast<std::size_t>(1 + (kTaskOperations / (cost.operations + 100)));
  std::vector<std::unique_ptr<CaseBlock>> blocks(workers);
  parallel_for(divide_up(cases.rows(), task_rows), workers, [&](std::size_t task, int worker) {
    if (!blocks[worker]) blocks[worker] = std::make_unique<CaseBlock>(model, *plan, cases, shape);
    const std::size_t end = std::min((task + 1) * task_rows, cases.rows());
    for (std::size_t first = task * task_rows; first < end; first += kCases) {
      const bool answered = blocks[worker]->answer(first, result);
      std::fill_n(&done[first], std::min(kCases, end - first), answered);
    }
    meter.add(std::count(&done[task * task_rows], done.data() + end, 1));
  });
}

/// Answers one row with a plan of its own. Returns false if that needs more than `most_bytes`.
bool answer_row(const Planner& planner, const Findings& findings, std::size_t row,
                double most_bytes, std::atomic<bool>& has_log_evidence, BatchPosterior& result) {
  Planner::Loan loan(planner);
  Workspace::Memory& memory = loan.memory();
  std::vector<double> values(result.layout->offsets().back());
  try {
    auto plan = planner.plan({Goal::Marginals, result.layout->targets(), findings}, memory);
    if (plan->cost().bytes > most_bytes) return false;
    auto log_evidence = solve_marginals(planner.model(), *plan, findings, memory, values);
    if (!log_evidence) {
      try {
        plan = planner.plan({Goal::Marginals, {}, findings}, memory);
        if (plan->cost().bytes > most_bytes) return false;
        log_evidence = solve_marginals(planner.model(), *plan, findings, memory, {});
      } catch (const TooLarge&) {
        has_log_evidence = false;
      } catch (const ModelError&) {
        has_log_evidence = false;
      }
    }
    result.log_evidence[row] = log_evidence.value_or(std::numeric_limits<double>::quiet_NaN());
    for (std::size_t at = 0; at < values.size(); ++at)
      result.values[(at * result.rows) + row] = values[at];
  } catch (const ImpossibleEvidence&) {
    mark_impossible(result, row);
  }
  return true;
}

}  // namespace

BatchPosterior ExactEngine::query_batch(std::span<const NodeId> targets,
                                        const CaseTable& cases) const {
  BatchPosterior result(
      std::make_shared<const Layout>(network(), std::vector(targets.begin(), targets.end())),
      cases.rows());
  if (cases.rows() == 0) return result;
  std::vector<std::uint8_t> done(cases.rows());
  Meter meter(cases.rows(), "rows");
  answer_in_lanes(*planner_, cases, result, done, meter);

  // Rows whose plans are too large to run side by side wait for the second round.
  std::atomic<bool> has_log_evidence = true;
  for (const int workers : {thread_count(), 1}) {
    const double most_bytes = workers == 1 ? std::numeric_limits<double>::infinity()
                                           : planner_->model().memory_limit / workers;
    std::vector<std::size_t> rows;
    for (std::size_t row = 0; row < done.size(); ++row) {
      if (done[row] == 0) rows.push_back(row);
    }
    parallel_for(rows.size(), workers, [&](std::size_t at, int) {
      done[rows[at]] = answer_row(*planner_, cases.findings(rows[at]), rows[at], most_bytes,
                                  has_log_evidence, result);
      meter.add(done[rows[at]]);
    });
  }
  result.has_log_evidence = has_log_evidence;
  return result;
}

}  // namespace bayesweave
