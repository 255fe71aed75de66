#pragma once

#include <cstdint>
#include <limits>

namespace bayesweave {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kLargest = std::numeric_limits<double>::max();
inline constexpr double kEpsilon = std::numeric_limits<double>::epsilon();
inline constexpr double kLogTwoPi = 1.8378770664093454836;

constexpr std::uint64_t divide_up(std::uint64_t count, std::uint64_t size) {
  return (count + size - 1) / size;
}

constexpr std::uint64_t round_up(std::uint64_t count, std::uint64_t size) {
  return divide_up(count, size) * size;
}

}  // namespace bayesweave
