#include "sample/noise_proposal.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "bayesweave/distribution/spread.hpp"
#include "kernels/columns.hpp"
#include "kernels/elementwise.hpp"
#include "sample/defence.hpp"

namespace bayesweave {
namespace {

constexpr std::size_t kMostCorrelated = 90;
constexpr double kOne = 1;

}  // namespace

struct NoiseProposal::DrawStep : Step {
  DrawStep(NoiseProposal fitted, bool last) : fit(std::move(fitted)), is_final(last) {}

  /// The lanes fall into runs: the prior, the widened prior, a wider fit, and the fit itself.
  void run(Block& block) const override {
    const auto& math = kernels::active<kernels::Elementwise>();
    const auto& columns = kernels::active<kernels::Columns>();
    const std::size_t size = block.size, stride = block.stride(), count = fit.mean_.size();
    const std::size_t prior = plain_lanes(size);
    const std::size_t far = prior + (fit.reach_ > 1 ? size / 4 : 0);
    const std::size_t wide = far + (is_final ? size / 8 : 0);
    const double root_count = std::sqrt(count + 1);
    const std::array scales{1 + 2 / root_count, is_final ? 1 + 0.15 / root_count : 1};

    if (!is_final) fit.kept_->resize(count * stride);
    double* const scratch = block.scratch(3 + (is_final ? count : 0));
    double* const u = is_final ? scratch + 3 * stride : fit.kept_->data();
    double* const log_prior = scratch;
    double* const log_unit = scratch + stride;
    std::fill_n(scratch, 2 * stride, 0.0);
    double log_determinant = 0;
    for (std::size_t row = 0; row < count; ++row) {
      double* const own = u + row * stride;
      double* const noise = block.values(fit.scalars_[row].node, fit.scalars_[row].component);
      const double diagonal = fit.root_[fit.at(row, row)];
      kernels::active<kernels::Random>().normal(block.stream, size, own);
      std::fill_n(noise, size, fit.mean_[row]);
      for (std::size_t column = fit.first_column(row); column < row; ++column) {
        math.add_scaled(fit.root_[fit.at(row, column)], u + column * stride, size, noise);
      }
      for (std::size_t lane = prior; lane < far; ++lane) own[lane] *= fit.reach_;
      for (std::size_t lane = 0; lane < far; ++lane)
        own[lane] = (own[lane] - noise[lane]) / diagonal;
      for (std::size_t lane = far; lane < wide; ++lane) own[lane] *= scales[0];
      for (std::size_t lane = wide; lane < size; ++lane) own[lane] *= scales[1];
      math.add_scaled(diagonal, own, size, noise);
      columns.subtract_half_square({&kOne, nullptr}, noise, size, log_prior);
      columns.subtract_half_square({&kOne, nullptr}, own, size, log_unit);
      log_determinant += std::log(diagonal);
    }

    // Each Gaussian's share times its density, over the prior's density, in logs.
    const double adapted = size - prior;
    const std::array shares{(wide - far) / adapted, (size - wide) / adapted};
    block.log_adaptation.resize(size);
    const std::array terms{scratch + 2 * stride, block.log_adaptation.data()};
    for (std::size_t part = 0; part < terms.size(); ++part) {
      std::fill_n(terms[part], size,
                  std::log(shares[part]) - log_determinant - count * std::log(scales[part]));
      math.add_scaled(1 / (scales[part] * scales[part]), log_unit, size, terms[part]);
      math.add_scaled(-1, log_prior, size, terms[part]);
    }
    add_in_logs(terms[0], terms[1], size, log_unit);
    if (far == prior) return;
    std::fill_n(terms[0], size, std::log((far - prior) / adapted) - count * std::log(fit.reach_));
    math.add_scaled(1 / (fit.reach_ * fit.reach_) - 1, log_prior, size, terms[0]);
    add_in_logs(terms[0], terms[1], size, log_unit);
  }

