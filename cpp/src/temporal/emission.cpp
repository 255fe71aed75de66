#include "temporal/emission.hpp"

#include <algorithm>
#include <cmath>

#include "bayesweave/distribution/families.hpp"
#include "bayesweave/distribution/mixture.hpp"
#include "distribution/parameters.hpp"

namespace bayesweave::temporal {
namespace {

std::vector<NodeId> concatenated(std::vector<NodeId> nodes, const std::vector<NodeId>& more) {
  nodes.insert(nodes.end(), more.begin(), more.end());
  return nodes;
}

/// Adds a component with the moments of each case that a lane of some weight has.
void add_cases(const Network& network, const Conditional& conditional, Block& block,
               std::span<const double> weights, Gaussians& parts) {
  std::vector<double> parameters;
  const std::size_t count = conditional.parameters.size();
  if (count > 0) {
    const double* columns = ExpressionColumns(network, conditional.parameters).evaluate(block, 0);
    parameters.assign(columns, columns + count * block.stride());
  }
  const auto parameter = [&](std::size_t at, std::size_t lane) {
    return at < count ? parameters[at * block.stride() + lane] : 0;
  };
  std::vector<double> shares(block.size);
  for (std::size_t option = 0; option < conditional.cases.size(); ++option) {
    for (std::size_t lane = 0; lane < block.size; ++lane) {
      std::size_t chosen = 0;
      for (const Handle& parent : conditional.given) {
        chosen = chosen * parent.variable()->state_count() +
                 block.codes(network.id(*parent.variable()))[lane];
      }
      const bool is_mixture = conditional.family == Family::Mixture;
      shares[lane] = weights[lane] * (is_mixture ? parameter(option, lane) : chosen == option);
    }
    add_cases(network, *conditional.cases[option], block, shares, parts);
  }
  for (std::size_t lane = 0; conditional.cases.empty() && lane < block.size; ++lane) {
    if (!(weights[lane] > 0)) continue;
    double mean = parameter(0, lane);
    double variance = parameter(1, lane) * (conditional.form == Form::Sd ? parameter(1, lane) : 1);
    if (conditional.family != Family::Normal && conditional.family != Family::PointMass) {
      const Parametric own(conditional.family,
                           {mean, parameter(1, lane), parameter(2, lane), parameter(3, lane)});
      try {
        mean = own.mean();
        variance = own.variance();
      } catch (const ModelError&) {
        mean = variance = kBlank;
      }
    }
    parts.weights.push_back(weights[lane]);
    parts.means.push_back(mean);
    parts.covariances.push_back(variance);
  }
}

}  // namespace

void describe_family(const Network& network, NodeId node, Block& block, const double* probabilities,
                     double* moments) {
  const Variable& variable = network.variable(node);
  std::fill_n(moments, variable.width() * (variable.width() + 1), kBlank);
  if (variable.dimension > 0) return;
  Gaussians parts;
  naming_node(variable.name, [&] {
    add_cases(network, *network.node(node).conditional, block, {probabilities, block.size}, parts);
  });
  if (parts.size() == 0) return;
  const auto [mean, variance] = parts.moments();
  if (!std::isfinite(mean[0] + variance[0])) return;
  moments[0] = mean[0];
  moments[1] = variance[0];
}

Emission::Emission(const SliceModel& model, const Partition& partition, int kind,
                   const std::vector<NodeId>& nodes, const std::vector<NodeId>& given,
                   std::size_t lanes)
    : model_(model),
      network_(model.networks[kind]),
      nodes_(nodes),
      block_(network_, concatenated(nodes, given), lanes) {
  block_.reset(lanes);
  std::size_t run = lanes;
  for (const NodeId node : given) {
    const std::size_t states = model.variable(node).state_count();
    run /= states;
    for (std::size_t lane = 0; lane < lanes; ++lane) block_.codes(node)[lane] = lane / run % states;
  }
  if (partition.is_linear[nodes[0]]) {
    part_.emplace(model, partition, kind, nodes).evaluate(block_);
    return;
  }
  step_ = naming_node(model.variable(nodes[0]).name, [&] {
    return make_step({network_, nodes[0], network_.node(nodes[0]), {}, StepMode::Weigh});
  });
  // The parameters are the same at every step, so a bad one shows now or never.
  const std::vector<double> ones(model.slot_count(), 1);
  weigh(ones, false, false);
}

void Emission::weigh(Seen seen, bool describes, bool maximize) {
  const auto is_seen = [&](NodeId node) {
    return model_.count_seen(node, seen) == model_.width(node);
  };
  const bool are_seen = std::ranges::all_of(nodes_, is_seen);
  block_.reset(block_.size);
  masses_.clear();
  if (part_) {
    part_->advance(block_, seen, {}, nullptr,
                   {.nodes = describes && !are_seen, .maximize = maximize});
    if (const double* masses = part_->point_masses()) masses_.assign(masses, masses + block_.size);
  } else if (are_seen) {
    std::fill_n(block_.values(nodes_[0]), block_.size, seen[model_.slots[nodes_[0]]]);
    naming_node(model_.variable(nodes_[0]).name, [&] { step_->run(block_); });
    block_.swap_point_masses(masses_);
    if (!masses_.empty()) masses_.resize(block_.size);
  }
}

void Emission::describe(Seen seen, const double* probabilities, double* summary) {
  for (const NodeId node : nodes_) {
    if (part_) {
      describe_node(model_, node, seen, block_, probabilities, 1, &*part_, summary);
    } else {
      describe_family(network_, node, block_, probabilities, summary + model_.offset(node));
    }
  }
}

}  // namespace bayesweave::temporal
