#pragma once

#include "temporal/engine.hpp"
#include "temporal/resampler.hpp"
#include "temporal/slice_block.hpp"

namespace bayesweave::temporal {

/// Moves particles a block at a time. A block's draws depend on the seed, the time and its own
/// position alone.
class ParticleEngine : public Engine {
 public:
  ParticleEngine(std::shared_ptr<const SliceModel> slices, const ParticleOptions& options);

  std::string_view method() const override { return "particle filter"; }
  bool accepts(const FilterState& state) const override;
  double advance(const FilterState& before, Seen seen, FilterState& after,
                 double* summary) override;
  void smooth(const CaseTable& data, FilterState start, Track& track) override;

 private:
  struct Worker {
    SliceBlock lanes;
    std::vector<double> weights;
  };
  /// Weights that are relative to exp(shift).
  struct Totals {
    int point_masses = 0;
    double shift = kDead, weight = 0, square = 0;

    double ess() const { return weight > 0 ? weight * weight / square : 0; }
  };
  /// What draws from a stream.
  enum Use { kMove, kResample, kChoice, kProposals, kBackward, kEnding, kUses };
  using Task = std::function<void(Worker&, std::size_t first, std::size_t block)>;

  kernels::Stream stream(std::uint64_t seed, std::size_t time, Use use,
                         std::size_t block = 0) const;
  /// Begins a step for each block, on all threads.
  void for_each_block(std::uint64_t seed, std::size_t time, Use use, const Task& task);
  bool needs_resampling(const FilterState& state) const;
  void resample(const FilterState& before, FilterState& after);
  /// The log weights with which some particles begin a step. All of them average to one.
  void start_weights(const FilterState& before, std::size_t first, std::span<double> logs) const;
  void move(SliceBlock& lanes, const FilterState& before, Seen seen, FilterState& after,
            std::size_t first, Replicates* replicates) const;
  /// Moves every particle once.
  Totals attempt(std::uint64_t seed, const FilterState& before, Seen seen, FilterState& after,
                 double* summary);
  /// Moves them again and again until enough have weight; each keeps one of its moves.
  Totals persist(Totals all, const FilterState& before, Seen seen, FilterState& after,
                 double* summary);
  /// Finds one block's totals and, if asked, its marginals.
  void describe(Worker& worker, Seen seen, std::size_t block, bool summarize);
  /// Puts the blocks' totals on one scale, and returns their sum.
  Totals merge_totals();
  void merge_summaries(std::span<const Totals> parts, const double* summaries,
                       double* summary) const;

  /// The signs that the particles have failed, in particle_checks.cpp. Each throws
  /// ConvergenceError.
  void check_collapse(const FilterState& after, Seen seen) const;
  void check_families(const FilterState& before, FilterState& after);
  /// Chooses the observed nodes whose replicates `check_reach` then needs.
  void plan_replicates(const FilterState& before, Seen seen);
  void check_reach(Seen seen, FilterState& after) const;

  /// Smoothing, in particle_smoother.cpp.
  void look_back(const CaseTable& data, const History& history, std::uint64_t seed,
                 std::size_t begin, std::size_t end, std::size_t last, Track& track, Meter& meter);
  void rewire(Worker& worker, const History& history, std::size_t time,
              std::span<const std::uint32_t> proposals, std::uint32_t* picks) const;

  ParticleOptions options_;
  double min_ess_;
  Partition partition_;
  Exploration exploration_;
  bool has_strata_;
  std::size_t lanes_;
  std::vector<std::unique_ptr<Worker>> workers_;
  /// By block.
  std::vector<Totals> totals_;
  std::vector<double> summaries_;
  /// For the first blocks, in a step that draws replicates of the nodes that are `is_tested_`.
  std::vector<Replicates> replicates_;
  std::vector<bool> is_tested_;
  Resampler resampler_;
  /// By particle; `ancestors_` is empty in a step without resampling.
  Picks ancestors_;
  std::vector<std::uint8_t> keys_;
  std::vector<double> weights_;
  /// If it is not empty, a step leaves here the value of each slot in each particle.
  std::vector<double> record_;
};

}  // namespace bayesweave::temporal
