#include "temporal/futures.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "bayesweave/distribution/mixture.hpp"

namespace bayesweave::temporal {

void Futures::retreat(const FilterState& before, Seen seen, double* summary) {
  if (!pair_up(before, seen)) {
    // Only collapsing can have made the futures contradict the past.
    keys_.clear();
    is_exact_ = false;
    pair_up(before, seen);
  }
  candidates_.describe(seen, summary);
  if (before.time > 0) gather(before);
}

// A future's probability is shared among its candidates, by how well each one agrees with it.
bool Futures::pair_up(const FilterState& before, Seen seen) {
  candidates_.list(before, seen, keys_);
  const std::size_t count = candidates_.size();
  const auto& futures = candidates_.futures;
  if (keys_.empty()) probabilities_.assign(1, 1);
  earlier_.resize(count * candidates_.partition.belief_size());
  Block& block = candidates_.lanes.block();
  const auto kept = before.time > 0 && count > 1 ? GaussianPart::Request::Kept::Before
                                                 : GaussianPart::Request::Kept::Neither;
  candidates_.lanes.gaussians().retreat(
      block, seen, candidates_.beliefs_of(before),
      {keys_.empty() ? nullptr : messages_.data(), futures.data()}, earlier_.data(),
      {.kept = kept, .time = before.time});
  candidates_.find_ranks(before);

  const double* const logs = block.log_weights();
  const auto score = [&](std::size_t lane) {
    return std::pair(candidates_.ranks[lane], logs[lane]);
  };
  std::vector<std::pair<double, double>> best(probabilities_.size(), {kDead, kDead});
  for (std::size_t lane = 0; lane < count; ++lane) {
    if (logs[lane] > kDead) best[futures[lane]] = std::max(best[futures[lane]], score(lane));
  }
  std::vector<double> totals(best.size());
  auto& shares = candidates_.probabilities;
  shares.resize(count);
  for (std::size_t lane = 0; lane < count; ++lane) {
    const auto [rank, top] = best[futures[lane]];
    shares[lane] = candidates_.ranks[lane] == rank ? std::exp(logs[lane] - top) : 0;
    totals[futures[lane]] += shares[lane];
  }
  double total = 0;
  for (std::size_t at = 0; at < totals.size(); ++at)
    total += totals[at] > 0 ? probabilities_[at] : 0;
  for (std::size_t lane = 0; lane < count; ++lane) {
    if (shares[lane] > 0)
      shares[lane] *= probabilities_[futures[lane]] / total / totals[futures[lane]];
  }
  return total > 0;
}

// Lanes with the same states a step before, and the same message, make one future.
void Futures::gather(const FilterState& before) {
  const std::size_t size = candidates_.partition.belief_size();
  const auto& shares = candidates_.probabilities;
  std::vector<std::uint64_t> keys(before.log_weights.size());
  for (std::size_t at = 0; at < keys.size(); ++at) keys[at] = candidates_.key_of(before, at);
  const auto key = [&](std::uint32_t lane) { return keys[candidates_.parents[lane]]; };
  const auto is_before = [&](std::uint32_t one, std::uint32_t other) {
    if (key(one) != key(other)) return key(one) < key(other);
    return size > 0 &&
           std::memcmp(&earlier_[one * size], &earlier_[other * size], size * sizeof(double)) < 0;
  };
  order_.clear();
  for (std::uint32_t lane = 0; lane < candidates_.size(); ++lane) {
    if (shares[lane] > 1e-250) order_.push_back(lane);
  }
  std::ranges::sort(order_, is_before);

  keys_.clear();
  probabilities_.clear();
  messages_.clear();
  std::vector<Run> runs;
  for (std::size_t at = 0; at < order_.size(); ++at) {
    if (runs.empty() || is_before(order_[at - 1], order_[at])) runs.push_back({at, at, 0});
    ++runs.back().end;
    runs.back().probability += shares[order_[at]];
    if (at + 1 < order_.size() && key(order_[at + 1]) == key(order_[at])) continue;
    if (runs.size() > components_) thin(runs);
    for (const Run& run : runs) {
      const auto message = earlier_.begin() + order_[run.begin] * size;
      keys_.push_back(key(order_[at]));
      probabilities_.push_back(run.probability);
      messages_.insert(messages_.end(), message, message + size);
    }
    runs.clear();
  }
}

// Messages have no moments to match. Those that leave the kept scalars much the same are grouped,
// and the most probable of a group stands for it.
void Futures::thin(std::vector<Run>& runs) {
  const std::size_t width = candidates_.partition.kept.size();
  Gaussians smoothed{width, {}, {}, {}};
  bool all_known = true;
  for (const Run& run : runs) {
    Gaussians members{width, {}, {}, {}};
    for (std::size_t at = run.begin; at < run.end; ++at) {
      members.weights.push_back(candidates_.probabilities[order_[at]]);
      candidates_.lanes.gaussians().append_kept(order_[at], members.means, members.covariances);
    }
    const auto [mean, covariance] = members.moments();
    smoothed.weights.push_back(run.probability);
    smoothed.means.insert(smoothed.means.end(), mean.begin(), mean.end());
    smoothed.covariances.insert(smoothed.covariances.end(), covariance.begin(), covariance.end());
    all_known = all_known && std::ranges::max(covariance) == 0 &&
                std::equal(mean.begin(), mean.end(), smoothed.means.begin());
  }
  is_exact_ = is_exact_ && all_known;
  const std::vector<std::size_t> places = merge_groups(smoothed, components_);
  std::vector<Run> leaders(std::ranges::max(places) + 1, Run{0, 0, 0});
  std::vector<double> totals(leaders.size());
  for (std::size_t at = 0; at < runs.size(); ++at) {
    totals[places[at]] += runs[at].probability;
    if (runs[at].probability > leaders[places[at]].probability) leaders[places[at]] = runs[at];
  }
  for (std::size_t at = 0; at < leaders.size(); ++at) leaders[at].probability = totals[at];
  runs = std::move(leaders);
}

}  // namespace bayesweave::temporal
