# For scripts/wheel: installs the module and the command in the folder FROM, and compiles nothing.
cmake_minimum_required(VERSION 3.28)
project(calotype_prebuilt NONE)

file(GLOB module ${FROM}/_core.*.so)
install(PROGRAMS ${module} DESTINATION calotype)
install(PROGRAMS ${FROM}/calotype DESTINATION ${SKBUILD_SCRIPTS_DIR})
