find_package(GTest 1.11 REQUIRED)
include(GoogleTest)

set(manual ${PROJECT_SOURCE_DIR}/docs/library.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${manual})
file(READ ${manual} page)
string(REGEX MATCH "```cpp\n([^`]*)```" block "${page}")
file(CONFIGURE OUTPUT docs/library_example.inc CONTENT "${CMAKE_MATCH_1}" @ONLY)

add_executable(calotype_tests
  docs_test.cpp
  app/reports_test.cpp
  core/resources_test.cpp core/text_test.cpp core/thread_pool_test.cpp
  dataset/prep_test.cpp dataset/stored_array_test.cpp
  dispatch/variants_test.cpp
  io/decoder_test.cpp io/exif_test.cpp io/json_test.cpp io/npy_test.cpp
  ops/orient_test.cpp ops/resize_golden_test.cpp ops/resize_test.cpp
  support/guarded_memory.cpp support/reference_resize.cpp support/support.cpp)
target_link_libraries(calotype_tests PRIVATE
  calotype::calotype calotype_reports GTest::gtest_main GTest::gmock)
target_compile_definitions(calotype_tests PRIVATE
  CALOTYPE_SHARED_DATA="${PROJECT_SOURCE_DIR}/../shared/data")
target_include_directories(calotype_tests SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/docs)
target_compile_options(calotype_tests PRIVATE -O1 -ffp-contract=off)
gtest_discover_tests(calotype_tests DISCOVERY_MODE PRE_TEST)
