#include "kernels/simd/chain_lanes.hpp"
#include "kernels/simd/math.hpp"

namespace bayesweave::kernels {
namespace {

constexpr double kEmpty = kInfinity;
/// The variance at which the row 0 = 0 has a density of one, and so says nothing.
constexpr double kSilent = 1 / kTwoPi;
/// A row that would give a scalar more variance than this says nothing about it.
constexpr double kVaguest = 1e250;
/// A difference this far below its terms is rounding error.
constexpr double kCancelled = 1e-12;

/// Column `at` of this row of a triangle is `at` columns on, for `at` past the diagonal.
template <class Number>
[[gnu::always_inline]] inline Number* row_of(Number* arena, const LaneClique& clique,
                                             std::size_t row) {
  return arena + clique.offset + (triangle_start(row, clique.scalars.size) - row - 1) * kChains;
}

/// Rotates the row in `work` into the triangle, by Gentleman's square-root-free steps. Where a
/// pivot is empty the row takes its place, and a silent row is left over.
template <bool kExact>
void insert(const LaneClique& clique, std::size_t first, const ChainColumns& chains, double* arena,
            Score* score) {
  const std::size_t size = clique.scalars.size;
  const std::size_t constant = size * kChains;
  const std::size_t terms = constant + kChains;
  const std::size_t noise = terms + kChains;
  for (std::size_t at = 0; at < chains.lanes; at += kDoubles) {
    double* const row = chains.work + at;
    Doubles w = load(row + noise);
    Doubles jacobian = broadcast(1);
    for (std::size_t column = first; column < size; ++column) {
      Doubles a = load(row + column * kChains);
      const auto is_live = a * kVaguest * a > w;
      if (!any(is_live)) continue;
      double* const pivot = row_of(arena, clique, column) + at;
      const Doubles u = load(pivot + noise);
      const auto fills = is_live & (u == kEmpty);
      a = is_live ? a : Doubles{};
      const Doubles s = is_live ? w + a * a * u : w;
      const auto mixes = is_live & (s > 0);
      const Doubles inverse = 1 / (fills ? a : s);
      const Doubles old_share = fills ? Doubles{} : mixes ? w * inverse : broadcast(1);
      const Doubles new_share = fills ? inverse : mixes ? a * u * inverse : Doubles{};
      store(pivot + noise, fills ? w * inverse * inverse : u * old_share);
      w = fills ? broadcast(kSilent) : s;
      jacobian = fills ? a * a : jacobian;
      for (std::size_t next = (column + 1) * kChains; next <= constant; next += kChains) {
        const Doubles p = load(pivot + next);
        const Doubles q = load(row + next);
        Doubles rest = fills ? Doubles{} : q - a * p;
        if (kExact) rest = magnitude(rest) > kCancelled * magnitude(q) ? rest : Doubles{};
        store(pivot + next, old_share * p + new_share * q);
        store(row + next, rest);
      }
      if (!kExact) continue;
      const Doubles p = load(pivot + terms);
      const Doubles q = load(row + terms);
      store(pivot + terms, old_share * p + magnitude(new_share) * q);
      store(row + terms, q + magnitude(a) * p);
    }
    if (score == nullptr) continue;
    const Doubles b = load(row + constant);
    const Doubles spread = (w > 0 ? kTwoPi * w : broadcast(1)) * jacobian;
    Doubles density = -0.5 * (log(spread) + (w > 0 ? b / w * b : Doubles{}));
    if (kExact) {
      const auto is_hit = (w == 0) & (magnitude(b) <= kCancelled * load(row + terms));
      density = (w > 0) | is_hit ? density : broadcast(kRuledOut);
      store(score->masses + at, load(score->masses + at) + (is_hit ? broadcast(1) : Doubles{}));
    }
    store(score->log + at, load(score->log + at) + larger(density, broadcast(kRuledOut)));
  }
}

[[gnu::always_inline]] inline void clear(double* columns, std::size_t count) {
  for (std::size_t at = 0; at < count * kChains; at += kDoubles) store(columns + at, Doubles{});
}

/// Writes a row to `work`, with what lies outside the clique moved to the constant. Gives its first
/// column.
template <bool kExact>
std::size_t load_row(const LaneRow& row, std::size_t size, const ChainColumns& chains) {
  double* const constant = chains.work + size * kChains;
  double* const terms = constant + kChains;
  const std::size_t lanes = chains.lanes;
  const bool varies = row.axes.size > 0;
  Index index[kChains];
  find_entries(row.axes, chains, index);
  const auto pick = [&](const double* numbers, std::size_t at) {
    return varies ? gather(numbers, index + at) : broadcast(*numbers);
  };
  clear(chains.work, size);
  for (std::size_t at = 0; at < lanes; at += kDoubles) {
    store(constant + at, pick(row.intercepts, at));
    if (kExact) store(terms + at, magnitude(load(constant + at)));
    store(terms + kChains + at, pick(row.variances, at));
  }
  for (Index& entry : index) entry *= row.inputs;
  std::size_t first = size;
  for (const RowTerm& term : row.terms) {
    const auto slope = [&](std::size_t at) {
      return term.coefficient == kOwnScalar ? broadcast(-1)
                                            : pick(row.coefficients + term.coefficient, at);
    };
    if (term.column != kOutside) {
      const std::size_t column = term.column;
      first = column < first ? column : first;
      for (std::size_t at = 0; at < lanes; at += kDoubles) {
        store(chains.work + column * kChains + at, -slope(at));
      }
      continue;
    }
    const double* values = chains.values[term.node] + term.part * kChains;
    for (std::size_t at = 0; at < lanes; at += kDoubles) {
      const Doubles product = slope(at) * load(values + at);
      store(constant + at, load(constant + at) + product);
      if (kExact) store(terms + at, load(terms + at) + magnitude(product));
    }
  }
  return first;
}

template <bool kExact>
void fold_rows(const LaneClique& clique, const ChainColumns& chains, double* arena, Score* score) {
  const std::size_t size = clique.scalars.size;
  clear(arena + clique.offset, triangle_start(size, size));
  for (std::size_t row = 0; row < size; ++row) {
    double* const noise = row_of(arena, clique, row) + (size + 2) * kChains;
    for (std::size_t at = 0; at < kChains; at += kDoubles) store(noise + at, broadcast(kEmpty));
  }
  for (const LaneClique* child : clique.children) {
    const std::size_t width = child->scalars.size;
    for (std::size_t row = child->frontals; row < width; ++row) {
      const double* source = row_of(arena, *child, row);
      const std::size_t first = child->scalars.first[row].column;
      clear(chains.work, size);
      for (std::size_t from = row + 1; from < width + 2; ++from) {
        const std::size_t to =
            from < width ? child->scalars.first[from].column : from - width + size;
        __builtin_memcpy(chains.work + to * kChains, source + from * kChains,
                         kChains * sizeof(double));
      }
      for (std::size_t at = 0; at < chains.lanes; at += kDoubles) {
        const Doubles u = load(source + (width + 2) * kChains + at);
        store(chains.work + first * kChains + at, u == kEmpty ? Doubles{} : broadcast(1));
        store(chains.work + (size + 2) * kChains + at, u == kEmpty ? broadcast(kSilent) : u);
      }
      insert<kExact>(clique, first, chains, arena, score);
    }
  }
  for (const LaneRow& row : clique.rows) {
    insert<kExact>(clique, load_row<kExact>(row, size, chains), chains, arena, score);
  }
}

/// One scalar with noisy rows needs no triangle. It starts from the pooled row.
void fold_one(const LaneClique& clique, const ChainColumns& chains, double* arena) {
  constexpr std::size_t kVectors = kChains / kDoubles;
  double* const mean = arena + clique.offset;
  double* const variance = mean + 2 * kChains;
  const LaneRow& pooled = clique.rows.first[clique.rows.size - 1];
  Doubles sums[kVectors];
  for (Doubles& sum : sums) sum = broadcast(*pooled.intercepts);
  for (const RowTerm* term = pooled.terms.first + 1; term < pooled.terms.end(); ++term) {
    const double* values = chains.values[term->node] + term->part * kChains;
    const double slope = pooled.coefficients[term->coefficient];
    for (std::size_t at = 0; at < kVectors; ++at) sums[at] += slope * load(values + at * kDoubles);
  }
  for (std::size_t at = 0; at < kVectors; ++at) {
    store(mean + at * kDoubles, sums[at]);
    store(variance + at * kDoubles, broadcast(*pooled.variances));
  }
  for (const LaneRow* row = clique.rows.first; row < &pooled; ++row) {
    load_row<false>(*row, 1, chains);
    for (std::size_t at = 0; at < chains.lanes; at += kDoubles) {
      const Doubles a = load(chains.work + at);
      const Doubles u = load(variance + at);
      const Doubles w = load(chains.work + 3 * kChains + at);
      const Doubles inverse = 1 / (w + a * a * u);
      const Doubles b = load(chains.work + kChains + at);
      store(mean + at, w * inverse * load(mean + at) + a * u * inverse * b);
      store(variance + at, w * inverse * u);
    }
  }
}

void fold(const LaneClique& clique, bool has_exact_rows, const ChainColumns& chains, double* arena,
          Score* score) {
  if (has_exact_rows) return fold_rows<true>(clique, chains, arena, score);
  const bool is_alone = clique.is_pooled && clique.children.size == 0;
  if (is_alone && score == nullptr) return fold_one(clique, chains, arena);
  fold_rows<false>(clique, chains, arena, score);
}

void draw_scalars(const LaneClique& clique, const ChainColumns& chains, const double* arena,
                  const double* normals) {
  const std::size_t size = clique.scalars.size;
  const std::size_t lanes = chains.lanes;
  for (std::size_t row = clique.frontals; row-- > 0; normals += lanes) {
    const double* pivot = row_of(arena, clique, row);
    const RowTerm& own = clique.scalars.first[row];
    double* const value = chains.values[own.node] + own.part * kChains;
    double* const mean = chains.expected[own.node] + own.part * kChains;
    for (std::size_t at = 0; at < lanes; at += kDoubles) {
      const Doubles constant = load(pivot + size * kChains + at);
      const Doubles sd = square_root(load(pivot + (size + 2) * kChains + at));
      store(mean + at, constant);
      store(value + at, constant + sd * load(normals + at));
    }
    for (std::size_t column = row + 1; column < size; ++column) {
      const RowTerm& other = clique.scalars.first[column];
      const double* values = chains.values[other.node] + other.part * kChains;
      const double* means = chains.expected[other.node] + other.part * kChains;
      for (std::size_t at = 0; at < lanes; at += kDoubles) {
        const Doubles slope = load(pivot + column * kChains + at);
        store(value + at, load(value + at) - slope * load(values + at));
        store(mean + at, load(mean + at) - slope * load(means + at));
      }
    }
  }
}

}  // namespace

template <>
const ChainRows& table<ChainRows, Level::BAYESWEAVE_LEVEL>() {
  static constexpr ChainRows kGroup{fold, draw_scalars};
  return kGroup;
}

}  // namespace bayesweave::kernels
