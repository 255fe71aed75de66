#include "model/analysis.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <numeric>
#include <unordered_map>

#include "base/parallel.hpp"
#include "base/text.hpp"
#include "distribution/linear_form.hpp"
#include "distribution/noisy_max.hpp"
#include "distribution/parameters.hpp"

namespace bayesweave {
namespace {

/// Expressions over many discrete parents are tabulated only up to this many numbers.
constexpr double kMaxImpliedSize = 1 << 23;
/// A NoisyMax has cheaper forms than its table, so that is kept only if it is small.
constexpr double kMaxNoisySize = 1 << 12;

/// A conditional, or one of its cases, with its variables resolved.
struct Part {
  const Conditional* conditional = nullptr;
  /// The positions of `given` among the selectors.
  std::vector<int> given;
  std::vector<Part*> cases;
  std::optional<Program> program;
  std::optional<LinearForm> form;
  /// Of the constant matrix, or else of the last `entries` that the expressions came to.
  std::shared_ptr<const Spread> spread;
  std::vector<double> entries;
};

double to_variance(Form form, double spread) {
  check_spread(form, {&spread, 1});
  if (form == Form::Variance || spread == 0) return spread;
  check_range("the standard deviation", {&spread, 1}, 1e-154, 1e154,
              "zero or at least 1e-154, so that a double holds its square; change the units");
  return spread * spread;
}

class Analysis {
 public:
  Analysis(const Network& network, Node& node) : network_(network), node_(node) {}

  void run() {
    Part& root = resolve(*node_.conditional);
    const std::size_t configurations = to_tabulate();
    if (configurations == 0) return;
    if (node_.conditional->form == Form::Table) {
      node_.table = {node_.conditional, &node_.conditional->numbers};
    } else if (!tabulate(root, configurations)) {
      return;
    }
    node_.kind = node_.variable->is_discrete() ? NodeKind::Table : NodeKind::LinearGaussian;
    node_.configurations = configurations;
  }

  /// See tabulated_numbers.
  double foresee() {
    Part* part = &resolve(*node_.conditional);
    const auto configurations = static_cast<double>(to_tabulate());
    while (part->conditional->family == Family::Case) part = part->cases[0];
    if (!node_.variable->is_discrete()) {
      part->form->fix(std::vector<int>(node_.selectors.size()));
      if (!is_linear(*part)) return 0;
    }
    return configurations * numbers_each();
  }

 private:
  double numbers_each() const {
    const Variable& variable = *node_.variable;
    return variable.is_discrete() ? variable.state_count()
                                  : variable.width() * (inputs_.size() + 2.0);
  }

  /// The count of configurations, or 0 if the node is to be left general.
  std::size_t to_tabulate() const {
    if (node_.variable->is_discrete() && !inputs_.empty()) return 0;
    double configurations = 1;
    for (const NodeId selector : node_.selectors)
      configurations *= network_.variable(selector).state_count();
    const bool is_noisy = node_.conditional->family == Family::NoisyMax;
    const bool is_too_many =
        configurations > stated_ &&
        configurations * numbers_each() > (is_noisy ? kMaxNoisySize : kMaxImpliedSize);
    return is_too_many ? 0 : static_cast<std::size_t>(configurations);
  }

  /// Records a parent. Gives its position among the selectors, or its component's among the inputs.
  int use(const Variable& variable, int component = 0) {
    auto [entry, is_new] = slots_.try_emplace(&variable, variable.width(), -1);
    int& slot = entry->second[component];
    if (slot >= 0) return slot;
    const NodeId id = network_.id(variable);
    if (is_new) node_.parents.push_back(id);
    if (variable.is_discrete()) {
      node_.selectors.push_back(id);
      return slot = static_cast<int>(node_.selectors.size()) - 1;
    }
    inputs_.push_back({id, component});
    return slot = static_cast<int>(inputs_.size()) - 1;
  }

