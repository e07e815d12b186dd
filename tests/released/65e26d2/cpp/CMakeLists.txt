cmake_minimum_required(VERSION 3.21)
project(program LANGUAGES CXX)

find_package(calotype REQUIRED)
add_executable(program program.cpp)
target_link_libraries(program PRIVATE calotype::calotype)
