# What the command and the Python package share: the options' values, and the reports.
add_library(calotype_front STATIC prep_summary.cpp progress_bar.cpp recipe_options.cpp
  reports/canvas.cpp reports/csv.cpp reports/escaping.cpp reports/html.cpp reports/sections.cpp
  reports/svg.cpp reports/table.cpp values.cpp wording.cpp)
target_include_directories(calotype_front PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(calotype_front PUBLIC calotype_measure)

add_executable(calotype_command command_line.cpp compare.cpp info.cpp kernel.cpp list.cpp main.cpp
  prep.cpp tune.cpp)
set_target_properties(calotype_command PROPERTIES OUTPUT_NAME calotype)
target_link_libraries(calotype_command PRIVATE calotype::calotype calotype_front CLI11::CLI11)
target_precompile_headers(calotype_front PRIVATE ${CALOTYPE_COMMON_HEADERS})
reuse_headers(calotype_command calotype_front)
# The command's own code only words what the library did; optimising it would only slow the build.
# At -O0 the linker would give the whole program these slow copies of std::string's functions.
target_compile_options(calotype_front PRIVATE -O1)
target_compile_options(calotype_command PRIVATE -O1)
set_source_files_properties(command_line.cpp PROPERTIES
  COMPILE_DEFINITIONS CALOTYPE_VERSION="${PROJECT_VERSION}"
  SKIP_PRECOMPILE_HEADERS ON)
