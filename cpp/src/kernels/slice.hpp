#pragma once

// The linear Gaussian part of one time step, for many hypotheses or particles at once: a lane each.
// A slot numbers a scalar of the slice or of the one before; the unobserved ones are columns.

#include <cstddef>
#include <cstdint>

#include "kernels/gaussian.hpp"

namespace bayesweave::kernels {

/// `values[lane]` if it varies, else `values[0]`.
struct SliceNumber {
  const double* values;
  bool varies;
};

struct SliceTerm {
  std::int32_t slot;
  SliceNumber coefficient;
};

inline constexpr std::int32_t kNoSlot = -1;

/// slot = intercept + terms + an independent noise. A row with kNoSlot has a zero on the left.
struct SliceRow {
  std::int32_t slot;
  Range terms;
  SliceNumber intercept;
  SliceNumber variance;
  /// Null, or more terms: a coefficient for each kept scalar a step before, and in this step.
  const double* on_before = nullptr;
  const double* on_kept = nullptr;
};

/// Asks for the means of some slots and their row-major covariance, a column of lanes for each.
struct SliceReadout {
  Range slots;
  double* means;
  double* covariances;
  /// Doubles from one column to the next.
  std::size_t mean_stride, covariance_stride;
};

/// A belief is a row for each kept scalar: a variance, then a coefficient for each kept scalar, a
/// constant and the rest of the tail, which sum to the noise. A message is laid out the same way,
/// with an infinite variance where it says nothing.
[[gnu::always_inline]] constexpr std::size_t belief_size(std::size_t kept, std::size_t tail) {
  return kept * (1 + kept + tail);
}

/// Beliefs end to end, and which of them each lane has. Null `numbers` are none.
struct Beliefs {
  const double* numbers = nullptr;
  const std::uint32_t* of_lane = nullptr;
};

struct GaussianSlice {
  const SliceRow* rows;
  std::size_t row_count;
  const SliceTerm* terms;
  const SliceReadout* readouts;
  std::size_t readout_count;
  const std::int32_t* readout_slots;

  /// By slot: the observation or NaN, and the column or kObserved. A kept slot is always a column.
  const double* seen;
  const std::int32_t* column_of;
  std::size_t slots;
  /// The scalars that pass from step to step inside a belief.
  const std::int32_t* kept_slots;
  std::size_t kept;

  std::size_t columns;
  /// The columns of the step before, of the kept scalars, and of those that are drawn, the last.
  std::size_t first_before, first_kept, first_drawn;
  /// No readout asks for an earlier column.
  std::size_t first_read;
  /// As in GaussianTree.
  std::size_t tail;
  bool maximize;
  /// For one lane, to probe a step: 1, or 0 to leave the intercepts out; and null, or where each
  /// row's residual goes in place of the weight, in standard deviations.
  double intercepts;
  double* residuals;
  /// Keeps the shadows of different steps from cancelling.
  std::size_t time;

  std::size_t lanes;
  /// Doubles from one padded column of lanes to the next.
  std::size_t stride;
  /// `slice_work_size` doubles, on a vector boundary.
  double* work;
};

/// The most rows that are reflected into a triangle together.
inline constexpr std::size_t kBatchRows = 160;

[[gnu::always_inline]] constexpr std::size_t slice_work_size(std::size_t columns,
                                                             std::size_t lanes) {
  return ((lanes == 1 ? 2 : 8) * (columns + 8) + kBatchRows) * (columns + 8);
}

/// Each pass gives `weights` three columns, a, b and c: the density of what is seen is
/// exp(-a / 2) / sqrt(b), times c point masses.
struct Slices {
  /// Takes each lane's belief a step on. `normals` has a column for each drawn scalar.
  using Advance = void (*)(const GaussianSlice&, Beliefs before, const double* normals,
                           double* after, double* weights);
  Advance advance_one, advance_lanes;
  /// With the columns of the step before last: reads out each lane given its belief and its message
  /// from the later steps, and passes that message back to `earlier`.
  using Retreat = void (*)(const GaussianSlice&, Beliefs before, Beliefs later, double* earlier,
                           double* weights);
  Retreat retreat, retreat_without_weights;
  /// The same in less time, for one lane without weights, given its belief after the step. Only the
  /// first `moves` rows may mention the step before, and they only kept scalars.
  void (*retreat_from_after)(const GaussianSlice&, std::size_t moves, Beliefs after, Beliefs later,
                             double* earlier);
};

}  // namespace bayesweave::kernels
