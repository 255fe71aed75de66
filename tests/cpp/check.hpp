#pragma once

// A minimal test harness: TEST registers a function, and a failed check throws.

#include <cmath>
#include <stdexcept>
#include <string>

namespace check {

bool add_test(const char* name, void (*body)());

void require(bool holds, const char* file, int line, const char* what);
void require_near(double actual, double expected, double tolerance, const char* file, int line,
                  const char* what);

template <class Error, class Body>
bool throws(const Body& body, const std::string& fragment) {
  try {
    body();
  } catch (const Error& error) {
    return std::string(error.what()).find(fragment) != std::string::npos;
  }
  return false;
}

}  // namespace check

#define TEST(name)                                               \
  static void name();                                            \
  static const bool name##_added = check::add_test(#name, name); \
  static void name()

#define CHECK(...) check::require(static_cast<bool>(__VA_ARGS__), __FILE__, __LINE__, #__VA_ARGS__)

#define CHECK_NEAR(actual, expected, tolerance) \
  check::require_near(actual, expected, tolerance, __FILE__, __LINE__, #actual)

/// The statement throws `Error`, with `fragment` in its message.
#define CHECK_THROWS(Error, fragment, ...) \
  CHECK(check::throws<Error>([&] { (void)(__VA_ARGS__); }, fragment))
