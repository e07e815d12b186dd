find_package(GTest 1.11 REQUIRED)
include(GoogleTest)

# Writes all the C++ blocks of docs/<page>.md to <name>_examples.inc.
function(extract_examples name page)
  set(path ${PROJECT_SOURCE_DIR}/docs/${page}.md)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(READ ${path} rest)
  while(rest MATCHES "```cpp\n([^`]*)```(.*)")
    string(APPEND examples "${CMAKE_MATCH_1}")
    set(rest "${CMAKE_MATCH_2}")
  endwhile()
  file(CONFIGURE OUTPUT docs/${name}_examples.inc CONTENT "${examples}" @ONLY)
endfunction()
extract_examples(gpu guide/gpu)
extract_examples(library guide/cpp)
extract_examples(tensors reference/cpp)

add_library(calotype_test_support STATIC
  support/devices.cpp support/guarded_memory.cpp support/support.cpp support/tensors.cpp)
target_link_libraries(calotype_test_support PUBLIC
  calotype::calotype GTest::gtest_main GTest::gmock)
# UBSan would double the time to compile the tests' own code.
target_compile_options(calotype_test_support PUBLIC -O1 -fno-sanitize=undefined)
target_compile_definitions(calotype_test_support PUBLIC
  CALOTYPE_EMULATED=$<BOOL:${CMAKE_CROSSCOMPILING}>)
target_precompile_headers(calotype_test_support PRIVATE ${CALOTYPE_COMMON_HEADERS} <gmock/gmock.h>)

file(GLOB_RECURSE unit_tests CONFIGURE_DEPENDS *_test.cpp)
list(FILTER unit_tests EXCLUDE REGEX "/(allocation|cuda_host)_test.cpp$")
add_executable(calotype_tests ${unit_tests})
target_compile_definitions(calotype_tests PRIVATE
  CALOTYPE_SHARED_DATA="${PROJECT_SOURCE_DIR}/../shared/data")
target_include_directories(calotype_tests SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/docs)
target_link_libraries(calotype_tests PRIVATE JPEG::JPEG PNG::PNG)

find_path(CUDA_HEADER_DIR cuda.h PATHS /usr/local/cuda/include)
if(CUDA_HEADER_DIR)
  target_include_directories(calotype_tests SYSTEM PRIVATE ${CUDA_HEADER_DIR})
endif()

# Linking it is what makes the library's dlopen("libcuda.so.1") find it.
add_library(calotype_recording_driver SHARED gpu/ptx_emulator.cpp gpu/recording_driver.cpp)
set_target_properties(calotype_recording_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/recording_driver)
target_include_directories(calotype_recording_driver PRIVATE
  ${CALOTYPE_INCLUDE_DIRS})
add_executable(calotype_cuda_host_test gpu/cuda_host_test.cpp)
target_link_libraries(calotype_cuda_host_test PRIVATE calotype_recording_driver)

add_executable(calotype_allocation_test kernels/allocation_test.cpp)

foreach(program calotype_tests calotype_allocation_test calotype_cuda_host_test)
  target_link_libraries(${program} PRIVATE calotype_test_support)
  reuse_headers(${program} calotype_test_support)
  gtest_discover_tests(${program} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
endforeach()

# The tests that start threads, for `scripts/test threads`.
add_executable(calotype_thread_tests EXCLUDE_FROM_ALL
  base/resources_test.cpp base/thread_pool_test.cpp engine/engine_test.cpp engine/loader_test.cpp
  store/prep_test.cpp)
target_link_libraries(calotype_thread_tests PRIVATE calotype_test_support)
reuse_headers(calotype_thread_tests calotype_test_support)

# What the command tests run in a cross build.
if(CMAKE_CROSSCOMPILING_EMULATOR)
  list(JOIN CMAKE_CROSSCOMPILING_EMULATOR "' '" emulator)
  file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/bin/calotype_emulated
    CONTENT "#!/bin/sh\nexec '${emulator}' '$<TARGET_FILE:calotype_command>' \"$@\"\n"
    FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
endif()

# For clang-tidy's sake; tests/outside builds them.
block()
  foreach(number has_cuda has_opencl length source_width source_height width height)
    set(${number} 1)
  endforeach()
  set(shuffles 1)
  set(vector_bits 0)
  set(filter linear)
  configure_file(../runtime/kernels/c_kit/calotype_config.h.in c_kit/calotype_config.h @ONLY)
endblock()
file(GLOB outside_sources ../runtime/kernels/c_kit/*.cpp outside/package/*.cpp)
add_library(calotype_outside OBJECT EXCLUDE_FROM_ALL ${outside_sources})
target_include_directories(calotype_outside PRIVATE ../runtime/kernels/c_kit)
target_include_directories(calotype_outside SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/c_kit)
target_link_libraries(calotype_outside PRIVATE room_base calotype_kernels)

# For clang-tidy's sake; scripts/fuzz builds the program.
add_library(calotype_fuzz OBJECT EXCLUDE_FROM_ALL fuzz/fast_paths.cpp fuzz/npy.cpp
  fuzz/sources.cpp fuzz/targets.cpp)
target_link_libraries(calotype_fuzz PRIVATE room_store PNG::PNG)

# For clang-tidy's sake; python/calotype_halide compiles them on the user's machine.
file(GLOB_RECURSE halide_helpers ../python/calotype_halide/building/*.cpp ../examples/*.cpp)
add_library(calotype_halide_helpers OBJECT EXCLUDE_FROM_ALL ${halide_helpers})
target_link_libraries(calotype_halide_helpers PRIVATE Halide::Runtime)
