# Only what a public header declares leaves the shared library; see core/api.h.
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
# Without the first, position-independent code inlines no public function.
add_compile_options(-fno-semantic-interposition -ffunction-sections)

# A room is a folder and a library. It may include the rooms named after it, and what those may
# include: scripts/check_layers.py reads these calls.
function(add_room room)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${room}/*.cpp)
  # `calotype generate` hands these out as source.
  list(FILTER sources EXCLUDE REGEX /c_kit/[^/]+$)
  add_library(room_${room} STATIC ${sources})
  list(TRANSFORM ARGN PREPEND room_)
  target_link_libraries(room_${room} PUBLIC ${ARGN})
  if(room STREQUAL base)
    target_precompile_headers(room_base PRIVATE ${CALOTYPE_COMMON_HEADERS})
  elseif(NOT room STREQUAL portable)
    reuse_headers(room_${room} room_base)
  endif()
endfunction()

add_room(portable)
add_room(base portable)
add_room(compute base)
add_room(kernels compute)
add_room(codecs compute)
add_room(sources base)
add_room(plan compute)
add_room(execute plan kernels codecs)
add_room(engine execute sources)
add_room(store engine)
add_room(compare execute sources)

target_include_directories(room_portable PUBLIC ${CALOTYPE_INCLUDE_DIRS})
# It changes no value, and lets the loops that work out weights run on vectors.
target_compile_options(room_portable PRIVATE -fno-trapping-math)
target_compile_features(room_portable PUBLIC cxx_std_20)
target_link_libraries(room_portable PUBLIC Halide::Runtime)

target_include_directories(room_base SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR} ${UTF8PROC_INCLUDE_DIR})
target_link_libraries(room_base PUBLIC ${CALOTYPE_FMT} Threads::Threads nlohmann_json::nlohmann_json
  PRIVATE calotype_halide_runtime ${XXHASH_LIBRARY} ${UTF8PROC_LIBRARY})
# From fmt 12.2 on, <fmt/core.h> declares fmt::format only on request.
target_compile_definitions(room_base PUBLIC FMT_DEPRECATED_HEAVY_CORE)

target_include_directories(room_compute SYSTEM PRIVATE ${OPENCL_INCLUDE_DIR})
target_link_libraries(room_compute PRIVATE calotype_kernels calotype_halide_runtime ${CMAKE_DL_LIBS})

target_include_directories(room_codecs SYSTEM PRIVATE
  ${AVIF_INCLUDE_DIR} ${WEBP_INCLUDE_DIR} ${DEFLATE_INCLUDE_DIR} ${ISAL_INCLUDE_DIR})
target_link_libraries(room_codecs PRIVATE JPEG::JPEG PNG::PNG TIFF::TIFF GIF::GIF
  ${AVIF_LIBRARY} ${WEBP_LIBRARY} ${DEFLATE_LIBRARY} ${ISAL_LIBRARY})

target_include_directories(room_sources SYSTEM PRIVATE
  ${ARCHIVE_INCLUDE_DIR} ${DEFLATE_INCLUDE_DIR} ${ISAL_INCLUDE_DIR} ${LZMA_INCLUDE_DIR})
target_link_libraries(room_sources PRIVATE
  ${ARCHIVE_LIBRARY} ${DEFLATE_LIBRARY} ${ISAL_LIBRARY} ${LZMA_LIBRARY})

target_link_libraries(room_compare PRIVATE calotype_kernels)
add_dependencies(room_compare calotype_loop_nest_table)
# It only calls what it times, so optimising it more would only slow the build.
target_compile_options(room_compare PRIVATE -O1)

add_library(calotype INTERFACE)
add_library(calotype::calotype ALIAS calotype)
target_link_libraries(calotype INTERFACE room_store room_compare)
