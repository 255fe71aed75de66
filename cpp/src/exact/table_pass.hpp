#pragma once

#include <cstdint>
#include <span>

#include "exact/numbers.hpp"
#include "exact/scratch.hpp"
#include "exact/table_plan.hpp"

namespace bayesweave {

/// One run of a table plan on doubles, Cases or Wide numbers: the table family of `passes.hpp`.
/// A step's conditional is never stored; it is its operands over its message.
template <class Number>
class TablePass {
 public:
  /// The caller fills in the `values` of the factors that are not constant.
  TablePass(const TablePlan& plan, Scratch& scratch);

  const TablePlan& plan() const { return plan_; }
  std::span<Number> values(std::int32_t slot) const { return part(values_, plan_.slot(slot)); }
  /// After `distribute`: the posterior of a wanted factor's scope.
  std::span<Number> beliefs(std::int32_t slot) const { return part(beliefs_, plan_.slot(slot)); }
  /// After `collect`: numbers whose product is the sum, or maximum, of the product of the factors.
  std::span<const Number> totals() const { return {totals_, plan_.totals()}; }

  /// Fills a factor with `value_at(place in its own array)`.
  template <class Source>
  void load(std::int32_t factor, const Source& value_at) {
    const auto sources = plan_.sources(factor);
    const auto target = values(factor);
    for (std::size_t at = 0; at < target.size(); ++at) target[at] = value_at(sources[at]);
  }

  /// Each returns false if a number left the range of doubles, which spoils the run.
  bool collect();
  /// `wanted` comes from TablePlan::paths_to.
  bool distribute(std::span<const std::uint8_t> wanted);

  void eliminate(CliqueId id);
  void extend(CliqueId id);
  void project(CliqueId id);

 private:
  static std::span<Number> part(Number* arena, TablePlan::Slot slot) {
    return {arena + slot.offset, slot.size};
  }
  void load_constants(CliqueId id);
  void add_inputs(CliqueId id, kernels::Sweep<Number>& sweep) const;

  const TablePlan& plan_;
  const kernels::TableLoops<Number>& loops_;
  Number* values_;
  Number* beliefs_;
  Number* totals_;
  std::span<const std::uint8_t> wanted_;
  Lists shares_;
};

}  // namespace bayesweave
