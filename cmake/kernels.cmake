# Compiles cpp/src/kernels/simd once for each instruction set, into the `bayesweave` library.
# Each copy has its own Eigen namespace and is always optimised, so that the linker never picks a
# function of one level for another (tests/test_structure.py checks the symbols).
file(GLOB kernel_sources CONFIGURE_DEPENDS cpp/src/kernels/simd/*.cpp)

# Instrumented kernels take minutes to optimise in full.
set(optimise -O3)
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=")
  set(optimise -Og)
endif()

function(add_kernel_level level)
  set(target bayesweave_${level})
  add_library(${target} OBJECT ${kernel_sources})
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF)
  target_include_directories(${target} PRIVATE cpp/include cpp/src)
  target_link_libraries(${target} PRIVATE Eigen3::Eigen)
  target_compile_definitions(${target} PRIVATE BAYESWEAVE_LEVEL=${level} Eigen=Eigen_${level} NDEBUG)
  target_compile_options(${target} PRIVATE ${optimise} -fno-lto -fno-trapping-math
                                           -ffp-contract=fast ${ARGN})
  target_sources(bayesweave PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

add_kernel_level(baseline)
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" BAYESWEAVE_X86_64)
if(BAYESWEAVE_X86_64)
  add_kernel_level(avx2 -march=x86-64-v3)
endif()
