#include "bayesweave/model/marginals.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"
#include "bayesweave/distribution/empirical.hpp"
#include "bayesweave/distribution/families.hpp"
#include "factor/scopes.hpp"
#include "model/tails.hpp"

namespace bayesweave {
namespace {

std::vector<double> copy(std::span<const double> values) { return {values.begin(), values.end()}; }

/// `moments` are those of all the draws, where `parts` holds only some.
Marginal assemble(Shape shape, bool is_scalar, Gaussians parts, Moments moments,
                  const std::string& name) {
  switch (shape) {
    case Shape::Gaussian:
      if (is_scalar) return std::make_shared<Normal>(parts.means[0], Var{parts.covariances[0]});
      return std::make_shared<MultivariateNormal>(std::move(parts.means),
                                                  Cov{std::move(parts.covariances)});
    case Shape::Mixture:
      if (is_scalar) return std::make_shared<Mixture>(std::move(parts));
      return std::make_shared<MultivariateMixture>(std::move(parts));
    default:
      if (is_scalar)
        return std::make_shared<Empirical>(parts.means, parts.weights, std::move(moments), name);
      return std::make_shared<MultivariateEmpirical>(parts.width, parts.means, parts.weights,
                                                     std::move(moments), name);
  }
}

}  // namespace

Marginal marginal(const Posterior& posterior, std::string_view name) {
  const Network& network = posterior.layout()->network();
  const NodeId node = network.id(name);
  const Variable& variable = network.variable(node);
  if (variable.is_discrete()) {
    return Categorical(variable.states, copy(posterior.probabilities(name)), variable.name);
  }
  const Layout& layout = *posterior.layout();
  const auto values = posterior.values().subspan(layout.offsets()[layout.position(node)]);
  const std::size_t width = variable.width();
  Moments moments{copy(values.first(width)), copy(values.subspan(width, width * width))};
  Gaussians parts{moments.mean.size(), {1}, moments.mean, moments.covariance};
  Shape shape = posterior.shape(node);
  if (shape != Shape::Gaussian) {
    Joint joint = posterior.joint({&node, 1});
    parts = {parts.width, std::move(joint.weights), std::move(joint.means),
             std::move(joint.covariances)};
  }
  const auto is_withheld = [](double value) { return std::isnan(value); };
  if (shape == Shape::Mixture && std::ranges::any_of(moments.covariance, is_withheld)) {
    // A mixture of Gaussians has every moment, so its draws stand for it.
    constexpr std::size_t kDraws = 100'000;
    parts = {width, {}, MultivariateMixture(parts).sample(kDraws, 0), {}};
    shape = Shape::Draws;
  }
  return assemble(shape, variable.dimension == 0, std::move(parts), std::move(moments),
                  variable.name);
}

JointPosterior::JointPosterior(const Posterior& posterior, const Names& names) {
  const Network& network = posterior.layout()->network();
  const auto nodes = network.ids(names);
  joint_ = posterior.joint(nodes);
  Scope discrete;
  for (const NodeId node : nodes) {
    const auto& variable = network.node(node).variable;
    if (!variable->is_discrete()) is_scalar_ = continuous_.empty() && variable->dimension == 0;
    (variable->is_discrete() ? discrete : continuous_).push_back(axis_of(variable));
  }
  table_ = Table(std::move(discrete), joint_.probabilities);
}

Marginal JointPosterior::given(const Assignment& states) const {
  if (continuous_.empty()) throw ModelError("the joint has no continuous variable");
  const Scope& scope = table_.scope();
  const Scope assigned = pick_axes(scope, require_axes(scope, names_of(states)));
  const auto places = project_cells(scope, assigned);
  const std::size_t wanted = assigned_cell(assigned, states), count = joint_.weights.size();
  Gaussians parts{joint_.means.size() / count, {}, {}, {}};
  const auto take = [count](std::size_t i, const std::vector<double>& from,
                            std::vector<double>& to) {
    const std::size_t size = from.size() / count;
    std::copy_n(from.data() + i * size, size, std::back_inserter(to));
  };
  for (std::size_t i = 0; i < count; ++i) {
    if (places[joint_.cells[i]] != wanted) continue;
    take(i, joint_.weights, parts.weights);
    take(i, joint_.means, parts.means);
    take(i, joint_.covariances, parts.covariances);
  }
  if (parts.weights.empty()) {
    throw ImpossibleEvidence(
        concat("these states of ", describe_scope(assigned),
               joint_.covariances.empty() ? " are in no draw" : " have probability zero"));
  }
  const double total = std::accumulate(parts.weights.begin(), parts.weights.end(), 0.0);
  for (double& weight : parts.weights) weight /= total;
  if (!joint_.covariances.empty()) {
    const Shape shape = parts.size() == 1 ? Shape::Gaussian : Shape::Mixture;
    return assemble(shape, is_scalar_, std::move(parts), {}, {});
  }
  Moments moments = parts.moments();
  const Joint draws{{}, {}, parts.weights, parts.means, {}};
  std::string heaviest;
  double heaviest_shape = 0;
  std::size_t scalar = 0;
  for (const auto& axis : continuous_) {
    for (int part = 0; part < axis.size; ++part, ++scalar) {
      const double shape = tail_shape(draws, scalar);
      withhold_moments(shape, scalar, moments.mean, moments.covariance);
      if (shape > heaviest_shape) heaviest = axis.name;
      heaviest_shape = std::max(heaviest_shape, shape);
    }
  }
  return assemble(Shape::Draws, is_scalar_, std::move(parts), std::move(moments), heaviest);
}

}  // namespace bayesweave