  NoiseProposal fit;
  bool is_final;
};

NoiseProposal::NoiseProposal(std::vector<Input> scalars)
    : scalars_(std::move(scalars)), mean_(scalars_.size()) {
  root_.resize(is_full() ? mean_.size() * mean_.size() : mean_.size());
  for (std::size_t row = 0; row < mean_.size(); ++row) root_[at(row, row)] = 1;
}

bool NoiseProposal::is_full() const { return mean_.size() <= kMostCorrelated; }

std::vector<Input> NoiseProposal::most_moved(std::size_t count) const {
  constexpr double kLeastDivergence = 0.2;
  std::vector<std::pair<double, NodeId>> moved;
  for (std::size_t row = 0; row < mean_.size(); ++row) {
    const double sd = root_[at(row, row)];
    const double divergence = (mean_[row] * mean_[row] + sd * sd - 1) / 2 - std::log(sd);
    if (divergence > kLeastDivergence) moved.emplace_back(divergence, scalars_[row].node);
  }
  std::ranges::sort(moved, std::greater());
  std::vector<Input> chosen;
  for (const auto& entry : moved) {
    const NodeId node = entry.second;
    const std::size_t width = std::ranges::count(scalars_, node, &Input::node);
    if (chosen.size() + width > count || std::ranges::count(chosen, node, &Input::node) > 0)
      continue;
    for (std::size_t part = 0; part < width; ++part)
      chosen.push_back({node, static_cast<int>(part)});
  }
  return chosen;
}

std::size_t NoiseProposal::pilot_size() const {
  return std::clamp<std::size_t>(4 * root_.size(), 4096, 32768);
}

StepPtr NoiseProposal::pilot_step() { return std::make_shared<DrawStep>(*this, false); }

StepPtr NoiseProposal::final_step() const { return std::make_shared<DrawStep>(*this, true); }

// Moments are taken of u, in which they are well conditioned however narrow the proposal is.
void NoiseProposal::observe(const Block& block, const double* weights) {
  const auto& columns = kernels::active<kernels::Columns>();
  const auto u = [&](std::size_t row) { return kept_->data() + row * block.stride(); };
  sums_.resize(mean_.size());
  products_.resize(root_.size());
  for (std::size_t row = 0; row < mean_.size(); ++row) {
    sums_[row] += columns.moments(u(row), 0, weights, block.size).first;
    for (std::size_t column = first_column(row); column <= row; ++column) {
      products_[at(row, column)] +=
          columns.cross_moment(u(row), 0, u(column), 0, weights, block.size);
    }
  }
}

void NoiseProposal::update(double weight, double ess) {
  const std::size_t count = mean_.size();
  std::vector<double> shift = std::exchange(sums_, {});
  std::vector<double> covariance = std::exchange(products_, {});
  for (double& entry : shift) entry /= weight;
  const double trust = ess / (ess + 2 + (is_full() ? count : 1));
  for (std::size_t row = 0; row < count; ++row) {
    for (std::size_t column = first_column(row); column <= row; ++column) {
      const double seen = covariance[at(row, column)] / weight - shift[row] * shift[column];
      covariance[at(row, column)] = covariance[at(column, row)] =
          trust * seen + (row == column ? 1 - trust : 0);
    }
  }
  if (!is_full()) {
    // Among many scalars, fitting chance differences would cost more than it gains.
    for (std::size_t row = 0; row < count; ++row) {
      if (shift[row] * shift[row] * ess > 4) mean_[row] += root_[row] * shift[row];
      if (std::pow(covariance[row] - 1, 2) * ess > 8) root_[row] *= std::sqrt(covariance[row]);
    }
    return;
  }
  std::vector<int> in_order(count);
  std::iota(in_order.begin(), in_order.end(), 0);
  const Spread spread = factor_covariance(covariance, count, in_order);
  for (std::size_t row = 0; row < count; ++row) {
    for (std::size_t column = 0; column <= row; ++column) {
      mean_[row] += root_[at(row, column)] * shift[column];
      double product = 0;
      for (std::size_t inner = column; inner <= row; ++inner)
        product += root_[at(row, inner)] * spread.mixing[at(inner, column)];
      root_[at(row, column)] = product * std::sqrt(spread.variances[column]);
    }
  }
}

void NoiseProposal::widen() {
  constexpr double kStep = 1.4;
  for (double& entry : root_) entry *= kStep;
  reach_ *= kStep;
}

}  // namespace bayesweave
