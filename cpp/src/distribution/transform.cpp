#include "bayesweave/distribution/transform.hpp"

#include <algorithm>
#include <array>
#include <deque>
#include <numeric>

#include "base/parallel.hpp"
#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"
#include "bayesweave/distribution/families.hpp"
#include "bayesweave/distribution/mixture.hpp"
#include "distribution/calculus.hpp"
#include "distribution/counts.hpp"
#include "distribution/matrix.hpp"
#include "distribution/special.hpp"

namespace bayesweave {
namespace {

/// In a tail that holds less than this, the function's arithmetic may overflow.
constexpr double kNegligible = 1e-30;

std::vector<double> run(const Program& program, Numbers x) {
  constexpr std::size_t kLanes = 512;
  std::vector<double> out(x.size()), scratch;
  for (std::size_t first = 0; first < x.size(); first += kLanes) {
    program.evaluate([&](const Term&, double*) { return &x[first]; },
                     std::min(kLanes, x.size() - first), scratch, &out[first], 0);
  }
  return out;
}

/// Quantiles, then ever longer steps to the ends of the support.
std::vector<double> survey_points(const Univariate& base) {
  std::vector<double> chances{0, 1e-3, 1e-4, 1e-6, 1e-9, 1e-14, 1e-20, kNegligible};
  for (int i = 1; i <= 128; ++i) chances.push_back(i / 256.0);
  auto points = base.evaluate(Quantity::Ppf, chances);
  std::ranges::copy(base.evaluate(Quantity::Isf, chances), std::back_inserter(points));
  const auto [low, high] = base.support();
  const double median = base.ppf(0.5);
  double reach = std::max(base.isf(1e-3) - base.ppf(1e-3), 1e-300);
  while (std::isfinite(reach)) {
    points.push_back(std::clamp(median - reach, low, high));
    points.push_back(std::clamp(median + reach, low, high));
    reach *= 4;
  }
  std::ranges::sort(points);
  points.erase(std::unique(points.begin(), points.end()), points.end());
  return points;
}

/// A mixture goes by components, as its quantiles jump between them.
double expectation_over(const Univariate& base,
                        const std::function<void(std::span<double>)>& function) {
  const auto* mixture = dynamic_cast<const Mixture*>(&base);
  if (mixture == nullptr) return base.expectation(function);
  const Gaussians& parts = mixture->gaussians();
  double total = 0;
  for (std::size_t k = 0; k < parts.size(); ++k) {
    if (parts.weights[k] == 0) continue;
    double value = parts.means[k];
    if (parts.covariances[k] == 0) {
      function({&value, 1});
    } else {
      value = Normal(value, Var{parts.covariances[k]}).expectation(function);
    }
    total += parts.weights[k] * value;
  }
  for (const auto& [weight, other] : mixture->others()) {
    if (weight > 0) total += weight * expectation_over(*other, function);
  }
  return total;
}

/// Looks for proof that a function both rises and falls. Interval arithmetic clears most stretches
/// outright, and shows where a dip or a pole may hide between points.
class Survey {
 public:
  Survey(const Expression& function, const Expression& slope, Support support)
      : program_({function, slope}), support_(support) {}

  bool falls() const { return falls_at_.has_value(); }

  /// Splits the stretch at most `budget` times, the widest doubtful parts first.
  void examine(Bounds stretch, int budget) {
    std::deque<Bounds> doubtful{stretch};
    for (; !doubtful.empty() && budget > 0; doubtful.pop_front(), --budget) {
      const Bounds part = doubtful.front();
      const Bounds left = at(part.low), right = at(part.high);
      compare(left, right, part.low);
      const Enclosure all = enclose(program_, part);
      if (all.is_continuous && (all.outputs[1].low >= 0 || all.outputs[1].high <= 0)) continue;
      const double middle = part.low / 2 + part.high / 2;
      if (!(part.low < middle && middle < part.high)) continue;
      doubtful.push_back({part.low, middle});
      doubtful.push_back({middle, part.high});
    }
  }

