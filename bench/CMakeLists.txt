add_library(calotype_bench MODULE array_entry.cpp)
set_source_files_properties(array_entry.cpp PROPERTIES COMPILE_OPTIONS -fno-builtin)
target_link_libraries(calotype_bench PRIVATE room_kernels)
target_link_options(calotype_bench PRIVATE LINKER:--exclude-libs,ALL)

add_executable(calotype_pick_time pick_time.cpp)
target_link_libraries(calotype_pick_time PRIVATE room_compare)
