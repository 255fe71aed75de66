#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <memory_resource>
#include <span>
#include <vector>

#include "bayesweave/graph/clique_tree.hpp"
#include "kernels/tiling.hpp"

namespace bayesweave {

/// A product of tables. Every variable in a scope has at least two states.
struct TableProduct {
  /// Offsets within a factor are 32-bit.
  static constexpr double kLargestFactor = 0x1p31 - 1;

  FactorGraph graph;
  /// For each variable of each scope, its stride in the array that the factor's values come from.
  Lists strides;
  /// For each factor: that array if it never changes, which must then outlive the plan; else null.
  std::vector<const double*> constants;

  /// Adds a factor whose array is row-major over its scope. Returns its index.
  std::int32_t add(std::span<const NodeId> scope, const double* constant = nullptr);
  std::int32_t add(std::span<const NodeId> scope, std::span<const std::int32_t> own_strides,
                   const double* constant);
};

/// Everything about eliminating a product of tables but the arithmetic. Factors and messages have
/// slots in one arena, with their axes in the order of elimination. Variables of stage 0 are summed
/// out and the others maximised.
class TablePlan {
 public:
  /// Slots are numbered: the factors, then each step's message.
  struct Slot {
    std::size_t offset = 0;
    std::size_t size = 0;  // 0 for a constant that is folded into its step's entries
  };

  struct Step {
    /// Of the operands that are not constant, which lie side by side.
    Slot operands;
    /// Where the sum of the message goes if it is normalised, as that of a root always is; else -1.
    std::int32_t total = -1;
    bool maximize = false;
    /// Used unless there are `entries`. Its tables are the operands, then the message.
    kernels::Tiling tiling;
    kernels::Entries entries{};
  };

  /// Throws TooLarge, before allocating, if the plan and one run would exceed `memory_limit`.
  TablePlan(TableProduct product, std::span<const NodeId> order, Merging merging,
            double memory_limit);

  /// Finds the entries that are zero whatever the factors that are not constant hold, and lists the
  /// others wherever that is faster. This costs a few runs, and does not suit maximising or
  /// drawing. `listed_cost` is the time of a listed entry over that of a tiled one.
  void skip_zeros(double listed_cost, double memory_limit);

  const TableProduct& product() const { return product_; }
  const CliqueTree& tree() const { return tree_; }
  const Step& step(CliqueId id) const { return steps_[id]; }
  const Slot& slot(std::int32_t id) const { return slots_[id]; }
  std::int32_t message(CliqueId step) const { return product_.graph.scopes.size() + step; }
  bool is_constant(std::int32_t slot) const {
    return slot < message(0) && product_.constants[slot] != nullptr;
  }
  /// A step's slots: its factors, then its children's messages.
  std::span<const std::int32_t> operands(CliqueId step) const { return operands_[step]; }
  /// A slot's axes.
  std::span<const NodeId> scope(std::int32_t slot) const { return scopes_[slot]; }
  /// For each entry of a factor's slot, its place in the factor's own array.
  std::span<const std::uint32_t> sources(std::int32_t factor) const { return sources_[factor]; }

  /// Marks the slots on the way from the roots to these factors, which are not constant.
  std::vector<std::uint8_t> paths_to(std::span<const std::int32_t> factors) const;

  /// A run has a value for each entry of the arena, a belief for all but the constants at its end,
  /// and the totals.
  std::size_t arena_size() const { return arena_size_; }
  std::size_t belief_size() const { return belief_size_; }
  std::size_t totals() const { return totals_; }
  double run_bytes(std::size_t number_size) const;
  double plan_bytes() const { return plan_bytes_; }
  /// Of collect and distribute together, in units of about a nanosecond.
  double operations() const { return operations_; }
  double operations(CliqueId step) const;
  /// The same for a plan in this order that has the marked variables sliced out and keeps its
  /// zeros.
  double operations_without(std::span<const std::uint8_t> sliced) const;
  double clique_size(CliqueId step) const;
  double largest_clique() const;

 private:
  class Sparsifier;

  /// A step's loop nest: its frontal variables, then its separator.
  struct Nest {
    std::vector<std::uint32_t> sizes;
    std::vector<std::size_t> strides;  // of each operand, then of the message, by axes
  };

  void describe(CliqueId step, Nest& nest) const;
  void place_slots();
  void choose_scaling();
  void list_sources();
  void count_operations();

  TableProduct product_;
  CliqueTree tree_;
  Lists scopes_;
  Lists operands_;
  std::vector<Slot> slots_;
  std::vector<Step> steps_;
  std::vector<std::span<const std::uint32_t>> sources_;
  std::size_t arena_size_ = 0;
  std::size_t belief_size_ = 0;
  std::size_t totals_ = 0;
  double plan_bytes_ = 0;
  double operations_ = 0;
  std::unique_ptr<std::pmr::monotonic_buffer_resource> memory_;
};

}  // namespace bayesweave
