#include "sample/heavy_tails.hpp"

#include <algorithm>
#include <cmath>

#include "bayesweave/base/errors.hpp"
#include "bayesweave/model/stored_posterior.hpp"
#include "distribution/calculus.hpp"
#include "distribution/scalar_family.hpp"
#include "distribution/special.hpp"
#include "model/ancestry.hpp"
#include "model/tails.hpp"
#include "sample/rare_states.hpp"

namespace bayesweave {
namespace {

/// Up to this shape the usual error of a mean is honest. Beyond it, the draws too large to have
/// been seen matter: their part in the mean goes as 1 / (1 - shape).
constexpr double kHarmlessShape = 0.3;

/// What the form of the model says of a tail.
struct KnownTail {
  /// About as light as an exponential's, whatever the evidence.
  bool is_light = true;
  /// It is at least as heavy as this shape, which comes from the StudentT at `source`.
  double shape = 0;
  NodeId source = -1;
};

std::vector<NodeId> with_ancestors(const Network& network, std::span<const NodeId> nodes) {
  return parents_first(network, nodes,
                       [&](NodeId node) { return std::span(network.node(node).parents); });
}

class KnownTails {
 public:
  KnownTails(const Layout& layout, const Findings& findings) : network_(layout.network()) {
    std::vector<NodeId> nodes;
    std::ranges::copy_if(layout.targets(), std::back_inserter(nodes),
                         [&](NodeId node) { return !network_.variable(node).is_discrete(); });
    nodes = with_ancestors(network_, nodes);
    std::erase_if(nodes, [&](NodeId node) { return network_.variable(node).is_discrete(); });
    tails_.resize(network_.size());
    const auto is_general = [&](NodeId id) { return network_.node(id).kind == NodeKind::General; };
    if (std::ranges::none_of(nodes, is_general)) return;

    std::vector<NodeId> observed, bounded(network_.size());
    for (const Finding& finding : findings) {
      observed.push_back(finding.node);
      bounded[finding.node] =
          std::ranges::all_of(finding.numbers, [](double x) { return std::isfinite(x); });
    }
    is_informed_.resize(network_.size());
    for (const NodeId node : with_ancestors(network_, observed)) is_informed_[node] = true;
    for (const NodeId id : nodes) {
      const Node& node = network_.node(id);
      const auto is_light = [&](NodeId parent) { return tails_[parent].is_light; };
      if (bounded[id] || (!is_general(id) && std::ranges::all_of(node.parents, is_light))) continue;
      tails_[id] = of(*node.conditional, id);
      if (is_informed_[id] || node.variable->dimension > 0) tails_[id].shape = 0;
    }
  }

  /// Whether the node certainly has no variance.
  bool is_heavy(NodeId node) const { return tails_[node].shape >= 0.5; }
  bool is_doubtful(NodeId node) const { return !tails_[node].is_light && !is_heavy(node); }

  /// Those of a family with constant parameters and no evidence below it; NaN where it has none.
  std::optional<std::pair<double, double>> closed_form(NodeId node) const {
    const Conditional& conditional = *network_.node(node).conditional;
    if (is_informed_[node] || conditional.family < Family::Uniform) return {};
    std::vector<double> numbers;
    for (const Expression& parameter : conditional.parameters) {
      if (!parameter.constant()) return {};
      numbers.push_back(*parameter.constant());
    }
    if (tails_[node].shape >= 1) return {};
    const ScalarFamily& family = scalar_family(conditional.family);
    const double mean = family.mean(numbers.data()), variance = family.variance(numbers.data());
    if (!std::isfinite(mean)) return {};
    return std::pair(mean, std::isfinite(variance) ? variance : std::nan(""));
  }

 private:
  /// Two terms with one source may cancel.
  static KnownTail sum_of(std::span<const KnownTail> terms) {
    KnownTail sum;
    for (const KnownTail& term : terms) {
      sum.is_light = sum.is_light && term.is_light;
      if (std::pair(term.shape, term.source) <= std::pair(sum.shape, sum.source)) continue;
      sum.shape = term.shape;
      sum.source = term.source;
    }
    if (std::ranges::count(terms, sum.source, &KnownTail::source) > 1) return {sum.is_light};
    return sum;
  }