  Part& resolve(const Conditional& conditional) {
    Part& part = parts_.emplace_back();
    part.conditional = &conditional;
    for (const Handle& parent : conditional.given) part.given.push_back(use(*parent.variable()));
    for (const auto& option : conditional.cases) part.cases.push_back(&resolve(*option));
    const bool is_noisy = conditional.family == Family::NoisyMax;
    if (conditional.family != Family::Case)
      stated_ += is_noisy ? 1 : configuration_count(conditional.given);
    if (conditional.parameters.empty() && !is_noisy) return part;

    const Program& program =
        part.program.emplace(is_noisy ? log_hazards(conditional) : conditional.parameters);
    std::vector<int> slots(program.size());
    for (std::size_t step = 0; step < program.size(); ++step) {
      const Term& term = program.term(step);
      if (term.variable) slots[step] = use(*term.variable, term.component);
      if (std::ranges::any_of(term.numbers, [](double number) { return std::isnan(number); })) {
        throw ModelError("a parameter contains NaN");
      }
    }
    part.form.emplace(program, std::move(slots));
    if (conditional.family == Family::MultivariateNormal && !conditional.numbers.empty()) {
      part.spread = std::make_shared<Spread>(
          factor_spread(conditional.form, conditional.numbers, conditional.dimension));
    }
    return part;
  }

  /// False if some configuration is not linear Gaussian.
  bool tabulate(Part& root, std::size_t configurations) {
    states_.assign(node_.selectors.size(), 0);
    for (std::size_t configuration = 0; configuration < configurations; ++configuration) {
      if (configuration % 4096 == 4095) check_interrupt();
      Part* part = &root;
      while (part->conditional->family == Family::Case) part = part->cases[row_of(*part)];
      if (part->form) part->form->fix(states_);
      if (node_.variable->is_discrete()) {
        add_row(*part);
      } else if (!add_gaussian(*part, part->form.value())) {
        return false;
      }
      for (std::size_t axis = states_.size(); axis-- > 0;) {
        if (++states_[axis] < network_.variable(node_.selectors[axis]).state_count()) break;
        states_[axis] = 0;
      }
    }
    if (node_.variable->is_discrete()) {
      node_.table = std::make_shared<const std::vector<double>>(std::move(table_));
    } else {
      gaussian_.inputs = std::move(inputs_);
      node_.gaussian = std::move(gaussian_);
    }
    return true;
  }

  std::size_t row_of(const Part& part) const {
    std::size_t row = 0;
    for (const int axis : part.given) {
      row = row * network_.variable(node_.selectors[axis]).state_count() + states_[axis];
    }
    return row;
  }

  void add_row(const Part& part) {
    const int states = node_.variable->state_count();
    if (!part.form) {
      const auto row = part.conditional->numbers.begin() + row_of(part) * states;
      table_.insert(table_.end(), row, row + states);
      return;
    }
    for (int state = 0; state < states; ++state) table_.push_back(part.form->intercept(state));
    double* const row = &table_[table_.size() - states];
    const bool is_noisy = part.conditional->family == Family::NoisyMax;
    if (is_noisy) hazards_to_logits(row, 1, states, 1);
    to_probabilities(is_noisy ? Form::Logits : part.conditional->form, row, 1, states, 1);
  }

  /// In the configuration that the part's form was last fixed at.
  bool is_linear(const Part& part) const {
    if (part.conditional->family >= Family::Mixture) return false;
    const std::size_t width = node_.variable->width();
    for (std::size_t at = 0; at < part.conditional->parameters.size(); ++at) {
      if (part.form->degree(at) > (at < width ? Degree::Affine : Degree::Constant)) return false;
    }
    return true;
  }

