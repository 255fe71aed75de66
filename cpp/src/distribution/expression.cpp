#include "bayesweave/distribution/expression.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"
#include "bayesweave/base/state_finder.hpp"
#include "distribution/parameters.hpp"
#include "distribution/program.hpp"

namespace bayesweave {
namespace {

Expression make(Operation operation, std::vector<double> numbers, Expressions operands,
                bool is_boolean = false) {
  Term term;
  term.operation = operation;
  term.numbers = std::move(numbers);
  term.operands = std::move(operands);
  term.is_boolean = is_boolean;
  return Expression(std::move(term));
}

Expression boolean(bool value) { return make(Operation::Constant, {double(value)}, {}, true); }

Expression truth(const Expression& x) { return x.term().is_boolean ? x : not_equal(x, 0); }

Expression lookup(const Handle& handle, std::vector<double> numbers, bool is_boolean = false) {
  Term term;
  term.operation = Operation::Lookup;
  term.variable = handle.variable();
  term.numbers = std::move(numbers);
  term.is_boolean = is_boolean;
  return Expression(std::move(term));
}

Expression position(const Handle& handle) {
  std::vector<double> positions(handle.variable()->states.size());
  std::iota(positions.begin(), positions.end(), 0);
  return lookup(handle, std::move(positions));
}

Expression pick(const Expression& choice, Expressions options) {
  const bool is_boolean = std::ranges::all_of(options, &Term::is_boolean, &Expression::term);
  options.insert(options.begin(), choice);
  return make(Operation::Select, {}, std::move(options), is_boolean);
}

Expression combine(double a, const Expression& x, double b, const Expression& y) {
  return weighted_sum(std::array{a, b}, std::array{x, y});
}

Expression scale(double weight, const Expression& x) { return weighted_sum({&weight, 1}, {&x, 1}); }

}  // namespace

// Unlinks the operands that only this term holds, so that a deep tree needs no deep stack.
Term::~Term() {
  while (!operands.empty()) {
    const std::shared_ptr<Term> operand = std::move(operands.back().term_);
    operands.pop_back();
    if (operand.use_count() != 1) continue;
    std::ranges::move(operand->operands, std::back_inserter(operands));
    operand->operands.clear();
  }
}

Expression::Expression(double value) : term_(std::make_shared<Term>()) { term_->numbers = {value}; }

Expression::Expression(Term term) : term_(std::make_shared<Term>(std::move(term))) {}

std::optional<double> Expression::constant() const {
  if (term_->operation != Operation::Constant) return std::nullopt;
  return term_->numbers[0];
}

Handle::operator Expression() const {
  if (variable_->dimension > 0) {
    throw ModelError(concat("'", name(), "' is a vector, where a scalar is needed"));
  }
  return components()[0];
}

Expression Handle::operator[](int component) const {
  if (variable_->is_discrete() || component < 0 || component >= variable_->width()) {
    throw ModelError(concat("'", name(), "' has no component ", component));
  }
  Term term;
  term.operation = Operation::Component;
  term.variable = variable_;
  term.component = component;
  return Expression(std::move(term));
}

Expressions Handle::components() const {
  if (!variable_->is_discrete()) {
    Expressions all;
    all.reserve(variable_->width());
    for (int component = 0; component < variable_->width(); ++component)
      all.push_back((*this)[component]);
    return all;
  }
  std::vector<double> numbers;
  bool is_boolean = true;
  for (const Label& state : variable_->states) {
    const auto number = as_number(state);
    if (!number) {
      throw ModelError(concat("arithmetic on '", name(),
                              "' needs its labels to be numbers, but one is ", describe(state),
                              "; compare it with a label, or use case"));
    }
    numbers.push_back(*number);
    is_boolean = is_boolean && std::holds_alternative<bool>(state);
  }
  return {lookup(*this, std::move(numbers), is_boolean)};
}

Expression Handle::is(const Label& state) const {
  std::vector<double> numbers(configuration_count({this, 1}));
  numbers[model_state(*variable_, state)] = 1;
  return lookup(*this, std::move(numbers), true);
}

Expression Handle::same_state(const Handle& other) const {
  configuration_count(std::array{*this, other});
  std::vector<double> positions;
  const StateFinder find(other.variable_->states, other.name());
  for (const Label& state : variable_->states) {
    try {
      positions.push_back(find(state));
    } catch (const EvidenceError&) {
      positions.push_back(-1);
    }
  }
  if (std::ranges::max(positions) < 0) {
    throw ModelError(concat("'", name(), "' and '", other.name(), "' have no label in common"));
  }
  return equal(lookup(*this, std::move(positions)), position(other));
}

Expression apply(Operation operation, Expressions operands) {
  if (operation < Operation::Multiply ||
      operands.size() != (operation < Operation::Exp ? 2U : 1U)) {
    throw ModelError("an operation has the wrong number of operands");
  }
  const bool is_boolean = operation >= Operation::Less && operation <= Operation::NotEqual;
  const auto x = operands.front().constant();
  const auto y = operands.back().constant();
  if (x && y) {
    double value = 0;
    apply_to_columns(operation, &*x, &*y, 1, &value);
    return make(Operation::Constant, {value}, {}, is_boolean);
  }
  if (operation == Operation::Multiply && x) return scale(*x, operands[1]);
  if (operation == Operation::Multiply && y) return scale(*y, operands[0]);
  if (operation == Operation::Power && y == 1.0) return scale(1, operands[0]);
  if (operation == Operation::Power && y == 2.0) return operands[0] * operands[0];
  return make(operation, {}, std::move(operands), is_boolean);
}

Expression weighted_sum(std::span<const double> weights, std::span<const Expression> terms,
                        double constant) {
  if (weights.size() != terms.size()) {
    throw ModelError(concat("a sum has ", weights.size(), " weights for ", terms.size(), " terms"));
  }
  std::vector<double> numbers{constant};
  Expressions operands;
  for (std::size_t at = 0; at < terms.size(); ++at) {
    if (const auto value = terms[at].constant()) {
      numbers[0] += weights[at] * *value;
    } else {
      numbers.push_back(weights[at]);
      operands.push_back(terms[at]);
    }
  }
  const Operation operation = operands.empty() ? Operation::Constant : Operation::Sum;
  return make(operation, std::move(numbers), std::move(operands));
}

Expressions affine(std::span<const double> matrix, std::span<const Expression> vector,
                   std::span<const double> shift) {
  const std::size_t columns = vector.size();
  const std::size_t rows = columns > 0 ? matrix.size() / columns : 0;
  if (rows * columns != matrix.size() || (!shift.empty() && shift.size() != rows)) {
    throw ModelError(concat("a matrix of ", matrix.size(), " entries does not fit a vector of ",
                            columns, " and a shift of ", shift.size()));
  }
  Expressions result;
  result.reserve(rows);
  for (std::size_t row = 0; row < rows; ++row) {
    result.push_back(weighted_sum(matrix.subspan(row * columns, columns), vector,
                                  shift.empty() ? 0 : shift[row]));
  }
  return result;
}

Expression select(std::span<const Handle> parents, Expressions options) {
  check_case_count(parents, options.size());
  Expression choice = 0;
  for (const Handle& parent : parents) {
    choice = combine(parent.variable()->state_count(), choice, 1, position(parent));
  }
  return parents.empty() ? options[0] : pick(choice, std::move(options));
}

Expression where(const Expression& condition, const Expression& yes, const Expression& no) {
  const Expression choice = truth(condition);
  if (choice.constant() == 1.0) return yes;
  if (choice.constant() == 0.0) return no;
  return pick(choice, {no, yes});
}

// clang-format off
Expression operator-(const Expression& x) { return scale(-1, x); }
Expression operator+(const Expression& x, const Expression& y) { return combine(1, x, 1, y); }
Expression operator-(const Expression& x, const Expression& y) { return combine(1, x, -1, y); }
Expression operator*(const Expression& x, const Expression& y) { return apply(Operation::Multiply, {x, y}); }
Expression operator/(const Expression& x, const Expression& y) { return apply(Operation::Divide, {x, y}); }
Expression operator<(const Expression& x, const Expression& y) { return apply(Operation::Less, {x, y}); }
Expression operator<=(const Expression& x, const Expression& y) { return apply(Operation::LessEqual, {x, y}); }
Expression operator>(const Expression& x, const Expression& y) { return y < x; }
Expression operator>=(const Expression& x, const Expression& y) { return y <= x; }
Expression equal(const Expression& x, const Expression& y) { return apply(Operation::Equal, {x, y}); }
Expression not_equal(const Expression& x, const Expression& y) { return apply(Operation::NotEqual, {x, y}); }
Expression operator~(const Expression& x) { return equal(x, 0); }
Expression operator&(const Expression& x, const Expression& y) { return where(x, truth(y), boolean(false)); }
Expression operator|(const Expression& x, const Expression& y) { return where(x, boolean(true), truth(y)); }

Expression pow(const Expression& x, const Expression& y) { return apply(Operation::Power, {x, y}); }
Expression arctan2(const Expression& y, const Expression& x) { return apply(Operation::Arctan2, {y, x}); }
Expression minimum(const Expression& x, const Expression& y) { return apply(Operation::Minimum, {x, y}); }
Expression maximum(const Expression& x, const Expression& y) { return apply(Operation::Maximum, {x, y}); }
Expression exp(const Expression& x) { return apply(Operation::Exp, {x}); }
Expression log(const Expression& x) { return apply(Operation::Log, {x}); }
Expression sqrt(const Expression& x) { return apply(Operation::Sqrt, {x}); }
Expression abs(const Expression& x) { return apply(Operation::Abs, {x}); }
Expression sin(const Expression& x) { return apply(Operation::Sin, {x}); }
Expression cos(const Expression& x) { return apply(Operation::Cos, {x}); }
Expression tanh(const Expression& x) { return apply(Operation::Tanh, {x}); }
// clang-format on

}  // namespace bayesweave
