add_library(calotype_reports STATIC progress_bar.cpp wording.cpp)
target_include_directories(calotype_reports PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(calotype_reports PUBLIC calotype_core)

add_executable(calotype_command command_line.cpp info.cpp kernel.cpp list.cpp main.cpp prep.cpp)
set_target_properties(calotype_command PROPERTIES OUTPUT_NAME calotype)
target_link_libraries(calotype_command PRIVATE calotype::calotype calotype_reports CLI11::CLI11)
set_source_files_properties(command_line.cpp PROPERTIES
  COMPILE_DEFINITIONS CALOTYPE_VERSION="${PROJECT_VERSION}"
  # It runs once, and optimising CLI11 would take longer than any other file.
  COMPILE_OPTIONS -O0)
