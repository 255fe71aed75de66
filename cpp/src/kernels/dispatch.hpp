#pragma once

// A group of kernels is a struct of function pointers, declared in a header here and filled in by
// one source file in simd/, which is compiled once for each instruction set:
//
//     template <>
//     const Group& table<Group, Level::BAYESWEAVE_LEVEL>() {
//       static constexpr Group group{...};
//       return group;
//     }
//
// Callers use `active<Group>().function(...)`. Kernels take pointers, live in an unnamed
// namespace, and use no containers or out-of-line `std::` templates, which would leak across
// levels.

namespace bayesweave::kernels {

enum class Level { baseline, avx2 };

/// Chosen once. Throws ModelError if BAYESWEAVE_ISA names a level that is not available.
Level active_level();

template <class Group, Level>
const Group& table();

template <class Group>
const Group& active() {
#ifdef __x86_64__
  static const Group& group =
      active_level() == Level::avx2 ? table<Group, Level::avx2>() : table<Group, Level::baseline>();
  return group;
#else
  return table<Group, Level::baseline>();
#endif
}

}  // namespace bayesweave::kernels
