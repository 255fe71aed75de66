#include "kernels/slice.hpp"

#include "kernels/simd/gaussian_blocks.hpp"
#include "kernels/simd/gaussian_loadings.hpp"
#include "kernels/simd/gaussian_visit.hpp"

namespace bayesweave::kernels {
namespace {

/// Over many steps a number may shrink for ever. These keep it among the fast, normal doubles.
constexpr double kLeastVariance = 0x1p-900;
constexpr double kLeastCoefficient = 0x1p-700;

/// The sizes of any slice.
struct AnyShape {
  explicit AnyShape(const GaussianSlice& slice)
      : kept(slice.kept),
        columns(slice.columns),
        tail(slice.tail),
        first_before(slice.first_before),
        first_kept(slice.first_kept),
        first_drawn(slice.first_drawn) {}

  std::size_t kept, columns, tail, first_before, first_kept, first_drawn;
};

/// The same for one with many rows, which are worth working on in blocks.
struct LargeShape : AnyShape {
  using AnyShape::AnyShape;
};
constexpr std::size_t kFewestBatchRows = 7;

/// Those of a small one whose only columns are the kept scalars, so that its loops unroll.
template <std::size_t kKept, std::size_t kTail, bool kIsBackward>
struct SmallShape {
  explicit SmallShape(const GaussianSlice&) {}

  static constexpr std::size_t kept = kKept, columns = 2 * kKept, tail = kTail;
  static constexpr std::size_t first_before = kIsBackward ? kKept : 0;
  static constexpr std::size_t first_kept = kKept - first_before, first_drawn = columns;
};

template <class Pass, class Shape>
[[gnu::flatten]] void unrolled(const Pass& pass, Shape shape) {
  pass(shape);
}

/// Calls `pass` with the shape that suits the slice.
template <class Number, bool kIsBackward, class Pass>
void with_shape(const GaussianSlice& slice, bool has_before, const Pass& pass) {
  if constexpr (kLanes<Number> == 1) {
    if (slice.row_count >= kFewestBatchRows || slice.residuals != nullptr)
      return pass(LargeShape(slice));
  }
  const bool is_small = has_before && slice.columns == 2 * slice.kept;
  if (is_small && slice.kept == 1 && slice.tail == 1)
    return unrolled(pass, SmallShape<1, 1, kIsBackward>(slice));
  if (is_small && slice.kept == 2 && slice.tail == 1)
    return unrolled(pass, SmallShape<2, 1, kIsBackward>(slice));
  if (is_small && slice.kept == 2)
    return unrolled(pass, SmallShape<2, 1 + kShadows, kIsBackward>(slice));
  pass(AnyShape(slice));
}

/// One slice in as many lanes as a number holds, from `lane` on.
template <class Number, class Shape>
class Step {
  static constexpr bool kIsLarge = std::is_same_v<Shape, LargeShape>;
  struct NoBatch {
    NoBatch(Triangle<Number>, std::size_t, Number*, Weight<Number>&, double*) {}
  };

 public:
  Step(const GaussianSlice& slice, std::size_t lane)
      : slice_(slice),
        shape_(slice),
        lane_(lane),
        front_(reinterpret_cast<Number*>(slice.work), shape_.columns, shape_.columns + shape_.tail),
        row_(reinterpret_cast<Number*>(slice.work) + front_.offset(shape_.columns)),
        batch_(front_, shape_.columns, row_, weight_, slice.residuals) {
    zero(reinterpret_cast<Number*>(slice.work), front_.offset(shape_.columns));
  }

  /// Exact rows rank, from the top: observations of kept scalars, the belief, the slice, a message.
  double belief_rank() const { return kExact + shape_.kept + slice_.slots + 1; }

