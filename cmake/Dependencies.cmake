# Finds Halide and the libraries that Calotype links.

# The Halide wheel keeps its CMake packages under lib64, where CMake on Debian does not look.
# Ask the project's virtual environment for the wheel, or else the Python on PATH.
function(locate_halide_wheel)
  find_program(CALOTYPE_PYTHON python3 HINTS ${PROJECT_SOURCE_DIR}/.venv/bin)
  if(NOT CALOTYPE_PYTHON)
    return()
  endif()
  execute_process(
    COMMAND ${CALOTYPE_PYTHON} -c
            "import importlib.util as u; print(u.find_spec('halide').submodule_search_locations[0])"
    OUTPUT_VARIABLE wheel OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  foreach(lib lib64 lib)
    if(wheel AND EXISTS "${wheel}/${lib}/cmake/Halide")
      set(Halide_DIR "${wheel}/${lib}/cmake/Halide" CACHE PATH "Halide's CMake package" FORCE)
      set(HalideHelpers_DIR "${wheel}/${lib}/cmake/HalideHelpers" CACHE PATH "Halide's helpers" FORCE)
    endif()
  endforeach()
endfunction()

if(SKBUILD)
  set(CALOTYPE_PYTHON ${Python_EXECUTABLE})
endif()
if(NOT Halide_DIR AND NOT Halide_ROOT)
  locate_halide_wheel()
endif()
set(Halide_TARGET cmake CACHE STRING "Never `host`: instruction sets are chosen at run time")
# Quiet about the wheel's Python bindings, which are not used.
find_package(Halide 21 REQUIRED QUIET)

find_package(Threads REQUIRED)
find_package(JPEG REQUIRED)
find_package(PNG 1.6.32 REQUIRED)
find_path(DEFLATE_INCLUDE_DIR libdeflate.h REQUIRED)
find_library(DEFLATE_LIBRARY deflate REQUIRED)
find_path(ISAL_INCLUDE_DIR isa-l/igzip_lib.h REQUIRED)
find_library(ISAL_LIBRARY isal REQUIRED)
find_package(TIFF 4.1 REQUIRED)
find_package(GIF 5.1 REQUIRED)
find_path(WEBP_INCLUDE_DIR webp/decode.h REQUIRED)
find_library(WEBP_LIBRARY webp REQUIRED)
find_path(AVIF_INCLUDE_DIR avif/avif.h REQUIRED)
find_library(AVIF_LIBRARY avif REQUIRED)
find_path(ARCHIVE_INCLUDE_DIR archive_entry.h REQUIRED)
find_library(ARCHIVE_LIBRARY archive REQUIRED)
find_path(CSV_INCLUDE_DIR csv.h REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)
find_path(UTF8PROC_INCLUDE_DIR utf8proc.h REQUIRED)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)
find_package(fmt 8 REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
find_package(CLI11 2.1 REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)
find_path(SNDFILE_INCLUDE_DIR sndfile.h REQUIRED)
find_library(SNDFILE_LIBRARY sndfile REQUIRED)
# Only the declarations: the drivers are loaded at run time.
find_path(OPENCL_INCLUDE_DIR CL/cl.h REQUIRED)
