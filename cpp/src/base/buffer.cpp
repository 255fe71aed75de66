#include "bayesweave/base/buffer.hpp"

#include <sys/mman.h>

#include <cstdlib>

#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"

namespace bayesweave {

std::shared_ptr<std::byte> allocate_bytes(std::size_t size) {
  constexpr std::size_t kHugePage = std::size_t{2} << 20;
  // Below this size the C library reuses freed blocks, unless they must start a huge page.
  constexpr std::size_t kAlwaysFresh = std::size_t{32} << 20;
  const std::size_t alignment = size >= kAlwaysFresh ? kHugePage : 64;
  void* memory = nullptr;
  if (posix_memalign(&memory, alignment, size + (size == 0)) != 0) {
    throw TooLarge(concat("cannot allocate ", describe_bytes(size)));
  }
#ifdef MADV_HUGEPAGE
  if (void* start = memory; size >= 2 * kHugePage && std::align(kHugePage, 1, start, size)) {
    madvise(start, size, MADV_HUGEPAGE);
  }
#endif
  return {static_cast<std::byte*>(memory), [](std::byte* bytes) { std::free(bytes); }};
}

}  // namespace bayesweave