 private:
  Bounds value(double x) const { return enclose(program_, {x, x}).outputs[0]; }

  /// The value, after noting what the slope shows or, at a pole, the values on either side.
  Bounds at(double x) {
    const Enclosure point = enclose(program_, {x, x});
    const double step = std::max(1e-12 * std::abs(x), 1e-100);
    if (point.is_continuous) {
      compare({0, 0}, point.outputs[1], x);
    } else if (support_.low < x - step && x + step < support_.high) {
      compare(value(x - step), value(x + step), x);
    }
    return point.outputs[0];
  }

  void compare(Bounds before, Bounds after, double x) {
    if (after.low > before.high) note(rises_at_, x);
    if (after.high < before.low) note(falls_at_, x);
  }

  void note(std::optional<double>& place, double x) {
    if (!place || std::abs(x) < std::abs(*place)) place = x;
    if (rises_at_ && falls_at_) {
      throw ModelError(concat("the function is not monotone on the support: it rises near ",
                              *rises_at_, " and falls near ", *falls_at_));
    }
  }

  Program program_;
  Support support_;
  std::optional<double> rises_at_;
  std::optional<double> falls_at_;
};

class Transformed : public Univariate {
 public:
  Transformed(UnivariatePtr base, const Expression& function, const Expression& slope)
      : base_(std::move(base)), function_({function}), slope_({slope}), xs_(survey_points(*base_)) {
    const Bounds bulk{base_->ppf(kNegligible), base_->isf(kNegligible)};
    Survey survey(function, slope, base_->support());
    for (std::size_t i = 1; i < xs_.size(); ++i) {
      check_interrupt();
      if (std::isinf(xs_[i - 1]) || std::isinf(xs_[i])) continue;
      survey.examine({xs_[i - 1], xs_[i]}, xs_[i] > bulk.low && xs_[i - 1] < bulk.high ? 128 : 1);
    }
    falls_ = survey.falls();
    tabulate(bulk);
    const auto quartiles = images(base_->evaluate(Quantity::Ppf, std::array{0.25, 0.75}));
    scale_ = std::abs(quartiles[1] - quartiles[0]);
    const std::vector<double> atoms = base_->atoms();
    atoms_ = images(atoms);
    if (has_mass_function(*base_)) {
      const std::vector<double> log_masses = base_->evaluate(Quantity::LogPdf, atoms);
      for (std::size_t i = 0; i < atoms.size(); ++i) counts_.emplace_back(atoms_[i], log_masses[i]);
      std::ranges::sort(counts_);
    }
    const auto slopes = run(slope_, xs_);
    for (std::size_t i = 1; i < xs_.size(); ++i) {
      const bool is_flat = ys_[i - 1] == ys_[i] && slopes[i - 1] == 0 && slopes[i] == 0;
      if (is_flat && xs_[i - 1] >= bulk.low && xs_[i] <= bulk.high) atoms_.push_back(ys_[i]);
    }
    std::ranges::sort(atoms_);
    atoms_.erase(std::unique(atoms_.begin(), atoms_.end()), atoms_.end());
  }

  double mean() const override {
    return expectation([](std::span<double>) {});
  }

  double variance() const override {
    return expectation([centre = mean()](std::span<double> values) {
      for (double& value : values) value = (value - centre) * (value - centre);
    });
  }

  double expectation(const std::function<void(std::span<double>)>& function) const override {
    return expectation_over(*base_, [&](std::span<double> values) {
      std::ranges::copy(images(values), values.begin());
      function(values);
    });
  }

  Support support() const override {
    return {std::min(ys_.front(), ys_.back()), std::max(ys_.front(), ys_.back())};
  }

  std::vector<double> atoms() const override { return atoms_; }

