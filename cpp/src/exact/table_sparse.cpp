// TablePlan::skip_zeros.

#include <algorithm>
#include <limits>
#include <numeric>
#include <random>
#include <utility>

#include "base/parallel.hpp"
#include "exact/table_pass.hpp"
#include "exact/table_plan.hpp"
#include "kernels/columns.hpp"
#include "kernels/elementwise.hpp"

namespace bayesweave {
namespace {

using kernels::kMostOperands;

// Starting a tiled step takes as long as this many of its entries.
constexpr double kTiledOverhead = 160;
constexpr int kProbes = 256;
// Constants are folded into one weight only if that is sure to stay above this.
constexpr double kSmallestWeight = 1e-200;
// Neighbouring entries often add to the same number; interleaving this many stretches of the list
// lets those additions overlap.
constexpr std::size_t kStreams = 4;

}  // namespace

class TablePlan::Sparsifier {
 public:
  explicit Sparsifier(TablePlan& plan)
      : plan_(plan), dense_(plan.slots_), live_(plan.arena_size_, 1), listed_(plan.tree_.size()) {}

  /// An entry is live if it has a posterior above zero while every factor that may change is one.
  void find_live_entries() {
    const auto& constants = plan_.product_.constants;
    smallest_.assign(dense_.size(), 1);
    bool any_zero = false;
    for (std::int32_t factor = 0; std::cmp_less(factor, constants.size()); ++factor) {
      const double* table = constants[factor];
      if (table == nullptr) continue;
      const auto sources = plan_.sources_[factor];
      smallest_[factor] =
          std::min(1.0, kernels::active<kernels::Columns>().least_positive(table, sources.size()));
      if (kernels::active<kernels::Elementwise>().find_outside(
              table, sources.size(), smallest_[factor], -kImpossible) == sources.size()) {
        continue;
      }
      any_zero = true;
      std::ranges::transform(sources, &live_[dense_[factor].offset],
                             [table](std::uint32_t at) { return table[at] > 0; });
    }
    if (!any_zero) return;
    Scratch scratch;
    TablePass<double> pass(plan_, scratch);
    std::vector<std::int32_t> varying;
    for (std::int32_t factor = 0; std::cmp_less(factor, constants.size()); ++factor) {
      if (constants[factor] != nullptr) continue;
      std::ranges::fill(pass.values(factor), 1);
      varying.push_back(factor);
    }
    const std::vector<std::uint8_t> reached = plan_.paths_to(varying);
    if (!pass.collect() || !pass.distribute(reached)) return;
    for (std::int32_t slot = 0; std::cmp_less(slot, dense_.size()); ++slot) {
      // A message of constants alone gets no belief, but its value is final.
      std::ranges::transform(reached[slot] != 0 ? pass.beliefs(slot) : pass.values(slot),
                             &live_[dense_[slot].offset], [](double number) { return number > 0; });
    }
  }

  void choose_steps(double listed_cost, double spare_bytes) {
    for (CliqueId step = 0; step < plan_.tree_.size(); ++step) {
      double smallest = 1;
      double tables = 1;
      for (const std::int32_t operand : plan_.operands(step)) {
        smallest *= smallest_[operand];
        tables += plan_.is_constant(operand) ? 0 : 1;
      }
      const double size = plan_.clique_size(step);
      const double entries = size <= kTiledOverhead / listed_cost ? size : size * density(step);
      const double bytes = entries * (sizeof(double) + (tables * sizeof(std::uint32_t)));
      const auto tiled_tables = static_cast<double>(plan_.operands(step).size() + 1);
      if (smallest > kSmallestWeight && bytes < spare_bytes &&
          entries * (tables + 0.5) * listed_cost < (size + kTiledOverhead) * tiled_tables) {
        listed_[step] = 1;
        spare_bytes -= bytes;
      }
    }
  }

  /// Drops the constants of listed steps, and the dead entries of a message between two of them.
  void shrink_slots() {
    packed_.resize(dense_.size());
    for (CliqueId step = 0; step < plan_.tree_.size(); ++step) {
      if (listed_[step] == 0) continue;
      for (const std::int32_t factor : plan_.tree_.factors[step]) {
        if (plan_.is_constant(factor)) plan_.slots_[factor].size = 0;
      }
      for (const CliqueId child : plan_.tree_.children[step]) {
        const std::int32_t slot = plan_.message(child);
        packed_[slot] = listed_[child];
        const auto* flags = &live_[dense_[slot].offset];
        if (packed_[slot] != 0)
          plan_.slots_[slot].size = std::count(flags, flags + dense_[slot].size, 1);
      }
    }
    plan_.place_slots();
  }

  void list_entries() {
    for (CliqueId step = 0; step < plan_.tree_.size(); ++step) {
      if (listed_[step] != 0) list_step(step);
    }
  }

 private:
  /// Sets `nest_` and `tables_`: the step's operands, then its message.
  void open(CliqueId step) {
    plan_.describe(step, nest_);
    tables_.assign(plan_.operands(step).begin(), plan_.operands(step).end());
    tables_.push_back(plan_.message(step));
  }

  std::size_t stride(std::size_t table, std::size_t axis) const {
    return nest_.strides[(table * nest_.sizes.size()) + axis];
  }

  /// The share of a step's entries that are live, estimated from a few of them.
  double density(CliqueId step) {
    open(step);
    unsigned hits = 1;
    for (int probe = 0; probe < kProbes; ++probe) {
      std::size_t at[kMostOperands + 1] = {};
      for (std::size_t axis = 0; axis < nest_.sizes.size(); ++axis) {
        const std::size_t state = (std::uint64_t{random_()} * nest_.sizes[axis]) >> 31U;
        for (std::size_t i = 0; i < tables_.size(); ++i) at[i] += state * stride(i, axis);
      }
      unsigned live = 1;
      for (std::size_t i = 0; i < tables_.size(); ++i)
        live &= live_[dense_[tables_[i]].offset + at[i]];
      hits += live;
    }
    return hits / (kProbes + 1.0);
  }

