#include "temporal/resampler.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include "kernels/columns.hpp"

namespace bayesweave::temporal {
namespace {

constexpr std::size_t kKeys = 64;
/// Band 0 has the weights above exp(-4) of the average, and each later one is twice as deep.
constexpr std::size_t kBands = 9;
/// The share of the picks that is kept for strata whose weight would earn them too few.
constexpr double kReserve = 0.125;

double uniform_from(const kernels::Stream& random) {
  double number = 0;
  kernels::Stream copy = random;
  kernels::active<kernels::Random>().uniform(copy, 1, &number);
  return number;
}

/// Each particle has marked the first pick that is its own; spreads the marks to the right.
void spread_marks(Picks& picks, std::size_t count) {
  picks.resize(count);
  std::uint32_t latest = 0;
  for (std::uint32_t& pick : picks) pick = latest = std::max(latest, pick);
}

}  // namespace

void Resampler::pick(std::span<const double> log_weights, const kernels::Stream& random,
                     Picks& picks) {
  const auto& columns = kernels::active<kernels::Columns>();
  const std::size_t n = log_weights.size();
  weights_.resize(n);
  const double shift = columns.largest(log_weights.data(), n);
  const double scale = n / columns.to_weights(log_weights.data(), shift, n, weights_.data()).weight;
  double position = uniform_from(random);
  std::size_t end = n;
  while (weights_[end - 1] == 0) --end;
  picks.assign(n + 2, 0);
  starts_.resize(n + 1);
  std::fill(starts_.begin() + end, starts_.end(), n);
  for (std::uint32_t particle = 0; particle < end; ++particle) {
    picks[starts_[particle] = static_cast<std::int64_t>(position)] = particle;
    position += weights_[particle] * scale;
  }
  spread_marks(picks, n);
}

void Resampler::pick_by_strata(std::span<const double> log_weights, double log_scale,
                               std::span<const std::uint8_t> keys, const kernels::Stream& random,
                               Picks& picks) {
  const std::size_t n = log_weights.size();
  strata_.assign((std::ranges::max(keys) + 1) * kBands, {});
  stratum_of_.resize(n);
  weights_.resize(n);
  for (std::size_t at = 0; at < n; ++at) {
    const double depth = std::clamp(log_scale - log_weights[at], 2.0, 1.0 * (1U << kBands));
    const std::size_t band = std::bit_width(static_cast<unsigned>(depth)) - 2;
    Stratum& own = strata_[stratum_of_[at] = keys[at] * kBands + band];
    own.count += log_weights[at] > -HUGE_VAL;
    own.shift = std::max(own.shift, log_weights[at]);
  }
  for (Stratum& own : strata_) own.shift = own.count > 0 ? own.shift : 0;
  for (std::size_t at = 0; at < n; ++at)
    weights_[at] = log_weights[at] - strata_[stratum_of_[at]].shift;
  kernels::active<kernels::Columns>().to_weights(weights_.data(), 0, n, weights_.data());
  for (std::size_t at = 0; at < n; ++at) strata_[stratum_of_[at]].weight += weights_[at];
  share_out(log_scale, uniform_from(random));

  picks.assign(n + 1, 0);
  starts_.resize(n + 1);
  starts_[n] = n;
  std::size_t next = 0;
  std::uint32_t last = 0;
  for (std::uint32_t particle = 0; particle < n; ++particle) {
    Stratum& own = strata_[stratum_of_[particle]];
    const auto before = static_cast<std::int64_t>(own.position);
    own.position += weights_[particle] * own.rate;
    const std::int64_t copies = static_cast<std::int64_t>(own.position) - before;
    picks[starts_[particle] = std::min(next, n)] = last = copies > 0 ? particle : last;
    next += copies;
  }
  spread_marks(picks, n);
}

void Resampler::share_out(double log_scale, double position) {
  const auto n = static_cast<double>(weights_.size());
  const double quota = kReserve * n / std::ranges::count_if(strata_, &Stratum::count);
  double total = 0;
  for (Stratum& own : strata_) {
    if (own.count == 0) continue;
    own.log_weight = own.shift + std::log(own.weight) - log_scale;
    total += own.rate = std::max(std::exp(own.log_weight), std::min(own.count, quota));
  }
  for (Stratum& own : strata_) {
    if (own.count == 0) continue;
    const double copies = own.rate * n / total;
    own.log_weight -= std::log(copies);
    own.rate = copies / own.weight;
    own.position = position;
    position += copies;
  }
}

void find_keys(const SliceModel& model, const Partition& partition, const FilterState& state,
               std::vector<std::uint8_t>& keys) {
  const std::size_t n = state.log_weights.size();
  keys.assign(n, 0);
  for (std::size_t row = 0; row < partition.valued.size(); ++row) {
    // An odd multiplier loses no earlier variable.
    const unsigned states = model.variable(model.node_of[partition.valued[row]]).state_count();
    const double* codes = &state.values[row * n];
    for (std::size_t at = 0; states > 0 && at < n; ++at) {
      keys[at] = (keys[at] * (states | 1U) + static_cast<int>(codes[at])) % kKeys;
    }
  }
}

void Resampler::move_families(std::span<const double> ends, std::vector<double>& after) const {
  const std::size_t n = weights_.size(), count = ends.empty() ? n : ends.size();
  after.resize(count);
  std::size_t kept = 0;
  for (std::size_t at = 0, last = 0; at < count; ++at) {
    const std::size_t end = std::min<std::size_t>(
        starts_[ends.empty() ? at + 1 : static_cast<std::int64_t>(ends[at])], n);
    after[kept] = static_cast<double>(static_cast<std::int64_t>(end));
    kept += end != std::exchange(last, end);
  }
  after.resize(kept);
}

double effective_families(std::span<const double> ends, std::span<const double> weights) {
  double total = 0, squares = 0;
  auto first = weights.begin();
  for (const double end : ends) {
    const auto last = weights.begin() + static_cast<std::ptrdiff_t>(end);
    const double weight = std::reduce(std::exchange(first, last), last);
    total += weight;
    squares += weight * weight;
  }
  return total * total / squares;
}

double inherited_share(std::span<const double> ends, std::span<const double> weights,
                       std::span<const std::uint8_t> keys, const double* values) {
  std::array<double, kKeys> totals{}, means{};
  for (std::size_t at = 0; at < weights.size(); ++at) {
    if (weights[at] == 0) continue;
    means[keys[at]] +=
        (values[at] - means[keys[at]]) * (weights[at] / (totals[keys[at]] += weights[at]));
  }
  double between = 0, all = 0;
  std::size_t at = 0;
  for (const double end : ends) {
    double weight = 0, sum = 0;
    for (; at < static_cast<std::size_t>(end); ++at) {
      const double deviation = weights[at] > 0 ? values[at] - means[keys[at]] : 0;
      weight += weights[at];
      sum += weights[at] * deviation;
      all += weights[at] * deviation * deviation;
    }
    if (weight > 0) between += sum / weight * sum;
  }
  return all > 0 ? between / all : 0;
}

}  // namespace bayesweave::temporal
