#include "bayesweave/base/runtime.hpp"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <fstream>
#include <thread>

#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"

namespace bayesweave {
namespace {

constexpr int kMaxThreads = 1024;
std::atomic<int> chosen_threads{0};

int usable_cpus() {
  int cpus = static_cast<int>(std::thread::hardware_concurrency());
#ifdef __linux__
  if (cpu_set_t set; sched_getaffinity(0, sizeof set, &set) == 0) cpus = CPU_COUNT(&set);
  double quota = 0;
  double period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period) {
    cpus = std::min<double>(cpus, std::ceil(quota / period));
  }
#endif
  return std::clamp(cpus, 1, kMaxThreads);
}

std::size_t installed_memory() {
  std::size_t bytes = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  for (const char* path :
       {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (std::size_t limit = 0; std::ifstream(path) >> limit) bytes = std::min(bytes, limit);
  }
  return bytes;
}

}  // namespace

void set_threads(int count) {
  if (count < 0 || count > kMaxThreads) {
    throw ModelError(concat("the thread count must be from 0 to ", kMaxThreads, ", not ", count));
  }
  chosen_threads = count;
}

int thread_count() {
  static const int cpus = usable_cpus();
  const int chosen = chosen_threads;
  return chosen > 0 ? chosen : cpus;
}

std::size_t usable_memory() {
  static const std::size_t installed = installed_memory();
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) != 0) return installed;
  return std::min<std::size_t>(installed, limit.rlim_cur);
}

void require_room(double bytes, std::string_view what, std::string_view advice) {
  constexpr double kAlwaysFits = 1e7;  // and is not worth a system call
  if (bytes <= kAlwaysFits || bytes <= static_cast<double>(usable_memory())) return;
  throw TooLarge(concat(what, " would take ", describe_bytes(bytes), ", but the process may use ",
                        describe_bytes(static_cast<double>(usable_memory())),
                        advice.empty() ? "" : "; ", advice));
}

}  // namespace bayesweave
