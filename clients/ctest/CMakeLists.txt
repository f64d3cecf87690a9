# A project with one test for each case of a HIP program. Configure it with CMAKE_CXX_COMPILER=hipcc and GPU_TARGETS.
cmake_minimum_required(VERSION 3.21)
project(waves CXX)
enable_testing()

set(source ${PROJECT_SOURCE_DIR}/../../crates/e2e/hip/waves.hip)
# To CMake, hipcc is a C++ compiler.
file(CONFIGURE OUTPUT waves.cpp CONTENT "#include \"${source}\"\n")
list(TRANSFORM GPU_TARGETS PREPEND --offload-arch= OUTPUT_VARIABLE architectures)
add_executable(waves ${PROJECT_BINARY_DIR}/waves.cpp)
target_compile_options(waves PRIVATE -xhip -std=c++17 ${architectures})
target_link_options(waves PRIVATE -pthread ${architectures})

file(STRINGS ${source} cases REGEX "^CASE\\(")
list(TRANSFORM cases REPLACE "^CASE\\(([a-z0-9_]+)\\).*" "\\1")
foreach(case IN LISTS cases)
  add_test(NAME ${case} COMMAND waves ${case})
endforeach()
