#include "exact/case_block.hpp"
#include "base/numbers.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace bayesweave {
namespace {}  // namespace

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

CaseBlock::CaseBlock(const ExactModel& model, const QueryPlan& plan, const CaseTable& cases,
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

bool CaseBlock::answer(std::size_t first, BatchPosterior& result) {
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

bool CaseBlock::tally(std::size_t first, std::span<const double> weights,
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

bool CaseBlock::propagate(std::size_t first, std::size_t count, Cases& log_evidence) {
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

void CaseBlock::load_cells(std::size_t first, std::size_t count) {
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

void CaseBlock::indicate(const std::array<int, kCases>& codes, std::span<Cases> states) {
  Cases blank;
  for (std::size_t lane = 0; lane < kCases; ++lane) blank.lanes[lane] = codes[lane] < 0 ? 1 : 0;
  std::ranges::fill(states, blank);
  for (std::size_t lane = 0; lane < kCases; ++lane)
    states[std::max(codes[lane], 0)].lanes[lane] = 1;
}

template <class Pointer>
std::array<Pointer, kCases> CaseBlock::slice_starts(std::int32_t slice, Pointer table) const {
  std::array<Pointer, kCases> tables;
  tables.fill(table);
  const auto strides = program_.slice_strides[slice];
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    const auto& codes = codes_[program_.slice_nodes[slice][axis]];
    for (std::size_t lane = 0; lane < kCases; ++lane) tables[lane] += codes[lane] * strides[axis];
  }
  return tables;
}

void CaseBlock::load_slices() {
  for (std::int32_t at = 0; at < program_.slice_nodes.size(); ++at) {
    const auto tables = slice_starts(at, program_.slices[at].table);
    pass_.load(program_.slices[at].factor, [&](std::size_t entry) {
      Cases cases;
      for (std::size_t lane = 0; lane < kCases; ++lane) cases.lanes[lane] = tables[lane][entry];
      return cases;
    });
  }
}

bool CaseBlock::load_weights(Cases& log_scale) {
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

std::span<const Cases> CaseBlock::normalized_beliefs(std::int32_t factor) {
  const auto beliefs = pass_.beliefs(factor);
  Cases total;
  kernels::active<kernels::TableLoops<Cases>>().normalize(beliefs.size(), beliefs.data(), &total);
  return beliefs;
}

void CaseBlock::store_beliefs(std::int32_t factor, Cases* target) {
  const auto beliefs = normalized_beliefs(factor);
  const auto places = pass_.plan().sources(factor);
  for (std::size_t at = 0; at < beliefs.size(); ++at) target[places[at]] = beliefs[at];
}

void CaseBlock::find_marginals() {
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
  program_.continuous->moments_of_cases(memory_.continuous, as_doubles(beliefs), layout,
                                        as_doubles(answers_));
}

}  // namespace bayesweave
