#include "kernels/table.hpp"

#include <type_traits>

#include "kernels/simd/vector.hpp"

#define INLINE __attribute__((always_inline))

namespace bayesweave::kernels {
namespace {

using Pair [[gnu::vector_size(16)]] = double;

/// Cases, in registers.
struct Lanes {
  Doubles parts[kCases / kDoubles];
};

template <class Operation>
INLINE inline Lanes each(Lanes a, Lanes b, Operation operation) {
  for (std::size_t i = 0; i < kCases / kDoubles; ++i)
    a.parts[i] = operation(a.parts[i], b.parts[i]);
  return a;
}
INLINE inline Lanes operator+(Lanes a, Lanes b) {
  return each(a, b, [](Doubles x, Doubles y) { return x + y; });
}
INLINE inline Lanes operator*(Lanes a, Lanes b) {
  return each(a, b, [](Doubles x, Doubles y) { return x * y; });
}
INLINE inline Lanes operator/(Lanes a, Lanes b) {
  return each(a, b, [](Doubles x, Doubles y) { return x / y; });
}

template <class Number>
using Register = std::conditional_t<std::is_same_v<Number, Cases>, Lanes, Number>;

template <class Value, class Number>
INLINE inline Value read(const Number* source) {
  if constexpr (std::is_same_v<Value, Lanes>) {
    return *reinterpret_cast<const Lanes*>(source);
  } else {
    return load<Value>(source);
  }
}

template <class Value, class Number>
INLINE inline void write(Number* target, Value value) {
  if constexpr (std::is_same_v<Value, Lanes>) {
    *reinterpret_cast<Lanes*>(target) = value;
  } else {
    store(target, value);
  }
}

/// `value` in every part of a Value.
template <class Value, class Scalar>
INLINE inline Value spread(Scalar value) {
  if constexpr (std::is_same_v<Value, Scalar>) {
    return value;
  } else if constexpr (std::is_same_v<Value, Wide>) {
    return Wide::scaled(value, 0, 0);
  } else if constexpr (std::is_same_v<Value, Lanes>) {
    return each({}, {}, [value](Doubles, Doubles) { return broadcast(value); });
  } else {
    return value - Value{};
  }
}

template <class Value>
INLINE inline Value one_if_zero(Value value) {
  if constexpr (std::is_same_v<Value, Lanes>) {
    return each(value, value, [](Doubles x, Doubles) { return one_if_zero(x); });
  } else if constexpr (std::is_same_v<Value, Wide>) {
    return value.mantissa == 0 ? spread<Wide>(1.0) : value;
  } else {
    return value == 0 ? spread<Value>(1.0) : value;
  }
}

/// Covers `size` numbers with the widest values that fit: calls `body(Value{}, position)`.
template <class Number, class Size, class Body>
INLINE inline void for_chunks(Size size, Body body) {
  std::size_t at = 0;
  if constexpr (std::is_same_v<Number, double>) {
    for (; at + kDoubles <= size; at += kDoubles) body(Doubles{}, at);
    if (kDoubles > 2 && (size & 2U) != 0) body(Pair{}, size & ~std::size_t{3});
    if ((size & 1U) != 0) body(double{}, size - 1);
  } else {
    for (; at < size; ++at) body(Register<Number>{}, at);
  }
}

constexpr auto kAdd = [](auto a, auto b) INLINE { return a + b; };
constexpr auto kLarger = [](auto a, auto b) INLINE { return a > b ? a : b; };

/// Folds `size` numbers, which are not negative, into one.
template <class Number, class Size, class Combine>
INLINE inline Register<Number> fold(const Number* values, Size size, Combine combine) {
  Register<Number> total = read<Register<Number>>(values + size - 1);
  std::size_t at = 0;
  if constexpr (std::is_same_v<Number, double>) {
    if (size >= 2 * kDoubles) {
      Doubles even = load(values);
      Doubles odd = load(values + kDoubles);
      for (at = 2 * kDoubles; at + 2 * kDoubles <= size; at += 2 * kDoubles) {
        even = combine(even, load(values + at));
        odd = combine(odd, load(values + at + kDoubles));
      }
      even = combine(even, odd);
      double lanes = combine(even[0], even[1]);
      if constexpr (kDoubles > 2)
        lanes = combine(lanes, combine(even[kDoubles - 2], even[kDoubles - 1]));
      total = at == size ? lanes : combine(total, lanes);
    }
  }
  for (; at + 1 < size; ++at) total = combine(total, read<Register<Number>>(values + at));
  return total;
}

template <std::size_t kSize>
struct Fixed {
  INLINE constexpr operator std::size_t() const { return kSize; }
};

/// Short loops are unrolled by making their length a constant.
template <class Number, class Body>
INLINE inline void with_size(std::size_t size, Body body) {
  if constexpr (std::is_same_v<Number, double>) {
    if (size == 1) return body(Fixed<1>{});
    if (size == 2) return body(Fixed<2>{});
    if (size == 3) return body(Fixed<3>{});
    if (size == 4) return body(Fixed<4>{});
    if (size == 5) return body(Fixed<5>{});
  }
  body(size);
}

/// Calls `body(tile position, table offset, run, repeats)` for each block of the pattern.
template <class Number, class Body>
INLINE inline void for_blocks(const Pattern& pattern, Body body) {
  const std::uint32_t* offsets = pattern.offsets;
  const std::size_t blocks = pattern.blocks;
  with_size<Number>(pattern.run, [&](auto run) INLINE {
    with_size<Number>(pattern.repeats, [&](auto repeats) INLINE {
#pragma GCC unroll 2
      for (std::size_t block = 0; block < blocks; ++block) {
        body(block * run * repeats, offsets[block], run, repeats);
      }
    });
  });
}

enum class Gather { Copy, Multiply, Accumulate };

/// Sets the tile to the table, or to `source` times the table, or adds that product to the tile.
template <Gather kMode, class Number>
[[gnu::noinline]] void gather(Number* tile, const Number* source, const Number* table,
                              const Pattern& pattern) {
  for_blocks<Number>(pattern, [=](std::size_t to, std::size_t from, auto run, auto repeats) INLINE {
    const auto update = [=]<class Value>(std::size_t at, Value value) INLINE {
      if constexpr (kMode != Gather::Copy) value = value * read<Value>(source + to + at);
      if constexpr (kMode == Gather::Accumulate) value = value + read<Value>(tile + to + at);
      write(tile + to + at, value);
    };
    if constexpr (std::is_same_v<decltype(run), Fixed<1>>) {
      const Number value = table[from];
      for_chunks<Number>(repeats, [=]<class Value>(Value, std::size_t at)
                                      INLINE { update(at, spread<Value>(value)); });
    } else {
      for_chunks<Number>(run, [=]<class Value>(Value, std::size_t at) INLINE {
        const auto value = read<Value>(table + from + at);
        for (std::size_t repeat = 0; repeat < repeats; ++repeat) update((repeat * run) + at, value);
      });
    }
  });
}

template <class Number, class Combine>
[[gnu::noinline]] void scatter(const Number* tile, Number* table, const Pattern& pattern,
                               Combine combine) {
  for_blocks<Number>(pattern, [=](std::size_t from, std::size_t to, auto run, auto repeats) INLINE {
    if constexpr (std::is_same_v<decltype(run), Fixed<1>>) {
      table[to] = combine(table[to], fold(tile + from, repeats, combine));
    } else {
      for_chunks<Number>(run, [=]<class Value>(Value, std::size_t at) INLINE {
        auto total = read<Value>(tile + from + at);
        for (std::size_t repeat = 1; repeat < repeats; ++repeat) {
          total = combine(total, read<Value>(tile + from + (repeat * run) + at));
        }
        write(table + to + at, combine(read<Value>(table + to + at), total));
      });
    }
  });
}

template <class Number, class Combine>
void sweep(const Sweep<Number>& work) {
  alignas(64) Number room[kLargestTile];
  const int count = work.inputs + work.outputs;
  Number* data[(2 * kMostOperands) + 1];
  for (int i = 0; i < count; ++i) data[i] = work.views[i].data;
  std::uint32_t position[kMostAxes];
  for (int axis = 0; axis < work.axes; ++axis) position[axis] = 0;
  // A table that lies exactly like the tile is used in its place, which saves a copy.
  const auto is_whole = [&](int i) { return work.views[i].pattern->run == work.tile; };
  int first = work.inputs - 1;
  while (first > 0 && !is_whole(first)) --first;
  const int last = first == work.inputs - 1 ? first - 1 : work.inputs - 1;
  const bool fused = std::is_same_v<Combine, decltype(kAdd)> && work.outputs == 1 && last >= 0 &&
                     is_whole(work.inputs) && !work.overwrites;
  const bool copies = !is_whole(first) || (work.overwrites && work.inputs == 1);
  for (;;) {
    Number* const tile = work.overwrites ? data[work.inputs] : room;
    const Number* product = copies ? tile : data[first];
    if (copies) gather<Gather::Copy>(tile, product, data[first], *work.views[first].pattern);
    for (int i = 0; i < work.inputs; ++i) {
      if (i == first || (fused && i == last)) continue;
      gather<Gather::Multiply>(tile, product, data[i], *work.views[i].pattern);
      product = tile;
    }
    if (fused)
      gather<Gather::Accumulate>(data[work.inputs], product, data[last], *work.views[last].pattern);
    for (int i = work.inputs; !fused && !work.overwrites && i < count; ++i) {
      scatter(product, data[i], *work.views[i].pattern, Combine{});
    }
    int axis = work.axes - 1;
    for (; axis >= 0 && position[axis] + 1 == work.sizes[axis]; --axis) {
      for (int i = 0; i < count; ++i)
        data[i] -= work.views[i].pattern->strides[axis] * position[axis];
      position[axis] = 0;
    }
    if (axis < 0) return;
    ++position[axis];
    for (int i = 0; i < count; ++i) data[i] += work.views[i].pattern->strides[axis];
  }
}

/// Calls `body(product, indices, operands)` for each entry.
template <class Number, class Body>
INLINE inline void for_entries(const Entries& entries, const Number* values, Body body) {
  const double* weights = entries.weights;
  const std::size_t count = entries.count;
  const auto loop = [&](auto operands) INLINE {
    const std::uint32_t* indices = entries.indices;
    for (std::size_t entry = 0; entry < count; ++entry, indices += operands + 1) {
      auto product = spread<Register<Number>>(weights[entry]);
      for (std::size_t i = 0; i < operands; ++i) {
        product = product * read<Register<Number>>(values + indices[i]);
      }
      body(product, indices, operands);
    }
  };
  with_size<std::conditional_t<std::is_same_v<Number, Wide>, Wide, double>>(entries.operands, loop);
}

template <class Number>
void collect(const Entries& entries, Number* values) {
  for_entries(entries, values, [=](auto product, const auto* indices, auto operands) INLINE {
    Number* total = values + indices[operands];
    write(total, read<Register<Number>>(total) + product);
  });
}

template <class Number>
void distribute(const Entries& entries, const Number* values, Number* beliefs) {
  for_entries(entries, values, [=](auto product, const auto* indices, auto operands) INLINE {
    product = product * read<Register<Number>>(beliefs + indices[operands]);
    for (std::size_t i = 0; i < operands; ++i) {
      Number* total = beliefs + indices[i];
      write(total, read<Register<Number>>(total) + product);
    }
  });
}

template <class Number>
void normalize(std::size_t size, Number* values, Number* total) {
  write(total, fold(values, size, kAdd));
  const auto divisor = one_if_zero(read<Register<Number>>(total));
  for_chunks<Number>(size, [=]<class Value>(Value, std::size_t at) INLINE {
    write(values + at, read<Value>(values + at) / spread<Value>(divisor));
  });
}

template <class Number>
void divide(std::size_t size, const Number* values, const Number* total, Number* beliefs) {
  const auto scale = total ? read<Register<Number>>(total) : spread<Register<Number>>(1.0);
  for_chunks<Number>(size, [=]<class Value>(Value, std::size_t at) INLINE {
    const Value divisor = one_if_zero(read<Value>(values + at) * spread<Value>(scale));
    write(beliefs + at, read<Value>(beliefs + at) / divisor);
  });
}

template <class Number>
constexpr TableLoops<Number> make_loops() {
  TableLoops<Number> loops{sweep<Number, decltype(kAdd)>,
                           nullptr,
                           collect<Number>,
                           distribute<Number>,
                           normalize<Number>,
                           divide<Number>};
  if constexpr (!std::is_same_v<Number, Cases>)
    loops.max_product = sweep<Number, decltype(kLarger)>;
  return loops;
}

template <class Number>
constexpr TableLoops<Number> kLoops = make_loops<Number>();

}  // namespace

template <>
const TableLoops<double>& table<TableLoops<double>, Level::BAYESWEAVE_LEVEL>() {
  return kLoops<double>;
}

template <>
const TableLoops<Cases>& table<TableLoops<Cases>, Level::BAYESWEAVE_LEVEL>() {
  return kLoops<Cases>;
}

template <>
const TableLoops<Wide>& table<TableLoops<Wide>, Level::BAYESWEAVE_LEVEL>() {
  return kLoops<Wide>;
}

}  // namespace bayesweave::kernels
