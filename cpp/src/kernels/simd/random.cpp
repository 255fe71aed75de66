#include "kernels/random.hpp"

#include "kernels/simd/generator.hpp"
#include "kernels/simd/math.hpp"
#include "kernels/simd/row_index.hpp"

namespace bayesweave::kernels {
namespace {

/// Draws are made in passes over strips of this length, which keeps each loop short enough for
/// the processor to overlap its iterations.
constexpr std::size_t kStrip = 256;

void uniform(Stream& stream, std::size_t size, double* out) {
  Generator generator(stream);
  std::size_t at = 0;
  for (; at + kDoubles <= size; at += kDoubles) store(out + at, generator.uniform());
  const Doubles last = generator.uniform();
  for (std::size_t lane = 0; at + lane < size; ++lane) out[at + lane] = last[lane];
}

/// Box and Muller's transform, for a multiple of 2 * kDoubles up to kStrip.
[[gnu::always_inline]] inline void normal_strip(Generator& generator, std::size_t size,
                                                double* out) {
  double* const radii = out;
  double* const angles = out + size / 2;
  for (std::size_t at = 0; at < size / 2; at += kDoubles) {
    // All 64 bits go into the radius, which is what reaches the far tails.
    const Words bits = generator.bits();
    const Doubles high = Generator::from_one_to_two(bits >> 12) - 1;
    const Doubles low = (Doubles)((bits & 0xfff) | 0x3f30000000000000) - 0x1p-12;
    store(radii + at, high + (low + 0x1p-65));
    store(angles + at, generator.bits());
  }
  for (std::size_t at = 0; at < size / 2; at += kDoubles) {
    store(radii + at, -2 * log_of_normal(load(radii + at)));
  }
  for (std::size_t at = 0; at < size / 2; at += kDoubles) {
    // The angle lies within pi/4 of an axis; two spare bits pick the axis.
    const Words bits = load<Words>(angles + at);
    const Doubles angle = (Generator::from_one_to_two(bits >> 12) - 1.5) * 1.5707963267948966;
    constexpr double kSine[] = {
        1.0,          -1.0 / 6,        1.0 / 120,        -1.0 / 5040,
        1.0 / 362880, -1.0 / 39916800, 1.0 / 6227020800, -1.0 / 1307674368000};
    const Doubles sine = angle * polynomial(angle * angle, kSine);
    constexpr double kCosine[] = {
        -1.0 / 2,       1.0 / 24,        -1.0 / 720,         1.0 / 40320,
        -1.0 / 3628800, 1.0 / 479001600, -1.0 / 87178291200, 1.0 / 20922789888000};
    const Doubles cosine = 1 + angle * angle * polynomial(angle * angle, kCosine);
    const Doubles radius = (Doubles)((Words)square_root(load(radii + at)) ^ (bits << 63));
    const auto swapped = (bits & 2) == 0;
    store(radii + at, radius * (swapped ? sine : cosine));
    store(angles + at, radius * (swapped ? cosine : sine));
  }
}

void normal(Stream& stream, std::size_t size, double* out) {
  constexpr std::size_t kUnit = 2 * kDoubles;
  Generator generator(stream);
  double tail[kUnit];
  for (std::size_t at = 0; at < size;) {
    const std::size_t left = size - at;
    const std::size_t whole = left >= kStrip ? kStrip : left - left % kUnit;
    normal_strip(generator, whole > 0 ? whole : kUnit, whole > 0 ? out + at : tail);
    if (whole == 0) __builtin_memcpy(out + at, tail, left * sizeof(double));
    at += whole > 0 ? whole : left;
  }
}

/// True with exactly this probability, however small: compares binary expansions.
[[gnu::noinline]] bool bernoulli(Stream& stream, double probability) {
  Generator generator(stream);
  while (probability > 0) {
    probability = probability * 0x1p52 - static_cast<double>(generator.bits()[0] >> 12);
    if (probability >= 1) return true;
  }
  return false;
}

/// Replaces each position with the table's entry there.
void look_up(const AliasView& table, std::size_t size, std::uint16_t* positions) {
#ifdef __AVX2__
  // A small table lives in registers, 16 entries at a time, as low bytes and high bytes.
  if (table.size <= 256) {
    __m256i lows[16];
    __m256i highs[16];
    const std::size_t parts = (table.size + 15) / 16;
    const __m256i unzip = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, 2, 4, 6, 8, 10, 12, 14, 1, 3, 5, 7, 9, 11, 13, 15));
    for (std::size_t part = 0; part < parts; ++part) {
      const __m256i bytes = _mm256_shuffle_epi8(load<__m256i>(table.entries + 16 * part), unzip);
      lows[part] = _mm256_permute4x64_epi64(bytes, 0b10'00'10'00);
      highs[part] = _mm256_permute4x64_epi64(bytes, 0b11'01'11'01);
    }
    for (std::size_t at = 0; at < size; at += 32) {
      __m256i wanted =
          _mm256_packus_epi16(load<__m256i>(positions + at), load<__m256i>(positions + at + 16));
      __m256i low = _mm256_setzero_si256();
      __m256i high = low;
      for (std::size_t part = 0; part < parts; ++part) {
        // Positions outside this part get their top bit set, and so pick zero.
        const __m256i within = _mm256_adds_epu8(wanted, _mm256_set1_epi8(0x70));
        low |= _mm256_shuffle_epi8(lows[part], within);
        high |= _mm256_shuffle_epi8(highs[part], within);
        wanted = _mm256_sub_epi8(wanted, _mm256_set1_epi8(16));
      }
      store(positions + at, _mm256_unpacklo_epi8(low, high));
      store(positions + at + 16, _mm256_unpackhi_epi8(low, high));
    }
    return;
  }
#endif
  const std::uint16_t* const entries = table.entries;
#pragma GCC unroll 8
  for (std::size_t at = 0; at < size; ++at) positions[at] = entries[positions[at]];
}

void categorical_strip(Stream& stream, const AliasView& table, const RowIndex& index,
                       std::size_t first, std::size_t size, StateCode* out) {
  const int bits = table.bits;
  const int shift = 16 - bits;
  std::uint16_t draws[kStrip];
  std::uint16_t entries[kStrip];
  {
    Generator generator(stream);
    for (std::size_t at = 0; at < size; at += kShorts) {
      const auto draw = (UnsignedShorts)generator.bits();
      store(draws + at, draw);
      store(entries + at, draw >> shift);
    }
  }
  if (table.size <= 65536) {
    for (std::size_t parent = 0; parent < index.count; ++parent) {
      const StateCode* codes = index.columns[parent] + first;
      const auto stride = static_cast<std::uint16_t>(index.strides[parent] << bits);
      for (std::size_t at = 0; at < size; at += kShorts) {
        store(entries + at,
              load<UnsignedShorts>(entries + at) + load<UnsignedShorts>(codes + at) * stride);
      }
    }
    look_up(table, size, entries);
  } else {
    std::uint32_t rows[kStrip];
    find_rows(index, first, size, rows);
    for (std::size_t at = 0; at < size; ++at) {
      entries[at] = table.entries[(std::size_t{rows[at]} << bits) + entries[at]];
    }
  }

  const auto mask = static_cast<std::uint16_t>((1 << shift) - 1);
  for (std::size_t at = 0; at < size; at += kShorts) {
    const auto draw = load<UnsignedShorts>(draws + at);
    const auto entry = load<UnsignedShorts>(entries + at);
    const auto level = (Shorts)(draw & mask);
    const auto threshold = (Shorts)(entry & mask);
    store(out + at, (level < threshold ? draw : entry) >> shift);
    if (!any(level == threshold)) [[likely]]
      continue;
    for (std::size_t lane = at; lane < at + kShorts; ++lane) {
      if (((draws[lane] ^ entries[lane]) & mask) != 0) continue;
      std::uint32_t row = 0;
      find_rows(index, first + lane, 1, &row);
      const int bucket = draws[lane] >> shift;
      if (bernoulli(stream, table.ties[(std::size_t{row} << bits) + bucket])) out[lane] = bucket;
    }
  }
}

void categorical(Stream& stream, const AliasView& table, const RowIndex& index, std::size_t size,
                 StateCode* out) {
  size = (size + kPadding - 1) / kPadding * kPadding;
  for (std::size_t at = 0; at < size; at += kStrip) {
    categorical_strip(stream, table, index, at, size - at < kStrip ? size - at : kStrip, out + at);
  }
}

}  // namespace

template <>
const Random& table<Random, Level::BAYESWEAVE_LEVEL>() {
  static constexpr Random kGroup{uniform, normal, categorical};
  return kGroup;
}

}  // namespace bayesweave::kernels
