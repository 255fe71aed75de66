// Counts every thread's calls of operator new, aligned or not.

#include <atomic>
#include <cstdlib>
#include <new>

#include "check.hpp"
#include "models.hpp"

using namespace bayesweave;

namespace {

std::atomic<std::size_t> allocations = 0;

void* counted(std::size_t size, std::size_t alignment = alignof(std::max_align_t)) {
  ++allocations;
  void* memory = nullptr;
  return posix_memalign(&memory, std::max(alignment, sizeof memory), size) == 0 ? memory : nullptr;
}

void* or_throw(void* memory) { return memory != nullptr ? memory : throw std::bad_alloc(); }

}  // namespace

void* operator new(std::size_t size) { return or_throw(counted(size)); }
void* operator new[](std::size_t size) { return or_throw(counted(size)); }
void* operator new(std::size_t size, const std::nothrow_t&) noexcept { return counted(size); }
void* operator new(std::size_t size, std::align_val_t alignment) {
  return or_throw(counted(size, static_cast<std::size_t>(alignment)));
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete[](void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }
void operator delete[](void* memory, std::size_t) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t, std::align_val_t) noexcept { std::free(memory); }

TEST(a_repeated_query_allocates_nothing) {
  set_threads(1);
  for (const Network& network :
       {banded(30), banded(12, 8), random_network(1, 0, 12), random_network(2, 6, 6)}) {
    for (const ExactEngine& engine :
         std::vector<ExactEngine>{JunctionTree(network), VariableElimination(network)}) {
      const auto targets = network.ids({});
      // The same nodes, with other values.
      const Findings first = resolve(network, random_evidence(network, 0));
      const Findings second = resolve(network, random_evidence(network, 3));
      std::vector<double> values(Layout(network, targets).offsets().back());
      Workspace workspace;
      const std::size_t at_start = allocations;
      engine.marginals(targets, first, workspace, values);
      const std::size_t after_planning = allocations;
      const auto log_evidence = engine.marginals(targets, second, workspace, values);
      CHECK(allocations == after_planning && after_planning > at_start);
      const auto posterior = engine.answer(targets, second);
      CHECK(std::ranges::equal(values, posterior->values()));
      CHECK(log_evidence == posterior->log_evidence());
    }
  }
}
