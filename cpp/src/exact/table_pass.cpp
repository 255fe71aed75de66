#include "exact/table_pass.hpp"

#include <cfenv>
#include <cstring>
#include <ranges>
#include <utility>

#include "base/numbers.hpp"
#include "base/parallel.hpp"
#include "bayesweave/base/runtime.hpp"
#include "bayesweave/graph/passes.hpp"
#include "exact/table_shares.hpp"

namespace bayesweave {
namespace {

constexpr CliqueId kStepsBetweenInterrupts = 256;
constexpr std::size_t kStretch = 16384;

/// A batch gives each thread a pass of its own, which runs many times.
template <class Number>
constexpr bool kRunsOnce = !std::is_same_v<Number, Cases>;

/// Runs `work`, and returns whether every result was within the range of its numbers.
template <class Number, class Work>
bool stays_in_range(const Work& work) {
  constexpr int kFlags = FE_UNDERFLOW | FE_OVERFLOW;
  if (std::fetestexcept(kFlags) != 0) std::feclearexcept(kFlags);
  work();
  return std::is_same_v<Number, Wide> || std::fetestexcept(kFlags) == 0;
}

/// Calls `work(first, count)` over `size` numbers, on all threads if they are many.
template <class Work>
void in_stretches(std::size_t size, const Work& work) {
  if (size < 2 * kStretch) return work(0, size);
  kernels::run_pieces(divide_up(size, kStretch), [&](std::size_t piece) {
    work(piece * kStretch, std::min(kStretch, size - (piece * kStretch)));
  });
}

template <class Number>
void clear(std::span<Number> numbers) {
  in_stretches(numbers.size(), [=](std::size_t first, std::size_t count) {
    std::memset(numbers.data() + first, 0, count * sizeof(Number));
  });
}

}  // namespace

template <class Number>
TablePass<Number>::TablePass(const TablePlan& plan, Scratch& scratch)
    : plan_(plan),
      loops_(kernels::active<kernels::TableLoops<Number>>()),
      values_(
          scratch.take<Number>(plan.arena_size() + plan.belief_size() + plan.totals() + 8).data()),
      beliefs_(values_ + ((plan.arena_size() + 7) / 8 * 8)),
      totals_(beliefs_ + plan.belief_size()) {
  if constexpr (kRunsOnce<Number>) {
    shares_ = share_steps(plan, thread_count());
  } else {
    for (CliqueId step = 0; step < plan.tree().size(); ++step) load_constants(step);
  }
}

template <class Number>
void TablePass<Number>::load_constants(CliqueId id) {
  for (const std::int32_t factor : plan_.tree().factors[id]) {
    const double* table = plan_.product().constants[factor];
    if (table == nullptr) continue;
    const std::uint32_t* sources = plan_.sources(factor).data();
    const auto target = values(factor);
    in_stretches(target.size(), [=](std::size_t first, std::size_t count) {
      for (std::size_t at = first; at < first + count; ++at)
        target[at] = to_number<Number>(table[sources[at]]);
    });
  }
}

template <class Number>
bool TablePass<Number>::collect() {
  const auto run_share = [&](std::size_t share) {
    for (const CliqueId step : shares_[static_cast<std::int32_t>(share)]) eliminate(step);
  };
  return stays_in_range<Number>([&] {
    if (shares_.size() == 0) return bayesweave::collect(plan_.tree(), *this);
    kernels::run_pieces(shares_.size() - 1, run_share);
    run_share(shares_.size() - 1);
  });
}

template <class Number>
bool TablePass<Number>::distribute(std::span<const std::uint8_t> wanted) {
  wanted_ = wanted;
  const auto steps = wanted.subspan(plan_.message(0));
  const auto run_share = [&](std::size_t share) {
    for (const CliqueId step : std::views::reverse(shares_[static_cast<std::int32_t>(share)])) {
      if (steps[step] == 0) continue;
      extend(step);
      project(step);
    }
  };
  return stays_in_range<Number>([&] {
    if (shares_.size() == 0) return bayesweave::distribute(plan_.tree(), *this, steps);
    run_share(shares_.size() - 1);
    kernels::run_pieces(shares_.size() - 1, run_share);
  });
}

template <class Number>
void TablePass<Number>::add_inputs(CliqueId id, kernels::Sweep<Number>& sweep) const {
  const kernels::Tiling& tiling = plan_.step(id).tiling;
  tiling.start(sweep);
  for (const std::int32_t operand : plan_.operands(id)) {
    sweep.views[sweep.inputs] = {values(operand).data(), &tiling.patterns[sweep.inputs]};
    ++sweep.inputs;
  }
}

template <class Number>
void TablePass<Number>::eliminate(CliqueId id) {
  if ((id + 1) % kStepsBetweenInterrupts == 0) check_interrupt();
  const TablePlan::Step& step = plan_.step(id);
  const auto message = values(plan_.message(id));
  if (step.entries.count > 0) {
    clear(message);
    loops_.collect(step.entries, values_);
  } else {
    if constexpr (kRunsOnce<Number>) load_constants(id);
    kernels::Sweep<Number> sweep;
    add_inputs(id, sweep);
    sweep.views[sweep.inputs] = {message.data(), &step.tiling.patterns.back()};
    sweep.outputs = 1;
    sweep.overwrites = plan_.tree().frontals[id].empty();
    if (!sweep.overwrites) clear(message);
    kernels::run_sweep(step.maximize ? loops_.max_product : loops_.sum_product, sweep);
  }
  if (step.total >= 0) loops_.normalize(message.size(), message.data(), totals_ + step.total);
}

// Leaves, in place of the separator's belief, what turns the step's product into its belief.
template <class Number>
void TablePass<Number>::extend(CliqueId id) {
  const auto belief = beliefs(plan_.message(id));
  if (plan_.tree().parent[id] == kNoClique) belief[0] = to_number<Number>(1);
  const std::int32_t total = plan_.step(id).total;
  const Number* message = values(plan_.message(id)).data();
  in_stretches(belief.size(), [&](std::size_t first, std::size_t count) {
    loops_.divide(count, message + first, total < 0 ? nullptr : totals_ + total,
                  belief.data() + first);
  });
}

template <class Number>
void TablePass<Number>::project(CliqueId id) {
  const TablePlan::Step& step = plan_.step(id);
  if (step.entries.count > 0) {
    clear(part(beliefs_, step.operands));
    loops_.distribute(step.entries, values_, beliefs_);
    return;
  }
  kernels::Sweep<Number> sweep;
  add_inputs(id, sweep);
  sweep.views[sweep.inputs++] = {beliefs(plan_.message(id)).data(), &step.tiling.patterns.back()};
  const auto operands = plan_.operands(id);
  for (std::size_t at = 0; at < operands.size(); ++at) {
    if (wanted_[operands[at]] == 0) continue;
    const auto belief = beliefs(operands[at]);
    clear(belief);
    sweep.views[sweep.inputs + sweep.outputs++] = {belief.data(), &step.tiling.patterns[at]};
  }
  kernels::run_sweep(loops_.sum_product, sweep);
}

template class TablePass<double>;
template class TablePass<Cases>;
template class TablePass<Wide>;

}  // namespace bayesweave
