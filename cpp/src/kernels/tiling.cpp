#include "kernels/tiling.hpp"

#include <atomic>
#include <cfenv>
#include <utility>
#include <vector>

#include "base/parallel.hpp"
#include "bayesweave/base/runtime.hpp"

namespace bayesweave::kernels {
namespace {

constexpr std::size_t kTile = 1024;
constexpr std::size_t kShortTile = 128;
// Below this many entries, waking another thread costs more than it saves.
constexpr double kParallelEntries = 0x1p15;
// Longer sweeps are cut up even on one thread, so that they can be interrupted.
constexpr double kUninterruptedEntries = 0x1p26;
constexpr int kRangeFlags = FE_UNDERFLOW | FE_OVERFLOW;

/// Cuts the sweep along axes that all its outputs have, so that no two pieces write one entry. An
/// input that lacks the axis is read again by each part, so the last axis, which is there to reuse
/// a tile, is cut only once for each worker.
template <class Number>
std::vector<Sweep<Number>> cut(const Sweep<Number>& whole, std::size_t wanted,
                               std::size_t workers) {
  std::vector<Sweep<Number>> pieces{whole};
  const int count = whole.inputs + whole.outputs;
  for (int axis = 0; axis < whole.axes && pieces.size() < wanted; ++axis) {
    const auto has_axis = [axis](const auto& view) { return view.pattern->strides[axis] != 0; };
    if (!std::all_of(whole.views + whole.inputs, whole.views + count, has_axis)) continue;
    const std::size_t size = whole.sizes[axis];
    const std::size_t parts = std::min(size, axis + 1 == whole.axes ? workers : wanted);
    for (const Sweep<Number>& piece : std::exchange(pieces, {})) {
      for (std::size_t part = 0; part < parts; ++part) {
        const std::size_t first = size * part / parts;
        Sweep<Number>& next = pieces.emplace_back(piece);
        next.sizes[axis] = static_cast<std::uint32_t>((size * (part + 1) / parts) - first);
        for (int i = 0; i < count; ++i) {
          next.views[i].data += first * next.views[i].pattern->strides[axis];
        }
      }
    }
  }
  return pieces;
}

/// How a table with these strides lies under a tile.
Pattern find_pattern(std::span<const std::uint32_t> sizes, std::span<const std::size_t> strides,
                     const std::size_t* outer_strides, std::pmr::memory_resource& memory) {
  Pattern pattern{1, 1, 1, nullptr, outer_strides, nullptr, 0};
  std::size_t axis = sizes.size();
  while (axis > 0 && strides[axis - 1] == pattern.run) pattern.run *= sizes[--axis];
  while (axis > 0 && strides[axis - 1] == 0) pattern.repeats *= sizes[--axis];
  for (const std::uint32_t size : sizes.first(axis)) pattern.blocks *= size;
  const auto offsets = allocate<std::uint32_t>(memory, pattern.blocks);
  list_offsets(sizes.first(axis), strides, offsets);
  pattern.offsets = offsets.data();
  return pattern;
}

}  // namespace

void run_pieces(std::size_t count, const std::function<void(std::size_t)>& piece) {
  std::atomic<int> flags = std::fetestexcept(kRangeFlags);
  parallel_for(count, thread_count(), [&](std::size_t index, int) {
    std::feclearexcept(kRangeFlags);
    piece(index);
    flags |= std::fetestexcept(kRangeFlags);
  });
  std::feraiseexcept(flags);
}

void list_offsets(std::span<const std::uint32_t> sizes, std::span<const std::size_t> strides,
                  std::span<std::uint32_t> offsets) {
  offsets[0] = 0;
  std::size_t filled = 1;
  for (std::size_t axis = sizes.size(); axis-- > 0;) {
    const auto stride = static_cast<std::uint32_t>(strides[axis]);
    for (std::uint32_t step = 1; step < sizes[axis]; ++step) {
      std::uint32_t* next = &offsets[step * filled];
      for (std::size_t at = 0; at < filled; ++at) next[at] = offsets[at] + (step * stride);
    }
    filled *= sizes[axis];
  }
}

Tiling plan_tiling(std::span<const std::uint32_t> sizes, std::span<const std::size_t> strides,
                   std::size_t tables, std::size_t summed, std::pmr::memory_resource& memory) {
  std::size_t outer = sizes.size();
  std::size_t tile = 1;
  while (outer > 0 && tile * sizes[outer - 1] <= (tile < kShortTile ? kLargestTile : kTile)) {
    tile *= sizes[--outer];
  }
  // A tile that is still short takes part of the next axis.
  const bool cuts = outer > 0 && tile < kShortTile;
  const std::size_t first = cuts ? outer - 1 : outer;
  const std::uint32_t whole = cuts ? sizes[first] : 1;
  const auto part = static_cast<std::uint32_t>(whole / (1 + (tile * (whole - 1) / kTile)));
  const std::uint32_t rest = whole % part;

  const std::size_t turn = std::min(summed, outer);
  const std::size_t cut = cuts ? (first + outer - turn) % outer : 0;
  const auto walk_order = [&]<class T>(std::span<const T> by_axis) {
    const std::span<T> walked = allocate<T>(memory, outer);
    std::ranges::rotate_copy(by_axis.first(outer), by_axis.begin() + turn, walked.begin());
    return walked;
  };
  std::uint32_t inner[kMostAxes];
  std::ranges::copy(sizes.subspan(first), inner);
  const std::span<Pattern> patterns = allocate<Pattern>(memory, rest > 0 ? 2 * tables : tables);
  for (std::size_t table = 0; table < tables; ++table) {
    const auto own = strides.subspan(table * sizes.size(), sizes.size());
    const auto walked = walk_order(own);
    const auto pattern_for = [&](std::uint32_t length) {
      if (cuts) inner[0] = length;
      return find_pattern({inner, sizes.size() - first}, own.subspan(first), walked.data(), memory);
    };
    patterns[table] = pattern_for(part);
    if (cuts) walked[cut] *= part;
    if (rest == 0) continue;
    patterns[table].rest = &(patterns[tables + table] = pattern_for(rest));
    patterns[table].rest_offset = own[first] * (whole - rest);
  }
  const auto counts = walk_order(sizes);
  if (cuts) counts[cut] /= part;
  return {tile * part, tile * rest, static_cast<int>(cut), counts, patterns.first(tables)};
}

template <class Number>
void run_sweep(void (*kernel)(const Sweep<Number>&), const Sweep<Number>& sweep) {
  if (sweep.rest > 0) {
    Sweep<Number> last = sweep;
    last.tile = std::exchange(last.rest, 0);
    last.sizes[last.cut] = 1;
    for (auto& [data, pattern] : std::span(last.views, last.inputs + last.outputs)) {
      data += pattern->rest_offset;
      pattern = pattern->rest;
    }
    run_sweep(kernel, last);
  }
  auto entries = static_cast<double>(sweep.tile);
  for (int axis = 0; axis < sweep.axes; ++axis) entries *= sweep.sizes[axis];
  if (entries < kParallelEntries) return kernel(sweep);
  check_interrupt();
  const int workers = thread_count();
  if (workers == 1 && entries < kUninterruptedEntries) return kernel(sweep);

  const auto wanted = static_cast<std::size_t>((4 * workers) + (entries / kUninterruptedEntries));
  std::vector<Sweep<Number>> pieces = cut(sweep, wanted, workers);
  if (pieces.size() == 1 && sweep.outputs > 1) {
    pieces.clear();
    for (int output = 0; output < sweep.outputs; ++output) {
      Sweep<Number> single = sweep;
      single.outputs = 1;
      single.views[sweep.inputs] = sweep.views[sweep.inputs + output];
      for (const auto& piece : cut(single, wanted, workers)) pieces.push_back(piece);
    }
  }
  run_pieces(pieces.size(), [&](std::size_t piece) { kernel(pieces[piece]); });
}

template void run_sweep(void (*)(const Sweep<double>&), const Sweep<double>&);
template void run_sweep(void (*)(const Sweep<Cases>&), const Sweep<Cases>&);
template void run_sweep(void (*)(const Sweep<Wide>&), const Sweep<Wide>&);

}  // namespace bayesweave::kernels
