#include "sample/gibbs_monitor.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"
#include "kernels/columns.hpp"
#include "sample/counts.hpp"

namespace bayesweave {
namespace {

constexpr std::size_t kNoTarget = SIZE_MAX;
constexpr std::uint64_t kFewestBatches = 32;
/// A scalar that varies less than this, for its size, is a constant with rounding errors.
constexpr double kRounding = 1e-14;
/// A state that was never drawn can move a mean by far more than its conditional means vary, so
/// every mean keeps this share of the error of plain draws.
constexpr double kUnseenShare = 0.1;

/// The unbiased variance of `count` numbers, from their mean and the sum of their squares.
double variance_of(double mean, double squares, double count) {
  return std::max(0.0, squares - count * mean * mean) / (count - 1);
}

}  // namespace

Batching::Batching(std::uint64_t n, std::uint64_t chain_count)
    : chains(chain_count),
      in_half(divide_up(kFewestBatches, 2 * chains)),
      length(std::max<std::uint64_t>(2, divide_up(n, 2 * chains * in_half))) {}

Monitor::Monitor(const Layout& layout, ChainGroup& first, std::size_t groups, Batching batching)
    : layout_(layout), model_(first.model), batching_(batching), groups_(groups) {
  for (NodeId node = 0; node < model_.network.size(); ++node) {
    const bool is_target = model_.is_target[node] != 0;
    if (!model_.is_moved(node) && !(is_target && model_.roles[node] == Role::Barren)) continue;
    const Variable& variable = model_.network.variable(node);
    const std::size_t count = std::max(variable.state_count(), variable.width());
    watched_.push_back({node, variable.is_discrete(), centres_.size(), count,
                        is_target ? layout.offsets()[layout.position(node)] : kNoTarget});
    for (std::size_t part = 0; part < count; ++part) {
      centres_.push_back(variable.is_discrete() ? 0 : first.block.values(node, part)[0]);
    }
  }
  const auto is_continuous = [](const Watched& watched) { return !watched.is_discrete; };
  const std::size_t size = centres_.size() * kChains;
  for (Sums& sums : groups_) {
    sums.draws.resize(size);
    sums.expected.resize(size);
    sums.squares.resize(std::ranges::any_of(watched_, is_continuous) ? size : 0);
    sums.halves.resize(batching.in_half > 1 ? size : 0);
    sums.tallies.resize(centres_.size());
    sums.products.resize(layout.offsets().back());
  }
}

void Monitor::record(std::size_t index, ChainGroup& group, std::uint64_t sweep) {
  const auto& chains = kernels::active<kernels::Chains>();
  Sums& sums = groups_[index];
  for (const Watched& watched : watched_) {
    const std::size_t first = watched.first * kChains;
    const double* expected =
        watched.offset == kNoTarget ? nullptr : group.columns.expected[watched.node];
    if (watched.is_discrete) {
      chains.count(group.block.codes(watched.node), watched.count, &sums.draws[first]);
      if (expected) chains.accumulate(expected, 0, watched.count, &sums.expected[first], nullptr);
      continue;
    }
    for (std::size_t part = 0, at = first; part < watched.count; ++part, at += kChains) {
      const double centre = centres_[watched.first + part];
      chains.accumulate(group.block.values(watched.node, part), centre, 1, &sums.draws[at],
                        &sums.squares[at]);
      if (expected)
        chains.accumulate(expected + part * kChains, centre, 1, &sums.expected[at], nullptr);
    }
    if (watched.offset != kNoTarget && watched.count > 1) add_products(watched, group, sums);
  }
  if ((sweep + 1) % batching_.length != 0) return;
  close_batch(group, (sweep + 1) % (batching_.length * batching_.in_half) == 0, sums);
}

void Monitor::add_products(const Watched& watched, ChainGroup& group, Sums& sums) const {
  const double* centres = &centres_[watched.first];
  double* const products = &sums.products[watched.offset + watched.count];
  for (std::size_t part = 1; part < watched.count; ++part) {
    for (std::size_t other = 0; other < part; ++other) {
      products[part * watched.count + other] += kernels::active<kernels::Columns>().cross_moment(
          group.block.values(watched.node, part), centres[part],
          group.block.values(watched.node, other), centres[other], nullptr, group.chains);
    }
  }
}

void Monitor::close_batch(const ChainGroup& group, bool closes_half, Sums& sums) const {
  const double share = 1.0 / batching_.length;
  for (const Watched& watched : watched_) {
    const bool has_expected = group.columns.expected[watched.node] != nullptr;
    for (std::size_t stat = watched.first; stat < watched.first + watched.count; ++stat) {
      Tally& tally = sums.tallies[stat];
      for (std::size_t at = stat * kChains; at < stat * kChains + group.chains; ++at) {
        const double sum = std::exchange(sums.draws[at], 0);
        const double mean = sum / batching_.length;
        const double expected = has_expected ? std::exchange(sums.expected[at], 0) * share : mean;
        tally.means += mean;
        tally.batch_squares += mean * mean;
        tally.draw_squares += watched.is_discrete ? sum : std::exchange(sums.squares[at], 0);
        tally.expected += expected;
        tally.expected_squares += expected * expected;
        double half = mean;
        if (!sums.halves.empty()) {
          half = (sums.halves[at] += mean) / batching_.in_half;
          if (closes_half) sums.halves[at] = 0;
        }
        if (closes_half) tally.half_squares += half * half;
      }
    }
  }
}

ChainEstimate Monitor::estimate() const {
  const double halves = 2.0 * batching_.chains;
  const double batches = halves * batching_.in_half;
  const double draws = batches * batching_.length;
  const double half_length = draws / halves;
  ChainEstimate estimate;
  estimate.values.resize(layout_.offsets().back());
  estimate.errors.resize(layout_.offsets().back());
  double least_ess = draws;
  double largest_rhat = 0;
  std::vector<double> means(centres_.size());

  for (const Watched& watched : watched_) {
    for (std::size_t part = 0; part < watched.count; ++part) {
      const std::size_t stat = watched.first + part;
      const auto total = [&](double Tally::* member) {
        double sum = 0;
        for (const Sums& sums : groups_) sum += sums.tallies[stat].*member;
        return sum;
      };
      const double mean = means[stat] = total(&Tally::means) / batches;
      const double between = variance_of(mean, total(&Tally::half_squares), halves);
      const double within =
          std::max(0.0, total(&Tally::draw_squares) - half_length * total(&Tally::half_squares)) /
          (draws - halves);
      const double pooled = within * (1 - 1 / half_length) + between;
      if (!std::isfinite(pooled) || !std::isfinite(total(&Tally::draw_squares))) {
        throw ModelError(concat("node '", model_.network.variable(watched.node).name,
                                "': the variance of its draws is too large for a double"));
      }
      const bool varies = std::sqrt(pooled) > kRounding * std::abs(centres_[stat] + mean);
      double ess = draws;
      if (varies) {
        ess = std::min(ess,
                       pooled * batches / variance_of(mean, total(&Tally::batch_squares), batches));
        least_ess = std::min(least_ess, ess);
        if (const double rhat = std::sqrt(pooled / within); rhat > largest_rhat) {
          largest_rhat = rhat;
          estimate.slowest = watched.node;
        }
      }
      if (watched.offset == kNoTarget) continue;

      const double expected = total(&Tally::expected) / batches;
      const double error =
          std::sqrt(variance_of(expected, total(&Tally::expected_squares), batches) / batches);
      const double unit = watched.is_discrete ? 1 : std::sqrt(pooled);
      const std::size_t at = watched.offset + part;
      estimate.values[at] =
          watched.is_discrete ? std::min(expected, 1.0) : centres_[stat] + expected;
      const double unseen = watched.is_discrete ? unseen_error(ess) : kUnseenShare / std::sqrt(ess);
      estimate.errors[at] = std::hypot(error, unit * unseen);
      if (varies || watched.is_discrete) {
        estimate.worst_error = std::max(estimate.worst_error, estimate.errors[at] / unit);
      }
      if (watched.is_discrete) continue;
      double* const covariance = &estimate.values[watched.offset + watched.count];
      covariance[part * (watched.count + 1)] =
          variance_of(mean, total(&Tally::draw_squares), draws);
      for (std::size_t other = 0; other < part; ++other) {
        const std::size_t place = part * watched.count + other;
        double product = -draws * mean * means[watched.first + other];
        for (const Sums& sums : groups_)
          product += sums.products[watched.offset + watched.count + place];
        covariance[place] = covariance[other * watched.count + part] = product / (draws - 1);
      }
    }
  }
  put_observed(estimate);
  estimate.diagnostics = {"GibbsSampler",
                          false,
                          static_cast<std::uint64_t>(draws),
                          least_ess,
                          largest_rhat > 0 ? largest_rhat : 1,
                          {}};
  return estimate;
}

void Monitor::put_observed(ChainEstimate& estimate) const {
  for (const Finding& finding : model_.findings) {
    if (model_.is_target[finding.node] == 0) continue;
    const std::size_t offset = layout_.offsets()[layout_.position(finding.node)];
    if (finding.kind == Finding::Kind::State) estimate.values[offset + finding.state] = 1;
    for (std::size_t at = 0; at < finding.numbers.size(); ++at) {
      const double number = finding.numbers[at];
      const bool is_seen = finding.kind == Finding::Kind::Values && !std::isnan(number);
      if (is_seen || (finding.kind == Finding::Kind::Weights && number == 0)) {
        estimate.values[offset + at] = number;
        estimate.errors[offset + at] = 0;
      }
    }
  }
}

}  // namespace bayesweave
