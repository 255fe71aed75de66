#include "sample/rare_states.hpp"

#include <algorithm>
#include <cmath>

#include "bayesweave/base/errors.hpp"
#include "model/ancestry.hpp"
#include "sample/counts.hpp"
#include "sample/exact_parts.hpp"
#include "sample/forward_plan.hpp"
#include "sample/modes.hpp"
#include "sample/table_proposal.hpp"

namespace bayesweave {
namespace {

constexpr std::uint64_t kProbeDraws = 2048;
constexpr double kProbeFloor = 0.5, kProbeReach = 3;
/// Values that differ by less than this, for their size, are equal but for rounding.
constexpr double kEqualWithin = 1e-13;

/// A scalar whose draws were all equal, and the draws of a probe that differ from them.
struct FlatScalar {
  NodeId node;
  int part;
  /// In the layout.
  std::size_t place;
  double value;
  double distances = 0, count = 0;
};

std::vector<FlatScalar> flat_scalars(const Posterior& sampled) {
  const Layout& layout = *sampled.layout();
  const Findings& findings = sampled.findings();
  std::vector<FlatScalar> scalars;
  for (std::size_t at = 0; at < layout.targets().size(); ++at) {
    const NodeId node = layout.targets()[at];
    const Variable& variable = layout.network().variable(node);
    const auto finding = std::ranges::lower_bound(findings, node, {}, &Finding::node);
    const bool has_values = finding != findings.end() && finding->node == node &&
                            finding->kind == Finding::Kind::Values;
    const int width = variable.is_discrete() ? 0 : variable.width();
    for (int part = 0; part < width; ++part) {
      if (has_values && !std::isnan(finding->numbers[part])) continue;
      const std::size_t place = layout.offsets()[at] + part;
      const double mean = sampled.values()[place];
      const double variance = sampled.values()[place + (std::size_t{1} + part) * width];
      if (std::sqrt(std::abs(variance)) <= kEqualWithin * std::abs(mean))
        scalars.push_back({node, part, place, mean});
    }
  }
  return scalars;
}

/// Draws with the states evened out, and ignores the weights but for zeros. Tells whether any draw
/// agreed with the findings.
bool probe_flat(const Network& network, const Findings& findings, double reach,
                std::span<FlatScalar> scalars) {
  std::vector<NodeId> wanted, roots;
  for (const FlatScalar& scalar : scalars) wanted.push_back(scalar.node);
  std::ranges::transform(findings, std::back_inserter(roots), &Finding::node);
  roots.insert(roots.end(), wanted.begin(), wanted.end());
  const auto proposal = std::make_shared<Proposal>();
  for (const NodeId id : parents_first(
           network, roots, [&](NodeId node) { return std::span(network.node(node).parents); })) {
    if (network.node(id).conditional->family != Family::PointMass &&
        !std::ranges::binary_search(findings, id, {}, &Finding::node))
      proposal->steps[id] = floored_step(network, id, kProbeFloor, reach);
  }
  const ForwardPlan plan({.prior = std::make_shared<PriorSteps>(network),
                          .method = ForwardSampler::Method::Weighting,
                          .findings = findings,
                          .n = kProbeDraws,
                          .proposal = proposal},
                         wanted);
  bool any_live = false;
  plan.draw(1, [&](const Draws& draws, std::size_t /*slot*/) {
    for (std::size_t lane = 0; lane < draws.block.size; ++lane) {
      if (draws.block.log_weights()[lane] == kDead) continue;
      any_live = true;
      for (FlatScalar& scalar : scalars) {
        const double distance =
            std::abs(draws.block.values(scalar.node, scalar.part)[lane] - scalar.value);
        if (distance <= kEqualWithin * std::abs(scalar.value)) continue;
        scalar.distances += distance;
        ++scalar.count;
      }
    }
  });
  return any_live;
}

}  // namespace

StepPtr floored_step(const Network& network, NodeId id, double floor, double reach) {
  const Node& node = network.node(id);
  const std::vector<double> ones(node.variable->states.size(), 1);
  if (node.kind == NodeKind::Table)
    return TableProposal(network, id, nullptr, ones, floor).plain_step();
  const int width = node.variable->is_discrete() ? 0 : node.variable->width();
  return step_of([=, step = make_step({network, id, node, {}, StepMode::Quantile})](Block& block) {
    for (int part = 0; part < width; ++part) {
      const std::span noise(block.values(id, part), block.size);
      kernels::active<kernels::Random>().normal(block.stream, noise.size(), noise.data());
      for (double& each : noise) each *= reach;
    }
    step->run(block);
  });
}

bool allow_for_rare_states(const Posterior& sampled, std::span<double> errors) {
  std::vector<FlatScalar> scalars = flat_scalars(sampled);
  if (scalars.empty()) return false;
  const Network& network = sampled.layout()->network();
  const auto probe = [&](const Findings& findings, double reach) {
    try {
      return probe_flat(network, findings, reach, scalars);
    } catch (const ModelError&) {
      // This far out a parameter has left its domain, or weighting cannot meet the evidence.
      return false;
    }
  };
  const bool is_met = probe(sampled.findings(), kProbeReach) || probe(sampled.findings(), 1);
  // The prior may stand in for evidence that is too rare, but not for any that fixes other values.
  const auto is_exact = [&](const Finding& finding) {
    return has_exact_observation(network, finding);
  };
  if (!is_met && std::ranges::none_of(sampled.findings(), is_exact)) probe({}, 1);
  std::erase_if(scalars, [](const FlatScalar& scalar) { return scalar.count == 0; });
  const double chance = unseen_error(sampled.diagnostics().ess.value_or(1));
  for (const FlatScalar& scalar : scalars)
    errors[scalar.place] += chance * scalar.distances / scalar.count;
  return !scalars.empty();
}

}  // namespace bayesweave
