// ExactEngine::query_batch and expected_counts: one plan with cases in the vector lanes, and single
// queries for the rows that it cannot take.

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "base/meter.hpp"
#include "base/parallel.hpp"
#include "bayesweave/base/errors.hpp"
#include "bayesweave/base/runtime.hpp"
#include "exact/counts.hpp"
#include "exact/solve.hpp"

namespace bayesweave {
namespace {

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
// Work to hand to a thread at a time, in operations.
constexpr double kTaskOperations = 2e5;

/// The findings that stand for the whole table. A discrete column with no blank is sliced out,
/// unless it selects a Gaussian; NaN marks a continuous column that has blanks.
Findings shape_of(const ExactModel& model, const CaseTable& cases) {
  Findings shape;
  for (const CaseTable::Column& column : cases.columns()) {
    const auto is_continuous = [&](NodeId node) { return model.states[node] == 0; };
    if (!is_continuous(column.node)) {
      const auto [low, high] = std::ranges::minmax(column.codes);
      const bool sliced =
          low >= 0 && std::ranges::none_of(model.dag.children(column.node), is_continuous);
      if (high >= 0)
        shape.push_back(
            {column.node, sliced ? Finding::Kind::State : Finding::Kind::Weights, 0, {}});
      continue;
    }
    std::vector<double> blanks(column.values.size() / cases.rows());
    bool any_value = false;
    for (std::size_t at = 0; at < column.values.size(); ++at) {
      if (std::isnan(column.values[at])) {
        blanks[at % blanks.size()] = kNaN;
      } else {
        any_value = true;
      }
    }
    if (any_value) shape.push_back({column.node, Finding::Kind::Values, 0, std::move(blanks)});
  }
  return shape;
}

void mark_impossible(BatchPosterior& result, std::size_t row) {
  result.log_evidence[row] = kImpossible;
  for (std::size_t at = row; at < result.values.size(); at += result.rows) result.values[at] = kNaN;
}

/// One thread's means to answer kCases rows at a time.
class Block {
 public:
  Block(const ExactModel& model, const QueryPlan& plan, const CaseTable& cases,
        const Findings& shape)
      : model_(model),
        plan_(plan),
        program_(*plan.main),
        rows_(cases.rows()),
        pass_(*program_.tables, memory_.tables),
        codes_(model.states.size()),
        values_(model.states.size()),
        columns_(model.states.size()),
        answers_(plan.layout->offsets().back()) {
    for (const CaseTable::Column& column : cases.columns()) {
      if (find_finding(shape, column.node) == nullptr) continue;
      observed_.push_back(column);
      values_[column.node].resize(column.values.size() / rows_ * kCases);
      if (!column.values.empty()) columns_[column.node] = values_[column.node].data();
    }
    for (const auto factor : program_.own_factors) {
      std::ranges::fill(pass_.values(factor), to_number<Cases>(1));
    }
  }

  /// Returns false, having written nothing, if some case is out of the range of doubles.
  bool answer(std::size_t first, BatchPosterior& result) {
    const std::size_t count = std::min(kCases, rows_ - first);
    Cases log_evidence{};
    if (!propagate(first, count, log_evidence)) return false;
    find_marginals();
    for (std::size_t at = 0; at < answers_.size(); ++at) {
      double* column = &result.values[(at * rows_) + first];
      if (count == kCases) {
        std::copy_n(answers_[at].lanes, kCases, column);
      } else {
        std::copy_n(answers_[at].lanes, count, column);
      }
    }
    for (std::size_t lane = 0; lane < count; ++lane) {
      result.log_evidence[first + lane] = log_evidence.lanes[lane];
      if (log_evidence.lanes[lane] == kImpossible) mark_impossible(result, first + lane);
    }
    return true;
  }

