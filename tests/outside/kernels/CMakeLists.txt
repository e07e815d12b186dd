# A C project that uses what scripts/generate wrote to the folder GENERATED.
cmake_minimum_required(VERSION 3.21)
project(driver LANGUAGES C CXX)

add_subdirectory(${GENERATED} generated)
add_executable(driver driver.c)
add_executable(example ${GENERATED}/example.c)
foreach(program driver example)
  target_compile_options(${program} PRIVATE -std=c99 -Wall -Wextra -pedantic -Werror)
  target_link_libraries(${program} PRIVATE calotype::kernels)
endforeach()
