#pragma once

#include <compare>
#include <span>
#include <vector>

#include "sample/delegation.hpp"

namespace bayesweave {

/// The heaviest weights of a run, for judging whether their variance can be trusted.
class WeightTail {
 public:
  void add(std::span<const double> log_weights, int point_masses);
  void merge(const WeightTail& other);
  void put(Parcel& parcel) const { parcel.put(weights_); }
  void get(Parcel& parcel) { parcel.get(weights_); }

  /// The shape k of a generalised Pareto distribution fitted to the tail. The weights have a
  /// variance if it is below 0.5, and no practical number of draws is enough above 0.7.
  double shape(double ess);

 private:
  struct Weight {
    auto operator<=>(const Weight&) const = default;

    int point_masses;
    double log;
  };
  void keep_heaviest(std::size_t count);

  std::vector<Weight> weights_;
  Weight threshold_{0, kDead};
};

}  // namespace bayesweave
