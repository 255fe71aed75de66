// Backward simulation in time linear in the particles (Bunch and Godsill, 2013). Each path starts
// from its particle's own ancestor, and takes Metropolis steps among the particles of that time.

#include <algorithm>
#include <cmath>

#include "base/parallel.hpp"
#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"
#include "kernels/elementwise.hpp"
#include "temporal/particle_engine.hpp"

namespace bayesweave::temporal {
namespace {

constexpr int kMoves = 2;

/// The arrays of the history.
enum Recorded { kValues, kLogWeights, kAncestors };

}  // namespace

void ParticleEngine::smooth(const CaseTable& data, FilterState start, Track& track) {
  // A path needs a value of every variable.
  ParticleOptions options = options_;
  options.rao_blackwellise = false;
  const std::size_t steps = data.rows();
  History history(steps);
  ParticleEngine recorder(model, options);
  recorder.record_.resize(options_.n * (model->slot_count() - model->carried_slots()));
  std::vector<double> ancestors;
  recorder.run(data, start, track, [&](const FilterState&, const FilterState& after) {
    ancestors.assign(recorder.ancestors_.begin(), recorder.ancestors_.end());
    history.push({recorder.record_, after.log_weights, ancestors});
  });
  options.guided = false;
  ParticleEngine paths(model, options);
  const std::size_t lag = std::min(options_.lag.value_or(steps), steps);
  Meter meter(steps, "steps");
  for (std::size_t begin = 0, end = 0; begin < steps; begin = end) {
    const std::size_t last = std::min(begin + (2 * lag), steps) - 1;
    end = last + 1 == steps ? steps : begin + lag;
    paths.look_back(data, history, start.seed + begin, begin, end, last, track, meter);
  }
  for (std::size_t time = steps; time-- > 0;) {
    const double ess = track.row(time)[track.width() - 1];
    if (ess >= min_ess_) continue;
    throw ConvergenceError(
        concat("at time step ", time, ", the smoother's paths collapsed to ",
               std::round(10 * ess) / 10, " effective particles of ", options_.n,
               ", as they do in a long series whose transition has little or no noise; set a "
               "shorter lag, or use more particles"),
        track);
  }
}

// Follows paths from `last` back to `begin`, and describes the steps before `end`.
void ParticleEngine::look_back(const CaseTable& data, const History& history, std::uint64_t seed,
                               std::size_t begin, std::size_t end, std::size_t last, Track& track,
                               Meter& meter) {
  const std::size_t n = options_.n;
  Picks picks, proposals, counts;
  std::vector<double> seen;
  resampler_.pick(history.at(last, kLogWeights), stream(seed, last, kEnding), picks);
  for (std::size_t time = last + 1; time-- > begin;) {
    check_interrupt();
    model->read(data, time, seen);
    if (time < end) {
      meter.add();
      counts.assign(n, 0);
      double squares = 0;
      for (const std::uint32_t pick : picks) squares += 2.0 * counts[pick]++ + 1;
      track.row(time)[track.width() - 1] = static_cast<double>(n) * n / squares;
    }
    if (time > begin)
      resampler_.pick(history.at(time - 1, kLogWeights), stream(seed, time, kProposals), proposals);
    const double* values = history.at(time, kValues).data();
    for_each_block(
        seed, time, kBackward, [&](Worker& worker, std::size_t first, std::size_t block) {
          for (std::size_t slot = model->carried_slots(); slot < model->slot_count(); ++slot) {
            worker.lanes.load(static_cast<int>(slot), values + (slot - model->carried_slots()) * n,
                              &picks[first]);
          }
          if (time < end) describe(worker, seen, block, true);
          if (time > begin) rewire(worker, history, time, proposals, &picks[first]);
        });
    if (time < end) merge_summaries(totals_, summaries_.data(), track.row(time));
  }
}

// Replaces each pick of this time by one of the time before.
void ParticleEngine::rewire(Worker& worker, const History& history, std::size_t time,
                            std::span<const std::uint32_t> proposals, std::uint32_t* picks) const {
  SliceBlock& lanes = worker.lanes;
  Block& block = lanes.block();
  const std::size_t size = block.size;
  const auto ancestors = history.at(time, kAncestors);
  for (std::size_t lane = 0; !ancestors.empty() && lane < size; ++lane) {
    picks[lane] = static_cast<std::uint32_t>(ancestors[picks[lane]]);
  }
  const double* values = history.at(time - 1, kValues).data();
  // Leaves the density of the step, given these particles before it, in the weights.
  const auto weigh = [&](const std::uint32_t* sources, std::vector<int>& masses) {
    block.reset(size);
    for (const int slot : partition_.valued) {
      lanes.load(slot, values + (model->present[slot] - model->carried_slots()) * options_.n,
                 sources);
    }
    for (NodeId node = model->first; node < model->size(); ++node) {
      const auto& parents = lanes.network().node(node).parents;
      if (!parents.empty() && std::ranges::min(parents) < model->first) lanes.weigh(node);
    }
    masses.clear();
    block.swap_point_masses(masses);
    masses.resize(size);
  };
  std::vector<int> masses, new_masses;
  weigh(picks, masses);
  std::vector<double> densities(block.log_weights(), block.log_weights() + size);
  std::vector<std::uint32_t> tried(size);
  double* const chances = worker.weights.data();
  const auto uniform = kernels::active<kernels::Random>().uniform;
  for (int move = 0; move < kMoves; ++move) {
    uniform(block.stream, size, chances);
    for (std::size_t lane = 0; lane < size; ++lane) {
      tried[lane] = proposals[static_cast<std::int64_t>(chances[lane] * options_.n)];
    }
    weigh(tried.data(), new_masses);
    uniform(block.stream, size, chances);
    kernels::active<kernels::Elementwise>().log(chances, size, chances);
    const double* const found = block.log_weights();
    for (std::size_t lane = 0; lane < size; ++lane) {
      const bool moves =
          new_masses[lane] == masses[lane] && chances[lane] < found[lane] - densities[lane];
      picks[lane] = moves ? tried[lane] : picks[lane];
      densities[lane] = moves ? found[lane] : densities[lane];
    }
  }
}

}  // namespace bayesweave::temporal
