#pragma once

#include <array>
#include <span>
#include <vector>

#include "exact/counts.hpp"
#include "exact/solve.hpp"

namespace bayesweave {

/// The findings that stand for the whole table. A discrete column with no blank is sliced out,
/// unless it selects a Gaussian; NaN marks a continuous column that has blanks.
Findings shape_of(const ExactModel& model, const CaseTable& cases);

void mark_impossible(BatchPosterior& result, std::size_t row);

/// One thread's means to answer kCases rows at a time.
class CaseBlock {
 public:
  CaseBlock(const ExactModel& model, const QueryPlan& plan, const CaseTable& cases,
            const Findings& shape);
  /// Returns false, having written nothing, if some case is out of the range of doubles.
  bool answer(std::size_t first, BatchPosterior& result);
  /// As `answer`, but adds each row to `sums`, which has a table for each of `slices`.
  bool tally(std::size_t first, std::span<const double> weights,
             std::span<const std::int32_t> slices, ExpectedCounts& sums);

 private:
  bool propagate(std::size_t first, std::size_t count, Cases& log_evidence);
  /// A short block repeats its last row.
  void load_cells(std::size_t first, std::size_t count);
  /// One for the observed state, or for every state of a blank.
  static void indicate(const std::array<int, kCases>& codes, std::span<Cases> states);
  /// Where each case's slice of `table` begins.
  template <class Pointer>
  std::array<Pointer, kCases> slice_starts(std::int32_t slice, Pointer table) const;
  void load_slices();
  bool load_weights(Cases& log_scale);
  std::span<const Cases> normalized_beliefs(std::int32_t factor);
  /// In the layout of the factor's own array, scaled to sum to one.
  void store_beliefs(std::int32_t factor, Cases* target);
  void find_marginals();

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

}  // namespace bayesweave
