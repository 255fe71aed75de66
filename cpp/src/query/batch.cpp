#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>

#include "base/meter.hpp"
#include "base/numbers.hpp"
#include "base/parallel.hpp"
#include "base/text.hpp"
#include "bayesweave/base/runtime.hpp"
#include "distribution/parameters.hpp"
#include "query/fallback.hpp"

namespace bayesweave {
namespace {

constexpr std::size_t kLanes = 512;

/// Fills in the log density of each row that observes every node, and leaves NaN in the others.
void weigh_complete_rows(const Network& network, const CaseTable& cases, BatchPosterior& result) {
  const std::vector<NodeId> nodes = network.ids({});
  std::vector<StepPtr> steps;
  steps.reserve(nodes.size());
  for (const NodeId node : nodes)
    steps.push_back(make_step({network, node, network.node(node), {}, StepMode::Weigh}));
  const int workers = thread_count();
  std::vector<std::unique_ptr<Block>> blocks(workers);
  parallel_for(divide_up(cases.rows(), kLanes), workers, [&](std::size_t index, int worker) {
    if (!blocks[worker]) blocks[worker] = std::make_unique<Block>(network, nodes, kLanes);
    Block& block = *blocks[worker];
    const std::size_t first = index * kLanes;
    block.reset(std::min(kLanes, cases.rows() - first));
    std::vector<bool> has_blank(block.size);
    for (const CaseTable::Column& column : cases.columns()) {
      const int width = column.codes.empty() ? network.variable(column.node).width() : 0;
      for (std::size_t lane = 0; lane < block.size; ++lane) {
        bool is_blank = width == 0 && column.codes[first + lane] < 0;
        if (width == 0) block.codes(column.node)[lane] = is_blank ? 0 : column.codes[first + lane];
        for (int part = 0; part < width; ++part) {
          const double value = column.values[(first + lane) * width + part];
          is_blank = is_blank || std::isnan(value);
          block.values(column.node, part)[lane] = is_blank ? 0 : value;
        }
        if (!is_blank) continue;
        has_blank[lane] = true;
        block.log_weights()[lane] = kDead;
      }
    }
    for (const NodeId node : nodes)
      naming_node(network.variable(node).name, [&] { steps[node]->run(block); });
    for (std::size_t lane = 0; lane < block.size; ++lane)
      result.log_evidence[first + lane] = has_blank[lane] ? kNaN : block.log_weights()[lane];
  });
}

void store(const Posterior& posterior, std::size_t row, BatchPosterior& result) {
  const Layout& layout = *result.layout;
  for (std::size_t number = 0; number < layout.offsets().back(); ++number)
    result.values[number * result.rows + row] = posterior.values()[number];
  for (std::size_t number = 0; number < posterior.errors().size(); ++number)
    result.errors[number * result.rows + row] = posterior.errors()[number];
  result.errors[layout.offsets().back() * result.rows + row] =
      posterior.diagnostics().log_evidence_error;
}

}  // namespace

BatchPosterior Inference::query_batch(std::span<const NodeId> targets, const CaseTable& cases,
                                      const QueryOptions& options) const {
  check_options(options);
  const auto row_by_row = [&](const std::string&) {
    BatchPosterior result(
        std::make_shared<const Layout>(network(), std::vector(targets.begin(), targets.end())),
        cases.rows());
    std::fill_n(result.values.data(), result.values.size(), kNaN);
    std::fill_n(result.log_evidence.data(), result.rows, kNaN);
    result.errors.resize(result.values.size() + result.rows);
    if (targets.empty() && std::ssize(cases.columns()) == network().size())
      weigh_complete_rows(network(), cases, result);

    const std::uint64_t seed = Seeds(options.seed).next() + options.first_row;
    std::atomic<bool> is_exact = true;
    const auto answer_row = [&](std::size_t row) -> PosteriorPtr {
      QueryOptions own = options;
      own.seed = seed + row;
      const Findings findings = cases.findings(row);
      if (!targets.empty()) return answer(targets, findings, own);
      const ExactEngine engine = engine_for({}, findings);
      return exact_or_sampled([&] { return engine.answer({}, findings); },
                              [&](const std::string&) {
                                return estimate_log_evidence({engine, findings, {}},
                                                             own.tolerance.value_or(0.01),
                                                             seed + row, Deadline(own.timeout))
                                    .checked();
                              });
    };
    const auto is_open = [](double value) { return std::isnan(value); };
    const std::span log_evidence(result.log_evidence.data(), result.rows);
    Meter meter(result.rows, "rows");
    meter.add(result.rows - std::ranges::count_if(log_evidence, is_open));
    parallel_for(cases.rows(), thread_count(), [&](std::size_t row, int /*worker*/) {
      if (!is_open(log_evidence[row])) return;
      try {
        const PosteriorPtr posterior = answer_row(row);
        store(*posterior, row, result);
        if (!posterior->diagnostics().exact) is_exact = false;
        // Chains give no log evidence, and an exact answer may have needed only part of it.
        result.log_evidence[row] = exact_or_sampled([&] { return posterior->log_evidence(); },
                                                    [](const std::string&) { return kNaN; });
      } catch (const ImpossibleEvidence&) {
        result.log_evidence[row] = kDead;
      } catch (const ConvergenceError& error) {
        throw ConvergenceError(concat("row ", options.first_row + row, ": ", error.what()),
                               error.result);
      }
      meter.add();
    });
    if (is_exact) result.errors = {};
    result.has_log_evidence = std::ranges::none_of(log_evidence, is_open);
    return result;
  };
  return exact_or_sampled([&] { return exact_.query_batch(targets, cases); }, row_by_row);
}

}  // namespace bayesweave
