#pragma once

// The algebra of gaussian_rows.hpp for many rows at once, where one rotation at a time would wait
// on its divisions. Noisy rows are scaled to unit variance and reflected into the triangle, a group
// of columns at a time (Householder, with Powell and Reid's row interchanges for stiff weights).

#include "kernels/simd/gaussian_rows.hpp"
#include "kernels/slice.hpp"

namespace bayesweave::kernels {
inline namespace BAYESWEAVE_LEVEL {

/// Calls `visit(at, vectors)` on chunks that cover the doubles from `begin` to `end`, where
/// `vectors` is a constant of at most `kMost`.
template <std::size_t kMost, class Visit>
[[gnu::always_inline]] inline void each_chunk(std::size_t begin, std::size_t end,
                                              const Visit& visit) {
  for (; begin + kMost * kDoubles <= end; begin += kMost * kDoubles)
    visit(begin, std::integral_constant<std::size_t, kMost>());
  if constexpr (kMost > 1) each_chunk<kMost - 1>(begin, end, visit);
}

/// Rows that wait to be multiplied into a triangle.
class RowBatch {
 public:
  /// `memory` holds kBatchRows rows of the triangle. `residuals` is as in GaussianSlice.
  RowBatch(Triangle<double> triangle, std::size_t pivots, double* memory, Weight<double>& weight,
           double* residuals)
      : triangle_(triangle),
        pivots_(pivots),
        memory_(memory),
        weight_(weight),
        residuals_(residuals) {}

  /// Where to write a row before `multiply`.
  double* next() const { return memory_ + count_ * triangle_.padded(); }

  /// As Triangle::multiply, but the row may wait for `flush`.
  void multiply(std::size_t first, Noise<double> noise) {
    double* const row = next();
    while (first + kDoubles <= pivots_ && !any(load(row + first) != 0)) first += kDoubles;
    while (first < pivots_ && row[first] == 0) ++first;
    if (first == pivots_ || triangle_.noise(first).rank == kAbsent || noise.rank != kNoisy ||
        noise.variance < kLeastBatched || noise.variance > 1 / kLeastBatched) {
      triangle_.multiply(row, first, noise, weight_);
      return report(row[pivots_]);
    }
    whiten(row, first, noise.variance);
    if (++count_ == kBatchRows) flush();
  }

  void flush() {
    if (count_ == 0) return;
    left_ = count_;
    for (std::size_t first = 0; first < pivots_; first += kRowGroup) {
      if (!gather(first)) continue;
      factor<0>(first);
      update(first);
    }
    for (std::size_t at = 0; at < count_; ++at) {
      const double residual = memory_[at * triangle_.padded() + pivots_];
      weight_.square += residual * residual;
      report(residual);
    }
    for (; left_ > 0; --left_) weight_.widen(kTwoPi);
    count_ = 0;
  }

 private:
  /// One row's part of a group of columns.
  using Group [[gnu::vector_size(kRowGroup * sizeof(double)), gnu::aligned(8), gnu::may_alias]] =
      double;
  static constexpr std::size_t kUnrolled = 4;
  static constexpr std::size_t kHeight = kBatchRows + kRowGroup + kUnrolled;
  /// Beyond this variance, rows are rotated one by one, which cancels equal ones without rounding.
  static constexpr double kLeastBatched = 0x1p-60;
  static constexpr double kNegligible = 0x1p-1000;

  static Group& group(double* numbers) { return *reinterpret_cast<Group*>(numbers); }

  void report(double sign) {
    if (residuals_ == nullptr) return;
    *residuals_++ = __builtin_copysign(square_root(weight_.square), sign);
    weight_.square = 0;
  }

  void whiten(double* row, std::size_t first, double variance) {
    if (variance == 1) return;
    const double scale = 1 / square_root(variance);
    for (std::size_t at = first - first % kRowGroup, end = triangle_.padded(); at < end;
         at += kDoubles)
      store(row + at, load(row + at) * scale);
    weight_.widen(variance);
  }

  /// Lists a group's pivots, and the rows that have any of its columns. False if there are none.
  bool gather(std::size_t first) {
    const std::size_t width = width_ = pivots_ - first < kRowGroup ? pivots_ - first : kRowGroup;
    std::size_t height = width;
    const std::size_t padded = triangle_.padded();
    for (double *row = memory_, *const end = next(); row != end; row += padded) {
      rows_[height] = row;
      group(panel_[height]) = group(row + first);
      Words bits{};
      for (std::size_t part = 0; part < kRowGroup; part += kDoubles)
        bits |= (Words)(load(row + first + part) != 0);
      height += any(bits);
    }
    height_ = height;
    if (height == width) return false;
    for (std::size_t at = 0; at < width; ++at) {
      double* const row = rows_[at] = triangle_.row(first + at);
      if (Noise<double>& noise = triangle_.noise(first + at); noise.rank == kNoisy) {
        whiten(row, first, noise.variance);
        noise.variance = 1;
      }
      group(panel_[at]) =
          Group{0, 1, 2, 3} < static_cast<double>(at) ? Group{} : group(row + first);
    }
    for (std::size_t at = 0; at < kUnrolled; ++at) group(panel_[height + at]) = Group{};
    return true;
  }

  void swap_rows(std::size_t first, std::size_t one, std::size_t other) {
    const auto swap = [](double* left, double* right) {
      const Group held = group(left);
      group(left) = group(right);
      group(right) = held;
    };
    swap(panel_[one], panel_[other]);
    double *const left = rows_[one], *const right = rows_[other];
    for (std::size_t at = first + kRowGroup, end = triangle_.padded(); at < end; at += kRowGroup)
      swap(left + at, right + at);
  }

  /// Makes the row with the most of a column its pivot, unless the pivot is exact or has nearly as
  /// much. Returns false if only the pivot has the column.
  bool choose_pivot(std::size_t first, std::size_t column, bool is_exact) {
    double sizes[kUnrolled]{};
    for (std::size_t at = width_, end = height_; at < end; at += kUnrolled) {
      for (std::size_t part = 0; part < kUnrolled; ++part) {
        const double size = __builtin_fabs(panel_[at + part][column]);
        sizes[part] = size > sizes[part] ? size : sizes[part];
      }
    }
    double largest = 0;
    for (const double size : sizes) largest = size > largest ? size : largest;
    if (largest < kNegligible) return false;
    if (is_exact || largest <= 4 * __builtin_fabs(panel_[column][column])) return true;
    std::size_t best = width_;
    while (__builtin_fabs(panel_[best][column]) != largest) ++best;
    swap_rows(first, column, best);
    return true;
  }

  /// Finds the map that leaves a column to its pivot, and applies it to the later columns of the
  /// panel. Each row takes a multiple of a sum of rows, and that multiple replaces the column.
  template <std::size_t kColumn>
  void factor(std::size_t first) {
    constexpr Group kPlaces{0, 1, 2, 3};
    constexpr double kPlace = kColumn;
    const std::size_t begin = width_, end = height_;
    scales_[kColumn] = 0;
    is_exact_[kColumn] = false;
    group(overlaps_[kColumn]) = Group{};
    if (kColumn < begin) {
      Noise<double>& noise = triangle_.noise(first + kColumn);
      const bool is_exact = noise.rank >= kExact;
      const bool acts = choose_pivot(first, kColumn, is_exact);
      const Group pivot = group(panel_[kColumn]);
      const double inverse = acts ? 1 / pivot[kColumn] : 0;
      Group shares = is_exact ? pivot : Group{};
      double own = 0;
      is_exact_[kColumn] = is_exact;
      if (acts && !is_exact) {
        Group dots[kUnrolled]{};
        for (std::size_t at = begin; at < end; at += kUnrolled) {
          for (std::size_t part = 0; part < kUnrolled; ++part)
            dots[part] += panel_[at + part][kColumn] * inverse * group(panel_[at + part]);
        }
        const Group total = (dots[0] + dots[1]) + (dots[2] + dots[3]);
        const double norm = square_root(1 + total[kColumn] * inverse);
        own = 1 + norm;
        scales_[kColumn] = 1 / (norm * own);
        group(overlaps_[kColumn]) = shares = (total + own * pivot) * scales_[kColumn];
        left_ -= noise.rank == kAbsent;
        noise = {1, kNoisy};
      }
      group(rows_[kColumn] + first) = pivot - own * shares;
      group(panel_[kColumn]) = kPlaces < kPlace    ? pivot
                               : kPlaces == kPlace ? own - Group{}
                                                   : Group{};
      const Group keeps = kPlaces == kPlace ? Group{} : 1 - Group{};
      const Group change = kPlaces < kPlace ? Group{} : kPlaces == kPlace ? 1 - Group{} : -shares;
      for (std::size_t at = begin; at < end; ++at)
        group(panel_[at]) = group(panel_[at]) * keeps + panel_[at][kColumn] * inverse * change;
    }
    if constexpr (kColumn + 1 < kRowGroup) factor<kColumn + 1>(first);
  }

  /// Applies a group's maps together to the later columns, so that each row is stored once.
  void update(std::size_t first) {
    const std::size_t height = height_;
    // Only the last group can be narrow, and then it has the constants.
    for (std::size_t at = width_; width_ < kRowGroup && at < height; ++at)
      group(rows_[at] + first) = group(panel_[at]);
    each_chunk<3>(first + kRowGroup, triangle_.padded(), [&](std::size_t start, auto vectors) {
      Doubles sums[kRowGroup][vectors]{};
      const auto each = [&](std::size_t maps, const auto& visit) {
        for (std::size_t map = 0; map < maps; ++map) {
          for (std::size_t at = 0; at < vectors; ++at) visit(map, at);
        }
      };
      for (std::size_t row = 0; row < height; ++row) {
        const double* const numbers = rows_[row] + start;
        each(kRowGroup, [&](std::size_t map, std::size_t at) {
          sums[map][at] += panel_[row][map] * load(numbers + at * kDoubles);
        });
      }
      each(kRowGroup, [&](std::size_t map, std::size_t at) {
        sums[map][at] = is_exact_[map] ? load(rows_[map] + start + at * kDoubles)
                                       : sums[map][at] * scales_[map];
        for (std::size_t earlier = 0; earlier < map; ++earlier)
          sums[map][at] -= overlaps_[map][earlier] * sums[earlier][at];
      });
      for (std::size_t row = 0; row < height; ++row) {
        double* const numbers = rows_[row] + start;
        Doubles own[vectors];
        each(1, [&](std::size_t, std::size_t at) { own[at] = load(numbers + at * kDoubles); });
        each(kRowGroup,
             [&](std::size_t map, std::size_t at) { own[at] -= panel_[row][map] * sums[map][at]; });
        each(1, [&](std::size_t, std::size_t at) { store(numbers + at * kDoubles, own[at]); });
      }
    });
  }

  Triangle<double> triangle_;
  std::size_t pivots_;
  double* memory_;
  Weight<double>& weight_;
  double* residuals_;
  /// The rows that wait, and how many of them have not become pivots.
  std::size_t count_ = 0, left_ = 0;
  /// For the group in hand: its `width_` pivots and then the other rows, and their columns of it.
  std::size_t width_ = 0, height_ = 0;
  double* rows_[kHeight];
  alignas(kVectorBytes) double panel_[kHeight][kRowGroup];
  /// By map: its sum is an exact pivot, or the rows by their multiples, scaled; and how much of
  /// each earlier map's sum has entered that.
  bool is_exact_[kRowGroup];
  double scales_[kRowGroup], overlaps_[kRowGroup][kRowGroup];
};

}  // namespace BAYESWEAVE_LEVEL
}  // namespace bayesweave::kernels
