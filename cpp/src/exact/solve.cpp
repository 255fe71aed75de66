#include "exact/solve.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"
#include "exact/supports.hpp"
#include "exact/zeros.hpp"

namespace bayesweave {
namespace {

constexpr double kSmallestLog = -700;
constexpr std::size_t kNamesInMessage = 8;

/// Names the observed nodes nearest to the first message that is all zero.
template <class Number>
[[noreturn]] void refuse_evidence(const ExactModel& model, const ExactProgram& program,
                                  const Findings& findings, const TablePass<Number>& pass) {
  const TablePlan& plan = pass.plan();
  const auto is_positive = [](const Number& value) { return value > Number{}; };
  std::vector<CliqueId> steps{0};
  while (std::ranges::any_of(pass.values(plan.message(steps[0])), is_positive)) ++steps[0];
  std::vector<NodeId> nodes;
  const auto mention = [&](NodeId node) {
    if (nodes.size() <= kNamesInMessage && find_finding(findings, node) != nullptr &&
        std::ranges::find(nodes, node) == nodes.end()) {
      nodes.push_back(node);
    }
  };
  for (std::size_t at = 0; at < steps.size() && nodes.size() <= kNamesInMessage; ++at) {
    for (const CliqueId child : plan.tree().children[steps[at]]) steps.push_back(child);
    for (const std::int32_t factor : plan.tree().factors[steps[at]]) {
      if (const NodeId owner = program.owner[factor]; owner != ExactProgram::kNone) {
        mention(owner);
        std::ranges::for_each(model.dag.parents(owner), mention);
        continue;
      }
      for (const Finding& finding : findings) {
        if (nodes.size() <= kNamesInMessage && finding.kind == Finding::Kind::Values)
          mention(finding.node);
      }
    }
  }
  // Entries that are zero whatever the evidence are left out, so the cause may lie elsewhere.
  if (nodes.size() < 2) {
    for (const Finding& finding : findings) mention(finding.node);
  }
  std::string names;
  for (std::size_t at = 0; at < std::min(nodes.size(), kNamesInMessage); ++at) {
    names += concat(at == 0 ? "'" : ", '", model.nodes[nodes[at]].variable->name, "'");
  }
  throw ImpossibleEvidence(concat("the evidence on ", names,
                                  nodes.size() > kNamesInMessage ? " and others" : "",
                                  " has probability zero"));
}

template <class Number>
void load_findings(const ExactModel& model, const ExactProgram& program, const Findings& findings,
                   Workspace::Memory& memory, TablePass<Number>& pass) {
  const auto one = to_number<Number>(1);
  for (const auto factor : program.own_factors) std::ranges::fill(pass.values(factor), one);
  if (program.joint_factor != ExactProgram::kNone)
    std::ranges::fill(pass.values(program.joint_factor), one);
  for (const Finding& finding : findings) {
    const std::int32_t factor = program.own_factor[finding.node];
    if (factor == ExactProgram::kNone) continue;
    pass.load(factor, [&](int state) {
      return to_number<Number>(finding.kind == Finding::Kind::State ? state == finding.state
                                                                    : finding.numbers[state]);
    });
  }
  if (program.slices.empty()) return;
  const auto states = observed_states(model, findings, memory);
  for (std::int32_t at = 0; at < program.slice_nodes.size(); ++at) {
    const double* table = program.slices[at].table;
    const auto strides = program.slice_strides[at];
    for (std::size_t axis = 0; axis < strides.size(); ++axis) {
      table += states[program.slice_nodes[at][axis]] * strides[axis];
    }
    pass.load(program.slices[at].factor,
              [=](std::size_t i) { return to_number<Number>(table[i]); });
  }
}

/// Loads each table relative to its top weight, and returns the log of the product of those.
template <class Number>
std::optional<double> load_weights(const ExactProgram& program, const LogWeight* weights,
                                   TablePass<Number>& pass) {
  double log_scale = 0;
  bool in_range = true;
  for (const std::int32_t factor : program.continuous_factors) {
    const std::size_t size = pass.values(factor).size();
    const LogWeight top = top_weight(weights, size, 1);
    log_scale += top.log;
    pass.load(factor, [&](std::size_t at) {
      if constexpr (std::is_same_v<Number, Wide>) {
        if (weights[at].log == kImpossible) return Wide{};
        return wide_from_log(weights[at].log - top.log,
                             weights[at].point_masses - top.point_masses);
      } else {
        const auto relative = relative_weight(weights[at], top);
        in_range = in_range && relative.has_value();
        return relative.value_or(0);
      }
    });
    weights += size;
  }
  return in_range ? std::optional(log_scale) : std::nullopt;
}

/// Writes a factor's beliefs in the layout of its own array, scaled to sum to one.
template <class Number>
void store_beliefs(const TablePass<Number>& pass, std::int32_t factor, double* target) {
  const auto beliefs = pass.beliefs(factor);
  const auto places = pass.plan().sources(factor);
  double total = 0;
  for (const Number& belief : beliefs) total += to_double(belief);
  for (std::size_t at = 0; at < beliefs.size(); ++at)
    target[places[at]] = to_double(beliefs[at]) / total;
}

template <class Number>
std::span<const double> continuous_beliefs(const ExactProgram& program,
                                           const TablePass<Number>& pass,
                                           Workspace::Memory& memory) {
  const auto beliefs = memory.beliefs.take<double>(program.continuous_entries);
  double* next = beliefs.data();
  for (const std::int32_t factor : program.continuous_factors) {
    store_beliefs(pass, factor, std::exchange(next, next + pass.beliefs(factor).size()));
  }
  return beliefs;
}

}  // namespace

LogWeight top_weight(const LogWeight* weights, std::size_t count, std::size_t stride) {
  LogWeight top{kImpossible, 0};
  for (std::size_t at = 0; at < count; ++at) {
    const LogWeight weight = weights[at * stride];
    if (weight.log != kImpossible &&
        (top.log == kImpossible ||
         std::pair(weight.point_masses, weight.log) > std::pair(top.point_masses, top.log))) {
      top = weight;
    }
  }
  return top;
}

std::optional<double> relative_weight(LogWeight weight, LogWeight top) {
  if (weight.log == kImpossible) return 0;
  if (weight.point_masses != top.point_masses || weight.log - top.log < kSmallestLog) return {};
  return std::exp(weight.log - top.log);
}

std::span<StateCode> observed_states(const ExactModel& model, const Findings& findings,
                                     Workspace::Memory& memory) {
  const auto states = memory.states.take<StateCode>(model.states.size());
  std::ranges::fill(states, 0);
  for (const Finding& finding : findings) {
    if (finding.kind == Finding::Kind::State)
      states[finding.node] = static_cast<StateCode>(finding.state);
  }
  return states;
}

template <class Number>
std::optional<double> load_and_collect(const ExactModel& model, const ExactProgram& program,
                                       const Findings& findings, Workspace::Memory& memory,
                                       TablePass<Number>& pass) {
  const auto log_scale = load_weights(program, memory.weights.data<LogWeight>(), pass);
  if (!log_scale) return {};
  load_findings(model, program, findings, memory, pass);
  if (!pass.collect()) return {};
  Wide product = to_wide(1.0);
  for (const Number& total : pass.totals()) product = product * to_wide(total);
  if (product.mantissa == 0) refuse_evidence(model, program, findings, pass);
  return *log_scale + log_of(product);
}

template std::optional<double> load_and_collect(const ExactModel&, const ExactProgram&,
                                                const Findings&, Workspace::Memory&,
                                                TablePass<double>&);
template std::optional<double> load_and_collect(const ExactModel&, const ExactProgram&,
                                                const Findings&, Workspace::Memory&,
                                                TablePass<Wide>&);

double check_rest(const ExactModel& model, const QueryPlan& plan, const Findings& findings,
                  Workspace::Memory& memory) {
  if (!plan.complete) check_supports(model, findings);
  if (!plan.unchecked.empty()) propagate_zeros(model, plan.unchecked, findings);
  double log_evidence = 0;
  for (const ExactProgram& check : plan.checks) {
    log_evidence += solve(model, check, findings, memory, [](const auto&) { return true; });
  }
  return log_evidence;
}

std::optional<double> solve_marginals(const ExactModel& model, const QueryPlan& plan,
                                      const Findings& findings, Workspace::Memory& memory,
                                      std::span<double> values) {
  const ExactProgram& program = *plan.main;
  const auto& targets = plan.layout->targets();
  const auto& offsets = plan.layout->offsets();
  double log_evidence = check_rest(model, plan, findings, memory);
  log_evidence += solve(model, program, findings, memory, [&](auto& pass) {
    if (!pass.distribute(plan.wanted)) return false;
    bool any_continuous = false;
    for (const std::size_t at : plan.positions) {
      const auto own = values.subspan(offsets[at], offsets[at + 1] - offsets[at]);
      if (const auto factor = program.own_factor[targets[at]]; factor != ExactProgram::kNone) {
        store_beliefs(pass, factor, own.data());
        continue;
      }
      // The continuous pass overwrites this unless the target is fully observed.
      std::ranges::fill(own, 0);
      if (const Finding* finding = find_finding(findings, targets[at])) {
        if (finding->kind == Finding::Kind::State) own[finding->state] = 1;
        std::ranges::copy(finding->numbers, own.begin());
      }
      any_continuous = any_continuous || model.states[targets[at]] == 0;
    }
    if (any_continuous && program.continuous) {
      program.continuous->moments(memory.continuous, continuous_beliefs(program, pass, memory),
                                  *plan.layout, values);
    }
    return true;
  });
  for (const QueryPlan& other : plan.others)
    solve_marginals(model, other, findings, memory, values);
  if (findings.empty()) return 0;
  return plan.complete ? std::optional(log_evidence) : std::nullopt;
}

Joint solve_joint(const ExactModel& model, const QueryPlan& plan, const Findings& findings,
                  Workspace::Memory& memory) {
  const ExactProgram& program = *plan.main;
  check_rest(model, plan, findings, memory);
  Joint joint;
  solve(model, program, findings, memory, [&](auto& pass) {
    if (!pass.distribute(plan.wanted)) return false;
    if (program.joint_factor == ExactProgram::kNone) {
      joint =
          program.continuous->joint(memory.continuous, continuous_beliefs(program, pass, memory));
      return true;
    }
    const auto states = observed_states(model, findings, memory);
    std::size_t size = 1;
    std::size_t first = 0;
    for (const NodeId node : plan.layout->targets()) {
      size *= model.states[node];
      first = (first * model.states[node]) + states[node];
    }
    joint.probabilities.assign(size, 0);
    store_beliefs(pass, program.joint_factor, &joint.probabilities[first]);
    return true;
  });
  return joint;
}

}  // namespace bayesweave