  void add_belief(Beliefs beliefs, std::size_t first, double least_rank) {
    if (beliefs.numbers == nullptr) return;
    const std::size_t kept = shape_.kept;
    const std::size_t size = belief_size(kept, shape_.tail);
    const double* sources[kLanes<Number>];
    for (std::size_t at = 0; at < kLanes<Number>; ++at) {
      const std::size_t lane = lane_ + at < slice_.lanes ? lane_ + at : lane_;
      sources[at] = beliefs.numbers + (beliefs.of_lane ? beliefs.of_lane[lane] * size : 0);
    }
    const auto next = [&] {
      double numbers[kLanes<Number>];
      for (std::size_t at = 0; at < kLanes<Number>; ++at) numbers[at] = *sources[at]++;
      return load<Number>(numbers);
    };
    for (std::size_t index = 0; index < kept; ++index) {
      const Number variance = next();
      zero(row_, front_.padded());
      for (std::size_t at = 0; at < kept; ++at) row_[first + at] = next();
      for (std::size_t at = 0; at < shape_.tail; ++at) row_[shape_.columns + at] = next();
      if (any(variance == __builtin_inf())) continue;
      const Noise<Number> noise = noise_of(variance, least_rank + (kept - index));
      if (slice_.maximize) {
        // The belief's own peak was counted a step ago.
        weight_.widen(variance == 0 ? constant<Number>(1) : 1 / (kTwoPi * variance));
        weight_.point_masses -= variance == 0 ? constant<Number>(1) : Number{};
      }
      multiply(first, noise);
    }
  }

  void add_slice() {
    for (std::size_t index = 0; index < shape_.kept; ++index) {
      const double seen = slice_.seen[slice_.kept_slots[index]];
      if (seen != seen) continue;
      zero(row_, front_.padded());
      row_[shape_.first_kept + index] = constant<Number>(-1);
      finish_row(constant<Number>(seen), constant<Number>(absolute(seen)), index);
      const double rank = belief_rank() + shape_.kept + 1 + index;
      front_.insert(row_, shape_.first_kept + index, noise_of(Number{}, rank));
    }
    for (std::size_t index = 0; index < slice_.row_count; ++index) add_row(slice_.rows[index]);
  }

  /// Keeps only the conditionals of the columns before the kept scalars.
  void forget_kept() {
    flush();
    const std::size_t first = front_.offset(shape_.first_kept);
    zero(reinterpret_cast<Number*>(slice_.work) + first, front_.offset(shape_.columns) - first);
    for (std::size_t column = shape_.first_kept; column < shape_.columns; ++column)
      front_.noise(column) = {};
  }

  void solve() {
    flush();
    for (std::size_t column = 0; column < shape_.columns; ++column) {
      front_.solve(column, weight_);
      if (slice_.maximize) weight_.absorb_peak(front_.noise(column));
    }
  }

  /// Draws the last columns, and conditions the others on them.
  void draw(const double* normals) const {
    const std::size_t last = shape_.columns;
    for (std::size_t column = last; column-- > shape_.first_drawn;) {
      const Number normal = read(normals + (column - shape_.first_drawn) * slice_.stride);
      const Number value = front_.row(column)[last] +=
          square_root(variance_of(front_.noise(column))) * normal;
      front_.noise(column).rank = constant<Number>(kExact);
      for (std::size_t other = slice_.first_read; other < column; ++other) {
        Number* row = front_.row(other);
        row[last] += row[column] * value;
        row[column] = Number{};
      }
    }
  }

  /// Writes the rows from column `first` on. A message's rows are not solved, so they need a scale.
  template <bool kIsMessage>
  void write_belief(std::size_t first, double* beliefs) {
    flush();
    const std::size_t kept = shape_.kept;
    const std::size_t size = belief_size(kept, shape_.tail);
    double* next = beliefs + lane_ * size;
    const auto put = [&](Number number) {
      double numbers[kLanes<Number>];
      store(numbers, number);
      for (std::size_t at = 0; at < kLanes<Number>; ++at) {
        if (at == 0 || lane_ + at < slice_.lanes) next[at * size] = numbers[at];
      }
      ++next;
    };
    for (std::size_t column = first; column < first + kept; ++column) {
      const Number* row = front_.row(column);
      const Noise<Number> noise = front_.noise(column);
      Number scale = constant<Number>(1);
      Number variance = noise.variance;
      if constexpr (kIsMessage) {
        double largest = 0;
        for (std::size_t at = column; at < first + kept; ++at) {
          largest = __builtin_fabs(row[at]) > largest ? __builtin_fabs(row[at]) : largest;
        }
        scale = __builtin_copysign(1 / largest, row[column]);
        variance = variance * scale * scale;
      }
      const bool is_void =
          kIsMessage && any(noise.rank == kAbsent || absolute(scale) > 1 / kLeastCoefficient ||
                            (noise.rank == kNoisy && variance > 1 / kLeastVariance));
      variance = variance < kLeastVariance ? constant<Number>(kLeastVariance) : variance;
      put(is_void ? constant<Number>(__builtin_inf()) : noise.rank == kNoisy ? variance : Number{});
      for (std::size_t at = first; at < column; ++at) put(Number{});
      for (std::size_t at = column; at < first + kept; ++at) {
        const Number coefficient = row[at] * scale;
        put(absolute(coefficient) < kLeastCoefficient ? Number{} : coefficient);
      }
      for (std::size_t at = 0; at < shape_.tail; ++at) put(row[shape_.columns + at] * scale);
    }
  }

