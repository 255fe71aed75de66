#include "sample/weight_tail.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "model/tails.hpp"

namespace bayesweave {
namespace {

constexpr std::size_t kMostKept = 1000;

}  // namespace

void WeightTail::add(std::span<const double> log_weights, int point_masses) {
  for (const double log_weight : log_weights) {
    if (log_weight > kDead && Weight{point_masses, log_weight} > threshold_)
      weights_.push_back({point_masses, log_weight});
  }
  if (weights_.size() > 2 * kMostKept) keep_heaviest(kMostKept);
}

void WeightTail::merge(const WeightTail& other) {
  weights_.insert(weights_.end(), other.weights_.begin(), other.weights_.end());
  keep_heaviest(kMostKept);
}

void WeightTail::keep_heaviest(std::size_t count) {
  if (weights_.size() <= count) return;
  std::ranges::nth_element(weights_, weights_.begin() + count - 1, std::greater());
  weights_.resize(count);
  threshold_ = weights_.back();
}

double WeightTail::shape(double ess) {
  keep_heaviest(std::clamp<double>(3 * std::sqrt(ess), 20, kMostKept));
  std::ranges::sort(weights_);
  const auto relative = [&](const Weight& weight) {
    return weight.point_masses < weights_.back().point_masses
               ? 0
               : std::exp(weight.log - weights_.back().log);
  };
  std::vector<double> excesses;
  for (const Weight& weight : weights_) {
    if (const double excess = relative(weight) - relative(weights_.front()); excess > 1e-12)
      excesses.push_back(excess);
  }
  // Equal weights have no tail: this is the shape of a uniform distribution.
  return excesses.size() < 5 ? -1 : pareto_shape(excesses);
}

}  // namespace bayesweave