  /// As `answer`, but adds each row to `sums`, which has a table for each of `slices`.
  bool tally(std::size_t first, std::span<const double> weights,
             std::span<const std::int32_t> slices, ExpectedCounts& sums) {
    const std::size_t count = std::min(kCases, rows_ - first);
    Cases log_evidence{};
    if (!propagate(first, count, log_evidence)) return false;
    Cases weight{};
    for (std::size_t lane = 0; lane < count; ++lane) {
      weight.lanes[lane] = weights[first + lane];
      sums.log_evidence += weight.lanes[lane] * log_evidence.lanes[lane];
    }
    for (std::size_t at = 0; at < slices.size(); ++at) {
      const std::int32_t factor = program_.slices[slices[at]].factor;
      const auto tables = slice_starts(slices[at], sums.tables[at].data());
      const auto beliefs = normalized_beliefs(factor);
      const auto places = pass_.plan().sources(factor);
      for (std::size_t lane = 0; lane < count; ++lane) {
        for (std::size_t entry = 0; entry < beliefs.size(); ++entry)
          tables[lane][places[entry]] += weight.lanes[lane] * beliefs[entry].lanes[lane];
      }
    }
    return true;
  }

 private:
  bool propagate(std::size_t first, std::size_t count, Cases& log_evidence) {
    load_cells(first, count);
    load_slices();
    if (program_.continuous && !load_weights(log_evidence)) return false;
    if (!pass_.collect() || !pass_.distribute(plan_.wanted)) return false;
    for (std::size_t lane = 0; lane < count; ++lane) {
      Wide product = to_wide(1.0);
      for (const Cases& total : pass_.totals()) product = product * to_wide(total.lanes[lane]);
      log_evidence.lanes[lane] += log_of(product);
    }
    return true;
  }

  /// A short block repeats its last row.
  void load_cells(std::size_t first, std::size_t count) {
    for (const CaseTable::Column& column : observed_) {
      const auto row = [=](std::size_t lane) { return first + std::min(lane, count - 1); };
      std::vector<double>& values = values_[column.node];
      const std::size_t width = values.size() / kCases;
      for (std::size_t at = 0; at < values.size(); ++at) {
        values[at] = column.values[(row(at % kCases) * width) + (at / kCases)];
      }
      if (column.codes.empty()) continue;
      auto& codes = codes_[column.node];
      for (std::size_t lane = 0; lane < kCases; ++lane) codes[lane] = column.codes[row(lane)];
      const std::int32_t factor = program_.own_factor[column.node];
      if (factor != ExactProgram::kNone) indicate(codes, pass_.values(factor));
    }
  }

  /// One for the observed state, or for every state of a blank.
  static void indicate(const std::array<int, kCases>& codes, std::span<Cases> states) {
    Cases blank;
    for (std::size_t lane = 0; lane < kCases; ++lane) blank.lanes[lane] = codes[lane] < 0 ? 1 : 0;
    std::ranges::fill(states, blank);
    for (std::size_t lane = 0; lane < kCases; ++lane)
      states[std::max(codes[lane], 0)].lanes[lane] = 1;
  }

  /// Where each case's slice of `table` begins.
  template <class Pointer>
  std::array<Pointer, kCases> slice_starts(std::int32_t slice, Pointer table) const {
    std::array<Pointer, kCases> tables;
    tables.fill(table);
    const auto strides = program_.slice_strides[slice];
    for (std::size_t axis = 0; axis < strides.size(); ++axis) {
      const auto& codes = codes_[program_.slice_nodes[slice][axis]];
      for (std::size_t lane = 0; lane < kCases; ++lane) tables[lane] += codes[lane] * strides[axis];
    }
    return tables;
  }

  void load_slices() {
    for (std::int32_t at = 0; at < program_.slice_nodes.size(); ++at) {
      const auto tables = slice_starts(at, program_.slices[at].table);
      pass_.load(program_.slices[at].factor, [&](std::size_t entry) {
        Cases cases;
        for (std::size_t lane = 0; lane < kCases; ++lane) cases.lanes[lane] = tables[lane][entry];
        return cases;
      });
    }
  }