  void write_weight(double* weights) const {
    write(weights, weight_.square + weight_.exponent * 0.6931471805599453);
    write(weights + slice_.stride, weight_.mantissa);
    write(weights + 2 * slice_.stride, weight_.point_masses);
  }

  void read_out() const {
    if (slice_.readout_count == 0) return;
    using Reader = std::conditional_t<kIsLarge, BlockLoadings, Loadings<Number>>;
    const Reader loadings(front_, slice_.first_read, shape_.columns, row_);
    for (std::size_t index = 0; index < slice_.readout_count; ++index) {
      const SliceReadout& readout = slice_.readouts[index];
      const std::int32_t* slots = slice_.readout_slots + readout.slots.begin;
      const std::size_t size = readout.slots.end - readout.slots.begin;
      for (std::size_t one = 0; one < size; ++one) {
        const std::int32_t column = slice_.column_of[slots[one]];
        write(readout.means + one * readout.mean_stride,
              column == kObserved ? constant<Number>(slice_.seen[slots[one]])
                                  : loadings.mean(column));
        loadings.covariances(
            column, one + 1, [&](std::size_t other) { return slice_.column_of[slots[other]]; },
            [&](std::size_t other, Number entry) {
              write(readout.covariances + (one * size + other) * readout.covariance_stride, entry);
              write(readout.covariances + (other * size + one) * readout.covariance_stride, entry);
            });
      }
    }
  }

 private:
  /// A short `clear` of known size would become a slow string instruction.
  static void zero(Number* numbers, std::size_t count) {
    if constexpr (std::is_base_of_v<AnyShape, Shape>) return clear(numbers, count);
#pragma GCC unroll 32
    for (std::size_t at = 0; at < count; at += kDoubles / kLanes<Number>)
      store(numbers + at, Doubles{});
  }

  Number read(const double* column) const { return load<Number>(column + lane_); }
  Number read(SliceNumber number) const {
    return number.varies ? read(number.values) : constant<Number>(*number.values);
  }
  void write(double* column, Number number) const { store(column + lane_, number); }

  static Noise<Number> noise_of(Number variance, double exact_rank) {
    return {variance == 0 ? constant<Number>(1) : variance,
            variance == 0 ? constant<Number>(exact_rank) : constant<Number>(kNoisy)};
  }

  /// Sets the constant, and its shadows from the `size` of its terms.
  void finish_row(Number sum, Number size, std::size_t key) const {
    row_[shape_.columns] = sum;
    for (std::size_t shadow = 1; shadow < shape_.tail; ++shadow) {
      row_[shape_.columns + shadow] =
          size * jitter(kShadows * (slice_.time * slice_.slots + key) + shadow);
    }
  }

