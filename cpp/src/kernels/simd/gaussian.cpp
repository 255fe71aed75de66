#include "kernels/gaussian.hpp"

#include "kernels/columns.hpp"
#include "kernels/simd/gaussian_downward.hpp"
#include "kernels/simd/gaussian_probe.hpp"
#include "kernels/simd/gaussian_upward.hpp"

namespace bayesweave::kernels {
namespace {

template <class Number>
constexpr GaussianPasses passes() {
  using Tree = const GaussianTree&;
  using Clique = const GaussianClique&;
  return {
      kLanes<Number>,
      [](Tree tree, Clique at, GaussianRun& run) { Upward<Number>(tree, at, run).eliminate(); },
      [](Tree tree, Clique at, GaussianRun& run) { Probe<Number>(tree, at, run).run(); },
      [](Tree tree, Clique at, GaussianRun& run) { Downward<Number>(tree, at, run).weigh(); },
      [](Tree tree, Clique at, GaussianRun& run) { Downward<Number>(tree, at, run).project(); },
  };
}

/// Adds the columns from `first` to `last`, each times its weight, and passes over the zeros.
void add_columns(const double* weights, const double* const* columns, std::size_t first,
                 std::size_t last, std::size_t count, double* out) {
  while (first < last) {
    double own[kProductTerms];
    const double* x[kProductTerms];
    std::size_t terms = 0;
    for (; first < last && terms < kProductTerms; ++first) {
      own[terms] = weights[first];
      x[terms] = columns[first];
      terms += weights[first] != 0;
    }
    table<Columns, Level::BAYESWEAVE_LEVEL>().add_products({1, terms, own, 0, x, &out}, 0, count);
  }
}

void substitute(const GaussianTree& tree, const GaussianClique& clique, const double* arena,
                std::size_t column, const double* const* columns, const std::size_t* blocks,
                std::size_t count, double* __restrict draws) {
  const Triangle<double> front(const_cast<double*>(arena) + clique.blocks.offset + kWeightSize,
                               clique.columns, clique.columns + tree.tail);
  const double* row = front.row(column);
  const auto* noise = reinterpret_cast<const double*>(&front.noise(column));
  const auto add_noise = [&](const auto& block_of) {
    for (std::size_t draw = 0; draw < count; ++draw) {
      const std::size_t block = block_of(draw);
      const double variance = noise[block] * (noise[block + 1] == kNoisy ? 1 : 0);
      draws[draw] = __builtin_sqrt(variance) * draws[draw] + row[block + clique.columns];
    }
  };
  if (clique.blocks.count == 1) {
    add_noise([](std::size_t) { return std::size_t{0}; });
    return add_columns(row, columns, column + 1, clique.columns, count, draws);
  }
  const auto block_of = [blocks, size = clique.blocks.size](auto at) { return blocks[at] * size; };
  add_noise(block_of);
  for (std::size_t given = column + 1; given < clique.columns; ++given) {
    const double* values = columns[given];
    for (std::size_t draw = 0; draw < count; ++draw) {
      draws[draw] += row[block_of(draw) + given] * values[draw];
    }
  }
}

}  // namespace

template <>
const Gaussian& table<Gaussian, Level::BAYESWEAVE_LEVEL>() {
  static constexpr Gaussian kernels{passes<double>(), passes<Doubles>(), substitute};
  return kernels;
}

}  // namespace bayesweave::kernels
