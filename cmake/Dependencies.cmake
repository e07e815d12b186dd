# Finds the libraries that Calotype links, and then Halide.

# need_package(<name> <version> <Debian's package> <Fedora's package>)
macro(need_package name version debian fedora)
  find_package(${name} ${version} QUIET)
  note_if_missing(${name}_FOUND ${debian} ${fedora})
endmacro()

# Sets <name>_INCLUDE_DIR and <name>_LIBRARY, for a library that has no CMake package everywhere.
macro(need_library name header library debian fedora)
  find_path(${name}_INCLUDE_DIR ${header})
  find_library(${name}_LIBRARY ${library})
  note_if_missing(${name}_INCLUDE_DIR ${debian} ${fedora})
  if(${name}_INCLUDE_DIR)
    note_if_missing(${name}_LIBRARY ${debian} ${fedora})
  endif()
endmacro()

set(CALOTYPE_FMT fmt::fmt CACHE STRING "Or fmt::fmt-header-only, which needs no library at run time")

find_package(Threads REQUIRED)
need_package(JPEG 62 libjpeg-dev libjpeg-turbo-devel)
need_package(PNG 1.6.32 libpng-dev libpng-devel)
need_package(TIFF 4.1 libtiff-dev libtiff-devel)
need_package(GIF 5.1 libgif-dev giflib-devel)
need_package(fmt 8 libfmt-dev fmt-devel)
need_package(nlohmann_json 3.10 nlohmann-json3-dev json-devel)
need_package(CLI11 2.1 libcli11-dev cli11-devel)
need_library(DEFLATE libdeflate.h deflate libdeflate-dev libdeflate-devel)
need_library(ISAL isa-l/igzip_lib.h isal libisal-dev isa-l-devel)
need_library(WEBP webp/decode.h webp libwebp-dev libwebp-devel)
need_library(AVIF avif/avif.h avif libavif-dev libavif-devel)
need_library(ARCHIVE archive_entry.h archive libarchive-dev libarchive-devel)
need_library(LZMA lzma.h lzma liblzma-dev xz-devel)
need_library(UTF8PROC utf8proc.h utf8proc libutf8proc-dev utf8proc-devel)
need_library(XXHASH xxhash.h xxhash libxxhash-dev xxhash-devel)
# Only the declarations: the drivers are loaded at run time.
find_path(OPENCL_INCLUDE_DIR CL/cl.h)
note_if_missing(OPENCL_INCLUDE_DIR opencl-c-headers opencl-headers)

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
  find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)
  note_if_missing(Python_FOUND python3-dev python3-devel)
endif()
stop_if_missing()

# Installing the system's package again would not help, so this has a message of its own.
file(STRINGS ${AVIF_INCLUDE_DIR}/avif/avif.h avif_lines REGEX "^#define AVIF_VERSION_(MAJOR|MINOR) ")
string(REGEX MATCHALL "[0-9]+" avif_version "${avif_lines}")
list(JOIN avif_version . avif_version)
if(avif_version VERSION_LESS 0.11)
  message(FATAL_ERROR "Calotype needs libavif 0.11 or newer, and ${AVIF_INCLUDE_DIR} has "
    "${avif_version}. Install Calotype's wheel instead, or name a newer libavif's folder in "
    "CMAKE_PREFIX_PATH.")
endif()

if(NOT Halide_DIR AND NOT Halide_ROOT)
  locate_halide_wheel()
endif()
set(Halide_TARGET cmake CACHE STRING "Never `host`: instruction sets are chosen at run time")
# Quiet about the wheel's Python bindings, which are not used.
find_package(Halide 21 REQUIRED QUIET)
