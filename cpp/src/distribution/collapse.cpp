// Moment matching of Gaussian mixtures.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/parallel.hpp"
#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"
#include "bayesweave/distribution/mixture.hpp"
#include "distribution/matrix.hpp"
#include "distribution/parameters.hpp"
#include "distribution/special.hpp"

namespace bayesweave {
namespace {

/// Greedy merging, in which each component remembers its cheapest partner.
class Merger {
 public:
  explicit Merger(Gaussians gaussians)
      : parts_(std::move(gaussians)),
        width_(parts_.width),
        work_(width_ * width_),
        slots_(parts_.size()) {
    if (parts_.size() > kMaxCollapsed) {
      throw TooLarge(concat("the mixture has ", parts_.size(), " components, but at most ",
                            kMaxCollapsed, " are merged pair by pair; any number collapse to one"));
    }
    const auto overall = parts_.moments().covariance;
    for (std::size_t i = 0; i < width_; ++i) {
      const double variance = overall[i * (width_ + 1)];
      floors_.push_back(variance > 0 ? 1e-12 * variance : 1);
    }
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      if (parts_.weights[i] == 0) continue;
      alive_.push_back(i);
      slots_[i].log_volume = log_volume(i, i);
    }
  }

  Gaussians reduce_to(std::size_t count) {
    if (alive_.size() > count) {
      for (const std::size_t i : alive_) offer(i, i);
    }
    while (alive_.size() > count) {
      const std::size_t best =
          *std::ranges::min_element(alive_, {}, [&](std::size_t i) { return slots_[i].cost; });
      if (slots_[best].stale) {
        offer(best, parts_.size());
      } else {
        merge(std::min(best, slots_[best].partner), std::max(best, slots_[best].partner));
      }
    }
    Gaussians result{width_, {}, {}, {}};
    for (const std::size_t i : alive_) {
      result.weights.push_back(parts_.weights[i]);
      std::ranges::copy(mean(i), std::back_inserter(result.means));
      std::ranges::copy(covariance(i), std::back_inserter(result.covariances));
    }
    return result;
  }

  /// After `reduce_to`: where in its result each component went.
  std::vector<std::size_t> groups() const {
    std::vector<std::size_t> result(slots_.size());
    for (std::size_t i = 0, next = 0; i < result.size(); ++i) {
      result[i] = std::ranges::binary_search(alive_, i) ? next++ : result[slots_[i].partner];
    }
    return result;
  }

 private:
  struct Slot {
    double log_volume = 0;
    /// Once the partner has changed, the cost is only a lower bound.
    double cost = kInfinity;
    std::size_t partner = 0;
    bool stale = true;
  };

  std::span<double> mean(std::size_t i) { return {&parts_.means[i * width_], width_}; }
  std::span<double> covariance(std::size_t i) {
    return {&parts_.covariances[i * work_.size()], work_.size()};
  }

  /// Leaves the pair's covariance in `work_`.
  void match(std::size_t i, std::size_t j) {
    const double total = parts_.weights[i] + parts_.weights[j];
    const double p = parts_.weights[i] / total, q = parts_.weights[j] / total;
    const auto a = mean(i), b = mean(j), first = covariance(i), second = covariance(j);
    for (std::size_t row = 0, k = 0; row < width_; ++row) {
      for (std::size_t column = 0; column < width_; ++column, ++k) {
        work_[k] =
            p * first[k] + q * second[k] + p * q * ((a[row] - b[row]) * (a[column] - b[column]));
      }
    }
  }

  /// The log determinant of the pair's covariance, with a floor that keeps point masses finite.
  double log_volume(std::size_t i, std::size_t j) {
    match(i, j);
    double total = 0, product = 1;
    for (std::size_t k = 0; k < width_; ++k) {
      const double pivot = std::max(work_[k * (width_ + 1)], 0.0) + floors_[k];
      if (const double next = product * pivot; next > 1e-300 && next < 1e300) {
        product = next;
      } else {
        total += std::log(pivot);
      }
      for (std::size_t row = k + 1; row < width_; ++row) {
        const double factor = work_[k * width_ + row] / pivot;
        for (std::size_t column = row; column < width_; ++column) {
          work_[row * width_ + column] -= factor * work_[k * width_ + column];
        }
      }
    }
    return total + std::log(product);
  }

