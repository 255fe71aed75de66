#include "base/read_number.hpp"

#ifndef __cpp_lib_to_chars
#include <algorithm>
#include <cerrno>
#include <clocale>
#include <cmath>
#include <cstdlib>
#include <string>
#include <string_view>
#ifdef __APPLE__
#include <xlocale.h>
#endif
#endif

namespace bayesweave {

std::from_chars_result read_number(const char* first, const char* last, double& value) {
#ifdef __cpp_lib_to_chars
  return std::from_chars(first, last, value);
#else
  // Unlike strtod, from_chars takes no space, no leading plus and no hexadecimal.
  constexpr std::string_view kLetters = "0123456789.+-eEaAfFiInNtTyY";
  const std::string text(first, std::find_if(first, last, [&](char letter) {
                           return kLetters.find(letter) == std::string_view::npos;
                         }));
  static const locale_t plain = newlocale(LC_ALL_MASK, "C", nullptr);
  char* stop = nullptr;
  errno = 0;
  const double number = strtod_l(text.c_str(), &stop, plain);
  if (stop == text.c_str() || text[0] == '+') return {first, std::errc::invalid_argument};
  const char* const end = first + (stop - text.c_str());
  if (errno == ERANGE && (number == 0 || std::isinf(number)))
    return {end, std::errc::result_out_of_range};
  value = number;
  return {end, std::errc{}};
#endif
}

}  // namespace bayesweave