  bool add_gaussian(Part& part, LinearForm& form) {
    if (!is_linear(part)) return false;
    const Conditional& conditional = *part.conditional;
    const std::size_t width = node_.variable->width();
    std::vector<double>& spread = entries_;
    spread.clear();
    for (std::size_t at = 0; at < conditional.parameters.size(); ++at)
      (at < width ? gaussian_.intercepts : spread).push_back(form.intercept(at));
    check_finite("the intercept", std::span(gaussian_.intercepts).last(width));
    gaussian_.coefficients.resize(gaussian_.intercepts.size() * inputs_.size());
    const auto coefficients = std::span(gaussian_.coefficients).last(width * inputs_.size());
    for (std::size_t at = 0; at < width; ++at)
      form.add_coefficients(at, coefficients.data() + at * inputs_.size());
    check_finite("a coefficient", coefficients);

    if (conditional.family == Family::Normal) {
      gaussian_.variances.push_back(to_variance(conditional.form, spread[0]));
      return true;
    }
    if (conditional.family == Family::PointMass && width == 1) {
      gaussian_.variances.push_back(0);
      return true;
    }
    if (conditional.family == Family::PointMass) {
      part.spread = no_spread();
    } else if (spread != part.entries) {
      part.spread = std::make_shared<Spread>(factor_spread(conditional.form, spread, width));
      part.entries = spread;
    }
    if (width == 1) {
      gaussian_.variances.push_back(part.spread->variances[0]);
    } else {
      gaussian_.spreads.push_back(part.spread);
    }
    return true;
  }

  /// It takes the square of the width, so it is shared with a recent node if one has it.
  std::shared_ptr<const Spread> no_spread() {
    const int width = node_.variable->width();
    for (NodeId id = network_.size(); !no_spread_ && id-- > std::max(network_.size() - width, 0);) {
      const Node& other = network_.node(id);
      if (other.conditional->family == Family::PointMass && other.variable->dimension == width &&
          other.kind == NodeKind::LinearGaussian)
        no_spread_ = other.gaussian.spreads[0];
    }
    if (no_spread_) return no_spread_;
    const auto size = static_cast<std::size_t>(width);
    Spread spread{std::vector<int>(size), std::vector<double>(size * size),
                  std::vector<double>(size)};
    std::iota(spread.order.begin(), spread.order.end(), 0);
    for (std::size_t at = 0; at < size; ++at) spread.mixing[at * (size + 1)] = 1;
    return no_spread_ = std::make_shared<const Spread>(std::move(spread));
  }

  const Network& network_;
  Node& node_;
  std::deque<Part> parts_;
  std::unordered_map<const Variable*, std::vector<int>> slots_;
  std::vector<Input> inputs_;
  /// How many configurations the conditional spells out one by one.
  double stated_ = 0;

  std::vector<int> states_;
  std::vector<double> table_;
  std::vector<double> entries_;
  std::shared_ptr<const Spread> no_spread_;
  LinearGaussian gaussian_;
};

}  // namespace

Node analyse(const Network& network, std::shared_ptr<const Variable> variable,
             std::shared_ptr<const Conditional> conditional) {
  Node node;
  node.variable = std::move(variable);
  node.conditional = std::move(conditional);
  Analysis(network, node).run();
  return node;
}

double tabulated_numbers(const Network& network, const Conditional& conditional) {
  Node node;
  node.variable =
      std::make_shared<const Variable>(Variable{{}, conditional.states, conditional.dimension});
  node.conditional = checked(conditional);
  return Analysis(network, node).foresee();
}

std::string why_general(const Network& network, const Node& node) {
  double configurations = 1;
  for (const NodeId selector : node.selectors)
    configurations *= network.variable(selector).state_count();
  const bool is_discrete = node.variable->is_discrete();
  if (is_discrete ? node.parents == node.selectors : configurations * 2 > kMaxImpliedSize)
    return concat("has ", configurations, " configurations of parents, too many to spell out");
  return "is neither a table of discrete parents nor linear Gaussian";
}

std::vector<const Variable*> mentioned_variables(const Conditional& conditional) {
  std::vector<const Variable*> variables;
  variables.reserve(conditional.given.size());
  for (const Handle& parent : conditional.given) variables.push_back(parent.variable().get());
  for (const auto& option : conditional.cases) {
    std::ranges::copy(mentioned_variables(*option), std::back_inserter(variables));
  }
  const Program program(conditional.parameters);
  for (std::size_t step = 0; step < program.size(); ++step) {
    if (const auto& variable = program.term(step).variable) variables.push_back(variable.get());
  }
  return variables;
}

}  // namespace bayesweave
