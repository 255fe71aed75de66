#include "distribution/inversion.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <map>

#include "base/numbers.hpp"
#include "distribution/rewrite.hpp"

namespace bayesweave {
namespace {

/// The term over other operands, with constants folded.
Expression rebuild(const Term& term, Expressions operands) {
  if (term.operation == Operation::Sum)
    return weighted_sum(std::span(term.numbers).subspan(1), operands, term.numbers[0]);
  if (term.operation != Operation::Select) return apply(term.operation, std::move(operands));
  if (const auto choice = operands[0].constant())
    return std::isnan(*choice) ? kNaN : operands[1 + static_cast<std::size_t>(*choice)];
  Term select;
  select.operation = Operation::Select;
  select.operands = std::move(operands);
  return Expression(std::move(select));
}

std::vector<std::uint64_t> identity(const Term& term) {
  std::vector<std::uint64_t> key{static_cast<std::uint64_t>(term.operation),
                                 reinterpret_cast<std::uintptr_t>(term.variable.get()),
                                 static_cast<std::uint64_t>(term.component)};
  for (const double number : term.numbers) key.push_back(std::bit_cast<std::uint64_t>(number));
  for (const Expression& operand : term.operands)
    key.push_back(reinterpret_cast<std::uintptr_t>(&operand.term()));
  return key;
}

/// A weighted sum in which constants that cancel but for rounding give zero.
Expression cancelling_sum(std::span<const double> weights, const Expressions& terms, double first) {
  Expression sum = weighted_sum(weights, terms, first);
  const auto value = sum.constant();
  if (!value) return sum;
  double scale = std::abs(first);
  for (std::size_t at = 0; at < terms.size(); ++at)
    scale += std::abs(weights[at] * terms[at].term().numbers[0]);
  return std::abs(*value) < 1e-13 * scale ? 0 : *value;
}

/// A value of a function that is never negative: a bound moves up to zero, anything else fails.
Expression not_negative(const Expression& value, bool is_bound) {
  return is_bound ? maximum(value, 0) : where(value < 0, kNaN, value);
}

void add_factor(Inversion::Solution& solution, const Expression& factor) {
  solution.log_slope = solution.log_slope + log(abs(factor));
  solution.is_flat = solution.is_flat | equal(factor, 0);
  solution.gain *= std::abs(factor.constant().value_or(1));
}

}  // namespace

Expression substitute(const Expression& expression,
                      const std::function<const Expression*(const Term&)>& definition) {
  std::map<std::vector<std::uint64_t>, Expression> distinct;
  const auto fold = [&](const Expression& old, Expressions operands) {
    const Expression result = operands.empty() ? old : rebuild(old.term(), std::move(operands));
    return distinct.try_emplace(identity(result.term()), result).first->second;
  };
  return rewrite({&expression, 1}, fold, definition)[0];
}

Inversion::Inversion(const Expression& function, const Variable& unknown, bool is_never_negative)
    : program_({function}), is_never_negative_(is_never_negative), forms_(program_.size()) {
  for (int step = 0; step < std::ssize(forms_); ++step) {
    const Term& term = program_.term(step);
    const auto has = [&](int base) {
      return [&, base](int other) { return forms_[other].base == base; };
    };
    if (term.variable.get() == &unknown) {
      forms_[step] = {step, 1, 0};
    } else if (std::ranges::any_of(program_.operands(step), has(kLost))) {
      forms_[step].base = kLost;
    } else if (!std::ranges::all_of(program_.operands(step), has(kFree))) {
      const bool combines = term.operation == Operation::Sum || term.operation == Operation::Select;
      forms_[step] = combines ? combine(step) : apply_operation(step);
    }
  }
}

Inversion::Affine Inversion::operand(int step, std::size_t at) const {
  const Affine& form = forms_[program_.operands(step)[at]];
  return form.base == kFree ? Affine{kFree, 0, program_.term(step).operands[at]} : form;
}

Inversion::Affine Inversion::combine(int step) const {
  const Term& term = program_.term(step);
  int base = kFree;
  Expressions slopes, offsets;
  for (std::size_t at = 0; at < term.operands.size(); ++at) {
    const Affine form = operand(step, at);
    if (form.base != kFree && base != kFree && form.base != base) return {kLost};
    base = std::max(base, form.base);
    slopes.push_back(form.slope);
    offsets.push_back(form.offset);
  }
  if (term.operation == Operation::Sum) {
    const auto weights = std::span(term.numbers).subspan(1);
    return {base, cancelling_sum(weights, slopes, 0),
            cancelling_sum(weights, offsets, term.numbers[0])};
  }
  if (operand(step, 0).base != kFree) return {kLost};
  slopes[0] = offsets[0];
  return {base, rebuild(term, std::move(slopes)), rebuild(term, std::move(offsets))};
}

Inversion::Affine Inversion::apply_operation(int step) const {
  const auto operands = program_.operands(step);
  const Affine x = operand(step, 0), y = operand(step, operands.size() - 1);
  Affine own{step, 1, 0};
  const bool has_free = x.base == kFree || y.base == kFree;
  switch (program_.term(step).operation) {
    case Operation::Multiply:
      if (x.base == kFree) return {y.base, x.offset * y.slope, x.offset * y.offset};
      if (y.base == kFree) return {x.base, x.slope * y.offset, x.offset * y.offset};
      return operands[0] == operands[1] ? own : Affine{kLost};
    case Operation::Divide:
      if (y.base == kFree) return {x.base, x.slope / y.offset, x.offset / y.offset};
      return has_free || x.base == y.base ? own : Affine{kLost};
    case Operation::Power:
      return has_free ? own : Affine{kLost};
    case Operation::Exp:
    case Operation::Log:
    case Operation::Sqrt:
    case Operation::Tanh:
      return own;
    default:
      return {kLost};
  }
}

std::optional<Expression> Inversion::cancelled() const {
  const Affine& form = forms_.back();
  if (form.base < 0 || form.slope.constant() != 0.0) return std::nullopt;
  return form.offset;
}

std::optional<Inversion::Solution> Inversion::descend(double target, bool is_bound) const {
  Solution solution{target};
  for (int step = program_.outputs()[0]; step >= 0 && forms_[step].base >= 0;) {
    const Affine& form = forms_[step];
    solution.value = (solution.value - form.offset) / form.slope;
    add_factor(solution, form.slope);
    if (program_.term(form.base).variable) return solution;
    step = undo(form.base, is_bound, solution);
  }
  return std::nullopt;
}

/// Turns the value of a step into that of the step that it gives, or gives kLost.
int Inversion::undo(int step, bool is_bound, Solution& solution) const {
  Expression& value = solution.value;
  Expression& log_slope = solution.log_slope;
  switch (program_.term(step).operation) {
    case Operation::Exp:
      value = log(not_negative(value, is_bound));
      log_slope = log_slope + value;
      break;
    case Operation::Log:
      log_slope = log_slope - value;
      value = exp(value);
      break;
    case Operation::Sqrt:
      value = not_negative(value, is_bound);
      log_slope = log_slope - log(2 * value);
      value = value * value;
      break;
    case Operation::Tanh:
      if (is_bound) value = minimum(maximum(value, -1), 1);
      log_slope = log_slope + log((1 - value) * (1 + value));
      value =
          where(abs(value) < 1e-5, value + pow(value, 3) / 3, log((1 + value) / (1 - value)) / 2);
      break;
    case Operation::Divide: {
      const Affine top = operand(step, 0), bottom = operand(step, 1);
      value = (bottom.offset * value - top.offset) / (top.slope - bottom.slope * value);
      add_factor(solution, top.slope * bottom.offset - top.offset * bottom.slope);
      log_slope = log_slope - 2 * log(abs(bottom.slope * value + bottom.offset));
      return is_bound ? kLost : bottom.base;
    }
    default:
      return undo_power(step, is_bound, solution);
  }
  return program_.operands(step)[0];
}

/// A product of a term with itself is a power too.
int Inversion::undo_power(int step, bool is_bound, Solution& solution) const {
  const Term& term = program_.term(step);
  const auto operands = program_.operands(step);
  Expression& value = solution.value;
  if (forms_[operands[0]].base == kFree) {
    const Expression& base = term.operands[0];
    const Expression log_value = log(not_negative(value, is_bound));
    add_factor(solution, where(base > 0, log(base), 0));
    solution.log_slope = solution.log_slope + log_value;
    value = log_value / log(base);
    return operands[1];
  }
  const Expression power = term.operation == Operation::Multiply ? 2 : term.operands[1];
  const double parity = std::abs(std::fmod(power.constant().value_or(0), 2));
  const Term& inner = term.operands[0].term();
  const bool is_one_sided = (inner.variable && is_never_negative_) ||
                            inner.operation == Operation::Exp || (parity != 0 && parity != 1);
  if (is_one_sided) {
    value = pow(not_negative(value, is_bound), 1 / power);
  } else if (parity == 1 && (!is_bound || power.constant() > 0.0)) {
    value = where(value < 0, -1, 1) * pow(abs(value), 1 / power);
  } else {
    return kLost;
  }
  add_factor(solution, power);
  solution.log_slope = solution.log_slope + (power - 1) * log(abs(value));
  return operands[0];
}

}  // namespace bayesweave
