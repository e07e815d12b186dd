# For scripts/wheel: puts the finished files of the folder FROM into a wheel, and compiles nothing.
cmake_minimum_required(VERSION 3.28)
project(calotype_prebuilt NONE)

install(DIRECTORY ${FROM}/package/ DESTINATION . USE_SOURCE_PERMISSIONS)
install(DIRECTORY ${FROM}/licenses DESTINATION ${SKBUILD_METADATA_DIR})
