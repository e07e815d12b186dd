# Times what scripts/generate wrote to the folder GENERATED; see ../baked.py.
cmake_minimum_required(VERSION 3.21)
project(timer LANGUAGES C CXX)

add_subdirectory(${GENERATED} generated)
add_executable(timer timer.c)
target_link_libraries(timer PRIVATE calotype::kernels)

# The same functions for ctypes; see ../resize_alone.py.
file(TOUCH ${CMAKE_BINARY_DIR}/nothing.cpp)
add_library(kit SHARED ${CMAKE_BINARY_DIR}/nothing.cpp)
target_link_libraries(kit PRIVATE calotype::kernels)
target_link_options(kit PRIVATE LINKER:--undefined=calotype_resize_channels,-Bsymbolic)
