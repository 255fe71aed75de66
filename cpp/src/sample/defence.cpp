#include "sample/defence.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/elementwise.hpp"

namespace bayesweave {
namespace {

struct DefenceStep : Step {
  void run(Block& block) const override {
    const double plain = 1.0 * plain_lanes(block.size) / block.size;
    double* const mixture = block.scratch(2);
    std::vector<double>& ratios = block.log_adaptation;
    for (double& ratio : ratios) ratio = std::max(ratio, -1e300);
    for (; ratios.size() > block.size; ratios.resize(ratios.size() - block.size))
      add_in_logs(&ratios[ratios.size() - block.size], ratios.data(), block.size, mixture);
    std::fill_n(mixture, block.size, std::log(plain));
    const double log_adapted = std::log1p(-plain);
    for (double& ratio : ratios) ratio += log_adapted;
    add_in_logs(ratios.data(), mixture, block.size, mixture + block.stride());
    kernels::active<kernels::Elementwise>().add_scaled(-1, mixture, block.size,
                                                       block.log_weights());
  }
};

struct JumpStep : Step {
  static constexpr double kScale = 3;

  explicit JumpStep(std::vector<Input> hidden) : scalars(std::move(hidden)) {}

  void run(Block& block) const override {
    const auto& math = kernels::active<kernels::Elementwise>();
    const auto& random = kernels::active<kernels::Random>();
    const std::size_t size = block.size;
    const auto noise = [&](std::size_t at) {
      return block.values(scalars[at].node, scalars[at].component);
    };
    double* const spare = block.scratch(2);
    double* const mixture = spare + block.stride();
    for (std::size_t at = 0; at < scalars.size(); ++at)
      random.normal(block.stream, size, noise(at));
    random.uniform(block.stream, size, spare);
    for (std::size_t lane = 0; lane < size; ++lane) {
      const auto at = static_cast<std::size_t>(spare[lane] * 2 * scalars.size());
      if (at < scalars.size()) noise(at)[lane] *= kScale;
    }
    std::fill_n(mixture, size, 0.5);
    for (std::size_t at = 0; at < scalars.size(); ++at) {
      std::fill_n(spare, size, 0.0);
      math.add_scaled((1 - 1 / (kScale * kScale)) / 2, noise(at), size, spare);
      math.multiply(spare, noise(at), size, spare);
      math.exp(spare, size, spare);
      math.add_scaled(0.5 / kScale / scalars.size(), spare, size, mixture);
    }
    math.log(mixture, size, mixture);
    math.add_scaled(-1, mixture, size, block.log_weights());
  }

  std::vector<Input> scalars;
};

}  // namespace

StepPtr make_jump_step(std::vector<Input> scalars) {
  return std::make_shared<JumpStep>(std::move(scalars));
}

StepPtr make_defence_step() { return std::make_shared<DefenceStep>(); }

void add_in_logs(double* x, double* y, std::size_t size, double* spare) {
  const auto& math = kernels::active<kernels::Elementwise>();
  math.maximum(x, y, size, spare);
  for (double* const term : {x, y}) {
    math.add_scaled(-1, spare, size, term);
    math.exp(term, size, term);
  }
  math.add_scaled(1, x, size, y);
  math.log(y, size, y);
  math.add_scaled(1, spare, size, y);
}

}  // namespace bayesweave
