# A project that uses the installed package, beside generated kernels with their own Halide runtime.
cmake_minimum_required(VERSION 3.21)
project(prepare LANGUAGES C CXX)

find_package(calotype 0.1 REQUIRED)
add_subdirectory(${GENERATED} generated)
add_executable(prepare prepare.cpp)
target_link_libraries(prepare PRIVATE calotype::calotype calotype::kernels)
# Its runtime's symbols would now take the place of any that the library left open.
set_target_properties(prepare PROPERTIES ENABLE_EXPORTS ON)
