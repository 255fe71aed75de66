#include "sample/gibbs_run.hpp"

#include <algorithm>

#include "base/numbers.hpp"
#include "base/parallel.hpp"
#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"
#include "bayesweave/base/runtime.hpp"
#include "bayesweave/exact/engine.hpp"

namespace bayesweave {
namespace {

constexpr std::uint64_t kLeastWarmup = 400;
/// Threads meet about this often, to look at the clock and for an interrupt.
constexpr std::chrono::milliseconds kSlice(20);
/// For the exact engine, when it is asked only whether the evidence is impossible.
constexpr double kProofBytes = 0x1p28;

void check_memory(const Network& network, std::uint64_t chains) {
  // A value, what is expected of it, and the monitor's sums.
  constexpr double kCopies = 6;
  double numbers = 0;
  for (NodeId node = 0; node < network.size(); ++node) {
    numbers += std::max(network.variable(node).state_count(), network.variable(node).width());
  }
  const double bytes = kCopies * sizeof(double) * numbers * std::max<double>(chains, kChains);
  require_room(bytes, "the chains", "run fewer");
}

}  // namespace

ChainRun::ChainRun(const ChainSetup& setup, Delegation delegation, std::optional<std::size_t> only)
    : setup_(setup),
      model_(setup.prior, setup.findings, setup.layout->targets()),
      plan_(model_, setup.options, setup.is_cautious, setup.seed),
      delegation_(std::move(delegation)),
      only_(only) {
  const std::uint64_t chains = setup.options.chains.value_or(1);
  check_memory(model_.network, chains);
  groups_.resize(divide_up(chains, kChains));
  for (std::size_t index = 0; index < groups_.size(); ++index) {
    if (!only || index == 0 || index == only) running_.push_back(index);
  }
  parallel_for(running_.size(), thread_count(), [&](std::size_t at, int /*worker*/) {
    const std::size_t index = running_[at];
    const std::size_t count = std::min<std::uint64_t>(kChains, chains - index * kChains);
    groups_[index] =
        std::make_unique<ChainGroup>(model_, count, kernels::Stream(setup.seed, index));
    if (!plan_.start(*groups_[index])) groups_[index].reset();
  });
  if (std::ranges::any_of(running_, [&](std::size_t index) { return !groups_[index]; }))
    refuse_start();
}

bool ChainRun::strengthen() {
  const bool is_stronger = plan_.strengthen();
  strengthenings_ += is_stronger;
  return is_stronger;
}

void ChainRun::refuse_start() const {
  const char* verdict = "it is impossible, or too tight for these updates";
  try {
    VariableElimination(model_.network, {kProofBytes}).log_evidence(model_.findings);
    verdict = "it is possible, and JunctionTree can answer";
  } catch (const TooLarge&) {    // NOLINT(bugprone-empty-catch): the first verdict stands
  } catch (const ModelError&) {  // NOLINT(bugprone-empty-catch): likewise
  }
  std::vector<Label> names;
  for (const Finding& finding : model_.findings) {
    names.emplace_back(model_.network.variable(finding.node).name);
  }
  throw ConvergenceError(
      concat("Gibbs sampling found too few states to start from that agree with "
             "the evidence on ",
             describe(names), ": ", verdict));
}

bool ChainRun::advance(std::uint64_t sweeps, Clock::time_point deadline, Meter& meter,
                       const std::function<void(std::size_t, std::uint64_t)>& step) {
  for (std::uint64_t done = 0, slice = 1; done < sweeps;) {
    const auto before = Clock::now();
    if (before > deadline) return false;
    const std::uint64_t end = std::min(sweeps, done + slice);
    parallel_for(running_.size(), thread_count(), [&](std::size_t at, int /*worker*/) {
      for (std::uint64_t sweep = done; sweep < end; ++sweep) step(running_[at], sweep);
      meter.add((end - done) * groups_[running_[at]]->chains);
    });
    done = end;
    if (Clock::now() - before < kSlice) slice *= 4;
    check_interrupt();
  }
  return true;
}

std::optional<Monitor> ChainRun::run_here(std::uint64_t n, const Visit& visit,
                                          Clock::time_point deadline, bool is_last) {
  const Batching batching(n, setup_.options.chains.value_or(1));
  const std::uint64_t warmup = setup_.options.warmup.value_or(
      plan_.is_independent() ? 0 : std::max(kLeastWarmup, batching.sweeps() / 4));
  const auto warm = [&](std::size_t index, std::uint64_t sweep) {
    groups_[index]->progress = static_cast<double>(sweep) / warmup;
    plan_.sweep(*groups_[index]);
  };
  Meter meter((warmup + batching.sweeps()) * batching.chains, "sweeps");
  if (!advance(warmup, deadline, meter, warm)) return {};
  for (const std::size_t index : running_) groups_[index]->progress = 1;
  plan_.draw_barren(*groups_[0]);

  Monitor monitor(*setup_.layout, *groups_[0], groups_.size(), batching);
  const auto keep = [&](std::size_t index, std::uint64_t sweep) {
    ChainGroup& group = *groups_[index];
    plan_.sweep(group);
    plan_.draw_barren(group);
    monitor.record(index, group, sweep);
    if (visit) visit(index, group, sweep * batching.chains + index * kChains);
  };
  if (is_last && only_) running_ = {*only_};
  if (!advance(batching.sweeps(), deadline, meter, keep)) return {};
  return monitor;
}

// Workers keep nothing between orders, so each repeats the earlier attempts of its group.
Monitor ChainRun::run_elsewhere(std::uint64_t n, const Visit& visit) {
  const Batching batching(n, setup_.options.chains.value_or(1));
  Monitor monitor(*setup_.layout, *groups_[0], groups_.size(), batching);
  Meter meter(batching.sweeps() * batching.chains, "sweeps");
  std::vector<Attempt> attempts = attempts_;
  attempts.push_back({n, strengthenings_});
  delegation_.telling(setup_.seed, setup_.is_cautious, attempts, static_cast<bool>(visit))
      .run(groups_.size(), [&](std::size_t index, Parcel& reply) {
        ChainGroup& group = *groups_[index];
        for (std::uint64_t sweep = 0; visit && sweep < batching.sweeps(); ++sweep) {
          reply.get_columns(model_.network, setup_.layout->targets(), group.block, group.chains);
          visit(index, group, sweep * batching.chains + index * kChains);
        }
        monitor.get(index, reply);
        meter.add(batching.sweeps() * group.chains);
      });
  return monitor;
}

void ChainRun::work(ChainSetup setup, Parcel& order, Parcel& reply) {
  std::vector<Attempt> attempts;
  order.get(setup.seed, setup.is_cautious, attempts);
  const bool keeps_draws = order.next<bool>();
  const auto index = order.next<std::size_t>();
  const auto put_draws = [&](std::size_t /*index*/, ChainGroup& group, std::uint64_t /*first*/) {
    if (keeps_draws)
      reply.put_columns(setup.prior->network, setup.layout->targets(), group.block, group.chains);
  };
  ChainRun(setup, {}, index).repeat(attempts, put_draws).put(index, reply);
}

std::optional<ChainEstimate> ChainRun::attempt(std::uint64_t n, const Visit& visit,
                                               Clock::time_point deadline) {
  const auto monitor = delegation_ ? run_elsewhere(n, visit) : run_here(n, visit, deadline);
  if (!monitor) return {};
  attempts_.push_back({n, strengthenings_});
  return monitor->estimate();
}

Monitor ChainRun::repeat(std::span<const Attempt> attempts, const Visit& visit) {
  for (std::size_t at = 0;; ++at) {
    if (strengthenings_ < attempts[at].strengthenings) strengthen();
    const bool is_last = at + 1 == attempts.size();
    auto monitor =
        run_here(attempts[at].n, is_last ? visit : Visit(), Clock::time_point::max(), is_last);
    if (is_last) return std::move(*monitor);
  }
}

}  // namespace bayesweave
