#include "exact/continuous_nodes.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace bayesweave {
namespace {

/// A sum is cut if it has more unknown parents than this, and if their clique would have this many
/// times more entries than the whole request has arcs. In a dense network, nothing would be gained.
constexpr std::size_t kMostParents = 256;
constexpr std::size_t kDominance = 16;
constexpr std::size_t kParentsPerSum = 4;

/// The terms of `whole` at the positions `picked`, plus the sum so far, with no intercept or noise.
Node partial_sum(const Node& whole, std::span<const std::size_t> picked, NodeId so_far) {
  const LinearGaussian& terms = whole.gaussian;
  const int width = whole.variable->width();
  Node sum;
  sum.variable = whole.variable;
  sum.parents = sum.selectors = whole.selectors;
  sum.configurations = whole.configurations;
  LinearGaussian& own = sum.gaussian;
  for (const std::size_t at : picked) own.inputs.push_back(terms.inputs[at]);
  for (int at = 0; so_far >= 0 && at < width; ++at) own.inputs.push_back({so_far, at});
  for (const Input input : own.inputs) {
    if (sum.parents.empty() || sum.parents.back() != input.node) sum.parents.push_back(input.node);
  }
  own.intercepts.resize(terms.intercepts.size());
  own.coefficients.resize(own.intercepts.size() * own.inputs.size());
  for (std::size_t row = 0; row < own.intercepts.size(); ++row) {
    double* out = &own.coefficients[row * own.inputs.size()];
    for (const std::size_t at : picked) *out++ = terms.coefficients[row * terms.inputs.size() + at];
    if (so_far >= 0) out[row % width] = 1;
  }
  own.variances.resize(terms.variances.size());
  if (width > 1) {
    const std::vector<double> zeros(static_cast<std::size_t>(width) * width);
    own.spreads.assign(sum.configurations,
                       std::make_shared<Spread>(factor_covariance(zeros, width)));
  }
  return sum;
}

}  // namespace

ContinuousNodes::ContinuousNodes(const ContinuousRequest& request)
    : network_(request.network), nodes_(network_.size()) {
  members_.reserve(request.nodes.size());
  for (NodeId id = 0; id < size(); ++id) nodes_[id] = &network_.node(id);
  std::size_t arcs = 0;
  for (const NodeId id : request.nodes) arcs += nodes_[id]->parents.size();

  const auto is_unknown = [&](NodeId id) {
    const Finding* found = find_finding(request.findings, id);
    return found == nullptr ||
           std::ranges::any_of(found->numbers, [](double value) { return std::isnan(value); });
  };
  const auto is_too_many = [&](std::size_t count) {
    return count > kMostParents && count * count > kDominance * arcs;
  };
  for (const NodeId id : request.nodes) {
    const std::vector<NodeId>& parents = nodes_[id]->parents;
    if (is_too_many(parents.size()) && is_too_many(std::ranges::count_if(parents, is_unknown))) {
      cut(id);
    }
    members_.push_back(id);
  }
}

void ContinuousNodes::cut(NodeId id) {
  const Node& whole = *nodes_[id];
  std::vector<std::size_t> positions(whole.gaussian.inputs.size());
  std::iota(positions.begin(), positions.end(), 0);
  const auto parent_at = [&](std::size_t position) { return whole.gaussian.inputs[position].node; };
  std::ranges::sort(positions, {}, parent_at);

  NodeId so_far = -1;
  for (auto next = positions.begin();;) {
    const auto first = next;
    for (std::size_t taken = 0; taken < kParentsPerSum && next != positions.end(); ++taken) {
      next = std::ranges::upper_bound(next, positions.end(), parent_at(*next), {}, parent_at);
    }
    Node& sum = made_.emplace_back(partial_sum(whole, {first, next}, so_far));
    if (next == positions.end()) {
      sum.gaussian.intercepts = whole.gaussian.intercepts;
      sum.gaussian.variances = whole.gaussian.variances;
      sum.gaussian.spreads = whole.gaussian.spreads;
      nodes_[id] = &sum;
      return;
    }
    so_far = size();
    nodes_.push_back(&sum);
    members_.push_back(so_far);
  }
}

}  // namespace bayesweave
