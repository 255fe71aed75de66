#include "sample/gaussian_noise.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "distribution/parameters.hpp"

namespace bayesweave {
namespace {

[[noreturn]] void refuse_exact_observation() {
  throw ModelError(
      "it is observed, but has no noise given its hidden continuous parents, so no draw can match "
      "it; use exact inference (net.query or JunctionTree), or give it some variance");
}

}  // namespace

void weigh_without_noise(Block& block, std::size_t lane, double seen, double mean,
                         bool mean_varies) {
  if (mean_varies) refuse_exact_observation();
  if (std::abs(seen - mean) <= 1e-13 * std::abs(seen)) {
    block.add_point_mass(lane);
  } else {
    block.log_weights()[lane] = kDead;
  }
}

std::shared_ptr<const Spread> scalar_spread(double variance) {
  return std::make_shared<const Spread>(Spread{{0}, {1}, {variance}});
}

GaussianNoise::GaussianNoise(std::vector<std::shared_ptr<const Spread>> spreads,
                             std::span<const double> seen, const std::vector<bool>& mean_varies,
                             StepMode mode)
    : mode_(mode) {
  const std::size_t count = spreads.size();
  const int width = static_cast<int>(spreads[0]->order.size());
  std::vector<int> first;
  for (int part = 0; part < std::ssize(seen); ++part) {
    if (!std::isnan(seen[part])) first.push_back(part);
  }
  // For each configuration, each component's row of the triangle.
  std::vector<int> rows(count * width);
  for (std::size_t at = 0; at < count; ++at) {
    if (!std::ranges::equal(first, std::span(spreads[at]->order).first(first.size()))) {
      spreads[at] = std::make_shared<const Spread>(
          factor_covariance(spreads[at]->covariance(), width, first));
    }
    for (int row = 0; row < width; ++row) rows[at * width + spreads[at]->order[row]] = row;
  }

  std::vector<double> scales(count * width, 1);
  const auto observed = static_cast<int>(first.size());
  std::vector<int> noises(first.size());
  std::iota(noises.begin(), noises.end(), 0);
  components_ = first;
  std::vector<int> hidden;
  for (int part = 0; part < width; ++part) {
    if (!seen.empty() && !std::isnan(seen[part])) continue;
    const int noise = observed + static_cast<int>(hidden.size());
    hidden.push_back(part);
    bool has_spread = false;
    for (std::size_t at = 0; at < count; ++at) {
      scales[at * width + noise] = std::sqrt(spreads[at]->variances[noise]);
      has_spread = has_spread || spreads[at]->variances[noise] > 0;
    }
    if (!has_spread) continue;
    noises.push_back(noise);
    components_.push_back(part);
  }
  const LinearSums::Weight loading = [&](std::size_t at, int part, int input) {
    return spreads[at]->mixing[rows[at * width + part] * width + noises[input]] *
           scales[at * width + noises[input]];
  };
  // Neighbours in the triangle have much the same inputs.
  std::ranges::sort(hidden, {}, [&](int part) { return rows[part]; });
  hidden_.emplace(count, hidden, static_cast<int>(noises.size()), loading);

  for (int noise = 0; noise < observed; ++noise) {
    const auto sd = [&](std::size_t at) { return std::sqrt(spreads[at]->variances[noise]); };
    bool may_be_exact = false;
    for (std::size_t at = 0; at < count; ++at) {
      if (sd(at) == 0 && mean_varies[at]) refuse_exact_observation();
      may_be_exact = may_be_exact || sd(at) == 0;
    }
    observed_.push_back(
        {first[noise],
         seen[first[noise]],
         {count, [&](std::size_t at) { return sd(at) > 0 ? 1 / sd(at) : 0; }},
         {count,
          [&](std::size_t at) { return sd(at) > 0 ? -std::log(sd(at)) - kLogRootTwoPi : 0; }},
         may_be_exact,
         {count, std::span(first).subspan(noise, 1), noise, loading}});
  }
}

void GaussianNoise::observe(const Observed& observed, Block& block, NodeId node,
                            const std::uint32_t* rows, const double* held, double* residual) {
  const auto& columns = kernels::active<kernels::Columns>();
  const kernels::Parameter inverse_sd = observed.inverse_sd.at(rows);
  double* const mean = block.values(node, observed.component);
  for (std::size_t lane = 0; observed.may_be_exact && lane < block.size; ++lane) {
    if (inverse_sd.values[inverse_sd.rows ? rows[lane] : 0] == 0) {
      weigh_without_noise(block, lane, held ? held[lane] : observed.value, mean[lane], false);
    }
  }
  if (held == nullptr) {
    columns.residual(observed.value, mean, block.size, residual);
  } else {
    std::transform(held, held + block.size, mean, residual, std::minus());
    std::copy_n(held, block.size, mean);
  }
  columns.add(observed.log_constant.at(rows), block.size, block.log_weights());
  columns.subtract_half_square(inverse_sd, residual, block.size, block.log_weights());
}

void GaussianNoise::apply(Block& block, NodeId node, const std::uint32_t* rows,
                          const double* held) const {
  // Only the first column of the block's scratch is free.
  Buffer<double> more;
  if (components_.size() > 1) more = Buffer<double>(components_.size() * block.stride());
  double* const noises = components_.size() > 1 ? more.data() : block.scratch(1);
  const auto noise = [&](std::size_t at) { return noises + at * block.stride(); };
  const auto own = [&](std::size_t at) { return held + components_[at] * block.stride(); };
  for (std::size_t at = 0; at < components_.size(); ++at) {
    if (at < observed_.size()) {
      observed_[at].earlier.add(block, node, rows, noise);
      observe(observed_[at], block, node, rows, mode_ == StepMode::Weigh ? own(at) : nullptr,
              noise(at));
    } else if (mode_ == StepMode::Quantile) {
      std::copy_n(own(at), block.size, noise(at));
    } else {
      kernels::active<kernels::Random>().normal(block.stream, block.size, noise(at));
    }
  }
  hidden_->add(block, node, rows, noise);
}

}  // namespace bayesweave
