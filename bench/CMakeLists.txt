add_library(calotype_bench MODULE resize_entry.cpp)
target_link_libraries(calotype_bench PRIVATE calotype_ops)
target_link_options(calotype_bench PRIVATE LINKER:--exclude-libs,ALL)
