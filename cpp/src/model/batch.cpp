#include "bayesweave/model/batch.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <utility>

#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"
#include "bayesweave/base/runtime.hpp"

namespace bayesweave {
namespace {

/// Runs on whole vectors: only for an infinity does the subtraction borrow from the top bit.
bool any_infinite(std::span<const double> values) {
  constexpr auto kInfinity = std::bit_cast<std::uint64_t>(std::numeric_limits<double>::infinity());
  std::uint64_t borrows = 0;
  for (const double value : values)
    borrows |= (std::bit_cast<std::uint64_t>(std::abs(value)) ^ kInfinity) - 1;
  return borrows >> 63U != 0;
}

void check_column(const Variable& variable, std::size_t rows, const CaseTable::Column& column) {
  const auto refuse = [&](const auto&... parts) {
    throw EvidenceError(concat("column '", variable.name, "' ", parts...));
  };
  const std::size_t width = variable.width();
  const bool discrete = variable.is_discrete();
  if (column.codes.size() != (discrete ? rows : 0) ||
      column.values.size() != (discrete ? 0 : rows * width)) {
    refuse("needs ", rows * width, discrete ? " state codes" : " numbers", " for ", rows, " rows");
  }
  const int states = variable.state_count();
  // Without an early exit, this loop runs on whole vectors.
  StateCode low = 0;
  StateCode high = -1;
  for (const StateCode code : column.codes) {
    low = std::min(low, code);
    high = std::max(high, code);
  }
  if (low < -1 || high >= states) {
    const auto code = std::ranges::find(column.codes, low < -1 ? low : high);
    refuse("has code ", *code, " in row ", code - column.codes.begin(), ", but ", states,
           " states");
  }
  if (any_infinite(column.values)) {
    const auto value = std::ranges::find_if(column.values, [](double v) { return std::isinf(v); });
    refuse("is infinite in row ", (value - column.values.begin()) / width);
  }
}

}  // namespace

CaseTable::CaseTable(const Network& network, std::size_t rows, std::vector<Column> columns)
    : rows_(rows), columns_(std::move(columns)) {
  std::ranges::sort(columns_, {}, &Column::node);
  for (const Column& column : columns_) check_column(network.variable(column.node), rows, column);
  const auto repeat = std::ranges::adjacent_find(columns_, {}, &Column::node);
  if (repeat != columns_.end()) {
    throw EvidenceError(
        concat("column '", network.variable(repeat->node).name, "' is given twice"));
  }
}

Findings CaseTable::findings(std::size_t row) const {
  Findings findings;
  for (const Column& column : columns_) {
    if (!column.codes.empty()) {
      const int state = column.codes[row];
      if (state >= 0) findings.push_back({column.node, Finding::Kind::State, state, {}});
      continue;
    }
    const std::size_t width = column.values.size() / rows_;
    const auto values = column.values.subspan(row * width, width);
    if (!std::ranges::all_of(values, [](double value) { return std::isnan(value); })) {
      findings.push_back({column.node, Finding::Kind::Values, 0, {values.begin(), values.end()}});
    }
  }
  return findings;
}

BatchPosterior::BatchPosterior(std::shared_ptr<const Layout> targets, std::size_t row_count)
    : layout(std::move(targets)), rows(row_count) {
  const std::size_t width = layout->offsets().back();
  const double bytes = static_cast<double>(width + 1) * static_cast<double>(rows) * sizeof(double);
  require_room(bytes, "the answers", "ask for fewer targets, or for fewer rows at a time");
  values = Buffer<double>(width * rows);
  log_evidence = Buffer<double>(rows);
}

}  // namespace bayesweave
