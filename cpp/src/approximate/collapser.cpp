#include "approximate/collapser.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "bayesweave/distribution/spread.hpp"

namespace bayesweave {
namespace {

/// No component gets less weight than this, so merging never rules out a possible value.
constexpr double kLeastWeight = 1e-100;
/// The least precision of a quotient, as a share of its divisor's.
constexpr double kLeastPrecision = 1e-6;
/// A merged likelihood keeps this share of its parts' precision, or just enough to peak within this
/// many standard deviations of its divisor.
constexpr double kKeptPrecision = 0.5, kNearPeak = 3;
/// Matched variances grow by this share, and by the square of this share of the size of the values.
constexpr double kBlur = 1e-9;
constexpr double kResolution = 1e-14;

double dot(const double* left, const double* right, std::size_t size) {
  return std::inner_product(left, left + size, right, 0.0);
}

/// Directions, row by row, in which a Gaussian's deviations are independent, and their variances.
struct Axes {
  explicit Axes(const Moments& moments) : width(moments.mean.size()), directions(width * width) {
    Spread spread = factor_covariance(moments.covariance, static_cast<int>(width));
    variances = std::move(spread.variances);
    for (std::size_t step = 0; step < width; ++step) {
      (*this)[step][spread.order[step]] = 1;
      for (std::size_t before = 0; before < step; ++before) {
        for (std::size_t at = 0; at < width; ++at) {
          (*this)[step][at] -= spread.mixing[step * width + before] * (*this)[before][at];
        }
      }
    }
  }

  double* operator[](std::size_t axis) { return &directions[axis * width]; }

  /// Jacobi's method: turns the first `count` directions until `covariance` is diagonal in them,
  /// and sets `variances` to that diagonal.
  void diagonalize(const std::vector<double>& covariance, std::size_t count) {
    std::vector<double> images(count * width);
    for (std::size_t at = 0; at < images.size(); ++at) {
      images[at] = dot((*this)[at / width], &covariance[at % width * width], width);
    }
    const auto entry = [&](std::size_t i, std::size_t j) {
      return dot((*this)[i], &images[j * width], width);
    };
    bool turned = true;
    for (int sweep = 0; sweep < 30 && std::exchange(turned, false); ++sweep) {
      for (std::size_t i = 0; i < count; ++i) {
        for (std::size_t j = 0; j < i; ++j) {
          const double first = entry(i, i), second = entry(j, j), cross = entry(i, j);
          if (std::abs(cross) <= kResolution * std::abs(first + second)) continue;
          turned = true;
          const double angle = std::atan(2 * cross / (first - second)) / 2;
          const double cosine = std::cos(angle), sine = std::sin(angle);
          for (double* rows : {directions.data(), images.data()}) {
            for (std::size_t at = 0; at < width; ++at) {
              double &a = rows[i * width + at], &b = rows[j * width + at];
              std::tie(a, b) = std::pair(cosine * a + sine * b, cosine * b - sine * a);
            }
          }
        }
      }
    }
    variances.resize(count);
    for (std::size_t axis = 0; axis < count; ++axis) variances[axis] = entry(axis, axis);
  }

  /// Rows that say `direction . (x - centre) = offset + noise`, as a triangle.
  Potential potential(const std::vector<double>& centre, const std::vector<double>& offsets) {
    Potential result = Potential::flat(width, variances.size());
    for (std::size_t axis = 0; axis < variances.size(); ++axis) {
      std::copy_n((*this)[axis], width, result.row(axis));
      double magnitude = std::abs(offsets[axis]);
      for (std::size_t at = 0; at < width; ++at)
        magnitude += std::abs((*this)[axis][at] * centre[at]);
      result.finish_row(axis, -dot((*this)[axis], centre.data(), width) - offsets[axis],
                        variances[axis], Potential::kExact + static_cast<double>(axis), magnitude);
    }
    return integrate(result, Potential::flat(width), 0);
  }

