#include "sample/summary.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"
#include "kernels/columns.hpp"
#include "sample/counts.hpp"

namespace bayesweave {

void Summary::describe(const Draws& draws, bool is_weighted) {
  const auto& columns = kernels::active<kernels::Columns>();
  Block& block = draws.block;
  const double size = block.size;
  totals_ = {block.size, draws.tries, draws.accepted, draws.point_masses, 0, size, size};
  double* weights = nullptr;
  std::size_t heaviest = 0;
  if (is_weighted) {
    const double* log_weights = block.log_weights();
    totals_.shift = columns.largest(log_weights, block.size);
    totals_.weight = totals_.square = 0;
    if (totals_.shift == kDead) return;
    heaviest = std::find(log_weights, log_weights + block.size, totals_.shift) - log_weights;
    weights = block.scratch(1);
    const auto sums = columns.to_weights(log_weights, totals_.shift, block.size, weights);
    totals_.weight = sums.weight;
    totals_.square = sums.square;
  }
  sums_.assign(layout_->offsets().back(), 0);
  squares_.assign(sums_.size(), 0);
  for (std::size_t at = 0; at < layout_->targets().size(); ++at) {
    const NodeId node = layout_->targets()[at];
    const std::size_t offset = layout_->offsets()[at];
    if (const int states = layout_->network().variable(node).state_count()) {
      columns.count_states(block.codes(node), weights, block.size, states, &sums_[offset],
                           &squares_[offset]);
    } else {
      describe_continuous(block, node, weights, heaviest, offset);
    }
  }
}

// Sums are taken about the heaviest draw, which lies within sqrt(lanes) deviations of the mean.
void Summary::describe_continuous(Block& block, NodeId node, const double* weights,
                                  std::size_t heaviest, std::size_t offset) {
  const auto& columns = kernels::active<kernels::Columns>();
  const int width = layout_->network().variable(node).width();
  double* const mean = &sums_[offset];
  double* const products = mean + width;
  for (int part = 0; part < width; ++part) {
    const double* x = block.values(node, part);
    const auto sums = columns.moments(x, x[heaviest], weights, block.size);
    mean[part] = x[heaviest] + sums.first / totals_.weight;
    products[part * (width + 1)] = sums.second - sums.first * sums.first / totals_.weight;
    squares_[offset + part] = x[heaviest] + sums.squared_first / totals_.square;
    squares_[offset + width + part] =
        sums.squared_second - sums.squared_first * sums.squared_first / totals_.square;
    for (int other = 0; other < part; ++other) {
      products[part * width + other] = products[other * width + part] = columns.cross_moment(
          x, mean[part], block.values(node, other), mean[other], weights, block.size);
    }
  }
}

// Chan's pairwise update, after bringing both sides to one scale.
void Summary::merge(const Summary& other) {
  const Totals mine = totals_;
  const Totals& theirs = other.totals_;
  const bool replace = mine.weight == 0 || theirs.point_masses > mine.point_masses;
  if (theirs.weight > 0 && replace) *this = other;
  totals_.draws = mine.draws + theirs.draws;
  totals_.tries = mine.tries + theirs.tries;
  totals_.accepted = mine.accepted + theirs.accepted;
  if (theirs.weight == 0 || replace || theirs.point_masses < mine.point_masses) return;

  totals_.shift = std::max(mine.shift, theirs.shift);
  const double a = std::exp(mine.shift - totals_.shift);
  const double b = std::exp(theirs.shift - totals_.shift);
  totals_.weight = a * mine.weight + b * theirs.weight;
  totals_.square = a * a * mine.square + b * b * theirs.square;
  const double share = b * theirs.weight / totals_.weight;
  const double squared_share = b * b * theirs.square / totals_.square;
  for (std::size_t target = 0; target < layout_->targets().size(); ++target) {
    const Variable& variable = layout_->network().variable(layout_->targets()[target]);
    const std::size_t offset = layout_->offsets()[target];
    double* const sums = &sums_[offset];
    double* const squares = &squares_[offset];
    const double* their_sums = &other.sums_[offset];
    const double* their_squares = &other.squares_[offset];
    for (int state = 0; state < variable.state_count(); ++state) {
      sums[state] = a * sums[state] + b * their_sums[state];
      squares[state] = a * a * squares[state] + b * b * their_squares[state];
    }
    const int width = variable.is_discrete() ? 0 : variable.width();
    for (int row = 0, at = width; row < width; ++row) {
      for (int column = 0; column < width; ++column, ++at) {
        const double gaps = (their_sums[row] - sums[row]) * (their_sums[column] - sums[column]);
        sums[at] = a * sums[at] + b * their_sums[at] + a * mine.weight * share * gaps;
      }
    }
    for (int part = 0; part < width; ++part) {
      const double gap = their_squares[part] - squares[part];
      squares[width + part] = a * a * squares[width + part] + b * b * their_squares[width + part] +
                              a * a * mine.square * squared_share * gap * gap;
      squares[part] = std::lerp(squares[part], their_squares[part], squared_share);
      sums[part] = std::lerp(sums[part], their_sums[part], share);
    }
  }
}

void Summary::get(Parcel& parcel) {
  parcel.get(totals_, sums_, squares_);
  if (totals_.weight > 0 && sums_.size() != layout_->offsets().back())
    throw Error("a worker summarised other variables than the caller asked for");
}

double Summary::ess() const {
  return totals_.weight > 0 ? totals_.weight * totals_.weight / totals_.square : 0;
}

double Summary::log_mean_weight() const {
  return totals_.shift +
         std::log(totals_.weight / totals_.draws * totals_.accepted / totals_.tries);
}

double Summary::log_mean_weight_error() const {
  const double variance =
      (1 / ess() - 1.0 / totals_.draws) + (1.0 / totals_.accepted - 1.0 / totals_.tries);
  return std::hypot(std::sqrt(std::max(0.0, variance)), unseen_error(ess()));
}

// The variance of a self-normalised estimate is sum(w^2 (f - mean)^2) / sum(w)^2.
void Summary::estimate(const Findings& findings, std::vector<double>& values,
                       std::vector<double>& errors) const {
  values = sums_;
  errors.assign(values.size(), 0);
  const double weight = totals_.weight;
  for (std::size_t target = 0; target < layout_->targets().size(); ++target) {
    const NodeId node = layout_->targets()[target];
    const Variable& variable = layout_->network().variable(node);
    const std::size_t begin = layout_->offsets()[target];
    const std::size_t end = layout_->offsets()[target + 1];
    if (!variable.is_discrete()) {
      const std::size_t width = variable.width();
      for (std::size_t at = begin + width; at < end; ++at) values[at] /= weight;
      for (std::size_t at = begin; at < begin + width; ++at) {
        const double gap = squares_[at] - values[at];
        errors[at] = std::sqrt(squares_[at + width] + totals_.square * gap * gap) / weight;
        if (std::isfinite(errors[at]) &&
            std::isfinite(values[begin + width + (at - begin) * (width + 1)]))
          continue;
        throw ModelError(concat("node '", variable.name,
                                "': the variance of its draws is too large for a double"));
      }
      continue;
    }
    const Finding* finding = find_finding(findings, node);
    const auto allowed = finding != nullptr ? state_weights(variable, *finding).first
                                            : std::vector<double>(end - begin, 1);
    const bool is_certain = std::ranges::count(allowed, 0) + 1 == std::ssize(allowed);
    const double total = std::accumulate(&sums_[begin], &sums_[begin] + (end - begin), 0.0);
    for (std::size_t at = begin; at < end; ++at) {
      const double p = values[at] /= total;
      if (is_certain || allowed[at - begin] == 0) continue;
      const double spread =
          squares_[at] * (1 - p) * (1 - p) + std::max(0.0, totals_.square - squares_[at]) * p * p;
      errors[at] = std::hypot(std::sqrt(spread) / weight, unseen_error(ess()));
    }
  }
}

}  // namespace bayesweave
