#pragma once

// Products and sums of tables, for three kinds of number: double, Cases and Wide.

#include <cstddef>
#include <cstdint>

#include "kernels/dispatch.hpp"
#include "kernels/wide.hpp"

namespace bayesweave::kernels {

inline constexpr std::size_t kCases = 8;

/// One number for each case of a batch.
struct alignas(64) Cases {
  double lanes[kCases];
};

inline constexpr int kMostOperands = 6;
inline constexpr int kMostAxes = 64;
inline constexpr std::size_t kLargestTile = 2048;

/// How one table lies under a loop nest whose innermost axes form a tile. The tile is a sequence of
/// blocks; a block is `run` consecutive entries of the table, `repeats` times over.
struct Pattern {
  std::uint32_t run;
  std::uint32_t repeats;
  std::uint32_t blocks;
  const std::uint32_t* offsets;  // of each block
  const std::size_t* strides;    // of each outer axis
  /// See Sweep::rest: the pattern of the short tiles, and where in the table they start.
  const Pattern* rest;
  std::size_t rest_offset;
};

/// For every point of a loop nest, multiplies the inputs and adds the product to each output.
template <class Number>
struct Sweep {
  struct View {
    Number* data;
    const Pattern* pattern;
  };

  std::size_t tile;
  /// An axis may be cut into equal tiles, along outer axis `cut`, and a shorter one of this size.
  /// A kernel ignores both; `run_sweep` gives it the short tiles as a sweep of their own.
  std::size_t rest;
  int cut;
  /// Sets the one output instead of adding to it. It must lie exactly like the loop nest.
  bool overwrites;
  int axes;
  std::uint32_t sizes[kMostAxes];  // of the outer axes, the last fastest
  int inputs;                      // at least one
  int outputs;
  View views[(2 * kMostOperands) + 1];  // the inputs, then the outputs
};

/// The entries of a product that can be other than zero, one by one.
struct Entries {
  std::size_t count;
  int operands;
  const double* weights;         // the product of the constant factors
  const std::uint32_t* indices;  // for each entry: of its operands, then of its sum
};

template <class Number>
struct TableLoops {
  void (*sum_product)(const Sweep<Number>&);
  /// Keeps the larger instead of adding. Null for Cases.
  void (*max_product)(const Sweep<Number>&);
  /// Adds each entry's product to its sum.
  void (*collect)(const Entries&, Number* values);
  /// Adds each entry's product, times what `beliefs` holds for its sum, to its operands' beliefs.
  void (*distribute)(const Entries&, const Number* values, Number* beliefs);
  /// Divides by the sum unless that is zero, and stores the sum.
  void (*normalize)(std::size_t size, Number* values, Number* total);
  /// beliefs /= values * *total, where 0 / 0 is 0. `total` may be null.
  void (*divide)(std::size_t size, const Number* values, const Number* total, Number* beliefs);
};

}  // namespace bayesweave::kernels
