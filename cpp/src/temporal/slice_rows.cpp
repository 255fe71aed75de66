#include "temporal/slice_rows.hpp"

#include <algorithm>
#include <cmath>

#include "distribution/parameters.hpp"
#include "kernels/messages.hpp"

namespace bayesweave::temporal {
namespace {

constexpr std::size_t kFewestDense = 6;

bool is_plain(const Expression& value) { return std::isfinite(value.constant().value_or(kBlank)); }

}  // namespace

SliceRows::SliceRows(const SliceModel& model, const Partition& partition, int kind,
                     std::span<const NodeId> nodes)
    : model_(model), kept_(partition.kept.size()), places_(model.slot_count(), -1) {
  for (std::size_t at = 0; at < kept_; ++at) {
    places_[partition.kept[at]] = static_cast<int>(at);
    places_[model.present[partition.kept[at]]] = static_cast<int>(kept_ + at);
  }
  const auto& regressions = partition.regressions[kind];
  std::vector<int> slots;
  std::size_t term_count = 0;
  for (const NodeId node : nodes) {
    for (int slot = model.slots[node]; slot < model.slots[node + 1]; ++slot) {
      slots.push_back(slot);
      term_count += regressions[slot].mean.slopes.size();
    }
  }
  const auto others = std::ranges::partition(slots, [&](int slot) {
    const Affine& mean = regressions[slot].mean;
    return kind == 1 && places_[slot] >= 0 && is_dense(regressions[slot]) &&
           is_plain(mean.intercept) &&
           std::ranges::all_of(mean.slopes, [&](auto& term) { return places_[term.first] >= 0; });
  });
  moves_ = slots.size() - others.size();
  std::ranges::sort(others);
  are_separate_ = std::ranges::all_of(others, [&](int slot) {
    const auto& slopes = regressions[slot].mean.slopes;
    return places_[slot] < 0 &&
           (slopes.empty() || model.node_of[slopes.begin()->first] >= model.first);
  });
  // `varying_` points into these.
  rows_.reserve(slots.size() + moves_);
  terms_.reserve(term_count);
  Expressions expressions;
  for (const int slot : slots) add_row(slot, regressions[slot], expressions);
  if (moves_ > 0) add_reversed_moves();
  if (!expressions.empty()) expressions_.emplace(model.networks[kind], std::move(expressions));
}

/// Whether it has plain noise, and constant slopes on many of the kept scalars.
bool SliceRows::is_dense(const Regression& regression) const {
  const double variance = regression.variance.constant().value_or(0);
  std::size_t count = 0;
  for (const auto& [slot, slope] : regression.mean.slopes) {
    if (places_[slot] >= 0 && !is_plain(slope)) return false;
    count += places_[slot] >= 0;
  }
  return count >= std::max(kFewestDense, kept_ / 2) && 0x1p-100 < variance && variance < 0x1p100;
}

void SliceRows::add_row(int slot, const Regression& regression, Expressions& expressions) {
  const auto set = [&](kernels::SliceNumber& number, const Expression& value, bool is_variance) {
    if (is_plain(value) && (!is_variance || *value.constant() >= 0)) {
      number = constant(*value.constant());
      return;
    }
    expressions.push_back(value);
    varying_.push_back({&number, model_.node_of[slot], is_variance});
  };
  kernels::SliceRow& row = rows_.emplace_back(kernels::SliceRow{slot, {terms_.size(), 0}, {}, {}});
  set(row.intercept, regression.mean.intercept, false);
  set(row.variance, regression.variance, true);
  double* const dense = is_dense(regression) ? dense_.emplace_back(2 * kept_).data() : nullptr;
  for (const auto& [input, slope] : regression.mean.slopes) {
    if (dense == nullptr || places_[input] < 0) {
      set(terms_.emplace_back(kernels::SliceTerm{input, {}}).coefficient, slope, false);
      continue;
    }
    dense[places_[input]] = *slope.constant();
    if (model_.node_of[input] < model_.first) row.on_before = dense;
    row.on_kept = dense + kept_;
  }
  row.terms.end = terms_.size();
}

// The forward pass eliminates the step before. Rows that are triangular in it halve that work.
void SliceRows::add_reversed_moves() {
  const std::size_t columns = 2 * kept_, length = columns + kernels::kRowTail;
  std::vector<double> given(moves_ * length), found(columns * length);
  for (std::size_t at = 0; at < moves_; ++at) {
    double* const row = &given[at * length];
    std::ranges::copy(dense_[at], row);
    row[places_[rows_[at].slot]] = -1;
    row[columns] = *rows_[at].intercept.values;
    row[columns + kernels::kRowVariance] = *rows_[at].variance.values;
    row[columns + kernels::kRowRank] = 1;
  }
  std::vector<double> scratch(kernels::row_scratch_size(columns));
  const kernels::RowScale scale = kernels::active<kernels::Messages>().multiply_rows(
      {columns, 0, {given.data(), nullptr}, {moves_, 0}}, scratch.data(), found.data());
  if (scale.log != 0) {
    moves_ = 0;
    return;
  }
  for (auto row = found.begin(); row != found.end(); row += length) {
    if (row[columns + kernels::kRowRank] == 0) continue;
    const double* const dense = dense_.emplace_back(row, row + columns).data();
    rows_.push_back({kernels::kNoSlot,
                     {},
                     constant(row[columns]),
                     constant(row[columns + kernels::kRowVariance]),
                     dense,
                     dense + kept_});
  }
}

void SliceRows::evaluate(Block& block) {
  if (!expressions_) return;
  const double* column = expressions_->evaluate(block, 0);
  for (const auto& [number, node, is_variance] : varying_) {
    const std::span values(column, block.size);
    naming_node(model_.variable(node).name, [&, is_variance = is_variance] {
      if (is_variance && *std::ranges::min_element(values) < 0) {
        throw ModelError("its spread is negative, or is not a valid matrix");
      }
      check_finite(is_variance ? "the variance" : "the mean", values);
    });
    *number = {column, true};
    column += block.stride();
  }
}

}  // namespace bayesweave::temporal
