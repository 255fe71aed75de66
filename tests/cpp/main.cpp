// Runs every test or, given an argument, those whose name contains it.

#include <cstdio>
#include <cstring>
#include <ctime>
#include <utility>
#include <vector>

#include "base/text.hpp"
#include "bayesweave/base/runtime.hpp"
#include "check.hpp"

namespace {

std::vector<std::pair<const char*, void (*)()>>& tests() {
  static std::vector<std::pair<const char*, void (*)()>> all;
  return all;
}

}  // namespace

bool check::add_test(const char* name, void (*body)()) {
  tests().emplace_back(name, body);
  return true;
}

void check::require(bool holds, const char* file, int line, const char* what) {
  if (!holds) throw std::logic_error(bayesweave::concat(file, ":", line, ": ", what));
}

void check::require_near(double actual, double expected, double tolerance, const char* file,
                         int line, const char* what) {
  if (actual == expected || std::abs(actual - expected) <= tolerance) return;
  require(false, file, line,
          bayesweave::concat(what, " is ", actual, ", not ", expected, " +- ", tolerance).c_str());
}

int main(int count, char** arguments) {
  int passed = 0;
  int failed = 0;
  for (const auto& [name, body] : tests()) {
    if (count > 1 && std::strstr(name, arguments[1]) == nullptr) continue;
    try {
      bayesweave::set_threads(3);  // whatever the machine, so that the pool is always at work
      const std::clock_t start = std::clock();
      body();
      ++passed;
      std::printf("%6.2f s  %s\n", static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC,
                  name);
    } catch (const std::exception& error) {
      ++failed;
      std::fprintf(stderr, "FAILED %s: %s\n", name, error.what());
    }
  }
  std::printf("%d passed, %d failed\n", passed, failed);
  return failed == 0 && passed > 0 ? 0 : 1;
}