  bool load_weights(Cases& log_scale) {
    const auto all = memory_.weights.take<LogWeight>(program_.continuous_entries * kCases);
    program_.continuous->collect_cases(columns_, memory_.continuous, all);
    const LogWeight* weights = all.data();
    for (const std::int32_t factor : program_.continuous_factors) {
      const auto sources = pass_.plan().sources(factor);
      for (std::size_t lane = 0; lane < kCases; ++lane) {
        const LogWeight top = top_weight(weights + lane, sources.size(), kCases);
        log_scale.lanes[lane] += top.log;
        for (std::size_t at = 0; at < sources.size(); ++at) {
          const auto relative = relative_weight(weights[(sources[at] * kCases) + lane], top);
          if (!relative) return false;
          pass_.values(factor)[at].lanes[lane] = *relative;
        }
      }
      weights += sources.size() * kCases;
    }
    return true;
  }

  std::span<const Cases> normalized_beliefs(std::int32_t factor) {
    const auto beliefs = pass_.beliefs(factor);
    Cases total;
    kernels::active<kernels::TableLoops<Cases>>().normalize(beliefs.size(), beliefs.data(), &total);
    return beliefs;
  }

  /// In the layout of the factor's own array, scaled to sum to one.
  void store_beliefs(std::int32_t factor, Cases* target) {
    const auto beliefs = normalized_beliefs(factor);
    const auto places = pass_.plan().sources(factor);
    for (std::size_t at = 0; at < beliefs.size(); ++at) target[places[at]] = beliefs[at];
  }

  void find_marginals() {
    const Layout& layout = *plan_.layout;
    bool any_continuous = false;
    for (std::size_t at = 0; at < layout.targets().size(); ++at) {
      const NodeId node = layout.targets()[at];
      Cases* own = &answers_[layout.offsets()[at]];
      if (model_.states[node] == 0) {
        any_continuous = true;
      } else if (program_.own_factor[node] == ExactProgram::kNone) {
        indicate(codes_[node], {own, static_cast<std::size_t>(model_.states[node])});
      } else {
        store_beliefs(program_.own_factor[node], own);
      }
    }
    if (!any_continuous) return;
    const auto beliefs = memory_.beliefs.take<Cases>(program_.continuous_entries);
    Cases* next = beliefs.data();
    for (const std::int32_t factor : program_.continuous_factors) {
      store_beliefs(factor, std::exchange(next, next + pass_.beliefs(factor).size()));
    }
    const auto as_doubles = [](std::span<Cases> cases) {
      return std::span(reinterpret_cast<double*>(cases.data()), cases.size() * kCases);
    };
    program_.continuous->moments_of_cases(columns_, memory_.continuous, as_doubles(beliefs), layout,
                                          as_doubles(answers_));
  }

  const ExactModel& model_;
  const QueryPlan& plan_;
  const ExactProgram& program_;
  std::size_t rows_;
  Workspace::Memory memory_;
  TablePass<Cases> pass_;
  std::vector<CaseTable::Column> observed_;
  // The block's cells, by node.
  std::vector<std::array<int, kCases>> codes_;
  std::vector<std::vector<double>> values_;
  std::vector<const double*> columns_;
  std::vector<Cases> answers_;
};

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
  std::vector<std::unique_ptr<Block>> blocks(workers);
  parallel_for((cases.rows() + task_rows - 1) / task_rows, workers,
               [&](std::size_t task, int worker) {
                 if (!blocks[worker])
                   blocks[worker] = std::make_unique<Block>(model, *plan, cases, shape);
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
    result.log_evidence[row] = log_evidence.value_or(kNaN);
    for (std::size_t at = 0; at < values.size(); ++at)
      result.values[(at * result.rows) + row] = values[at];
  } catch (const ImpossibleEvidence&) {
    mark_impossible(result, row);
  }
  return true;
}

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
  for (std::size_t at = 0; at < sum.size(); ++at) sum[at] += weight * part[at];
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
  std::vector<std::unique_ptr<Block>> blocks(workers);
  parallel_for(shares.size(), workers, [&](std::size_t share, int worker) {
    auto& block = blocks[worker];
    if (plan.main && !block) block = std::make_unique<Block>(model, plan, cases, shape);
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