  std::size_t width;
  std::vector<double> directions;
  std::vector<double> variances;
};

Potential to_potential(const Moments& moments) {
  return Axes(moments).potential(moments.mean, std::vector<double>(moments.mean.size()));
}

/// The function, to any scale, that turns the Gaussian `divisor` into `target`. Where the target is
/// the wider, that function grows without bound, and its product with another density might have no
/// integral. There the quotient is made all but linear, which still gives the target's mean.
/// That would magnify a wide component of some other mixture without limit, so where the target is
/// merged from parts with the average covariance `within`, it keeps a share of their precision.
Potential quotient(const Moments& target, const Moments& divisor,
                   std::span<const double> within = {}) {
  Axes axes(divisor);
  std::size_t count = 0;
  for (std::size_t axis = 0; axis < axes.width; ++axis) {
    if (axes.variances[axis] == 0) continue;
    std::transform(axes[axis], axes[axis] + axes.width, axes[count++],
                   [&](double value) { return value / std::sqrt(axes.variances[axis]); });
  }
  // Along these axes the divisor is standard normal and the target has independent parts.
  axes.diagonalize(target.covariance, count);
  std::vector<double> shift(axes.width);
  std::ranges::transform(target.mean, divisor.mean, shift.begin(), std::minus());
  std::vector<double> offsets(count);
  for (std::size_t axis = 0; axis < count; ++axis) {
    double& variance = axes.variances[axis];
    double of_parts = within.empty() ? 1 : 0;
    for (std::size_t at = 0; at < within.size() / axes.width; ++at)
      of_parts += axes[axis][at] * dot(axes[axis], &within[at * axes.width], axes.width);
    const double move = dot(axes[axis], shift.data(), axes.width);
    const double least = std::max(
        kLeastPrecision, std::min(kKeptPrecision * (1 - of_parts), std::abs(move) / kNearPeak));
    variance = std::clamp(variance, 0.0, 1 - least);
    offsets[axis] = move / (1 - variance);
    variance /= 1 - variance;
  }
  return axes.potential(divisor.mean, offsets);
}

/// Rounding tilts the plane of a singular covariance, which would then contradict the exact rows
/// that it came from. So only a scalar stays a point mass.
Moments matched(Gaussians parts) {
  if (parts.size() == 0) throw Overflow();
  for (double& weight : parts.weights) weight = std::max(weight, kLeastWeight);
  Moments moments = parts.moments();
  if (parts.width == 1 && moments.covariance[0] == 0) return moments;
  for (std::size_t at = 0; at < parts.width; ++at) {
    double& variance = moments.covariance[at * (parts.width + 1)];
    const double rounding = kResolution * moments.mean[at];
    variance += (parts.width > 1 ? kBlur * variance : 0) + rounding * rounding;
  }
  return moments;
}

Moments matched(const Potential& density) { return matched(to_gaussians(density)); }

/// The components of a message that a context leaves possible, each times that context.
struct Tilted {
  Tilted(const Potential& message, const Potential& context)
      : kept{message.columns, message.height, {}, {}}, parts{message.columns, {}, {}, {}} {
    Wide top{};
    for (std::size_t part = 0; part < message.size(); ++part) {
      const Potential own = message[part];
      const Potential product = own * context;
      if (product.size() == 0) continue;
      kept.add(own, to_wide(1.0));
      if (masses.emplace_back(mass(product)) > top) top = masses.back();
      Gaussians pairs = to_gaussians(product);
      if (pairs.size() == context.size()) {
        std::ranges::copy(pairs.weights, std::back_inserter(shares));
      } else {
        shares.insert(shares.end(), context.size(), 1 / static_cast<double>(context.size()));
      }
      const Moments moments = matched(std::move(pairs));
      std::ranges::copy(moments.mean, std::back_inserter(parts.means));
      std::ranges::copy(moments.covariance, std::back_inserter(parts.covariances));
    }
    for (const Wide own : masses) {
      parts.weights.push_back(std::max(to_double(own / top), kLeastWeight));
    }
  }

  Wide total(std::span<const std::size_t> group) const {
    Wide sum{};
    for (const std::size_t member : group) sum = sum + masses[member];
    return sum;
  }

