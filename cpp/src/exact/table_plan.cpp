#include "exact/table_plan.hpp"

#include <algorithm>
#include <utility>

#include "exact/limits.hpp"
#include "exact/table_steps.hpp"

namespace bayesweave {
namespace {

// A message is normalised once it is the product of this many factors, long before most underflow.
constexpr int kFactorsBetweenScaling = 40;
constexpr double kLargestFactor = TableProduct::kLargestFactor;
// No clique above this size could be run in a day.
constexpr double kLargestClique = 0x1p46;
constexpr double kBytesOfStep = 400;
// Operations for each table at each entry of a tiled step; a listed one takes 1.
constexpr double kTiledOperations = 0.6;

}  // namespace

std::int32_t TableProduct::add(std::span<const NodeId> scope, const double* constant) {
  std::vector<std::int32_t> row_major(scope.size());
  double stride = 1;
  for (std::size_t axis = scope.size(); axis-- > 0;) {
    row_major[axis] = static_cast<std::int32_t>(std::min(stride, kLargestFactor));
    stride *= graph.variables[scope[axis]].states;
  }
  return add(scope, row_major, constant);
}

std::int32_t TableProduct::add(std::span<const NodeId> scope,
                               std::span<const std::int32_t> own_strides, const double* constant) {
  constants.push_back(constant);
  strides.push_back(own_strides);
  return graph.scopes.push_back(scope);
}

TablePlan::TablePlan(TableProduct product, std::span<const NodeId> order, Merging merging,
                     double memory_limit)
    : product_(std::move(product)),
      tree_(build_clique_tree(product_.graph, order, merging)),
      memory_(std::make_unique<std::pmr::monotonic_buffer_resource>()) {
  const FactorGraph& graph = product_.graph;
  if (largest_clique() > kLargestClique) refuse_size(largest_clique() * 8, memory_limit);
  tree_ = split_into_steps(graph, tree_);

  std::vector<std::int32_t> rank(graph.variables.size());
  for (std::size_t at = 0; at < order.size(); ++at) rank[order[at]] = static_cast<int>(at);
  std::vector<std::int32_t> list;
  for (NodeId factor = 0; factor < graph.scopes.size(); ++factor) {
    list.assign(graph.scopes[factor].begin(), graph.scopes[factor].end());
    std::ranges::sort(list, {}, [&](NodeId variable) { return rank[variable]; });
    scopes_.push_back(list);
    const double size = table_size(graph, list);
    if (size > kLargestFactor) refuse_size(size * 20, std::min(memory_limit, kLargestFactor * 20));
    plan_bytes_ += size * sizeof(std::uint32_t);
  }
  for (CliqueId step = 0; step < tree_.size(); ++step) {
    scopes_.push_back(tree_.separators[step]);
    list.assign(tree_.factors[step].begin(), tree_.factors[step].end());
    for (const CliqueId child : tree_.children[step]) list.push_back(message(child));
    operands_.push_back(list);
  }
  for (std::int32_t slot = 0; slot < scopes_.size(); ++slot) {
    slots_.push_back({0, static_cast<std::size_t>(table_size(graph, scopes_[slot]))});
  }
  steps_.resize(tree_.size());
  place_slots();
  choose_scaling();
  plan_bytes_ += kBytesOfStep * tree_.size();
  const double bytes = plan_bytes_ + run_bytes(sizeof(double));
  if (bytes > memory_limit) refuse_size(bytes, memory_limit);

  list_sources();
  count_operations();
  Nest nest;
  for (CliqueId step = 0; step < tree_.size(); ++step) {
    const auto frontal = tree_.frontals[step];
    describe(step, nest);
    steps_[step].maximize = !frontal.empty() && graph.variables[frontal.front()].stage > 0;
    steps_[step].tiling = kernels::plan_tiling(nest.sizes, nest.strides, operands(step).size() + 1,
                                               frontal.size(), *memory_);
  }
}

void TablePlan::describe(CliqueId step, Nest& nest) const {
  const auto frontal = tree_.frontals[step];
  const auto separator = tree_.separators[step];
  const std::size_t axes = frontal.size() + separator.size();
  const auto variable = [&](std::size_t axis) {
    return axis < frontal.size() ? frontal[axis] : separator[axis - frontal.size()];
  };
  nest.sizes.resize(axes);
  for (std::size_t axis = 0; axis < axes; ++axis) {
    nest.sizes[axis] = product_.graph.variables[variable(axis)].states;
  }
  const auto slots = operands(step);
  nest.strides.assign((slots.size() + 1) * axes, 0);
  for (std::size_t table = 0; table <= slots.size(); ++table) {
    const auto own = table < slots.size() ? scope(slots[table]) : separator;
    std::size_t stride = 1;
    for (std::size_t axis = axes, left = own.size(); left > 0;) {
      if (variable(--axis) != own[left - 1]) continue;
      nest.strides[(table * axes) + axis] = std::exchange(stride, stride * nest.sizes[axis]);
      --left;
    }
  }
}

void TablePlan::place_slots() {
  arena_size_ = 0;
  const auto place = [&](Slot& slot) {
    // Vector loops run faster on tables that start a cache line.
    if (slot.size >= 256) arena_size_ = (arena_size_ + 7) / 8 * 8;
    slot.offset = std::exchange(arena_size_, arena_size_ + slot.size);
  };
  for (CliqueId step = 0; step < tree_.size(); ++step) {
    const std::size_t first = arena_size_;
    for (const std::int32_t operand : operands(step)) {
      if (!is_constant(operand)) place(slots_[operand]);
    }
    steps_[step].operands = {first, arena_size_ - first};
    if (tree_.parent[step] == kNoClique) place(slots_[message(step)]);
  }
  belief_size_ = arena_size_;
  for (std::int32_t factor = 0; factor < message(0); ++factor) {
    if (is_constant(factor)) place(slots_[factor]);
  }
}

void TablePlan::choose_scaling() {
  std::vector<std::size_t> unscaled(tree_.size());
  for (CliqueId step = 0; step < tree_.size(); ++step) {
    unscaled[step] += tree_.factors[step].size();
    if (tree_.parent[step] == kNoClique || unscaled[step] >= kFactorsBetweenScaling) {
      steps_[step].total = static_cast<std::int32_t>(totals_++);
      unscaled[step] = 1;
    }
    if (tree_.parent[step] != kNoClique) unscaled[tree_.parent[step]] += unscaled[step];
  }
}

void TablePlan::list_sources() {
  const FactorGraph& graph = product_.graph;
  Nest nest;
  for (NodeId factor = 0; factor < graph.scopes.size(); ++factor) {
    const auto given = graph.scopes[factor];
    nest.sizes.clear();
    nest.strides.clear();
    for (const NodeId variable : scope(factor)) {
      nest.sizes.push_back(graph.variables[variable].states);
      nest.strides.push_back(
          product_.strides[factor][std::ranges::find(given, variable) - given.begin()]);
    }
    const auto offsets = kernels::allocate<std::uint32_t>(*memory_, slots_[factor].size);
    kernels::list_offsets(nest.sizes, nest.strides, offsets);
    sources_.emplace_back(offsets);
  }
}

std::vector<std::uint8_t> TablePlan::paths_to(std::span<const std::int32_t> factors) const {
  std::vector<std::uint8_t> marked(slots_.size());
  for (const std::int32_t factor : factors) marked[factor] = 1;
  for (CliqueId step = 0; step < tree_.size(); ++step) {
    for (const std::int32_t operand : operands(step)) marked[message(step)] |= marked[operand];
  }
  return marked;
}

double TablePlan::run_bytes(std::size_t number_size) const {
  return static_cast<double>(arena_size_ + belief_size_ + totals_) *
         static_cast<double>(number_size);
}

double TablePlan::clique_size(CliqueId step) const {
  return table_size(product_.graph, tree_.frontals[step]) *
         table_size(product_.graph, tree_.separators[step]);
}

double TablePlan::operations(CliqueId step) const {
  const kernels::Entries& entries = steps_[step].entries;
  if (entries.count > 0) return static_cast<double>(entries.count) * (entries.operands + 2);
  return kTiledOperations * clique_size(step) * static_cast<double>(operands(step).size() + 1);
}

void TablePlan::count_operations() {
  operations_ = 0;
  for (CliqueId step = 0; step < tree_.size(); ++step) operations_ += operations(step);
}

double TablePlan::operations_without(std::span<const std::uint8_t> sliced) const {
  double total = 0;
  for (CliqueId step = 0; step < tree_.size(); ++step) {
    auto entries = static_cast<double>(operands(step).size() + 1);
    for (const auto scope : {tree_.frontals[step], tree_.separators[step]}) {
      for (const NodeId variable : scope) {
        entries *= sliced[variable] != 0 ? 1 : product_.graph.variables[variable].states;
      }
    }
    total += entries;
  }
  return kTiledOperations * total;
}

double TablePlan::largest_clique() const {
  double largest = 0;
  for (CliqueId step = 0; step < tree_.size(); ++step)
    largest = std::max(largest, clique_size(step));
  return largest;
}

}  // namespace bayesweave