  void log_densities(Numbers points, std::span<double> out) const override {
    if (!counts_.empty()) {
      std::ranges::transform(points, out.begin(), [&](double y) { return log_mass(y); });
      return;
    }
    auto [xs, next] = invert(points);
    const auto before = images(xs), after = images(next);
    for (std::size_t i = 0; i < xs.size(); ++i) {
      const bool is_nearer = std::abs(after[i] - points[i]) < std::abs(before[i] - points[i]);
      xs[i] = std::clamp(is_nearer ? next[i] : xs[i], xs_.front(), xs_.back());
    }
    base_->log_densities(xs, out);
    const auto slopes = run(slope_, xs);
    const auto [low, high] = support();
    for (std::size_t i = 0; i < xs.size(); ++i) {
      const double y = points[i], slope = std::abs(slopes[i]);
      // No value lies within a jump of the function.
      const double miss = std::min(std::abs(before[i] - y), std::abs(after[i] - y));
      const bool is_reached = low <= y && y <= high &&
                              !(miss > 1e-9 * (std::abs(y) + slope * std::abs(xs[i]) + scale_));
      const bool has_underflowed = slope == 0 && std::exp(out[i]) == 0;
      out[i] -= std::log(slope);
      if (!is_reached || has_underflowed || std::isnan(out[i])) out[i] = -kInfinity;
      if (std::ranges::binary_search(atoms_, y)) out[i] = kInfinity;
    }
  }

  void tails(Tail tail, Numbers points, std::span<double> out) const override {
    base_->tails(of_base(tail), invert(points).first, out);
  }

  void quantiles(Tail tail, Numbers chances, std::span<double> out) const override {
    base_->quantiles(of_base(tail), chances, out);
    std::ranges::copy(images(out), out.begin());
  }

  void draw(kernels::Stream& stream, std::span<double> out) const override {
    base_->draw(stream, out);
    std::ranges::copy(images(out), out.begin());
  }

  double cost(Quantity quantity) const override { return 300 + base_->cost(quantity); }

 private:
  /// Of the counts whose image is `y`, to the rounding of the caller's own function.
  double log_mass(double y) const {
    const double slack = std::isinf(y) ? 0 : 4 * kEpsilon * std::abs(y);
    double total = -kInfinity;
    for (auto count = std::ranges::lower_bound(counts_, std::pair(y - slack, -kInfinity));
         count != counts_.end() && count->first <= y + slack; ++count)
      total = log_add(total, count->second);
    return total;
  }

  Tail of_base(Tail tail) const {
    return (tail == Tail::Lower) != falls_ ? Tail::Lower : Tail::Upper;
  }

  /// Keeps the points out to where overflow first spoils the function.
  void tabulate(Bounds bulk) {
    ys_ = run(function_, xs_);
    const auto in_order = [&](std::size_t i) {
      return falls_ ? ys_[i] >= ys_[i + 1] : ys_[i] <= ys_[i + 1];
    };
    // At a pole on the edge of the support, only the limit from within counts.
    if (const std::size_t end = xs_.size() - 1; end > 0) {
      if (!in_order(0)) xs_[0] = std::nextafter(xs_[0], kInfinity);
      if (!in_order(end - 1)) xs_[end] = std::nextafter(xs_[end], -kInfinity);
      ys_ = run(function_, xs_);
    }
    std::size_t first = std::ranges::lower_bound(xs_, bulk.low) - xs_.begin(), last = first;
    for (std::size_t i = first; i < xs_.size() && xs_[i] <= bulk.high; last = i++) {
      if (std::isnan(ys_[i])) {
        throw ModelError(concat("the function is undefined at ", xs_[i], ", within the support"));
      }
    }
    while (first > 0 && in_order(first - 1)) --first;
    while (last + 1 < xs_.size() && in_order(last)) ++last;
    for (auto* values : {&xs_, &ys_})
      *values = {values->begin() + first, values->begin() + last + 1};
  }

  std::vector<double> images(Numbers values) const {
    std::vector<double> xs(values.size());
    std::ranges::transform(values, xs.begin(),
                           [&](double x) { return std::clamp(x, xs_.front(), xs_.back()); });
    return run(function_, xs);
  }