  /// The moments of some of `source`, weighted by these masses.
  Moments merge(const Gaussians& source, std::span<const std::size_t> group) const {
    const std::size_t width = source.width;
    const Wide sum = total(group);
    Gaussians members{width, {}, {}, {}};
    for (const std::size_t member : group) {
      members.weights.push_back(to_double(masses[member] / sum));
      std::copy_n(&source.means[member * width], width, std::back_inserter(members.means));
      std::copy_n(&source.covariances[member * width * width], width * width,
                  std::back_inserter(members.covariances));
    }
    return matched(std::move(members));
  }

  /// Replaces each group of several by `merged(group)`, at the scale that keeps its mass.
  template <class Merge>
  Potential replace(const std::vector<std::vector<std::size_t>>& groups, const Potential& context,
                    const Merge& merged) const {
    Potential result{kept.columns, kept.height, {}, {}};
    for (const auto& group : groups) {
      if (group.size() == 1) {
        result.add(kept[group.front()], to_wide(1.0));
      } else if (!group.empty()) {
        const Potential shape = merged(group);
        const Wide own = mass(shape * context);
        if (own.mantissa == 0) throw Overflow();
        result.add(shape, total(group) / own);
      }
    }
    return result;
  }

  Potential kept;
  std::vector<Wide> masses;
  Gaussians parts;
  /// For each, how its mass divides among the context's components; evenly if it rules one out.
  std::vector<double> shares;
};

}  // namespace

std::vector<std::vector<std::size_t>> Collapser::choose(const Gaussians& parts) {
  if (call_ == choices_.size()) choices_.emplace_back();
  std::vector<std::size_t>& choice = choices_[call_++];
  if (regroup_ || choice.size() != parts.size()) choice = merge_groups(parts, components_);
  std::vector<std::vector<std::size_t>> groups(components_);
  for (std::size_t part = 0; part < choice.size(); ++part) groups[choice[part]].push_back(part);
  return groups;
}

Potential Collapser::density(Potential message, const Potential& context) {
  if (message.size() <= components_) return message;
  const Tilted tilted(message, context);
  if (tilted.kept.size() <= components_) return tilted.kept;
  const Gaussians own = to_gaussians(tilted.kept);
  return tilted.replace(choose(tilted.parts), context, [&](std::span<const std::size_t> group) {
    // Dividing by the context might not leave a density, so a first guess is corrected instead.
    Potential guess = to_potential(tilted.merge(own, group));
    if (context.is_flat()) return guess;
    return guess * quotient(tilted.merge(tilted.parts, group), matched(guess * context));
  });
}

Potential Collapser::likelihood(Potential message, const Potential& context) {
  if (message.size() <= components_ || context.size() == 0) return message;
  const Tilted tilted(message, context);
  if (tilted.kept.size() <= components_) return tilted.kept;
  const Gaussians whole = to_gaussians(context);
  return tilted.replace(choose(tilted.parts), context, [&](std::span<const std::size_t> group) {
    // The divisor is one Gaussian: half the part of the context that this group meets, and half the
    // whole, so that the quotient is not extrapolated to where the context has its mass.
    const Wide total = tilted.total(group);
    Potential members{message.columns, message.height, {}, {}};
    Gaussians near = whole;
    for (const std::size_t member : group) {
      members.add(tilted.kept[member], to_wide(1.0));
      const double weight = to_double(tilted.masses[member] / total);
      for (std::size_t at = 0; at < near.size(); ++at) {
        near.weights[at] += weight * tilted.shares[member * near.size() + at];
      }
    }
    const Moments divisor = matched(std::move(near));
    const Gaussians parts = to_gaussians(members * to_potential(divisor));
    std::vector<double> within(parts.width * parts.width);
    for (std::size_t at = 0; at < parts.covariances.size(); ++at)
      within[at % within.size()] += parts.weights[at / within.size()] * parts.covariances[at];
    return quotient(matched(parts), divisor, within);
  });
}

}  // namespace bayesweave
