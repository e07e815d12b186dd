cmake_minimum_required(VERSION 3.28)

# pyproject.toml is the version's one source.
file(STRINGS pyproject.toml version_line REGEX "^version = " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS pyproject.toml)
project(calotype VERSION ${version} DESCRIPTION "Image folders to tensors, and fast kernels on arrays"
  LANGUAGES NONE)

include(cmake/Missing.cmake)
enable_compilers()

option(CALOTYPE_TESTS "Build the tests (needs GoogleTest)" OFF)
option(CALOTYPE_BENCH "Build the module that the benchmarks load" OFF)
option(CALOTYPE_PYTHON_PACKAGE "Build the Python package (needs nanobind)" OFF)
option(CALOTYPE_WHEEL "Install the module, the command and the generator kit in a wheel's layout" OFF)
option(CALOTYPE_SANITIZE "Build with the sanitizers that CALOTYPE_SANITIZERS names" OFF)
set(CALOTYPE_SANITIZERS address,undefined CACHE STRING "As for -fsanitize")
option(CALOTYPE_KERNEL_LISTINGS "Write each variant's loop nest and assembly beside it" OFF)
option(CALOTYPE_AUTOSCHEDULERS "Add variants from Halide's autoschedulers, for `compare`" OFF)
set(CALOTYPE_KERNELS_FROM "" CACHE PATH "A finished build of this source, whose kernels to link")
set(CALOTYPE_GENERATORS_FROM "" CACHE PATH "For a cross build: a native one, whose generators to run")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
# Each variant is an archive, and a separate ranlib would double their cost.
set(CMAKE_CXX_ARCHIVE_CREATE "<CMAKE_AR> qcs <TARGET> <LINK_FLAGS> <OBJECTS>")
set(CMAKE_CXX_ARCHIVE_APPEND "<CMAKE_AR> qs <TARGET> <LINK_FLAGS> <OBJECTS>")
set(CMAKE_CXX_ARCHIVE_FINISH "")

add_compile_options(-Wall -Wextra -Wshadow)
# A fused multiply-add would change the weight tables, and so the pixels.
add_compile_options(-ffp-contract=off)

# A public header is included as "calotype/ops/resize.h", and any other by its path from here.
set(CALOTYPE_INCLUDE_DIRS ${PROJECT_SOURCE_DIR}/runtime/include ${PROJECT_SOURCE_DIR})

include(cmake/Dependencies.cmake)
include(cmake/GeneratorKit.cmake)
include(cmake/Kernels.cmake)
include(cmake/PrecompiledHeaders.cmake)
add_subdirectory(generators)

# After the generators: they are build tools, and libHalide is not instrumented.
if(CALOTYPE_SANITIZE)
  add_compile_options(-fsanitize=${CALOTYPE_SANITIZERS} -fno-sanitize-recover=all
    -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${CALOTYPE_SANITIZERS})
endif()

add_subdirectory(runtime)
add_subdirectory(app)
if(CALOTYPE_PYTHON_PACKAGE)
  add_subdirectory(python)
endif()
if(PROJECT_IS_TOP_LEVEL AND NOT CALOTYPE_SANITIZE AND NOT CALOTYPE_WHEEL)
  include(cmake/Install.cmake)
endif()
if(CALOTYPE_BENCH)
  add_subdirectory(bench)
endif()
if(CALOTYPE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