  KnownTail of(const Term& term, std::vector<KnownTail>& operands) const {
    const bool are_light = std::ranges::all_of(operands, &KnownTail::is_light);
    switch (term.operation) {
      case Operation::Component:
        return tails_[network_.id(*term.variable)];
      case Operation::Sum:
        for (std::size_t at = 0; at < operands.size(); ++at) {
          if (term.numbers[at + 1] == 0) operands[at] = {};
        }
        return sum_of(operands);
      case Operation::Abs:
        return operands[0];
      case Operation::Sqrt:
        return {are_light, operands[0].shape / 2, operands[0].source};
      case Operation::Power:
        return {false, operands[0].shape * std::max(term.operands[1].constant().value_or(0), 0.0),
                operands[0].source};
      case Operation::Multiply:
      case Operation::Divide:
      case Operation::Exp:
        return {term.is_boolean};
      case Operation::Select:
      case Operation::Minimum:
      case Operation::Maximum:
      case Operation::Log:
        return {are_light};
      default:
        return {};
    }
  }

  std::vector<KnownTail> of(const Expressions& expressions) const {
    const Program program(expressions);
    std::vector<KnownTail> steps, operands;
    for (std::size_t step = 0; step < program.size(); ++step) {
      operands.clear();
      for (const int operand : program.operands(step)) operands.push_back(steps[operand]);
      steps.push_back(of(program.term(step), operands));
    }
    operands.clear();
    for (const int output : program.outputs()) operands.push_back(steps[output]);
    return operands;
  }

  /// The heaviest case counts if every case can occur, and otherwise only the lightest.
  KnownTail of_cases(const Conditional& conditional, NodeId id) const {
    const auto is_positive = [](const Expression& weight) { return weight.constant() > 0.0; };
    const auto is_free = [&](const Handle& parent) {
      const NodeId selector = network_.id(*parent.variable());
      const auto& table = network_.node(selector).table;
      return !is_informed_[selector] && table && std::ranges::count(*table, 0.0) == 0;
    };
    std::vector<KnownTail> cases;
    cases.reserve(conditional.cases.size());
    for (const auto& option : conditional.cases) cases.push_back(of(*option, id));
    const auto [lightest, heaviest] = std::ranges::minmax(cases, {}, &KnownTail::shape);
    KnownTail tail = std::ranges::all_of(conditional.parameters, is_positive) &&
                             std::ranges::all_of(conditional.given, is_free)
                         ? heaviest
                         : lightest;
    tail.is_light = std::ranges::all_of(cases, &KnownTail::is_light);
    return tail;
  }

  KnownTail of(const Conditional& conditional, NodeId id) const {
    if (!conditional.cases.empty()) return of_cases(conditional, id);
    const Expressions& parameters = conditional.parameters;
    std::vector<KnownTail> parts = of(parameters);
    const bool are_light = std::ranges::all_of(parts, &KnownTail::is_light);
    const auto constant = [&](int at) { return parameters[at].constant().value_or(std::nan("")); };
    switch (conditional.family) {
      case Family::Beta:
        return {};
      case Family::Exponential:
      case Family::Gamma:
        return {are_light && parameters.back().constant()};
      case Family::Weibull:
        return {are_light && constant(0) >= 0.5};
      case Family::LogNormal:
        return {parameters[0].constant() && constant(1) <= 0.8};
      case Family::StudentT:
        parts[0] = {constant(0) >= 5, constant(0) > 0 ? 1 / constant(0) : 0, id};
        return sum_of(parts);
      case Family::Normal:
        if (conditional.form == Form::Variance) parts[1].shape /= 2;
        return sum_of(parts);
      case Family::PointMass:
      case Family::Laplace:
      case Family::Poisson:
        return sum_of(parts);
      default:
        return {are_light && (conditional.form != Form::Precision || !conditional.numbers.empty())};
    }
  }

