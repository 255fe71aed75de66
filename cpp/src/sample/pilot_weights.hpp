#pragma once

#include <algorithm>
#include <cmath>

#include "kernels/columns.hpp"
#include "sample/forward_plan.hpp"

namespace bayesweave {

/// The live weights of a pilot, relative to the largest.
class PilotWeights {
 public:
  explicit PilotWeights(const ForwardPlan& plan) {
    plan.draw(1, [&](const Draws& draws, std::size_t /*slot*/) {
      if (draws.point_masses > point_masses) logs_.clear();
      point_masses = std::max(point_masses, draws.point_masses);
      if (draws.point_masses < point_masses) return;
      std::copy_if(draws.block.log_weights(), draws.block.log_weights() + draws.block.size,
                   std::back_inserter(logs_), [](double log_weight) { return log_weight > kDead; });
    });
    shift = kernels::active<kernels::Columns>().largest(logs_.data(), logs_.size());
  }

  double live() const { return logs_.size(); }

  /// Of the weights to this power.
  kernels::WeightSums sums(double power) const {
    std::vector<double> weights(logs_.size());
    return tempered(logs_, power, weights.data());
  }
  double ess(double power) const {
    const auto [weight, square] = sums(power);
    return weight > 0 ? weight * weight / square : 0;
  }

  kernels::WeightSums tempered(std::span<const double> log_weights, double power,
                               double* weights) const {
    std::vector<double> scaled;
    for (const double log_weight : log_weights) scaled.push_back(power * (log_weight - shift));
    return kernels::active<kernels::Columns>().to_weights(scaled.data(), 0, scaled.size(), weights);
  }

  /// The highest power, up to one, that leaves a quarter of the live draws effective.
  double power() const {
    if (ess(1) >= live() / 4) return 1;
    double low = -600;
    double high = 0;
    while (high - low > 0.1)
      (ess(std::exp((low + high) / 2)) >= live() / 4 ? low : high) = (low + high) / 2;
    return std::exp(low);
  }

  int point_masses = 0;
  double shift = 0;

 private:
  std::vector<double> logs_;
};

}  // namespace bayesweave
