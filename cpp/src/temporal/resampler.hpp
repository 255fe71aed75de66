#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "bayesweave/temporal/filter.hpp"
#include "kernels/random.hpp"
#include "temporal/partition.hpp"

namespace bayesweave::temporal {

using Picks = std::vector<std::uint32_t>;

/// Systematic resampling. The picks are as many as the particles, and in order.
class Resampler {
 public:
  /// The picks have equal weights.
  void pick(std::span<const double> log_weights, const kernels::Stream& random, Picks& picks);

  /// Keeps hypotheses that are too unlikely for a particle of average weight. Particles with the
  /// same key and weights of like magnitude are a stratum, and each stratum keeps its weight and
  /// some picks. `log_weights` average to exp(`log_scale`).
  void pick_by_strata(std::span<const double> log_weights, double log_scale,
                      std::span<const std::uint8_t> keys, const kernels::Stream& random,
                      Picks& picks);
  /// After that: the log weight of a copy of a particle, where the average weight is one.
  double log_weight(std::uint32_t particle) const {
    return strata_[stratum_of_[particle]].log_weight;
  }

  /// A family is the descendants of one particle, which lie together. Given where each ended before
  /// the last picks, finds where they end now. With no `ends`, each particle founds one.
  void move_families(std::span<const double> ends, std::vector<double>& after) const;

 private:
  struct Stratum {
    double count = 0, shift = -HUGE_VAL, weight = 0;
    /// Picks for each unit of weight, and how many have been made.
    double rate = 0, position = 0;
    double log_weight = -HUGE_VAL;
  };

  void share_out(double log_scale, double position);

  std::vector<double> weights_;
  /// By particle: where its picks begin.
  Picks starts_;
  std::vector<std::uint16_t> stratum_of_;
  std::vector<Stratum> strata_;
};

/// For each particle, a hash of the discrete states that it carries, below 64.
void find_keys(const SliceModel& model, const Partition& partition, const FilterState& state,
               std::vector<std::uint8_t>& keys);

double effective_families(std::span<const double> ends, std::span<const double> weights);
/// The share of the variance of `values`, among particles of one key, that lies between families.
double inherited_share(std::span<const double> ends, std::span<const double> weights,
                       std::span<const std::uint8_t> keys, const double* values);

}  // namespace bayesweave::temporal