  void add_row(const SliceRow& row) {
    zero(row_, front_.padded());
    Number sum = read(row.intercept) * slice_.intercepts;
    Number size = absolute(sum);
    const auto add = [&](std::int32_t slot, Number coefficient) {
      if (const double seen = slice_.seen[slot]; seen == seen) {
        sum += coefficient * seen;
        size += absolute(coefficient * seen);
      } else {
        row_[slice_.column_of[slot]] = coefficient;
      }
    };
    const auto spread = [&](const double* coefficients, Number* __restrict columns) {
      if (coefficients == nullptr) return;
      for (std::size_t at = 0; at < shape_.kept; ++at)
        columns[at] = constant<Number>(coefficients[at]);
    };
    if constexpr (std::is_base_of_v<AnyShape, Shape>) {
      spread(row.on_before, row_ + shape_.first_before);
      spread(row.on_kept, row_ + shape_.first_kept);
    }
    if (row.slot != kNoSlot) add(row.slot, constant<Number>(-1));
    for (std::size_t at = row.terms.begin; at < row.terms.end; ++at) {
      add(slice_.terms[at].slot, read(slice_.terms[at].coefficient));
    }
    finish_row(sum, size, row.slot);
    multiply(0, noise_of(read(row.variance), belief_rank() - 1 - row.slot));
  }

  void multiply(std::size_t first, Noise<Number> noise) {
    if constexpr (kIsLarge) {
      batch_.multiply(first, noise);
      row_ = batch_.next();
    } else {
      front_.multiply(row_, first, noise, weight_);
    }
  }

  void flush() {
    if constexpr (kIsLarge) {
      batch_.flush();
      row_ = batch_.next();
    }
  }

  const GaussianSlice& slice_;
  Shape shape_;
  std::size_t lane_;
  Triangle<Number> front_;
  Number* row_;
  Weight<Number> weight_;
  std::conditional_t<kIsLarge, RowBatch, NoBatch> batch_;
};

template <class Number>
void advance(const GaussianSlice& slice, Beliefs before, const double* normals, double* after,
             double* weights) {
  with_shape<Number, false>(slice, before.numbers != nullptr, [&]<class Shape>(Shape shape) {
    for (std::size_t lane = 0; lane < slice.lanes; lane += kLanes<Number>) {
      Step<Number, Shape> step(slice, lane);
      step.add_belief(before, shape.first_before, step.belief_rank());
      step.add_slice();
      step.solve();
      step.draw(normals);
      step.template write_belief<false>(shape.first_kept, after);
      step.write_weight(weights);
      step.read_out();
    }
  });
}

// Running the dynamics backwards would magnify rounding wherever they contract without noise, as in
// a moving average. A message does not.
template <bool kWeighs>
void retreat(const GaussianSlice& slice, Beliefs before, Beliefs later, double* earlier,
             double* weights) {
  const bool has_before = before.numbers != nullptr;
  with_shape<double, true>(slice, has_before, [&]<class Shape>(Shape shape) {
    for (std::size_t lane = 0; lane < slice.lanes; ++lane) {
      Step<double, Shape> step(slice, lane);
      step.add_slice();
      step.add_belief(later, shape.first_kept, kExact - 1);
      if (has_before) step.template write_belief<true>(shape.first_before, earlier);
      step.add_belief(before, shape.first_before, step.belief_rank());
      step.solve();
      if constexpr (kWeighs) step.write_weight(weights);
      step.read_out();
    }
  });
}

void retreat_from_after(const GaussianSlice& slice, std::size_t moves, Beliefs after, Beliefs later,
                        double* earlier) {
  GaussianSlice part = slice;
  part.rows += moves;
  part.row_count -= moves;
  part.columns = slice.first_before;
  Step<double, LargeShape> present(part, 0);
  present.add_belief(later, slice.first_kept, kExact - 1);
  present.add_slice();
  present.write_belief<true>(slice.first_kept, earlier);
  present.forget_kept();
  present.add_belief(after, slice.first_kept, present.belief_rank());
  present.add_belief(later, slice.first_kept, kExact - 1);
  present.solve();
  present.read_out();

  // So far `earlier` is about this step, given its own observations too.
  part = slice;
  part.row_count = moves;
  Step<double, LargeShape> move(part, 0);
  move.add_slice();
  move.add_belief({earlier}, slice.first_kept, kExact - 1);
  move.write_belief<true>(slice.first_before, earlier);
}

}  // namespace

template <>
const Slices& table<Slices, Level::BAYESWEAVE_LEVEL>() {
  static constexpr Slices kernels{advance<double>, advance<Doubles>, retreat<true>, retreat<false>,
                                  retreat_from_after};
  return kernels;
}

}  // namespace bayesweave::kernels
