#include "bayesweave/model/factors.hpp"

#include <algorithm>

#include "base/parallel.hpp"
#include "base/text.hpp"
#include "bayesweave/base/runtime.hpp"
#include "distribution/parameters.hpp"
#include "kernels/elementwise.hpp"
#include "model/analysis.hpp"

namespace bayesweave {
namespace {

Factor gaussian_factor(const Network& network, const Node& node, Scope selectors) {
  const LinearGaussian& gaussian = node.gaussian;
  const std::size_t width = node.variable->width(), inputs = gaussian.inputs.size();
  Scope parents;
  std::vector<std::size_t> columns(inputs);
  std::size_t total = 0;
  for (const NodeId parent : node.parents) {
    if (network.variable(parent).is_discrete()) continue;
    for (std::size_t i = 0; i < inputs; ++i) {
      if (gaussian.inputs[i].node == parent) columns[i] = total + gaussian.inputs[i].component;
    }
    total += parents.emplace_back(axis_of(network.node(parent).variable)).size;
  }
  const double size = static_cast<double>(width + total);
  require_room(size * size * node.configurations * sizeof(double),
               concat("the factor of '", node.variable->name, "'").c_str());
  std::vector<Canonical> cells;
  for (std::size_t cell = 0; cell < node.configurations; ++cell) {
    check_interrupt();
    std::vector<double> matrix(width * total);
    for (std::size_t at = 0; at < width * inputs; ++at) {
      matrix[at / inputs * total + columns[at % inputs]] +=
          gaussian.coefficients[cell * width * inputs + at];
    }
    cells.push_back(Canonical::linear_gaussian(
        axis_of(node.variable), parents, matrix,
        std::span(gaussian.intercepts).subspan(cell * width, width),
        width == 1 ? std::vector{gaussian.variances[cell]} : gaussian.spreads[cell]->covariance()));
  }
  return simplest({std::move(selectors), std::move(cells)});
}

}  // namespace

std::vector<Factor> network_factors(const Network& network) {
  std::vector<Factor> factors;
  for (NodeId id = 0; id < network.size(); ++id) {
    const Node& node = network.node(id);
    if (node.kind == NodeKind::General) {
      throw ModelError(concat("node '", node.variable->name, "' ", why_general(network, node),
                              ", so it has no factor; a sampler can take it"));
    }
    Scope scope;
    for (const NodeId parent : node.selectors)
      scope.push_back(axis_of(network.node(parent).variable));
    if (node.kind == NodeKind::Table) {
      scope.push_back(axis_of(node.variable));
      factors.emplace_back(Table(std::move(scope), *node.table));
    } else {
      factors.push_back(gaussian_factor(network, node, std::move(scope)));
    }
  }
  return factors;
}

MultivariateNormal joint_gaussian(const Network& network) {
  std::vector<std::size_t> starts{0};
  for (NodeId id = 0; id < network.size(); ++id) {
    const Node& node = network.node(id);
    if (node.kind != NodeKind::LinearGaussian) {
      throw ModelError(concat("node '", node.variable->name, "' is not linear Gaussian, so the ",
                              "network has no joint Gaussian; query it instead"));
    }
    starts.push_back(starts.back() + node.variable->width());
  }
  const std::size_t size = starts.back();
  if (size > kMaxDimension) {
    throw TooLarge(concat("the joint Gaussian would have ", size, " components, but the most is ",
                          kMaxDimension, "; a query gives the joint of any few"));
  }
  require_room(5.0 * size * size * sizeof(double), "the joint Gaussian");

  // Each component is its parents' mix of the noises so far, plus noise of its own. That is the
  // Cholesky factor itself, so no variance is found by subtraction.
  std::vector<double> mean(size);
  Spread joint{{}, std::vector<double>(size * size), {}};
  std::vector<std::size_t> row_of(size);
  const Spread scalar{{0}, {1}, {}};
  const auto add_scaled = kernels::active<kernels::Elementwise>().add_scaled;
  for (NodeId id = 0; id < network.size(); ++id) {
    check_interrupt();
    const LinearGaussian& gaussian = network.node(id).gaussian;
    const std::size_t first = starts[id], width = starts[id + 1] - first;
    const Spread& noise = width == 1 ? scalar : *gaussian.spreads[0];
    for (std::size_t step = 0; step < width; ++step) {
      const std::size_t component = noise.order[step], place = first + component;
      double* row = &joint.mixing[(first + step) * size];
      row_of[place] = first + step;
      joint.order.push_back(static_cast<int>(place));
      joint.variances.push_back(width == 1 ? gaussian.variances[0] : noise.variances[step]);
      std::copy_n(&noise.mixing[step * width], step + 1, row + first);
      mean[place] = gaussian.intercepts[component];
      for (std::size_t i = 0; i < gaussian.inputs.size(); ++i) {
        const std::size_t input = starts[gaussian.inputs[i].node] + gaussian.inputs[i].component;
        const double weight = gaussian.coefficients[component * gaussian.inputs.size() + i];
        mean[place] += weight * mean[input];
        add_scaled(weight, &joint.mixing[row_of[input] * size], row_of[input] + 1, row);
      }
    }
  }
  return {std::move(mean), joint};
}

}  // namespace bayesweave
