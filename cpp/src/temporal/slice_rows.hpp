#pragma once

#include <deque>
#include <optional>

#include "kernels/slice.hpp"
#include "sample/expression_columns.hpp"
#include "temporal/partition.hpp"

namespace bayesweave::temporal {

/// The regressions of some linear nodes, as the kernels read them.
class SliceRows {
 public:
  /// The model must outlive it.
  SliceRows(const SliceModel& model, const Partition& partition, int kind,
            std::span<const NodeId> nodes);
  SliceRows(const SliceRows&) = delete;

  /// Finds the parameters, which hold until the block's scratch is used again.
  void evaluate(Block& block);

  /// The two passes have the same density in different rows.
  std::span<const kernels::SliceRow> rows(bool is_backward) const {
    return std::span(rows_).subspan(is_backward ? 0 : moves_, rows_.size() - moves_);
  }
  /// How many rows define the kept scalars, if no others mention the step before; or else 0.
  std::size_t separate_moves() const { return are_separate_ ? moves_ : 0; }
  const kernels::SliceTerm* terms() const { return terms_.data(); }

 private:
  /// A parameter that differs from lane to lane.
  struct Varying {
    kernels::SliceNumber* number;
    NodeId node;
    bool is_variance;
  };

  bool is_dense(const Regression& regression) const;
  void add_row(int slot, const Regression& regression, Expressions& expressions);
  void add_reversed_moves();
  kernels::SliceNumber constant(double value) { return {&constants_.emplace_back(value), false}; }

  const SliceModel& model_;
  std::size_t kept_;
  /// By slot: its place among the kept scalars of the step before and then of this one, or -1.
  std::vector<int> places_;
  /// The first `moves_` rows are dense in the step before. The last as many stand for them.
  std::vector<kernels::SliceRow> rows_;
  std::size_t moves_ = 0;
  bool are_separate_ = false;
  std::vector<kernels::SliceTerm> terms_;
  std::deque<double> constants_;
  std::deque<std::vector<double>> dense_;
  /// In the order of the expressions.
  std::vector<Varying> varying_;
  std::optional<ExpressionColumns> expressions_;
};

}  // namespace bayesweave::temporal
