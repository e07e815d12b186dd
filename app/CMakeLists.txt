add_executable(calotype_command command_line.cpp compare.cpp info.cpp kernel.cpp list.cpp main.cpp
  own_generator.cpp prep.cpp progress_bar.cpp tune.cpp wording.cpp)
set_target_properties(calotype_command PROPERTIES OUTPUT_NAME calotype)
target_link_libraries(calotype_command PRIVATE calotype::calotype CLI11::CLI11)
# The command's own code only words what the library did; optimising it would only slow the build.
# At -O0 the linker would give the whole program these slow copies of std::string's functions.
target_compile_options(calotype_command PRIVATE -O1)
set_source_files_properties(command_line.cpp PROPERTIES
  COMPILE_DEFINITIONS CALOTYPE_VERSION="${PROJECT_VERSION}")
