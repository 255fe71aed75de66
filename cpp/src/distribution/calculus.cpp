#include "distribution/calculus.hpp"

#include <algorithm>
#include <array>

#include "distribution/special.hpp"

namespace bayesweave {
namespace {

bool is_zero(const Expression& x) { return x.constant() == 0.0; }

/// Drops a factor whose slope is zero, as it may be infinite or undefined.
Expression chain(const Expression& factor, const Expression& slope) {
  return is_zero(slope) ? slope : factor * slope;
}

Expression differentiate(const Term& term, const Expressions& slopes) {
  if (term.operands.empty()) return term.operation == Operation::Component ? 1.0 : 0.0;
  if (std::ranges::all_of(slopes, is_zero)) return 0.0;
  const Expression &a = term.operands.front(), &b = term.operands.back();
  const Expression &da = slopes.front(), &db = slopes.back();
  switch (term.operation) {
    case Operation::Sum:
      return weighted_sum(std::span(term.numbers).subspan(1), slopes);
    case Operation::Select:
      return where(a, slopes[2], slopes[1]);
    case Operation::Multiply:
      return chain(b, da) + chain(a, db);
    case Operation::Divide:
      return (da - chain(a / b, db)) / b;
    case Operation::Power:
      return chain(b * pow(a, b - 1), da) + (is_zero(db) ? db : pow(a, b) * log(a) * db);
    case Operation::Arctan2:
      return (chain(b, da) - chain(a, db)) / (pow(a, 2) + pow(b, 2));
    case Operation::Minimum:
      return where(a < b, da, db);
    case Operation::Maximum:
      return where(a < b, db, da);
    case Operation::Exp:
      return exp(a) * da;
    case Operation::Log:
      return da / a;
    case Operation::Sqrt:
      return da / (2 * sqrt(a));
    case Operation::Abs:
      return where(a < 0, -da, da);
    case Operation::Sin:
      return cos(a) * da;
    case Operation::Cos:
      return -sin(a) * da;
    case Operation::Tanh:
      return 4 * da / pow(exp(a) + exp(-a), 2);
    default:
      return 0.0;
  }
}

constexpr Bounds kAnything{-kInfinity, kInfinity};

/// The range of the values, widened by a few roundings. An overflow stands for any large number.
Bounds hull(std::initializer_list<double> values) {
  if (std::ranges::any_of(values, [](double value) { return std::isnan(value); })) return kAnything;
  const auto [low, high] = std::minmax(values);
  return {std::min(low * (1 - std::copysign(4 * kEpsilon, low)), 1e308),
          std::max(high * (1 + std::copysign(4 * kEpsilon, high)), -1e308)};
}

/// Sums and products of such numbers, as of truth values and positions, have no rounding.
bool is_whole(double x) { return std::abs(x) < 0x1p26 && x == std::floor(x); }
bool is_whole(Bounds x) { return is_whole(x.low) && is_whole(x.high); }

Bounds exact_hull(std::initializer_list<double> values, bool is_exact) {
  return is_exact ? Bounds{std::min(values), std::max(values)} : hull(values);
}

bool holds_zero(Bounds x) { return x.low <= 0 && x.high >= 0; }

/// Of a function that is monotone in each argument.
template <class Function>
Bounds corners(Bounds a, Bounds b, const Function& f) {
  return hull({f(a.low, b.low), f(a.low, b.high), f(a.high, b.low), f(a.high, b.high)});
}

/// Of a wave whose crests are at `crest` + 2 pi k.
Bounds wave(Bounds a, double crest, double at_low, double at_high) {
  const auto passes = [&](double phase) {
    const double turn = 2 * std::numbers::pi;
    return std::ceil((a.low - phase) / turn) <= (a.high - phase) / turn;
  };
  return hull({at_low, at_high, passes(crest) ? 1 : at_low,
               passes(crest + std::numbers::pi) ? -1 : at_low});
}

Bounds enclose_term(const Term& term, const std::vector<Bounds>& operands, bool& is_continuous) {
  const Bounds a = operands.front(), b = operands.back();
  const auto broken = [&](Bounds bounds) {
    is_continuous = false;
    return bounds;
  };
  const auto truth = [&](bool always, bool never) {
    return always || never ? Bounds{1.0 * always, 1.0 * always} : broken({0, 1});
  };
  const bool same = a.low == b.high && a.high == b.low, apart = a.high < b.low || b.high < a.low;
  switch (term.operation) {
    case Operation::Sum: {
      Bounds total{term.numbers[0], term.numbers[0]};
      for (std::size_t i = 0; i < operands.size(); ++i) {
        const double weight = term.numbers[i + 1];
        const Bounds part = exact_hull({weight * operands[i].low, weight * operands[i].high},
                                       is_whole(weight) && is_whole(operands[i]));
        total = exact_hull({total.low + part.low, total.high + part.high},
                           is_whole(total) && is_whole(part));
      }
      return total;
    }
    case Operation::Select: {
      const auto last = static_cast<double>(operands.size() - 2);
      const auto first = static_cast<std::size_t>(std::ceil(std::clamp(a.low, 0.0, last)));
      Bounds chosen = operands[first + 1];
      for (std::size_t i = first + 1; static_cast<double>(i) <= std::min(a.high, last); ++i)
        chosen = broken(join(chosen, operands[i + 1]));
      return chosen;
    }
    case Operation::Multiply: {
      const auto times = [](double x, double y) { return x == 0 || y == 0 ? 0 : x * y; };
      const Bounds product = corners(a, b, times);
      const bool is_square = &term.operands[0].term() == &term.operands[1].term();
      return {is_square ? std::max(product.low, 0.0) : product.low, product.high};
    }
    case Operation::Divide:
      return holds_zero(b) ? broken(kAnything) : corners(a, b, std::divides());
    case Operation::Power: {
      const bool whole = b.low == b.high && b.low == std::floor(b.low);
      if ((a.low < 0 && !whole) || (holds_zero(a) && b.low < 0)) return broken(kAnything);
      const Bounds ends = corners(a, b, [](double x, double y) { return std::pow(x, y); });
      return {holds_zero(a) ? std::min(ends.low, 0.0) : ends.low, ends.high};
    }
    case Operation::Arctan2:
      if (holds_zero(a) && b.low <= 0) return broken({-4, 4});
      return corners(a, b, [](double y, double x) { return std::atan2(y, x); });
    case Operation::Minimum:
      return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case Operation::Maximum:
      return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case Operation::Less:
      return truth(a.high < b.low, a.low >= b.high);
    case Operation::LessEqual:
      return truth(a.high <= b.low, a.low > b.high);
    case Operation::Equal:
      return truth(same, apart);
    case Operation::NotEqual:
      return truth(apart, same);
    case Operation::Exp:
      return hull({std::exp(a.low), std::max(std::exp(a.high), 1e-307)});
    case Operation::Log:
      return a.low < 0 ? broken(kAnything) : hull({std::log(a.low), std::log(a.high)});
    case Operation::Sqrt:
      return a.low < 0 ? broken(kAnything) : hull({std::sqrt(a.low), std::sqrt(a.high)});
    case Operation::Abs:
      return {std::max({a.low, -a.high, 0.0}), std::max(-a.low, a.high)};
    case Operation::Sin:
      return wave(a, std::numbers::pi / 2, std::sin(a.low), std::sin(a.high));
    case Operation::Cos:
      return wave(a, 0, std::cos(a.low), std::cos(a.high));
    case Operation::Tanh:
      return hull({std::tanh(a.low), std::tanh(a.high)});
    default:
      return broken(kAnything);
  }
}

}  // namespace

Expression derivative(const Expression& expression) {
  const Program program({expression});
  Expressions slopes;
  for (std::size_t step = 0; step < program.size(); ++step) {
    Expressions operands;
    for (const int operand : program.operands(step)) operands.push_back(slopes[operand]);
    slopes.push_back(differentiate(program.term(step), operands));
  }
  return slopes[program.outputs()[0]];
}

Bounds join(Bounds a, Bounds b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

Enclosure enclose(const Program& program, Bounds x) {
  return enclose(program, [x](const Term&) { return x; });
}

Enclosure enclose(const Program& program, const std::function<Bounds(const Term&)>& bound_leaf) {
  Enclosure result;
  std::vector<Bounds> steps(program.size()), operands;
  for (std::size_t step = 0; step < program.size(); ++step) {
    const Term& term = program.term(step);
    if (term.variable) steps[step] = bound_leaf(term);
    if (term.operation == Operation::Constant) steps[step] = {term.numbers[0], term.numbers[0]};
    if (term.operands.empty()) continue;
    operands.clear();
    for (const int operand : program.operands(step)) operands.push_back(steps[operand]);
    steps[step] = enclose_term(term, operands, result.is_continuous);
  }
  for (const int output : program.outputs()) result.outputs.push_back(steps[output]);
  return result;
}

}  // namespace bayesweave
