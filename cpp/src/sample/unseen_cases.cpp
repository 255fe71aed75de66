#include "sample/unseen_cases.hpp"

#include <algorithm>
#include <set>

#include "model/analysis.hpp"
#include "sample/modes.hpp"
#include "sample/pilot_weights.hpp"

namespace bayesweave {
namespace {

constexpr double kFewestToJudge = 30;
/// Parents with more configurations than this are taken one at a time, or not at all.
constexpr double kMostJointCases = 36;
/// Each component takes a pilot run, and of many readings no single one moves much mass.
constexpr std::size_t kMostComponents = 16;

struct CaseTally {
  Selectors selectors;
  std::vector<double> sums, squares;
};

double case_count(const Network& network, std::span<const NodeId> parents) {
  double count = 1;
  for (const NodeId parent : parents) count *= network.variable(parent).state_count();
  return count;
}

std::set<std::vector<NodeId>> hidden_switches(const ForwardPlan& plan,
                                              std::span<const NodeId> nodes) {
  const Network& network = plan.network();
  NodeMask is_fixed(network.size());
  for (const Finding& finding : plan.run().findings)
    is_fixed[finding.node] = finding.kind == Finding::Kind::State;
  std::set<std::vector<NodeId>> sets;
  for (const NodeId id : nodes) {
    const Node& node = network.node(id);
    std::vector<NodeId> parents = node.selectors;
    std::erase_if(parents, [&](NodeId parent) {
      return is_fixed[parent] || network.variable(parent).state_count() > kMostJointCases;
    });
    std::ranges::sort(parents);
    if (case_count(network, parents) > kMostJointCases) {
      for (const NodeId parent : parents) sets.insert({parent});
    } else if (!parents.empty()) {
      sets.insert(std::move(parents));
    }
  }
  return sets;
}

std::vector<UnseenCase> unseen_components(const ForwardPlan& plan) {
  const Network& network = plan.network();
  std::vector<const Finding*> findings(network.size());
  std::vector<std::pair<NodeId, std::size_t>> components;
  for (const Finding& finding : plan.run().findings) {
    findings[finding.node] = &finding;
    const Conditional& conditional = *network.node(finding.node).conditional;
    if (conditional.family != Family::Mixture || finding.kind != Finding::Kind::Values) continue;
    for (std::size_t at = 0; at < conditional.cases.size(); ++at)
      components.emplace_back(finding.node, at);
  }
  if (components.empty() || components.size() > kMostComponents) return {};
  std::vector<UnseenCase> cases;
  for (const auto& [id, at] : components) {
    const Node& node = network.node(id);
    const Node part = analyse(network, node.variable, node.conditional->cases[at]);
    const double log_weight = std::log(node.conditional->parameters[at].constant().value_or(1));
    if (part.parents.size() == part.selectors.size() || log_weight == kDead) continue;
    const auto proposal = std::make_shared<Proposal>(*plan.run().proposal);
    const StepPtr step = proposal->steps[id] =
        step_of([log_weight, own = make_step({network, id, part, findings})](Block& block) {
          own->run(block);
          for (double& each : std::span(block.log_weights(), block.size)) each += log_weight;
        });
    ForwardRun run = plan.run();
    run.proposal = proposal;
    if (PilotWeights(ForwardPlan(run, {})).ess(1) < kFewestToJudge)
      cases.push_back({{}, {{id, step}}});
  }
  return cases;
}

}  // namespace

std::vector<UnseenCase> unseen_cases(const ForwardPlan& plan, std::span<const NodeId> nodes,
                                     double shift) {
  const Network& network = plan.network();
  std::vector<CaseTally> tallies;
  for (const auto& parents : hidden_switches(plan, nodes)) {
    const std::vector<double> zeros(static_cast<std::size_t>(case_count(network, parents)));
    tallies.push_back({{network, parents}, zeros, zeros});
  }
  std::vector<UnseenCase> cases = unseen_components(plan);
  if (tallies.empty()) return cases;
  std::vector<double> weights(plan.lanes());
  plan.draw(1, [&](const Draws& draws, std::size_t /*slot*/) {
    Block& block = draws.block;
    kernels::active<kernels::Columns>().to_weights(block.log_weights(), shift, block.size,
                                                   weights.data());
    for (CaseTally& tally : tallies) {
      const std::uint32_t* rows = block.rows(tally.selectors);
      for (std::size_t lane = 0; lane < block.size; ++lane) {
        tally.sums[rows[lane]] += weights[lane];
        tally.squares[rows[lane]] += weights[lane] * weights[lane];
      }
    }
  });

  for (const auto& [selectors, sums, squares] : tallies) {
    for (std::size_t row = 0; row < sums.size(); ++row) {
      if (squares[row] > 0 && sums[row] * sums[row] >= kFewestToJudge * squares[row]) continue;
      UnseenCase& unseen = cases.emplace_back();
      for (std::size_t axis = 0; axis < selectors.nodes.size(); ++axis) {
        const NodeId node = selectors.nodes[axis];
        const int state = row / selectors.strides[axis] % network.variable(node).state_count();
        unseen.states.push_back({node, Finding::Kind::State, state, {}});
      }
    }
  }
  // The broadest come first, in case there is no time for all.
  std::ranges::sort(cases, {}, [](const UnseenCase& each) { return each.states.size(); });
  return cases;
}

}  // namespace bayesweave
