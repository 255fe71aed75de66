#pragma once

#include "kernels/random.hpp"

namespace bayesweave::kernels {

/// A number that discrete parents pick: values[rows[lane]], or values[0] if `rows` is null.
struct Parameter {
  const double* values;
  const std::uint32_t* rows;
};

struct WeightSums {
  double weight;
  double square;
};

/// Sums over a column, about some centre, under weights w and under their squares.
struct MomentSums {
  double first, second;
  double squared_first, squared_second;
};

/// out[row] += scale * the sum over the terms of weights[row * stride + term] * x[term]
struct Products {
  std::size_t rows;
  std::size_t terms;
  const double* weights;
  std::size_t stride;
  const double* const* x;
  double* const* out;
  double scale = 1;
};

/// This many rows of `Products` share each load of a column.
inline constexpr std::size_t kProductRows = 3;
/// More long columns at a time would be too many for the processor to fetch ahead.
inline constexpr std::size_t kProductTerms = 16;

/// Arithmetic on the columns of a block of draws. Columns may have any size.
struct Columns {
  void (*find_rows)(const RowIndex&, std::size_t size, std::uint32_t* rows);
  /// out = parameter
  void (*fill)(Parameter, std::size_t size, double* out);
  /// out += parameter
  void (*add)(Parameter, std::size_t size, double* out);
  /// out += parameter * x
  void (*add_product)(Parameter, const double* x, std::size_t size, double* out);
  /// For the lanes from `first` to `last`. There are at most `kProductRows` rows.
  void (*add_products)(const Products&, std::size_t first, std::size_t last);
  /// out = value - x, then x = value
  void (*residual)(double value, double* x, std::size_t size, double* out);
  /// out -= (parameter * x)^2 / 2
  void (*subtract_half_square)(Parameter, const double* x, std::size_t size, double* out);
  void (*narrow)(const StateCode* codes, std::size_t size, std::int8_t* out);

  /// Minus infinity for an empty column.
  double (*largest)(const double* x, std::size_t size);
  /// Infinity if no value is above zero.
  double (*least_positive)(const double* x, std::size_t size);
  /// weights = exp(log_weights - shift)
  WeightSums (*to_weights)(const double* log_weights, double shift, std::size_t size,
                           double* weights);
  /// Adds each lane's weight to sums[code] and its square to squares[code]. Null weights are ones.
  void (*count_states)(const StateCode* codes, const double* weights, std::size_t size, int states,
                       double* sums, double* squares);
  /// Of x - centre. Null weights are ones.
  MomentSums (*moments)(const double* x, double centre, const double* weights, std::size_t size);
  /// The weighted sum of (x - x_centre) * (y - y_centre). Null weights are ones.
  double (*cross_moment)(const double* x, double x_centre, const double* y, double y_centre,
                         const double* weights, std::size_t size);
};

}  // namespace bayesweave::kernels
