#include "temporal/particle_engine.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <numeric>

#include "base/numbers.hpp"
#include "base/parallel.hpp"
#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"
#include "bayesweave/base/runtime.hpp"
#include "bayesweave/distribution/mixture.hpp"
#include "kernels/columns.hpp"

namespace bayesweave::temporal {
namespace {

constexpr std::size_t kLanes = 1024;
/// Fewer blocks are not worth waking another thread for, at every step.
constexpr std::size_t kFewestParallelBlocks = 4;
/// A step is drawn again until its effective sample size is this multiple of `min_ess`.
constexpr double kComfort = 4;
/// The most that `min_ess` is by default, for a refusal and for redrawing.
constexpr double kMostToRefuse = 10, kMostToRedraw = 50;
/// The first step has no ancestors to run out of, so it may go on for longer.
constexpr std::size_t kMostAttempts = 64, kMostFirstAttempts = 4096, kMostFirstDraws = 1U << 26U;

Treatment treatment_of(const ParticleOptions& options) {
  if (!options.guided) return Treatment::Blind;
  return options.rao_blackwellise ? Treatment::Integrated : Treatment::Guided;
}

double least_ess(const ParticleOptions& options, double most) {
  return options.min_ess.value_or(
      std::min(options.n / 2.0, std::clamp(options.n / 200.0, 2.0, most)));
}

bool carries_states(const SliceModel& model) {
  return std::ranges::any_of(model.carried,
                             [&](NodeId node) { return model.variable(node).is_discrete(); });
}

/// Copies a particle in an array with a row over the particles for each scalar.
void copy_particle(const std::vector<double>& from, std::vector<double>& to, std::size_t particle,
                   std::size_t n) {
  for (std::size_t at = particle; at < from.size(); at += n) to[at] = from[at];
}

bool has_live_lane(Block& block) {
  return std::any_of(block.log_weights(), block.log_weights() + block.size,
                     [](double log_weight) { return log_weight > kDead; });
}

}  // namespace

ParticleEngine::ParticleEngine(std::shared_ptr<const SliceModel> slices,
                               const ParticleOptions& options)
    : Engine(std::move(slices)),
      options_(options),
      min_ess_(least_ess(options, kMostToRefuse)),
      partition_(*model, treatment_of(options)),
      exploration_(*model),
      has_strata_(exploration_.changes_any || carries_states(*model)),
      lanes_(std::min(kLanes, options.n)) {
  if (!(options.resample_below >= 0 && options.resample_below <= 1)) {
    throw ModelError(concat("resample_below is a share of n, not ", options.resample_below));
  }
  if (options.n == 0 || !(min_ess_ >= 0 && min_ess_ <= options.n)) {
    throw ModelError(concat("min_ess is ", min_ess_, ", but must be from 0 to n, ", options.n));
  }
  if (options.lag == 0U) throw ModelError("lag must be at least 1");
  const std::size_t carried = partition_.valued.size() + partition_.belief_size();
  const double bytes = static_cast<double>(options.n) * (4 * carried + 10) * sizeof(double);
  if (options.n > std::size_t{1} << 31U || bytes > usable_memory() / 2.0) {
    throw TooLarge(concat(options.n, " particles take ", describe_bytes(bytes), "; use fewer"));
  }
  totals_.resize(divide_up(options.n, lanes_));
  summaries_.resize(totals_.size() * model->summary_size());
}

bool ParticleEngine::accepts(const FilterState& state) const {
  const auto& ends = state.families;
  const auto is_place = [](double end) { return end >= 1 && end == std::floor(end); };
  return !state.exact && state.ranks.empty() && fits(*model, partition_, state, options_.n) &&
         std::abs(std::ranges::max(state.log_weights) - state.log_scale) < 100 &&
         std::ranges::all_of(ends, is_place) && std::ranges::is_sorted(ends) &&
         (ends.empty() || ends.back() == options_.n);
}

kernels::Stream ParticleEngine::stream(std::uint64_t seed, std::size_t time, Use use,
                                       std::size_t block) const {
  return {seed, (((time * kUses) + use) * totals_.size()) + block};
}

void ParticleEngine::for_each_block(std::uint64_t seed, std::size_t time, Use use,
                                    const Task& task) {
  const int threads = totals_.size() < kFewestParallelBlocks ? 1 : thread_count();
  workers_.resize(std::max<std::size_t>(workers_.size(), threads));
  // A thread begins with its own share of the blocks, which is still in its cache.
  const auto share_start = [&](std::size_t share) { return share * totals_.size() / threads; };
  std::vector<std::atomic<std::size_t>> taken(threads);
  parallel_for(totals_.size(), threads, [&](std::size_t, int index) {
    std::size_t share = index, block = 0;
    while ((block = share_start(share) + taken[share]++) >= share_start(share + 1))
      share = (share + 1) % threads;
    auto& worker = workers_[index];
    if (!worker) {
      // NOLINTNEXTLINE(modernize-make-unique): its members cannot move
      worker.reset(new Worker{{*model, partition_, &exploration_}, std::vector<double>(lanes_)});
    }
    const std::size_t first = block * lanes_;
    worker->lanes.begin(time, std::min(lanes_, options_.n - first));
    worker->lanes.block().stream = stream(seed, time, use, block);
    task(*worker, first, block);
  });
}

bool ParticleEngine::needs_resampling(const FilterState& state) const {
  return state.time > 0 && state.ess < options_.resample_below * options_.n;
}

void ParticleEngine::resample(const FilterState& before, FilterState& after) {
  const kernels::Stream random = stream(before.seed, before.time, kResample);
  if (has_strata_) {
    find_keys(*model, partition_, before, keys_);
    resampler_.pick_by_strata(before.log_weights, before.log_scale, keys_, random, ancestors_);
  } else {
    resampler_.pick(before.log_weights, random, ancestors_);
  }
  resampler_.move_families(before.families, after.families);
}

void ParticleEngine::start_weights(const FilterState& before, std::size_t first,
                                   std::span<double> logs) const {
  if (before.time > 0 && ancestors_.empty()) {
    std::transform(&before.log_weights[first], &before.log_weights[first] + logs.size(),
                   logs.begin(), [scale = before.log_scale](double log) { return log - scale; });
  } else if (before.time > 0 && has_strata_) {
    for (double& log : logs) log = resampler_.log_weight(ancestors_[first++]);
  } else {
    std::ranges::fill(logs, 0);
  }
}

void ParticleEngine::move(SliceBlock& lanes, const FilterState& before, Seen seen,
                          FilterState& after, std::size_t first, Replicates* replicates) const {
  Block& block = lanes.block();
  const std::uint32_t* sources = ancestors_.empty() ? nullptr : &ancestors_[first];
  lanes.load(before, sources, sources == nullptr ? first : 0);
  start_weights(before, first, {block.log_weights(), block.size});
  const auto draw_nodes = [&](bool early) {
    for (NodeId node = model->first; node < model->size(); ++node) {
      if (partition_.is_linear[node] || partition_.is_early[node] != early) continue;
      if (replicates != nullptr && is_tested_[node]) lanes.replicate(node, seen, *replicates);
      lanes.draw(node, seen);
    }
  };
  draw_nodes(true);
  if (GaussianPart& part = lanes.gaussians(); !part.nodes().empty() && has_live_lane(block)) {
    const std::size_t size = partition_.belief_size();
    Beliefs beliefs{nullptr, sources};
    std::vector<std::uint32_t> in_order(sources == nullptr && size > 0 ? block.size : 0);
    std::iota(in_order.begin(), in_order.end(), first);
    if (!before.beliefs.empty())
      beliefs = {before.beliefs.data(), sources ? sources : in_order.data()};
    part.evaluate(block);
    part.advance(block, seen, beliefs, after.beliefs.data() + first * size,
                 {.draws = true, .time = before.time});
    const double* masses = part.point_masses();
    for (std::size_t lane = 0; masses != nullptr && lane < block.size; ++lane) {
      for (int count = 0; count < masses[lane]; ++count) block.add_point_mass(lane);
    }
  }
  draw_nodes(false);
  lanes.store(after, first);
}

void ParticleEngine::describe(Worker& worker, Seen seen, std::size_t block, bool summarize) {
  const auto& columns = kernels::active<kernels::Columns>();
  Block& own = worker.lanes.block();
  Totals& totals = totals_[block] = {.point_masses = own.keep_most_point_masses()};
  totals.shift = columns.largest(own.log_weights(), own.size);
  if (totals.shift == kDead) return;
  const auto sums =
      columns.to_weights(own.log_weights(), totals.shift, own.size, worker.weights.data());
  totals.weight = sums.weight;
  totals.square = sums.square;
  if (!summarize) return;
  worker.lanes.describe(seen, worker.weights.data(), sums.weight,
                        &summaries_[block * model->summary_size()]);
}

ParticleEngine::Totals ParticleEngine::merge_totals() {
  const auto rank = [](const Totals& own) {
    return std::pair(own.weight > 0 ? own.point_masses : -1, own.shift);
  };
  Totals all = std::ranges::max(totals_, {}, rank);
  all.weight = all.square = 0;
  for (Totals& own : totals_) {
    if (own.weight == 0 || own.point_masses < all.point_masses) own = {};
    const double scale = own.weight == 0 ? 0 : std::exp(own.shift - all.shift);
    all.weight += own.weight *= scale;
    all.square += own.square * scale * scale;
  }
  return all;
}

void ParticleEngine::merge_summaries(std::span<const Totals> parts, const double* summaries,
                                     double* summary) const {
  const std::size_t size = model->summary_size();
  if (parts.size() == 1) {
    std::copy_n(summaries, size, summary);
    return;
  }
  for (NodeId node = model->first; node < model->size(); ++node) {
    const int states = model->variable(node).state_count();
    const std::size_t width = model->width(node);
    double* const out = summary + model->offset(node);
    std::fill_n(out, states, 0.0);
    Gaussians blocks{width, {}, {}, {}};
    double total = 0;
    for (std::size_t block = 0; block < parts.size(); ++block) {
      const double weight = parts[block].weight;
      if (weight == 0) continue;
      const double* own = &summaries[block * size + model->offset(node)];
      total += weight;
      for (int state = 0; state < states; ++state) out[state] += weight * own[state];
      if (states > 0) continue;
      blocks.weights.push_back(weight);
      blocks.means.insert(blocks.means.end(), own, own + width);
      blocks.covariances.insert(blocks.covariances.end(), own + width, own + width * (width + 1));
    }
    for (int state = 0; state < states; ++state) out[state] /= total;
    if (states > 0) continue;
    const Moments moments = blocks.moments();
    std::ranges::copy(moments.covariance, std::ranges::copy(moments.mean, out).out);
  }
}

ParticleEngine::Totals ParticleEngine::attempt(std::uint64_t seed, const FilterState& before,
                                               Seen seen, FilterState& after, double* summary) {
  const std::size_t n = options_.n;
  after.log_weights.resize(n);
  after.values.resize(n * partition_.valued.size());
  after.beliefs.resize(n * partition_.belief_size());
  for_each_block(
      seed, before.time, kMove, [&](Worker& worker, std::size_t first, std::size_t block) {
        SliceBlock& lanes = worker.lanes;
        move(lanes, before, seen, after, first,
             block < replicates_.size() ? &replicates_[block] : nullptr);
        describe(worker, seen, block, summary != nullptr);
        std::copy_n(lanes.block().log_weights(), lanes.block().size, &after.log_weights[first]);
        for (std::size_t at = 0; at < record_.size() / n; ++at) {
          lanes.store(static_cast<int>(model->carried_slots() + at), &record_[at * n + first]);
        }
      });
  const Totals all = merge_totals();
  for (std::size_t block = 0, first = 0; first < n; ++block, first += lanes_) {
    if (totals_[block].shift > kDead) continue;
    std::fill_n(&after.log_weights[first], std::min(lanes_, n - first), kDead);
  }
  if (summary != nullptr && all.weight > 0) merge_summaries(totals_, summaries_.data(), summary);
  return all;
}

// A move is kept in proportion to its weight, and gets the average weight of the particle's moves.
ParticleEngine::Totals ParticleEngine::persist(Totals all, const FilterState& before, Seen seen,
                                               FilterState& after, double* summary) {
  const std::size_t n = options_.n;
  const double wanted =
      std::max(min_ess_, std::min(kComfort * least_ess(options_, kMostToRedraw), n / 4.0));
  if (all.ess() >= wanted) return all;
  const auto to_weights = kernels::active<kernels::Columns>().to_weights;
  const std::size_t most = before.time > 0
                               ? kMostAttempts
                               : std::clamp(kMostFirstDraws / n, kMostAttempts, kMostFirstAttempts);
  const std::size_t size = model->summary_size(), belief = partition_.belief_size();
  FilterState trial;
  std::vector<double> sums(n), chances(n), summaries(2 * size), record = record_;
  if (all.weight > 0) to_weights(after.log_weights.data(), all.shift, n, sums.data());
  kernels::Stream random = stream(before.seed, before.time, kChoice);
  std::size_t count = 1;
  for (; count < most && all.ess() < wanted; ++count) {
    check_interrupt();
    Totals more = attempt(before.seed ^ (count << 48U), before, seen, trial,
                          summary == nullptr ? nullptr : &summaries[size]);
    if (more.weight == 0 || (all.weight > 0 && more.point_masses < all.point_masses)) continue;
    if (all.weight == 0 || more.point_masses > all.point_masses) all = {more.point_masses};
    const double shift = std::max(all.shift, more.shift), scale = std::exp(all.shift - shift);
    double* const weights = trial.log_weights.data();
    more.weight = to_weights(weights, shift, n, weights).weight;
    all = {all.point_masses, shift, all.weight * scale};
    if (summary != nullptr) {
      std::copy_n(summary, size, summaries.begin());
      merge_summaries(std::array{all, more}, summaries.data(), summary);
    }
    all.weight += more.weight;
    kernels::active<kernels::Random>().uniform(random, n, chances.data());
    for (std::size_t at = 0; at < n; ++at) {
      sums[at] = sums[at] * scale + weights[at];
      all.square += sums[at] * sums[at];
      if (chances[at] * sums[at] >= weights[at]) continue;
      copy_particle(trial.values, after.values, at, n);
      copy_particle(record_, record, at, n);
      std::copy_n(trial.beliefs.begin() + at * belief, belief, after.beliefs.begin() + at * belief);
    }
  }
  record_.swap(record);
  all.shift -= std::log(count);
  for (std::size_t at = 0; at < n; ++at) after.log_weights[at] = all.shift + std::log(sums[at]);
  return all;
}

double ParticleEngine::advance(const FilterState& before, Seen seen, FilterState& after,
                               double* summary) {
  ancestors_.clear();
  after.families = before.families;
  after.doubt = before.doubt;
  if (needs_resampling(before)) resample(before, after);
  plan_replicates(before, seen);
  Totals all = attempt(before.seed, before, seen, after, summary);
  check_reach(seen, after);
  replicates_.clear();
  all = persist(all, before, seen, after, summary);
  after.ess = all.ess();
  check_collapse(after, seen);
  after.log_scale = all.shift + std::log(all.weight / options_.n);
  check_families(before, after);
  const auto is_blank = [](double value) { return std::isnan(value); };
  return std::ranges::all_of(seen, is_blank) ? 0 : after.log_scale;
}

std::unique_ptr<Engine> make_particle_engine(std::shared_ptr<const SliceModel> model,
                                             const ParticleOptions& options) {
  return std::make_unique<ParticleEngine>(std::move(model), options);
}

}  // namespace bayesweave::temporal
