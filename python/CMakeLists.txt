# The extension module. Outside a wheel's build, build/python holds the package, ready to import.

if(CALOTYPE_PYTHON)
  set(Python_EXECUTABLE ${CALOTYPE_PYTHON})
endif()
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind 3 CONFIG REQUIRED)

set(sources call.cpp common.cpp comparing.cpp datasets.cpp factories.cpp kernels.cpp loading.cpp
  module.cpp sharing.cpp tensor.cpp transforms.cpp)
list(TRANSFORM sources PREPEND bindings/)
nanobind_add_module(calotype_python NB_SUPPRESS_WARNINGS NOMINSIZE NOSTRIP ${sources})
set_target_properties(nanobind-static PROPERTIES UNITY_BUILD OFF)
target_compile_options(nanobind-static PRIVATE -Wno-shadow)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/bindings/exports.map)
set(package ${CMAKE_CURRENT_BINARY_DIR}/calotype)
set_target_properties(calotype_python PROPERTIES OUTPUT_NAME _core
  LIBRARY_OUTPUT_DIRECTORY ${package} LINK_DEPENDS ${exports})
target_compile_definitions(calotype_python PRIVATE CALOTYPE_VERSION="${PROJECT_VERSION}")
target_compile_options(calotype_python PRIVATE -O2)
target_link_libraries(calotype_python PRIVATE calotype::calotype Python::NumPy)
# Nothing but its entry point shows, so that it meets no other module's Halide or fmt.
target_link_options(calotype_python PRIVATE "LINKER:SHELL:--version-script '${exports}'"
  LINKER:--gc-sections,--as-needed)

if(SKBUILD)
  install(TARGETS calotype_python LIBRARY DESTINATION calotype)
  install(TARGETS calotype_command RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
else()
  file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/calotype
    calotype/*.py* calotype/_reading calotype/_training)
  file(MAKE_DIRECTORY ${package})
  foreach(file IN LISTS files)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/calotype/${file} ${package}/${file} SYMBOLIC)
  endforeach()
endif()
