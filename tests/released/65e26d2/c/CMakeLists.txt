# GENERATED is a folder from: scripts/generate --target host --dtype u8,f32 --schedule scalar
cmake_minimum_required(VERSION 3.21)
project(program LANGUAGES C CXX)

add_subdirectory(${GENERATED} generated)
add_executable(program program.c)
target_compile_options(program PRIVATE -std=c99 -Werror=implicit-function-declaration
  -Werror=incompatible-pointer-types -Werror=int-conversion)
target_link_libraries(program PRIVATE calotype::kernels)
