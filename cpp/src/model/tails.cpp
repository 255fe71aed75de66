#include "model/tails.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "distribution/special.hpp"

namespace bayesweave {
namespace {

struct TailDraw {
  double weight, value, variance;
  /// The root of its part in the sum of squares about the median.
  double size = 0;
};

/// Of a hundred draws at even levels of the cumulative weight.
double rough_median(std::span<const TailDraw> draws, double total) {
  std::vector<double> picks;
  double sum = 0;
  for (const TailDraw& draw : draws) {
    for (sum += draw.weight; picks.size() + 0.5 < 100 * sum / total;) picks.push_back(draw.value);
  }
  std::ranges::sort(picks);
  return picks[picks.size() / 2];
}

/// Hill's (1975) estimate, from the largest `count` of sizes in decreasing order.
double hill_shape(std::span<const TailDraw> largest, std::size_t count) {
  double total = 0;
  for (const TailDraw& draw : largest.first(count))
    total += std::log(draw.size / largest[count].size);
  return total / count;
}

// Ever more draws are taken as the tail for as long as their estimates agree (Lepski's method), so
// that neither a heavy tail far out nor a rare second cluster is confused with the bulk.
double shape_of_largest(std::span<const TailDraw> largest) {
  const std::size_t most = largest.size() - 1;
  std::size_t chosen = 0;
  double low = 0, high = kInfinity;
  for (const std::size_t count : {most / 64, most / 16, most / 4, most}) {
    if (count < 12) continue;
    const double shape = hill_shape(largest, count), slack = 3 / std::sqrt(count);
    low = std::max(low, shape / (1 + slack));
    high = std::min(high, shape / (1 - slack));
    if (low > high) break;
    chosen = count;
  }
  std::vector<double> excesses;
  for (std::size_t at = chosen; at-- > 0;) {
    const double excess = largest[at].size / largest[chosen].size - 1;
    if (excess > 1e-12) excesses.push_back(excess);
  }
  if (excesses.size() < 5) return 0;
  // Hill's is the more precise, but too high for a light tail that starts near the median.
  return std::min(hill_shape(largest, chosen), pareto_shape(excesses) + 0.15);
}

}  // namespace

double pareto_shape(std::span<const double> excesses) {
  const double count = excesses.size();
  const auto shape_at = [&](double rate) {
    double total = 0;
    for (const double excess : excesses) total += std::log1p(-rate * excess);
    return total / count;
  };
  constexpr int kGrid = 30;
  std::vector<double> rates, scores;
  for (int point = 1; point <= kGrid; ++point) {
    const double rate = 1 / excesses.back() + (1 - std::sqrt(kGrid / (point - 0.5))) /
                                                  (3 * excesses[excesses.size() / 4]);
    const double shape = shape_at(rate);
    rates.push_back(rate);
    scores.push_back(shape == 0 ? -kInfinity : count * (std::log(-rate / shape) - shape - 1));
  }
  const double best = std::ranges::max(scores);
  double weight = 0;
  double rate = 0;
  for (int point = 0; point < kGrid; ++point) {
    weight += std::exp(scores[point] - best);
    rate += std::exp(scores[point] - best) * rates[point];
  }
  return shape_at(rate / weight);
}

double tail_shape(const Joint& draws, std::size_t scalar, std::size_t spacing) {
  const std::size_t width = draws.means.size() / draws.weights.size();
  std::vector<TailDraw> own;
  own.reserve(draws.weights.size() / spacing + 1);
  double total = 0, square = 0;
  for (std::size_t at = 0; at < draws.weights.size(); at += spacing) {
    const double weight = draws.weights[at];
    const std::size_t place = at * width + scalar;
    own.push_back({weight, draws.means[place],
                   draws.covariances.empty() ? 0 : draws.covariances[place * width + scalar]});
    total += weight;
    square += weight * weight;
  }
  const double median = rough_median(own, total);
  double spread = 0;
  for (TailDraw& draw : own) {
    draw.size = draw.weight * ((draw.value - median) * (draw.value - median) + draw.variance);
    spread += draw.size;
  }
  std::erase_if(own, [](const TailDraw& draw) { return draw.size == 0; });
  const auto wanted = static_cast<std::size_t>(std::clamp(3 * total / std::sqrt(square), 20., 1e3));
  const std::size_t count = std::min(wanted + 1, own.size());
  if (count == 0) return 0;
  std::ranges::nth_element(own, own.begin() + count - 1, std::greater(), &TailDraw::size);
  own.resize(count);
  std::ranges::sort(own, std::greater(), &TailDraw::size);
  // Within six standard deviations, a large part is the weight's doing and not the variable's.
  if (own[0].size / own[0].weight < 36 * spread / total) return 0;
  for (TailDraw& draw : own) draw.size = std::sqrt(draw.size);
  return shape_of_largest(own);
}

void withhold_moments(double shape, std::size_t component, std::span<double> mean,
                      std::span<double> covariance) {
  constexpr double kWithheld = std::numeric_limits<double>::quiet_NaN();
  if (shape > kShapeWithoutMean) mean[component] = kWithheld;
  if (shape <= kShapeWithoutVariance) return;
  for (std::size_t other = 0; other < mean.size(); ++other) {
    covariance[component * mean.size() + other] = kWithheld;
    covariance[other * mean.size() + component] = kWithheld;
  }
}

}  // namespace bayesweave
