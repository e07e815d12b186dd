find_package(GTest 1.11 REQUIRED)
include(GoogleTest)

# Writes all the C++ blocks of docs/<page>.md to <page>_examples.inc.
function(extract_examples page)
  set(path ${PROJECT_SOURCE_DIR}/docs/${page}.md)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(READ ${path} rest)
  while(rest MATCHES "```cpp\n([^`]*)```(.*)")
    string(APPEND examples "${CMAKE_MATCH_1}")
    set(rest "${CMAKE_MATCH_2}")
  endwhile()
  file(CONFIGURE OUTPUT docs/${page}_examples.inc CONTENT "${examples}" @ONLY)
endfunction()
extract_examples(library)
extract_examples(tensors)

add_library(calotype_test_support STATIC
  support/guarded_memory.cpp support/reference_resize.cpp support/support.cpp support/tensors.cpp)
target_link_libraries(calotype_test_support PUBLIC
  calotype::calotype calotype_reports GTest::gtest_main GTest::gmock)
target_compile_options(calotype_test_support PUBLIC -O1 -ffp-contract=off)

add_executable(calotype_tests
  docs_test.cpp
  app/reports_test.cpp
  core/resources_test.cpp core/text_test.cpp core/thread_pool_test.cpp
  dataset/prep_test.cpp dataset/stored_array_test.cpp
  dispatch/variants_test.cpp
  files/arrays_test.cpp
  io/decoder_test.cpp io/exif_test.cpp io/json_test.cpp io/npy_test.cpp
  ops/elementwise_test.cpp ops/gather_test.cpp ops/orient_test.cpp ops/resize_golden_test.cpp
  ops/resize_tensor_test.cpp ops/resize_test.cpp
  tensor/factories_test.cpp tensor/printing_test.cpp tensor/views_test.cpp)
target_compile_definitions(calotype_tests PRIVATE
  CALOTYPE_SHARED_DATA="${PROJECT_SOURCE_DIR}/../shared/data")
target_include_directories(calotype_tests SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/docs)

add_executable(calotype_allocation_test ops/allocation_test.cpp)

foreach(program calotype_tests calotype_allocation_test)
  target_link_libraries(${program} PRIVATE calotype_test_support)
  gtest_discover_tests(${program} DISCOVERY_MODE PRE_TEST)
endforeach()

# For clang-tidy's sake; scripts/fuzz builds the program.
add_library(calotype_npy_fuzz OBJECT fuzz/npy_fuzz.cpp)
target_link_libraries(calotype_npy_fuzz PRIVATE calotype_io)
