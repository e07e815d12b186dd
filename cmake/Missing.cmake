# Collects what the machine lacks, and stops with the one line that installs all of it.

# note_if_missing(<variable> <Debian's package> <Fedora's package>)
macro(note_if_missing found debian fedora)
  if(NOT ${found})
    list(APPEND missing_debian ${debian})
    list(APPEND missing_fedora ${fedora})
  endif()
endmacro()

function(stop_if_missing)
  if(missing_debian)
    list(JOIN missing_debian " " debian)
    list(JOIN missing_fedora " " fedora)
    # CMake does not wrap a line that starts with a space.
    message(FATAL_ERROR "Calotype needs packages that are missing or too old. Install them with:\n"
      "  sudo apt-get install ${debian}\n"
      "or, on Fedora and on RHEL with EPEL:\n"
      "  sudo dnf install ${fedora}\n")
  endif()
endfunction()

macro(enable_compilers)
  find_program(CALOTYPE_ANY_COMPILER NAMES c++ g++ clang++)
  if(NOT CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX})
    note_if_missing(CALOTYPE_ANY_COMPILER g++ gcc-c++)
    stop_if_missing()
  endif()
  enable_language(C CXX)
endmacro()