  const Network& network_;
  std::vector<KnownTail> tails_;
  /// Whether there is evidence on or below a node, which may thin its tail.
  std::vector<bool> is_informed_;
};

/// Whether a function's own bounds leave too little room for draws yet unseen to upset `variance`.
bool is_hemmed_in(const Conditional& conditional, double variance, double ess) {
  if (conditional.family != Family::PointMass || conditional.parameters.size() != 1) return false;
  const Bounds range = enclose(Program(conditional.parameters), {-kInfinity, kInfinity}).outputs[0];
  const double width = range.high - range.low;
  return width * width < variance * ess / 4;
}

/// The shape of each scalar of some nodes.
std::unordered_map<NodeId, std::vector<double>> drawn_shapes(const Posterior& sampled,
                                                             const DrawsOf& draws_of,
                                                             std::span<const NodeId> nodes) {
  std::unordered_map<NodeId, std::vector<double>> shapes;
  if (nodes.empty()) return shapes;
  const Joint draws = draws_of(nodes);
  // A chain that lingers far out would look like a bound on the tail. Odd steps visit every chain.
  const Diagnostics& found = sampled.diagnostics();
  const double independent = found.rhat ? std::max(found.ess.value_or(0), 1e4) : kInfinity;
  const std::size_t spacing = static_cast<std::size_t>(draws.weights.size() / independent) | 1U;
  std::size_t scalar = 0;
  for (const NodeId node : nodes) {
    for (int part = 0; part < sampled.layout()->network().variable(node).width(); ++part)
      shapes[node].push_back(tail_shape(draws, scalar++, spacing));
  }
  return shapes;
}

/// A target that was summed out has a dear joint, and a heavy tail only below a node that has one.
std::unordered_map<NodeId, std::vector<double>> doubtful_shapes(const Posterior& sampled,
                                                                const DrawsOf& draws_of,
                                                                const KnownTails& known) {
  const Network& network = sampled.layout()->network();
  std::vector<NodeId> drawn, summed;
  for (const NodeId node : sampled.layout()->targets()) {
    if (known.is_doubtful(node))
      (sampled.shape(node) == Shape::Draws ? drawn : summed).push_back(node);
  }
  const auto is_cause = [&](NodeId node) {
    return network.node(node).kind == NodeKind::General &&
           (known.is_doubtful(node) || known.is_heavy(node));
  };
  for (const NodeId node : with_ancestors(network, summed)) {
    if (is_cause(node) && std::ranges::count(drawn, node) == 0) drawn.push_back(node);
  }
  auto shapes = drawn_shapes(sampled, draws_of, drawn);
  const auto is_harmful = [&](NodeId node) {
    return is_cause(node) && std::ranges::max(shapes.at(node)) > kShapeWithoutVariance;
  };
  for (const NodeId node : summed) {
    if (std::ranges::any_of(with_ancestors(network, {&node, 1}), is_harmful))
      shapes.merge(drawn_shapes(sampled, draws_of, {&node, 1}));
  }
  return shapes;
}

}  // namespace

std::vector<NodeId> doubtful_targets(const Layout& layout, const Findings& findings) {
  const KnownTails known(layout, findings);
  std::vector<NodeId> nodes;
  std::ranges::copy_if(layout.targets(), std::back_inserter(nodes),
                       [&](NodeId node) { return known.is_doubtful(node); });
  return nodes;
}

PosteriorPtr with_honest_moments(const PosteriorPtr& sampled, DrawsOf draws_of) {
  if (!draws_of) draws_of = [&](std::span<const NodeId> nodes) { return sampled->joint(nodes); };
  const Layout& layout = *sampled->layout();
  const KnownTails known(layout, sampled->findings());
  auto tails = doubtful_shapes(*sampled, draws_of, known);
  std::vector<double> values(sampled->values().begin(), sampled->values().end());
  std::vector<double> errors(sampled->errors().begin(), sampled->errors().end());
  std::vector<Shape> shapes;
  bool is_changed = allow_for_rare_states(*sampled, errors);
  for (std::size_t at = 0; at < layout.targets().size(); ++at) {
    const NodeId node = layout.targets()[at];
    shapes.push_back(sampled->shape(node));
    if (known.is_heavy(node)) tails[node] = {1};
    const auto own = tails.find(node);
    if (own == tails.end() || std::ranges::max(own->second) <= kHarmlessShape) continue;
    const std::size_t offset = layout.offsets()[at], width = own->second.size();
    if (is_hemmed_in(*layout.network().node(node).conditional, values[offset + 1],
                     sampled->diagnostics().ess.value_or(0)))
      continue;
    is_changed = true;
    if (const auto moments = known.closed_form(node)) {
      std::tie(values[offset], values[offset + 1]) = *moments;
      errors[offset] = 0;
      continue;
    }
    for (std::size_t part = 0; part < width; ++part) {
      const double shape = std::max(own->second[part], kHarmlessShape);
      withhold_moments(shape, part, {&values[offset], width},
                       {&values[offset + width], width * width});
      errors[offset + part] *=
          shape > kShapeWithoutMean ? std::nan("") : (1 - kHarmlessShape) / (1 - shape);
    }
  }
  if (!is_changed) return sampled;
  return std::make_shared<StoredPosterior>(
      sampled->layout(), std::move(values), std::move(errors), sampled->diagnostics(),
      sampled->findings(), std::move(shapes), std::nullopt, [sampled] { return sampled; });
}

}  // namespace bayesweave