  /// Prices component i against those before `end`, for both sides of each pair.
  void offer(std::size_t i, std::size_t end) {
    check_interrupt();
    slots_[i].cost = kInfinity;
    for (const std::size_t j : alive_) {
      if (j >= end) break;
      if (j == i) continue;
      const double merged = log_volume(i, j);
      const double cost = parts_.weights[i] * (merged - slots_[i].log_volume) +
                          parts_.weights[j] * (merged - slots_[j].log_volume);
      if (!(cost >= slots_[i].cost)) slots_[i] = {slots_[i].log_volume, cost, j, false};
      if (cost < slots_[j].cost) slots_[j] = {slots_[j].log_volume, cost, i, false};
    }
  }

  void merge(std::size_t i, std::size_t j) {
    match(i, j);
    std::ranges::copy(work_, covariance(i).begin());
    parts_.weights[i] += parts_.weights[j];
    for (std::size_t k = 0; k < width_; ++k) {
      mean(i)[k] += parts_.weights[j] / parts_.weights[i] * (mean(j)[k] - mean(i)[k]);
    }
    std::erase(alive_, j);
    slots_[j].partner = i;
    for (const std::size_t k : alive_) {
      if (slots_[k].partner == i || slots_[k].partner == j) slots_[k].stale = true;
    }
    slots_[i].log_volume = log_volume(i, i);
    offer(i, parts_.size());
  }

  Gaussians parts_;
  std::size_t width_;
  std::vector<double> work_;
  std::vector<double> floors_;
  std::vector<Slot> slots_;
  std::vector<std::size_t> alive_;
};

}  // namespace

Moments Gaussians::moments() const {
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  // Sums are taken about the heaviest component, so that a large common offset costs no digits.
  const double* origin = &means[(std::ranges::max_element(weights) - weights.begin()) * width];
  std::vector<double> offset(width), gap(width), covariance(width * width);
  for (std::size_t i = 0; i < size(); ++i) {
    for (std::size_t k = 0; k < width; ++k) {
      offset[k] += weights[i] * (means[i * width + k] - origin[k]);
    }
  }
  for (double& value : offset) value /= total;
  for (std::size_t i = 0; i < size(); ++i) {
    for (std::size_t k = 0; k < width; ++k) gap[k] = means[i * width + k] - origin[k] - offset[k];
    for (std::size_t row = 0, k = 0; row < width; ++row) {
      for (std::size_t column = 0; column < width; ++column, ++k) {
        const double own = covariances.empty() ? 0 : covariances[i * width * width + k];
        covariance[k] += weights[i] * (own + gap[row] * gap[column]);
      }
    }
  }
  for (double& value : covariance) value /= total;
  for (std::size_t k = 0; k < width; ++k) offset[k] += origin[k];
  return {std::move(offset), std::move(covariance)};
}

Gaussians collapse(const Gaussians& gaussians, std::size_t count) {
  if (count == 0) throw ModelError("a mixture cannot be collapsed to fewer than one component");
  if (gaussians.size() <= count) return gaussians;
  Moments moments = gaussians.moments();
  check_finite("the mixture's covariance", moments.covariance);
  if (count == 1) {
    const double total = std::accumulate(gaussians.weights.begin(), gaussians.weights.end(), 0.0);
    return {gaussians.width, {total}, std::move(moments.mean), std::move(moments.covariance)};
  }
  return Merger(gaussians).reduce_to(count);
}

std::vector<std::size_t> merge_groups(const Gaussians& gaussians, std::size_t count) {
  if (count <= 1) return std::vector<std::size_t>(gaussians.size());
  // By its true weight, a rare component would be merged away before evidence could raise it.
  constexpr double kTempering = 0.1;
  Gaussians tempered = gaussians;
  const double top = std::ranges::max(gaussians.weights);
  for (double& weight : tempered.weights)
    weight = weight / top + kTempering * std::pow(weight / top, kTempering);
  Merger merger(std::move(tempered));
  merger.reduce_to(count);
  return merger.groups();
}

}  // namespace bayesweave
