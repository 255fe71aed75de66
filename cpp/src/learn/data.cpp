#include "learn/data.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/parallel.hpp"
#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"
#include "bayesweave/base/runtime.hpp"
#include "kernels/columns.hpp"

namespace bayesweave::learn {
namespace {

/// Below this, the squares of residuals could lose digits to underflow.
constexpr double kLeastVariance = 1e-290;

double weight_of(const Rows& rows, std::size_t row) {
  return rows.weights.empty() ? 1 : rows.weights[row];
}

bool is_blank(const CaseTable::Column& column, std::size_t row) {
  if (!column.codes.empty()) return column.codes[row] < 0;
  return column.values.empty() || std::isnan(column.values[row]);
}

void check_weights(std::span<const double> weights, std::size_t rows) {
  if (!weights.empty() && weights.size() != rows)
    throw EvidenceError(concat("there are ", weights.size(), " weights for ", rows, " rows"));
  for (std::size_t row = 0; row < weights.size(); ++row) {
    if (weights[row] >= 0 && std::isfinite(weights[row])) continue;
    throw EvidenceError(concat("the weight of row ", row, " is ", weights[row],
                               ", but a weight is finite and not negative"));
  }
}

bool is_constant(const Rows& rows, std::span<const double> values, double value) {
  for (std::size_t row = 0; row < rows.size; ++row) {
    if (std::islessgreater(values[row], value) && weight_of(rows, row) > 0) return false;
  }
  return true;
}

/// Sums about `centre`, which is one of the values, so that a constant has no variance at all.
Scale find_scale(const Rows& rows, std::span<const double> values, double centre, bool& has_blank) {
  auto sums =
      kernels::active<kernels::Columns>().moments(values.data(), centre, nullptr, rows.size);
  auto total = static_cast<double>(rows.size);
  has_blank = std::isnan(sums.second);
  if (has_blank || !rows.weights.empty()) {
    total = sums.first = sums.second = 0;
    for (std::size_t row = 0; row < rows.size; ++row) {
      const double weight = weight_of(rows, row);
      const double offset = values[row] - centre;
      if (std::isnan(offset) || weight == 0) continue;
      total += weight;
      sums.first += weight * offset;
      sums.second += weight * offset * offset;
    }
  }
  const double shift = sums.first / total;
  const double square = sums.second / total;
  return {centre + shift, std::max(square - (shift * shift), 1e-15 * square)};
}

template <class Value>
std::span<const Value> pick(std::span<const Value> values, std::span<const std::size_t> rows,
                            std::vector<std::vector<Value>>& store) {
  if (values.empty()) return {};
  std::vector<Value>& picked = store.emplace_back(rows.size());
  for (std::size_t at = 0; at < rows.size(); ++at) picked[at] = values[rows[at]];
  return picked;
}

}  // namespace

Data::Data(const Network& structure, const CaseTable& cases, std::span<const double> weights)
    : open(structure.size(), 1), hidden(structure.size(), 1), scales(structure.size()) {
  check_weights(weights, cases.rows());
  Rows all{cases.rows(), {}, weights};
  for (NodeId node = 0; node < structure.size(); ++node) all.columns.push_back({node});
  for (const CaseTable::Column& column : cases.columns()) all.columns[column.node] = column;
  incomplete.columns = all.columns;
  survey(structure, all);
  if (std::ranges::count(hidden, 0) == 0)
    throw EvidenceError("the table has no row with a value and a positive weight");
  if (std::ranges::count(open, 1) == 0 && std::ranges::count(weights, 0) == 0) {
    complete = all;
  } else {
    split(all);
  }
  for (const Rows* rows : {&complete, &incomplete}) {
    total_weight += rows->weights.empty() ? static_cast<double>(rows->size)
                                          : std::reduce(rows->weights.begin(), rows->weights.end());
  }
  if (std::isinf(total_weight)) throw EvidenceError("the weights are too large to add up");
}

void Data::survey(const Network& structure, const Rows& all) {
  parallel_for(all.columns.size(), thread_count(), [&](std::size_t node, int) {
    const CaseTable::Column& column = all.columns[node];
    std::size_t first = 0;
    while (first < all.size && (is_blank(column, first) || weight_of(all, first) == 0)) ++first;
    if (first == all.size) return;
    StateCode low = 0;
    for (const StateCode code : column.codes) low = std::min(low, code);
    bool has_blank = low < 0;
    if (column.codes.empty())
      scales[node] = find_scale(all, column.values, column.values[first], has_blank);
    if (!std::isfinite(scales[node].variance)) {
      throw EvidenceError(concat("the values of '", structure.variable(column.node).name,
                                 "' are too large to square; rescale them"));
    }
    if (column.codes.empty() && scales[node].variance < kLeastVariance &&
        !is_constant(all, column.values, column.values[first])) {
      throw EvidenceError(concat("the values of '", structure.variable(column.node).name,
                                 "' differ by too little to square; rescale them"));
    }
    hidden[node] = 0;
    open[node] = has_blank ? 1 : 0;
  });
}

void Data::split(const Rows& all) {
  std::vector<std::uint32_t> blanks(all.size);
  for (const CaseTable::Column& column : all.columns) {
    if (open[column.node] == 0) continue;
    for (std::size_t row = 0; row < all.size; ++row) blanks[row] += is_blank(column, row) ? 1 : 0;
  }
  std::vector<std::size_t> whole;
  std::vector<std::size_t> partial;
  for (std::size_t row = 0; row < all.size; ++row) {
    if (weight_of(all, row) == 0 || blanks[row] == all.columns.size()) continue;
    (blanks[row] == 0 ? whole : partial).push_back(row);
  }
  complete = gather(all, whole);
  incomplete = gather(all, partial);
  if (all.weights.empty()) incomplete.weights = values_.emplace_back(partial.size(), 1.0);
}

Rows Data::gather(const Rows& all, std::span<const std::size_t> picked) {
  Rows rows{picked.size(), {}, pick(all.weights, picked, values_)};
  for (const auto& [node, codes, values] : all.columns) {
    check_interrupt();
    rows.columns.push_back({node, pick(codes, picked, codes_), pick(values, picked, values_)});
  }
  return rows;
}

}  // namespace bayesweave::learn
