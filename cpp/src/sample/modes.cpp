#include "sample/modes.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "distribution/special.hpp"
#include "kernels/elementwise.hpp"
#include "sample/defence.hpp"

namespace bayesweave {

std::vector<double> noise_of(Block& block, std::span<const Input> scalars) {
  std::vector<double> noise;
  for (const Input& scalar : scalars) {
    const double* const own = block.values(scalar.node, scalar.component);
    noise.insert(noise.end(), own, own + block.size);
  }
  return noise;
}

Mode::Mode(std::vector<double> noise, std::span<const double> weights) {
  const std::size_t size = weights.size(), count = noise.size() / size;
  std::vector<double> covariance(count * count);
  for (std::size_t row = 0; row < count; ++row) {
    double* const own = &noise[row * size];
    mean.push_back(std::inner_product(own, own + size, weights.begin(), 0.0));
    for (std::size_t at = 0; at < size; ++at)
      own[at] = (own[at] - mean[row]) * std::sqrt(weights[at]);
    for (std::size_t column = 0; column <= row; ++column) {
      covariance[row * count + column] = covariance[column * count + row] =
          std::inner_product(own, own + size, &noise[column * size], 0.0);
    }
  }
  std::vector<int> in_order(count);
  std::iota(in_order.begin(), in_order.end(), 0);
  spread = factor_covariance(covariance, count, in_order);
}

double Mode::wide_scale() const { return 1 + 2 / std::sqrt(mean.size() + 1); }

std::vector<double> Mode::log_densities(std::span<const double> noise, double scale) const {
  const auto& math = kernels::active<kernels::Elementwise>();
  const std::size_t count = mean.size(), size = noise.size() / count;
  std::vector<double> errors(noise.begin(), noise.end()), logs(size);
  for (std::size_t row = 0; row < count; ++row) {
    double* const own = &errors[row * size];
    for (std::size_t lane = 0; lane < size; ++lane) own[lane] -= mean[row];
    for (std::size_t column = 0; column < row; ++column)
      math.add_scaled(-spread.mixing[row * count + column], &errors[column * size], size, own);
    const double precision = 1 / (scale * scale * spread.variances[row]);
    const double log_precision = std::log(precision);
    for (std::size_t lane = 0; lane < size; ++lane)
      logs[lane] += (log_precision - precision * own[lane] * own[lane]) / 2;
  }
  return logs;
}

std::vector<double> Mode::log_ratios(std::span<const double> noise, double scale) const {
  std::vector<double> ratios = log_densities(noise, scale);
  for (std::size_t first = 0; first < noise.size(); first += ratios.size()) {
    for (std::size_t lane = 0; lane < ratios.size(); ++lane)
      ratios[lane] += noise[first + lane] * noise[first + lane] / 2;
  }
  return ratios;
}

void Mode::place(Block& block, std::span<const Input> scalars, std::size_t lane,
                 double scale) const {
  const auto value = [&](std::size_t row) -> double& {
    return block.values(scalars[row].node, scalars[row].component)[lane];
  };
  const std::size_t count = mean.size();
  for (std::size_t row = 0; row < count; ++row)
    value(row) *= scale * std::sqrt(spread.variances[row]);
  for (std::size_t row = count; row-- > 0;) {
    for (std::size_t column = 0; column < row; ++column)
      value(row) += spread.mixing[row * count + column] * value(column);
    value(row) += mean[row];
  }
}

StepPtr mixture_step(const std::vector<Input>& scalars, const std::vector<Mode>& modes) {
  double log_total = kDead;
  for (const Mode& mode : modes) log_total = log_add(log_total, mode.log_mass);
  std::vector<double> shares, scales, ends;
  for (const Mode& mode : modes) {
    const double share = (std::exp(mode.log_mass - log_total) + 1.0 / modes.size()) / 2;
    shares.insert(shares.end(), {0.75 * share, 0.25 * share});
    scales.insert(scales.end(), {1 + (mode.wide_scale() - 1) / 10, mode.wide_scale()});
  }
  std::partial_sum(shares.begin(), shares.end(), std::back_inserter(ends));
  return step_of([=](Block& block) {
    const auto& random = kernels::active<kernels::Random>();
    for (const Input& scalar : scalars)
      random.normal(block.stream, block.size, block.values(scalar.node, scalar.component));
    double* const spare = block.scratch(1);
    random.uniform(block.stream, block.size, spare);
    block.parts.assign(block.stride(), 0);
    for (std::size_t lane = plain_lanes(block.size); lane < block.size; ++lane) {
      const auto part =
          std::lower_bound(ends.begin(), ends.end() - 1, spare[lane] * ends.back()) - ends.begin();
      modes[part / 2].place(block, scalars, lane, scales[part]);
      block.parts[lane] = static_cast<StateCode>(1 + part / 2);
    }
    block.log_adaptation.clear();
    const std::vector<double> noise = noise_of(block, scalars);
    for (std::size_t part = 0; part < shares.size(); ++part) {
      std::vector<double> ratios = modes[part / 2].log_ratios(noise, scales[part]);
      const double log_share = std::log(shares[part] / ends.back());
      for (double& ratio : ratios) ratio += log_share;
      if (part % 2 == 0)
        std::ranges::copy(ratios, std::back_inserter(block.log_adaptation));
      else
        add_in_logs(ratios.data(), &block.log_adaptation[part / 2 * block.size], block.size, spare);
    }
  });
}

}  // namespace bayesweave
