#pragma once

#include <charconv>
#include <cstdint>

namespace bayesweave {

/// std::from_chars, which libc++ (on macOS) may lack for doubles.
std::from_chars_result read_number(const char* first, const char* last, double& value);

inline std::from_chars_result read_number(const char* first, const char* last,
                                          std::int64_t& value) {
  return std::from_chars(first, last, value);
}

}  // namespace bayesweave
