#include "approximate/schedule.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace bayesweave {
namespace {

constexpr double kInfinite = std::numeric_limits<double>::infinity();
/// A residual below this share of the last sweep's largest can wait.
constexpr double kUrgentShare = 0.01;
/// Merging is discontinuous, so messages could cycle for ever if its choices were never fixed.
constexpr std::int64_t kSweepsToRegroup = 6;

/// Raises the damping when a window of sweeps has done little better than the one before.
class AutomaticDamping {
 public:
  double after_sweep(double residual, double damping) {
    current_ += residual;
    if (++sweeps_ < window_) return damping;
    sweeps_ = 0;
    const double before = std::exchange(previous_, std::exchange(current_, 0));
    if (previous_ < kProgress * before || damping == kMostDamping) return damping;
    // Damped messages move more slowly, and need time to leave their old orbit.
    window_ *= 4;
    previous_ = kInfinite;
    return *std::ranges::upper_bound(kLevels, damping);
  }

 private:
  static constexpr double kProgress = 0.8;
  /// A little is often enough, and more keeps a sweep from carrying news across the network.
  static constexpr double kLevels[] = {0.15, 0.5, 0.75, kMostDamping};

  int window_ = 8;
  int sweeps_ = 0;
  double current_ = 0;
  double previous_ = kInfinite;
};

}  // namespace

Peeling::Peeling(const Lists& links, std::int32_t link_count, std::span<const FactorId> factors) {
  // With the sum of a link's factors, the last one is known without a list.
  struct Link {
    std::int32_t degree = 0;
    std::int64_t members = 0;
  };
  std::vector<Link> state(link_count);
  for (const FactorId factor : factors) {
    for (const auto link : links[factor]) {
      ++state[link].degree;
      state[link].members += factor;
    }
  }
  std::vector<std::int32_t> shared(links.size());
  trees.reserve(factors.size());
  for (const FactorId factor : factors) {
    for (const auto link : links[factor]) shared[factor] += state[link].degree > 1;
    if (shared[factor] <= 1) trees.push_back(factor);
  }
  for (std::size_t at = 0; at < trees.size(); ++at) {
    for (const auto link : links[trees[at]]) {
      const auto other = static_cast<FactorId>(state[link].members -= trees[at]);
      if (--state[link].degree == 1 && --shared[other] == 1) trees.push_back(other);
    }
  }
  for (const FactorId factor : factors) {
    if (shared[factor] > 1) loops.push_back(factor);
  }
}

Convergence settle(const Lists& links, std::int32_t link_count, std::span<const FactorId> loops,
                   const PropagationOptions& options, Factors& factors) {
  Convergence report{.damping = options.damping.value_or(0)};
  if (loops.empty()) return {};
  // A factor's residual is how far its links have travelled since it last saw them.
  std::vector<double> travelled(link_count);
  std::vector<double> seen(loops.size(), -kInfinite);
  const auto distance = [&](std::size_t at) {
    double total = 0;
    for (const auto link : links[loops[at]]) total += travelled[link];
    return total;
  };
  AutomaticDamping automatic;
  for (double threshold = 0; report.iterations < options.max_iterations; ++report.iterations) {
    const Visit visit{report.iterations == 0 ? 0 : report.damping,
                      report.iterations < kSweepsToRegroup, travelled.data()};
    double largest = 0;
    for (std::size_t step = 0; step < loops.size(); ++step) {
      const std::size_t at = report.iterations % 2 == 0 ? step : loops.size() - 1 - step;
      const double residual = distance(at) - seen[at];
      largest = std::max(largest, residual);
      if (residual <= threshold) continue;
      const double unsent = factors.update(loops[at], visit);
      seen[at] = distance(at) - unsent;
      ++report.updates;
    }
    factors.end_sweep();
    if (largest <= options.tolerance) break;
    threshold = std::max(options.tolerance, largest == kInfinite ? 0 : kUrgentShare * largest);
    if (!options.damping && largest < kInfinite) {
      report.damping = automatic.after_sweep(largest, report.damping);
    }
  }
  for (std::size_t at = 0; at < loops.size(); ++at) {
    report.residual = std::max(report.residual, distance(at) - seen[at]);
  }
  return report;
}

}  // namespace bayesweave
