add_library(calotype_reports STATIC progress_bar.cpp reports/canvas.cpp reports/csv.cpp
  reports/escaping.cpp reports/html.cpp reports/sections.cpp reports/svg.cpp reports/table.cpp
  wording.cpp)
target_include_directories(calotype_reports PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(calotype_reports PUBLIC calotype_measure)

add_executable(calotype_command command_line.cpp compare.cpp info.cpp kernel.cpp list.cpp main.cpp
  prep.cpp recipe_options.cpp tune.cpp values.cpp)
set_target_properties(calotype_command PROPERTIES OUTPUT_NAME calotype)
target_link_libraries(calotype_command PRIVATE calotype::calotype calotype_reports CLI11::CLI11)
target_precompile_headers(calotype_reports PRIVATE ${CALOTYPE_COMMON_HEADERS})
reuse_headers(calotype_command calotype_reports)
# The command's own code only words what the library did; optimising it would only slow the build.
target_compile_options(calotype_reports PRIVATE -O1)
target_compile_options(calotype_command PRIVATE -O1)
set_source_files_properties(command_line.cpp PROPERTIES
  COMPILE_DEFINITIONS CALOTYPE_VERSION="${PROJECT_VERSION}" COMPILE_OPTIONS -O0
  SKIP_PRECOMPILE_HEADERS ON)
