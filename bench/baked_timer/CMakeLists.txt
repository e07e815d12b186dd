# Times what scripts/generate wrote to the folder GENERATED; see ../baked.py.
cmake_minimum_required(VERSION 3.21)
project(timer LANGUAGES C CXX)

add_subdirectory(${GENERATED} generated)
add_executable(timer timer.c)
target_link_libraries(timer PRIVATE calotype::kernels)
