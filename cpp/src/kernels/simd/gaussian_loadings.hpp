#pragma once

// The moments of a solved triangle's variables. A variable's loadings say how much of each later
// column's noise it has, and then give its mean.

#include "kernels/gaussian.hpp"
#include "kernels/simd/gaussian_blocks.hpp"

namespace bayesweave::kernels {
inline namespace BAYESWEAVE_LEVEL {

template <class Number>
[[gnu::always_inline]] inline Number variance_of(Noise<Number> noise) {
  return noise.rank == kNoisy ? noise.variance : Number{};
}

template <class Number>
class Loadings {
 public:
  /// Of the columns from `first` to `last`. `memory` holds (last + 4) squared numbers.
  Loadings(Triangle<Number> triangle, std::size_t first, std::size_t last, Number* memory)
      : last_(last), memory_(memory) {
    for (std::size_t column = last; column-- > first;) {
      const Number* row = triangle.row(column);
      Number* __restrict own = of(column);
      of(last)[column] = variance_of(triangle.noise(column));
      own[column] = constant<Number>(1);
      own[last] = row[last];
      for (std::size_t given = last; --given > column;) {
        const Number* theirs = of(given);
        own[given] = row[given];
        for (std::size_t at = given + 1; at <= last; ++at) own[at] += row[given] * theirs[at];
      }
    }
  }

  Number mean(std::size_t column) const { return of(column)[last_]; }

  /// Calls `put(index, covariance)` for `count` columns. Any column may be kObserved.
  template <class ColumnOf, class Put>
  void covariances(std::int32_t one, std::size_t count, const ColumnOf& column_of,
                   const Put& put) const {
    for (std::size_t index = 0; index < count; ++index) {
      const std::int32_t other = column_of(index);
      Number total{};
      if (one != kObserved && other != kObserved) {
        for (std::size_t at = one > other ? one : other; at < last_; ++at)
          total += of(one)[at] * of(last_)[at] * of(other)[at];
      }
      put(index, total);
    }
  }

 private:
  /// The last row holds the variances of the noises.
  Number* of(std::size_t column) const { return memory_ + column * (last_ + 1); }

  std::size_t last_;
  Number* memory_;
};

/// The same for many columns, a group of them at a time. Rows are padded with zeros.
class BlockLoadings {
 public:
  BlockLoadings(Triangle<double> triangle, std::size_t first, std::size_t last, double* memory)
      : last_(last), padded_(whole_groups(last + 1, kRowGroup)), memory_(memory) {
    clear(of(first), (last + 2 - first) * padded_);
    for (std::size_t end = last; end > first;) {
      const std::size_t start = (end - 1) / kRowGroup * kRowGroup;
      const std::size_t begin = start < first ? first : start;
      add_later_groups(triangle, begin, end);
      for (std::size_t column = end; column-- > begin;) {
        const double* const row = triangle.row(column);
        double* const own = of(column);
        for (std::size_t given = column + 1; given < end; ++given) {
          const double slope = row[given];
          for (std::size_t at = start; at < padded_; at += kDoubles)
            store(own + at, load(own + at) + slope * load(of(given) + at));
        }
        own[column] = 1;
        own[last] += row[last];
        of(last)[column] = variance_of(triangle.noise(column));
      }
      end = begin;
    }
  }

  double mean(std::size_t column) const { return of(column)[last_]; }

  template <class ColumnOf, class Put>
  void covariances(std::int32_t one, std::size_t count, const ColumnOf& column_of,
                   const Put& put) const {
    if (one == kObserved) {
      for (std::size_t index = 0; index < count; ++index) put(index, 0.0);
      return;
    }
    const double* const own = of(one);
    const double* const variances = of(last_);
    for (std::size_t index = 0; index < count; index += kRowGroup) {
      const double* others[kRowGroup];
      for (std::size_t part = 0; part < kRowGroup; ++part) {
        const std::int32_t other = index + part < count ? column_of(index + part) : kObserved;
        others[part] = of(other == kObserved ? last_ + 1 : other);
      }
      Doubles totals[kRowGroup]{};
      for (std::size_t at = one - one % kRowGroup; at < padded_; at += kDoubles) {
        const Doubles scaled = load(own + at) * load(variances + at);
        for (std::size_t part = 0; part < kRowGroup; ++part)
          totals[part] += scaled * load(others[part] + at);
      }
      for (std::size_t part = 0; part < kRowGroup; ++part) {
        if (index + part < count) put(index + part, sum(totals[part]));
      }
    }
  }

 private:
  /// After the columns' rows come the variances of the noises, and a row of zeros.
  double* of(std::size_t column) const { return memory_ + column * padded_; }

  void add_later_groups(Triangle<double> triangle, std::size_t begin, std::size_t end) const {
    const double* rows[kRowGroup];
    for (std::size_t part = 0; part < kRowGroup; ++part)
      rows[part] = triangle.row(begin + part < end ? begin + part : begin);
    each_chunk<3>(end - end % kRowGroup, padded_, [&](std::size_t start, auto vectors) {
      Doubles sums[kRowGroup][vectors]{};
      const std::size_t stop = start + vectors * kDoubles;
      for (std::size_t given = end; given < (stop < last_ ? stop : last_); ++given) {
        for (std::size_t part = 0; part < kRowGroup; ++part) {
          for (std::size_t at = 0; at < vectors; ++at)
            sums[part][at] += rows[part][given] * load(of(given) + start + at * kDoubles);
        }
      }
      for (std::size_t part = 0; part < kRowGroup; ++part) {
        for (std::size_t at = 0; at < vectors && begin + part < end; ++at)
          store(of(begin + part) + start + at * kDoubles, sums[part][at]);
      }
    });
  }

  std::size_t last_, padded_;
  double* memory_;
};

}  // namespace BAYESWEAVE_LEVEL
}  // namespace bayesweave::kernels