  /// Calls `visit(position in each table)` for the live entries of the open step.
  template <class Visit>
  void for_live_entries(std::size_t frontal_axes, const Visit& visit) {
    const std::size_t operands = tables_.size() - 1;
    const auto sizes = std::span<const std::uint32_t>(nest_.sizes);
    const auto inner = std::accumulate(sizes.begin(), sizes.begin() + frontal_axes, std::size_t{1},
                                       std::multiplies<>());
    offsets_.resize(operands * inner);
    const std::uint8_t* live[kMostOperands + 1];
    for (std::size_t i = 0; i <= operands; ++i) live[i] = &live_[dense_[tables_[i]].offset];
    for (std::size_t i = 0; i < operands; ++i) {
      kernels::list_offsets(sizes.first(frontal_axes),
                            std::span(nest_.strides).subspan(i * sizes.size()),
                            std::span(offsets_).subspan(i * inner));
    }
    std::size_t base[kMostOperands] = {};
    std::uint32_t position[kernels::kMostAxes] = {};
    for (std::size_t sum = 0; sum < dense_[tables_.back()].size; ++sum) {
      for (std::size_t entry = 0; live[operands][sum] != 0 && entry < inner; ++entry) {
        std::size_t at[kMostOperands + 1];
        std::uint8_t all = 1;
        for (std::size_t i = 0; i < operands; ++i) {
          at[i] = base[i] + offsets_[(i * inner) + entry];
          all &= live[i][at[i]];
        }
        at[operands] = sum;
        if (all != 0) visit(at);
      }
      for (std::size_t axis = sizes.size(); axis-- > frontal_axes;) {
        for (std::size_t i = 0; i < operands; ++i) base[i] += stride(i, axis);
        if (++position[axis] < sizes[axis]) break;
        for (std::size_t i = 0; i < operands; ++i) base[i] -= stride(i, axis) * sizes[axis];
        position[axis] = 0;
      }
    }
  }

  void list_step(CliqueId step) {
    if (plan_.clique_size(step) > 1e5) check_interrupt();
    open(step);
    // Where each entry of a table that is not constant lies in the new arena.
    for (std::size_t i = 0; i < tables_.size(); ++i) {
      const std::int32_t slot = tables_[i];
      places_[i].resize(plan_.is_constant(slot) ? 0 : dense_[slot].size);
      auto next = static_cast<std::uint32_t>(plan_.slots_[slot].offset);
      for (std::size_t at = 0; at < places_[i].size(); ++at) {
        places_[i][at] = next;
        next += packed_[slot] == 0 ? 1 : live_[dense_[slot].offset + at];
      }
    }
    weights_.clear();
    indices_.clear();
    for_live_entries(plan_.tree_.frontals[step].size(), [&](const std::size_t* at) {
      double weight = 1;
      for (std::size_t i = 0; i < tables_.size(); ++i) {
        if (places_[i].empty()) {
          weight *= plan_.product_.constants[tables_[i]][plan_.sources_[tables_[i]][at[i]]];
        } else {
          indices_.push_back(places_[i][at[i]]);
        }
      }
      weights_.push_back(weight);
    });

    const std::size_t count = weights_.size();
    const std::size_t width = indices_.size() / count;
    const auto weights = kernels::allocate<double>(*plan_.memory_, count);
    const auto indices = kernels::allocate<std::uint32_t>(*plan_.memory_, indices_.size());
    const std::size_t stretch = count / kStreams;
    for (std::size_t to = 0; to < count; ++to) {
      const std::size_t from =
          to < stretch * kStreams ? (to % kStreams * stretch) + (to / kStreams) : to;
      weights[to] = weights_[from];
      for (std::size_t i = 0; i < width; ++i)
        indices[(to * width) + i] = indices_[(from * width) + i];
    }
    plan_.steps_[step].entries = {count, static_cast<int>(width) - 1, weights.data(),
                                  indices.data()};
    plan_.plan_bytes_ += static_cast<double>(weights.size_bytes() + indices.size_bytes());
  }

  TablePlan& plan_;
  const std::vector<Slot> dense_;
  std::vector<std::uint8_t> live_;    // by place in the dense arena
  std::vector<std::uint8_t> listed_;  // by step
  std::vector<std::uint8_t> packed_;  // by slot
  std::vector<double> smallest_;      // by slot: a constant's least entry above zero
  std::minstd_rand random_{1};        // NOLINT(bugprone-random-generator-seed): plans must repeat.

  Nest nest_;
  std::vector<std::int32_t> tables_;
  std::vector<std::uint32_t> offsets_;
  std::vector<std::uint32_t> places_[kMostOperands + 1];
  std::vector<double> weights_;
  std::vector<std::uint32_t> indices_;
};

void TablePlan::skip_zeros(double listed_cost, double memory_limit) {
  if (arena_size_ > std::numeric_limits<std::uint32_t>::max()) return;
  // Listing a step takes twice the memory of the list, for a moment.
  const double spare_bytes = (memory_limit - plan_bytes_ - run_bytes(sizeof(double))) / 2;
  Sparsifier sparsifier(*this);
  sparsifier.find_live_entries();
  sparsifier.choose_steps(listed_cost, spare_bytes);
  sparsifier.shrink_slots();
  sparsifier.list_entries();
  count_operations();
}

}  // namespace bayesweave
