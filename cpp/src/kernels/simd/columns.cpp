#include "kernels/columns.hpp"

#include <type_traits>

#include "kernels/elementwise.hpp"
#include "kernels/simd/row_index.hpp"
#include "kernels/simd/vector.hpp"

namespace bayesweave::kernels {
namespace {

void all_rows(const RowIndex& index, std::size_t size, std::uint32_t* rows) {
  find_rows(index, 0, size, rows);
}

/// out = combine(parameter, lane)
template <class Combine>
[[gnu::always_inline]] inline void with_parameter(Parameter parameter, std::size_t size,
                                                  double* out, Combine combine) {
  if (parameter.rows == nullptr) {
    const double value = parameter.values[0];
    for (std::size_t at = 0; at < size; ++at) out[at] = combine(value, at);
    return;
  }
  // Separate loads: the gather instruction is slower on many processors.
  std::size_t at = 0;
  for (; at + kDoubles <= size; at += kDoubles) {
    Doubles values{};
    for (std::size_t lane = 0; lane < kDoubles; ++lane)
      values[lane] = parameter.values[parameter.rows[at + lane]];
    store(out + at, combine(values, at));
  }
  for (; at < size; ++at) out[at] = combine(parameter.values[parameter.rows[at]], at);
}

void fill(Parameter parameter, std::size_t size, double* out) {
  with_parameter(parameter, size, out, [](auto value, std::size_t) { return value; });
}

void add(Parameter parameter, std::size_t size, double* out) {
  with_parameter(parameter, size, out, [out]<class Number>(Number value, std::size_t at) {
    return load<Number>(out + at) + value;
  });
}

void add_product(Parameter parameter, const double* x, std::size_t size, double* out) {
  with_parameter(parameter, size, out, [x, out]<class Number>(Number value, std::size_t at) {
    return load<Number>(out + at) + value * load<Number>(x + at);
  });
}

/// Covers as many lanes as it can with tiles that stay in registers, and returns where it ended.
template <std::size_t kRows, std::size_t kVectors, class Number>
[[gnu::always_inline]] inline std::size_t add_tiles(const Products& work, std::size_t at,
                                                    std::size_t last) {
  constexpr std::size_t kStep = std::is_same_v<Number, double> ? 1 : kDoubles;
  for (; at + kVectors * kStep <= last; at += kVectors * kStep) {
    Number sums[kRows][kVectors] = {};
    for (std::size_t term = 0; term < work.terms; ++term) {
      const double* x = work.x[term] + at;
#pragma GCC unroll 8
      for (std::size_t part = 0; part < kVectors; ++part) {
        const auto value = load<Number>(x + part * kStep);
        for (std::size_t row = 0; row < kRows; ++row)
          sums[row][part] += work.weights[row * work.stride + term] * value;
      }
    }
#pragma GCC unroll 4
    for (std::size_t row = 0; row < kRows; ++row) {
      double* const out = work.out[row] + at;
#pragma GCC unroll 8
      for (std::size_t part = 0; part < kVectors; ++part)
        store(out + part * kStep, load<Number>(out + part * kStep) + work.scale * sums[row][part]);
    }
  }
  return at;
}

template <std::size_t kRows>
void add_rows(const Products work, std::size_t first, std::size_t last) {
  first = add_tiles<kRows, kRows == 1 ? 8 : 4, Doubles>(work, first, last);
  add_tiles<kRows, 1, double>(work, add_tiles<kRows, 1, Doubles>(work, first, last), last);
}

void add_products(const Products& work, std::size_t first, std::size_t last) {
  constexpr decltype(&add_rows<1>) kByRows[kProductRows] = {add_rows<1>, add_rows<2>, add_rows<3>};
  kByRows[work.rows - 1](work, first, last);
}

void residual(double value, double* __restrict x, std::size_t size, double* __restrict out) {
  for (std::size_t at = 0; at < size; ++at) {
    out[at] = value - x[at];
    x[at] = value;
  }
}

void subtract_half_square(Parameter parameter, const double* x, std::size_t size, double* out) {
  with_parameter(parameter, size, out, [x, out]<class Number>(Number value, std::size_t at) {
    const Number product = value * load<Number>(x + at);
    return load<Number>(out + at) - 0.5 * product * product;
  });
}

void narrow(const StateCode* __restrict codes, std::size_t size, std::int8_t* __restrict out) {
  for (std::size_t at = 0; at < size; ++at) out[at] = static_cast<std::int8_t>(codes[at]);
}

/// Folds a column by `pick(value, best)`, for which the order does not matter.
template <class Pick>
[[gnu::always_inline]] inline double extreme(const double* x, std::size_t size, double best,
                                             Pick pick) {
  constexpr std::size_t kParts = 4;
  Doubles bests[kParts];
  for (Doubles& part : bests) part = broadcast(best);
  std::size_t at = 0;
  for (; at + kParts * kDoubles <= size; at += kParts * kDoubles) {
    for (std::size_t part = 0; part < kParts; ++part)
      bests[part] = pick(load(x + at + part * kDoubles), bests[part]);
  }
  const Doubles all = pick(pick(bests[0], bests[1]), pick(bests[2], bests[3]));
  for (std::size_t lane = 0; lane < kDoubles; ++lane) best = pick(all[lane], best);
  for (; at < size; ++at) best = pick(x[at], best);
  return best;
}

double largest(const double* x, std::size_t size) {
  return extreme(x, size, -__builtin_inf(),
                 [](auto value, auto best) { return value > best ? value : best; });
}

double least_positive(const double* x, std::size_t size) {
  return extreme(x, size, __builtin_inf(), [](auto value, auto best) {
    value = value > 0 ? value : __builtin_inf();
    return value < best ? value : best;
  });
}

/// Calls visit(weights, read) over a column, where read(column) gives the matching values.
template <class Visit>
[[gnu::always_inline]] inline void sweep(const double* weights, std::size_t size, Visit visit) {
  std::size_t at = 0;
  for (; at + kDoubles <= size; at += kDoubles) {
    visit(weights ? load(weights + at) : broadcast(1),
          [at](const double* x) { return load(x + at); });
  }
  for (; at < size; ++at) {
    visit(Doubles{weights ? weights[at] : 1}, [at](const double* x) { return broadcast(x[at]); });
  }
}

WeightSums to_weights(const double* log_weights, double shift, std::size_t size, double* weights) {
  // A weight below exp(-300) of the largest adds nothing, and its square would be a slow denormal.
  constexpr double kFloor = -300;
  for (std::size_t at = 0; at < size; ++at) {
    const double relative = log_weights[at] - shift;
    weights[at] = relative > kFloor ? relative : kFloor;
  }
  table<Elementwise, Level::BAYESWEAVE_LEVEL>().exp(weights, size, weights);
  for (std::size_t at = 0; at < size; ++at) {
    const double weight = weights[at];
    weights[at] = log_weights[at] - shift > kFloor ? weight : 0;
  }
  Doubles total{};
  Doubles squares{};
  sweep(weights, size, [&](Doubles weight, auto) {
    total += weight;
    squares += weight * weight;
  });
  return {sum(total), sum(squares)};
}

void count_states(const StateCode* codes, const double* weights, std::size_t size, int states,
                  double* sums, double* squares) {
  constexpr int kFewStates = 32;
  std::size_t done = 0;
  if (states <= kFewStates && weights == nullptr) {
    done = size - size % kShorts;
    for (int state = 0; state < states; ++state) {
      Shorts matches{};
      for (std::size_t at = 0; at < done; at += kShorts) {
        matches -= load<Shorts>(codes + at) == static_cast<StateCode>(state);
      }
      int count = 0;
      for (std::size_t lane = 0; lane < kShorts; ++lane) count += matches[lane];
      sums[state] += count;
      squares[state] += count;
    }
  } else if (states <= kFewStates) {
    // Several tallies, so that runs of one state do not wait for each other's stores.
    using Pair [[gnu::vector_size(16)]] = double;
    constexpr std::size_t kTallies = 8;
    Pair tallies[kFewStates][kTallies];
    __builtin_memset(tallies, 0, states * sizeof tallies[0]);
    for (; done + kTallies <= size; done += kTallies) {
      for (std::size_t lane = 0; lane < kTallies; lane += 2) {
        const auto weight = load<Pair>(weights + done + lane);
        const Pair square = weight * weight;
        tallies[codes[done + lane]][lane] += Pair{weight[0], square[0]};
        tallies[codes[done + lane + 1]][lane + 1] += Pair{weight[1], square[1]};
      }
    }
    for (int state = 0; state < states; ++state) {
      Pair total{};
      for (const Pair& tally : tallies[state]) total += tally;
      sums[state] += total[0];
      squares[state] += total[1];
    }
  }
  for (std::size_t at = done; at < size; ++at) {
    const double weight = weights ? weights[at] : 1;
    sums[codes[at]] += weight;
    squares[codes[at]] += weight * weight;
  }
}

MomentSums moments(const double* x, double centre, const double* weights, std::size_t size) {
  Doubles first{}, second{}, squared_first{}, squared_second{};
  sweep(weights, size, [&](Doubles weight, auto read) {
    const Doubles offset = read(x) - centre;
    const Doubles weighted = weight * offset;
    first += weighted;
    second += weighted * offset;
    squared_first += weighted * weight;
    squared_second += weighted * weighted;
  });
  return {sum(first), sum(second), sum(squared_first), sum(squared_second)};
}

double cross_moment(const double* x, double x_centre, const double* y, double y_centre,
                    const double* weights, std::size_t size) {
  Doubles total{};
  sweep(weights, size, [&](Doubles weight, auto read) {
    total += weight * (read(x) - x_centre) * (read(y) - y_centre);
  });
  return sum(total);
}

}  // namespace

template <>
const Columns& table<Columns, Level::BAYESWEAVE_LEVEL>() {
  static constexpr Columns kGroup{all_rows,
                                  fill,
                                  add,
                                  add_product,
                                  add_products,
                                  residual,
                                  subtract_half_square,
                                  narrow,
                                  largest,
                                  least_positive,
                                  to_weights,
                                  count_states,
                                  moments,
                                  cross_moment};
  return kGroup;
}

}  // namespace bayesweave::kernels
