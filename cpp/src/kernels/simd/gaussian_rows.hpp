#pragma once

// The Gaussian algebra. A factor is a set of rows
//
//     row[0] x[0] + ... + row[n - 1] x[n - 1] + row[n] = noise
//
// and all its arithmetic is one operation: rotating a row into a triangle (Cowell's exchange step,
// a Givens rotation without square roots). A triangle's first rows are the conditional of its first
// variables, the rest are the marginal factor of the others, and what is left of the row is a
// density. A covariance is kept the same way, as a sum of rows' outer products, each divided by its
// "variance". `Number` is `double`, or `Doubles` for a case in each lane.

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "kernels/gaussian_layout.hpp"
#include "kernels/simd/vector.hpp"

namespace bayesweave::kernels {
inline namespace BAYESWEAVE_LEVEL {

template <class Number>
inline constexpr std::size_t kLanes = std::is_same_v<Number, double> ? 1 : kDoubles;
template <class Number>
inline constexpr std::size_t kGroup = kLanes<Number> == 1 ? kRowGroup : 1;

[[gnu::always_inline]] inline bool any(bool condition) { return condition; }
[[gnu::always_inline]] inline double square_root(double value) { return __builtin_sqrt(value); }

template <class Number>
[[gnu::always_inline]] inline auto is_number(Number value) {
  return value <= __builtin_inf();
}

template <class Number>
[[gnu::always_inline]] inline Number constant(double value) {
  return value - Number{};
}

template <class Number>
[[gnu::always_inline]] inline Number absolute(Number value) {
  return value < -value ? -value : value;
}

/// Zeroes `count` numbers, a multiple of the group.
template <class Number>
[[gnu::always_inline]] inline void clear(Number* numbers, std::size_t count) {
  __builtin_memset(numbers, 0, count * sizeof(Number));
}

/// Kinds of noise, each infinitely tighter than the one before. An exact row's variance counts
/// units of an infinitesimal, and no two exact rows have the same rank. So of redundant exact rows,
/// it is the one of lowest rank that vanishes, whatever the order of elimination.
inline constexpr double kAbsent = 0;
inline constexpr double kNoisy = 1;
inline constexpr double kExact = 2;  // Or higher.

/// What remains of terms that cancel is rounding error if it is this far below them.
inline constexpr double kCancelledCoefficient = 1e-10;
inline constexpr double kCancelledConstant = 1e-12;
inline constexpr double kCancelledLoading = 1e-13;

template <class Number>
[[gnu::always_inline]] inline Number unless_cancelled(Number value, Number rounding) {
  return absolute(value) < rounding ? Number{} : value;
}

template <class Number>
struct Noise {
  Number variance;
  Number rank;
};

/// The density exp(-square / 2) / sqrt(mantissa * 2^exponent), times some point masses.
template <class Number>
struct Weight {
  Number square{};
  Number mantissa = constant<Number>(1);
  Number exponent{};
  Number point_masses{};

  /// Divides by the square root of a positive number.
  void widen(Number factor) {
    using Bits = std::conditional_t<kLanes<Number> == 1, std::uint64_t, Words>;
    const Number product = mantissa * factor;
    const auto bits = __builtin_bit_cast(Bits, product);
    exponent += __builtin_bit_cast(Number, (bits >> 52U) | 0x4330000000000000U) - (0x1p52 + 1023);
    mantissa = __builtin_bit_cast(Number, (bits & 0xFFFFFFFFFFFFFU) | 0x3FF0000000000000U);
    square += 0 * product;  // An overflow must not pass for a number.
  }

  void multiply(const Weight& other) {
    square += other.square;
    exponent += other.exponent;
    point_masses += other.point_masses;
    widen(other.mantissa);
  }

  /// Multiplies by the density of the noise at its peak.
  void absorb_peak(Noise<Number> noise) {
    const auto one = constant<Number>(1);
    const Number spread = noise.rank == kNoisy ? kTwoPi * noise.variance : noise.variance;
    widen(noise.rank == kAbsent ? one : spread);
    point_masses += noise.rank >= kExact ? one : Number{};
  }

  /// Multiplies by a row that has only its constant left, at `tail`. An exact row is a point mass
  /// or a contradiction. Its shadows tell which: they began as the size of each row's terms, with
  /// random signs, and have been through the same sums as the constant.
  void absorb(const Number* tail, Noise<Number> noise) {
    if (!any(noise.rank != kAbsent)) return;
    absorb_peak(noise);
    square += noise.rank == kNoisy ? tail[0] / noise.variance * tail[0] : Number{};
    if (!any(noise.rank >= kExact)) return;
    const Number rounding = kCancelledConstant * (absolute(tail[1]) + absolute(tail[2]));
    square += noise.rank >= kExact && absolute(tail[0]) > rounding
                  ? constant<Number>(__builtin_inf())
                  : Number{};
  }
};

/// A view of rows of which row i starts at column i. What lies before that is never read.
template <class Number>
class Triangle {
 public:
  /// The first `rows` of the `columns` can be pivots. Zeroed memory is an empty triangle.
  Triangle(Number* memory, std::size_t rows, std::size_t columns)
      : memory_(memory), rows_(rows), padded_(whole_groups(columns, kGroup<Number>)) {}

  /// The length of a row, padding included.
  std::size_t padded() const { return padded_; }
  std::size_t offset(std::size_t row) const {
    return triangle_offset(rows_, padded_, row, kGroup<Number>);
  }
  /// Indexed by column.
  Number* row(std::size_t index) const { return memory_ + offset(index) - start(index); }
  Noise<Number>& noise(std::size_t index) const {
    return reinterpret_cast<Noise<Number>*>(memory_)[index];
  }
  void reset() const { clear(memory_, offset(rows_)); }

  /// Rotates in a row that is zero before column `first` and in its padding. Afterwards the row's
  /// columns past the pivots, and the noise returned, are what is left of it. Pass `singular`
  /// for a covariance that may be, so that rounding does not raise its rank.
  Noise<Number> insert(Number* other, std::size_t first, Noise<Number> left,
                       bool singular = false) const {
    for (std::size_t column = first; column < rows_; ++column) {
      if (!any(other[column] != 0)) continue;
      Number* pivot = row(column);
      if (!any(noise(column).rank != kAbsent || other[column] == 0)) {
        each_vector(column, [&](std::size_t at) { store(pivot + at, load(other + at)); });
        noise(column) = left;
        return {Number{}, constant<Number>(kAbsent)};
      }
      rotate(column, pivot, other, left, singular);
      if (!any(left.rank != kAbsent)) break;
    }
    return left;
  }

  /// Scales a row that is about to be inserted, exactly, if its variance has drifted towards the
  /// end of the range of doubles. Returns what that does to the variance of its density.
  Number rebalance(Number* other, Noise<Number>& left) const {
    const auto one = constant<Number>(1);
    const auto large = left.variance > 0x1p300;
    const auto small = left.variance < 0x1p-300 && left.rank != kAbsent;
    if (!any(large || small)) return one;
    const Number scale = large ? 0x1p-150 * one : small ? 0x1p150 * one : one;
    each_vector(0, [&](std::size_t at) { store(other + at, load(other + at) * scale); });
    left.variance *= scale * scale;
    return 1 / (scale * scale);
  }

  /// Inserts a factor's row, and multiplies `weight` by what is left of it.
  void multiply(Number* other, std::size_t first, Noise<Number> left,
                Weight<Number>& weight) const {
    if (const Number factor = rebalance(other, left); any(factor != 1)) weight.widen(factor);
    weight.absorb(other + rows_, insert(other, first, left));
  }

  /// Solves a row for its own variable, x[i] = row[i + 1] x[i + 1] + ... + row[n] + noise, and
  /// moves the scale into `weight`. That integrates the variable out.
  void solve(std::size_t index, Weight<Number>& weight) const {
    Number* own = row(index);
    const Number lead = own[index];
    if (!any(lead != -1)) return;
    each_vector(index, [&](std::size_t at) { store(own + at, load(own + at) / -lead); });
    noise(index).variance = noise(index).variance / lead / lead;
    weight.widen(absolute(lead));
    weight.widen(absolute(lead));
  }

 private:
  static std::size_t start(std::size_t column) { return column - column % kGroup<Number>; }

  template <class Visit>
  [[gnu::always_inline]] void each_vector(std::size_t column, const Visit& visit) const {
    for (std::size_t at = start(column); at < padded_; at += kDoubles / kLanes<Number>) visit(at);
  }

  /// Of the two rows, the one that pins the variable more tightly becomes the pivot, and the other
  /// loses the variable. So no multiplier is large, and neither variance changes more than twofold.
  [[gnu::always_inline]] void rotate(std::size_t column, Number* pivot, Number* other,
                                     Noise<Number>& left, bool singular) const {
    const Noise<Number> held = noise(column);
    const auto acts = other[column] != 0;
    const Number forward = other[column] / pivot[column];
    const Number backward = pivot[column] / other[column];
    const auto mixes = acts && left.rank == held.rank;
    const auto swaps = (acts && left.rank > held.rank) ||
                       (mixes && forward * held.variance * forward > left.variance);
    const Number ratio = swaps ? backward : acts ? forward : Number{};
    const Number tight = swaps ? left.variance : held.variance;
    const Number loose = swaps ? held.variance : left.variance;
    const Number total = mixes ? loose + ratio * tight * ratio : loose;
    const Number inverse = 1 / total;
    const Number gain = mixes ? ratio * tight * inverse : Number{};
    noise(column) = {mixes ? tight * (loose * inverse) : tight, swaps ? left.rank : held.rank};
    left = {total, swaps ? held.rank : left.rank};

    each_vector(column, [&](std::size_t at) {
      const Doubles kept = swaps ? load(other + at) : load(pivot + at);
      const Doubles rest = (swaps ? load(pivot + at) : load(other + at)) - ratio * kept;
      store(pivot + at, kept + gain * rest);
      store(other + at, rest);
    });

    // Rounding error in an exact row would pin a variable that the row does not involve.
    const auto exact = left.rank >= kExact;
    if (!singular && !any(exact)) return;
    const Number tolerance = exact ? constant<Number>(kCancelledCoefficient)
                                   : constant<Number>(singular ? kCancelledLoading : 0);
    for (std::size_t at = column + 1; at < rows_; ++at) {
      other[at] = unless_cancelled(other[at], tolerance * absolute(ratio * pivot[at]));
    }
  }

  Number* memory_;
  std::size_t rows_;
  std::size_t padded_;
};

}  // namespace BAYESWEAVE_LEVEL
}  // namespace bayesweave::kernels
