#include "exact/continuous.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "exact/continuous_pass.hpp"

namespace bayesweave {
namespace {

/// Goes down the tree with a `column` of values of each scalar, given those of the switches.
/// `noise` fills a column with standard noises, `keep` stores a finished one, and `kept` finds it
/// again.
template <class Noise, class Keep, class Kept>
void substitute(const ContinuousTree& plan, const double* memory,
                std::span<const StateCode* const> codes, std::span<double> column,
                const Noise& noise, const Keep& keep, const Kept& kept) {
  const kernels::GaussianTree view = plan.view();
  const auto& kernel = kernels::active<kernels::Gaussian>();
  const std::size_t count = column.size();
  std::vector<std::size_t> blocks(count);
  std::vector<const double*> columns(plan.widest);
  for (auto clique = plan.cliques.rbegin(); clique != plan.cliques.rend(); ++clique) {
    if (clique->blocks.count > 1) std::ranges::fill(blocks, 0);
    for (std::size_t at = clique->blocks.axes.begin; at < clique->blocks.axes.end; ++at) {
      const kernels::SwitchAxis axis = plan.axes[at];
      const StateCode* states = codes[axis.node];
      for (std::size_t draw = 0; draw < count; ++draw) blocks[draw] += states[draw] * axis.stride;
    }
    for (std::size_t at = clique->columns; at-- > 0;) {
      const std::int32_t scalar = plan.terms[clique->terms + at].scalar;
      if (at < clique->frontals) {
        noise(column);
        kernel.substitute(view, *clique, memory + plan.arena_offset, at, columns.data(),
                          blocks.data(), count, column.data());
        if (!std::isfinite(column[0])) refuse_range(plan.nodes.variable(plan.scalars[scalar].node));
        keep(scalar, column);
      }
      columns[at] = kept(scalar);
    }
  }
}

/// Calls `visit` with a pass over each vector of a batch's cases.
template <class Visit>
void for_each_pass(const ContinuousTree& plan, Scratch& scratch, const Visit& visit) {
  const std::size_t lanes = kernels::active<kernels::Gaussian>().cases.lanes;
  for (std::size_t first = 0; first < kCases; first += lanes) {
    ContinuousPass pass(plan, scratch, kCases, first);
    visit(pass);
  }
}

}  // namespace

ContinuousPlan::ContinuousPlan(const ContinuousRequest& request)
    : tree_(std::make_unique<const ContinuousTree>(request)) {}
ContinuousPlan::~ContinuousPlan() = default;

const Lists& ContinuousPlan::scopes() const { return tree_->scopes; }
double ContinuousPlan::operations() const { return tree_->operations; }
double ContinuousPlan::bytes() const { return tree_->bytes; }

void ContinuousPlan::collect(const Findings& findings, Scratch& scratch,
                             std::span<LogWeight> weights) const {
  std::ranges::fill(weights, LogWeight{});
  ContinuousPass pass(*tree_, scratch);
  pass.observe(findings);
  pass.ascend(weights);
}

void ContinuousPlan::moments(Scratch& scratch, std::span<const double> beliefs,
                             const Layout& layout, std::span<double> values) const {
  ContinuousPass pass(*tree_, scratch);
  pass.descend(beliefs);
  pass.write_moments(layout, values);
}

Joint ContinuousPlan::joint(Scratch& scratch, std::span<const double> beliefs) const {
  ContinuousPass pass(*tree_, scratch);
  pass.descend(beliefs);
  return pass.joint();
}

void ContinuousPlan::maximum(Scratch& scratch, std::span<const StateCode> states,
                             Findings& best) const {
  const auto* memory = scratch.data<double>();
  std::vector<double> values(memory, memory + tree_->scalars.size());
  std::vector<const StateCode*> codes;
  codes.reserve(states.size());
  for (const StateCode& state : states) codes.push_back(&state);
  double column = 0;
  substitute(
      *tree_, memory, codes, {&column, 1}, [](std::span<double> noise) { noise[0] = 0; },
      [&](std::int32_t scalar, std::span<const double> value) { values[scalar] = value[0]; },
      [&](std::int32_t scalar) { return &values[scalar]; });
  for (const NodeId node : tree_->targets) {
    const auto first = values.begin() + tree_->first_scalar[node];
    best.push_back({.node = node,
                    .kind = Finding::Kind::Values,
                    .numbers = {first, first + tree_->nodes.variable(node).width()}});
  }
}

void ContinuousPlan::draw(const Scratch& scratch, Scratch& work,
                          std::span<const StateCode* const> codes, kernels::Stream& stream,
                          std::size_t first, std::size_t count, Samples& samples) const {
  if (count == 0) return;
  const auto* memory = scratch.data<double>();
  const auto column = work.take<double>((tree_->partial_scalars + 1) * count).first(count);
  const auto partial_sums = [&](std::int32_t at) { return column.data() + (at + 1) * count; };
  const auto keep = [&](std::int32_t scalar, std::span<const double> draws) {
    const auto [node, component] = tree_->scalars[scalar];
    if (scalar < tree_->partial_scalars) {
      std::ranges::copy(draws, partial_sums(scalar));
    } else {
      samples.put_values(node, component, first, draws);
    }
  };
  for (std::int32_t scalar = 0; std::cmp_less(scalar, tree_->scalars.size()); ++scalar) {
    if (tree_->observed[scalar] == 0) continue;
    std::ranges::fill(column, memory[scalar]);
    keep(scalar, column);
  }
  const auto& random = kernels::active<kernels::Random>();
  substitute(
      *tree_, memory, codes, column,
      [&](std::span<double> noise) { random.normal(stream, count, noise.data()); }, keep,
      [&](std::int32_t scalar) {
        const auto [node, component] = tree_->scalars[scalar];
        return scalar < tree_->partial_scalars ? partial_sums(scalar)
                                               : samples.values(node, component).data() + first;
      });
}

void ContinuousPlan::collect_cases(std::span<const double* const> columns, Scratch& scratch,
                                   std::span<LogWeight> weights) const {
  std::ranges::fill(weights, LogWeight{});
  for_each_pass(*tree_, scratch, [&](ContinuousPass& pass) {
    pass.observe(columns);
    pass.ascend(weights);
  });
}

void ContinuousPlan::moments_of_cases(Scratch& scratch, std::span<const double> beliefs,
                                      const Layout& layout, std::span<double> values) const {
  for_each_pass(*tree_, scratch, [&](ContinuousPass& pass) {
    pass.descend(beliefs);
    pass.write_moments(layout, values);
  });
}

}  // namespace bayesweave
