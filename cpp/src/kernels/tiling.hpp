#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory_resource>
#include <span>

#include "kernels/table.hpp"

namespace bayesweave::kernels {

/// Uninitialised room for `count` values of a trivial type, which lasts as long as `memory`.
template <class T>
std::span<T> allocate(std::pmr::memory_resource& memory, std::size_t count) {
  return {static_cast<T*>(memory.allocate(count * sizeof(T), alignof(T))), count};
}

/// Writes the offset of every point of a loop nest, the last axis fastest.
void list_offsets(std::span<const std::uint32_t> sizes, std::span<const std::size_t> strides,
                  std::span<std::uint32_t> offsets);

/// A loop nest over several tables, cut into tiles that stay in the first-level cache.
struct Tiling {
  std::size_t tile = 0;
  std::size_t rest = 0;
  int cut = 0;
  std::span<const std::uint32_t> sizes;  // of the outer axes
  std::span<const Pattern> patterns;     // of each table

  /// A sweep of this nest, still without inputs and outputs.
  template <class Number>
  void start(Sweep<Number>& sweep) const {
    sweep.tile = tile;
    sweep.rest = rest;
    sweep.cut = cut;
    sweep.overwrites = false;
    sweep.axes = static_cast<int>(sizes.size());
    std::ranges::copy(sizes, sweep.sizes);
    sweep.inputs = sweep.outputs = 0;
  }
};

/// `strides` is tables by axes, with 0 where a table lacks an axis. The last axes form the tile, so
/// loops are longest if every table keeps the axes in this order. Outside the tile, the first
/// `summed` axes run fastest, which keeps a sum over them in cache.
Tiling plan_tiling(std::span<const std::uint32_t> sizes, std::span<const std::size_t> strides,
                   std::size_t tables, std::size_t summed, std::pmr::memory_resource& memory);

/// Runs pieces of work on all threads. Underflow and overflow on any of them raise the caller's
/// floating-point flags.
void run_pieces(std::size_t count, const std::function<void(std::size_t)>& piece);

/// Runs the sweep with `kernel`, in pieces if it is large, with the same result at any thread
/// count.
template <class Number>
void run_sweep(void (*kernel)(const Sweep<Number>&), const Sweep<Number>& sweep);

}  // namespace bayesweave::kernels
