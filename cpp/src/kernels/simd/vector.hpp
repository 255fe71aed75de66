#pragma once

// The widest vectors of the level being compiled, as compiler vector extensions.

#include <cstddef>
#include <cstdint>

#ifdef __SSE2__
#include <immintrin.h>
#endif

namespace bayesweave::kernels {
inline namespace BAYESWEAVE_LEVEL {

#ifdef __AVX2__
inline constexpr std::size_t kVectorBytes = 32;
#else
inline constexpr std::size_t kVectorBytes = 16;
#endif

using Doubles [[gnu::vector_size(kVectorBytes)]] = double;
using Words [[gnu::vector_size(kVectorBytes)]] = std::uint64_t;
using Shorts [[gnu::vector_size(kVectorBytes)]] = std::int16_t;
using UnsignedShorts [[gnu::vector_size(kVectorBytes)]] = std::uint16_t;

inline constexpr std::size_t kDoubles = kVectorBytes / sizeof(double);
inline constexpr std::size_t kShorts = kVectorBytes / sizeof(std::int16_t);

inline constexpr double kTwoPi = 6.283185307179586;

/// Unaligned.
template <class Vector = Doubles>
[[gnu::always_inline]] inline Vector load(const void* source) {
  Vector vector;
  __builtin_memcpy(&vector, source, sizeof vector);
  return vector;
}

template <class Vector>
[[gnu::always_inline]] inline void store(void* target, Vector vector) {
  __builtin_memcpy(target, &vector, sizeof vector);
}

[[gnu::always_inline]] inline Doubles broadcast(double value) { return value - Doubles{}; }

[[gnu::always_inline]] inline double sum(Doubles vector) {
  double total = 0;
  for (std::size_t lane = 0; lane < kDoubles; ++lane) total += vector[lane];
  return total;
}

[[gnu::always_inline]] inline Doubles square_root(Doubles vector) {
#if defined(__AVX2__)
  return _mm256_sqrt_pd(vector);
#elif defined(__SSE2__)
  return _mm_sqrt_pd(vector);
#else
  for (std::size_t lane = 0; lane < kDoubles; ++lane) vector[lane] = __builtin_sqrt(vector[lane]);
  return vector;
#endif
}

/// Whether any lane of a comparison is true.
template <class Mask>
[[gnu::always_inline]] inline bool any(Mask mask) {
#if defined(__AVX2__)
  return _mm256_movemask_epi8((__m256i)mask) != 0;
#elif defined(__SSE2__)
  return _mm_movemask_epi8((__m128i)mask) != 0;
#else
  return (((Words)mask)[0] | ((Words)mask)[1]) != 0;
#endif
}

}  // namespace BAYESWEAVE_LEVEL
}  // namespace bayesweave::kernels