  /// For each y, the neighbouring doubles between which f(x) <= y starts or stops holding. Both are
  /// infinite if that never happens.
  std::pair<std::vector<double>, std::vector<double>> invert(Numbers ys) const {
    const auto is_before = [&](double image, double y) { return (image <= y) != falls_; };
    std::vector<double> lows(ys.size()), highs(ys.size()), tried;
    for (std::size_t i = 0; i < ys.size(); ++i) {
      const std::size_t end =
          std::ranges::partition_point(ys_, [&](double image) { return is_before(image, ys[i]); }) -
          ys_.begin();
      const bool is_outside = end == 0 || end == ys_.size();
      lows[i] = is_outside ? (end == 0 ? -kInfinity : kInfinity) : xs_[end - 1];
      highs[i] = is_outside ? lows[i] : xs_[end];
    }
    // Tries a point within each bracket of `open`, and keeps there those that can still shrink.
    std::vector<std::size_t> open(ys.size());
    std::iota(open.begin(), open.end(), 0);
    const auto probe = [&](const auto& point_of) {
      tried.resize(open.size());
      std::ranges::transform(open, tried.begin(), point_of);
      const auto values = run(function_, tried);
      std::size_t kept = 0;
      for (std::size_t at = 0; at < tried.size(); ++at) {
        const std::size_t i = open[kept] = open[at];
        if (lows[i] < tried[at] && tried[at] < highs[i])
          (is_before(values[at], ys[i]) ? lows : highs)[i] = tried[at];
        kept += middle_double(lows[i], highs[i]) != lows[i];
      }
      open.resize(kept);
    };
    const auto [guesses, errors] = newton(ys, lows, highs);
    for (const double side : {-1, 1})
      probe([&, &x = guesses, &error = errors](std::size_t i) { return x[i] + side * error[i]; });
    while (!open.empty()) probe([&](std::size_t i) { return middle_double(lows[i], highs[i]); });
    return {std::move(lows), std::move(highs)};
  }

  /// Estimates of the inverse at each y, and of their errors. Either may be anything.
  std::pair<std::vector<double>, std::vector<double>> newton(Numbers ys, Numbers lows,
                                                             Numbers highs) const {
    std::vector<double> xs(ys.size()), errors(ys.size());
    for (std::size_t i = 0; i < xs.size(); ++i) xs[i] = lows[i] / 2 + highs[i] / 2;
    for (int round = 0; round < 4; ++round) {
      const auto values = run(function_, xs), slopes = run(slope_, xs);
      for (std::size_t i = 0; i < xs.size(); ++i) {
        const double step = (ys[i] - values[i]) / slopes[i];
        xs[i] += step;
        errors[i] = std::abs(step) + kEpsilon * (std::abs(xs[i]) + std::abs(ys[i] / slopes[i]));
      }
    }
    return {std::move(xs), std::move(errors)};
  }

  UnivariatePtr base_;
  Program function_;
  Program slope_;
  bool falls_ = false;
  /// The result's interquartile range, against which rounding in the function is judged.
  double scale_ = 0;
  /// A table of the function, in increasing order of x.
  std::vector<double> xs_;
  std::vector<double> ys_;
  std::vector<double> atoms_;
  /// If the base is a count: each image and its log probability, in order.
  std::vector<std::pair<double, double>> counts_;
};

}  // namespace

UnivariatePtr transform(UnivariatePtr base,
                        const std::function<Expression(const Expression&)>& function) {
  const auto variable = std::make_shared<const Variable>(Variable{"x", {}});
  const Expression image = function(Handle(variable));
  const Program program({image});
  for (std::size_t step = 0; step < program.size(); ++step) {
    const auto& other = program.term(step).variable;
    if (other && other != variable) {
      throw ModelError(
          concat("the function may use only its argument, but uses '", other->name, "'"));
    }
  }
  return std::make_shared<Transformed>(std::move(base), image, derivative(image));
}

}  // namespace bayesweave
