# The extension module. Outside a wheel's build, build/python holds the package, ready to import.

if(NOT Python_EXECUTABLE)
  set(Python_EXECUTABLE ${CALOTYPE_PYTHON})
endif()
# With SABIModule, a wheel's module for Python 3.12 serves every later version too.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module
  OPTIONAL_COMPONENTS Development.SABIModule)
if(NOT CALOTYPE_PYTHON)
  set(CALOTYPE_PYTHON ${Python_EXECUTABLE})
endif()
# Only headers come from these two, so the Python that has Halide may supply them to another.
execute_process(COMMAND ${CALOTYPE_PYTHON} -c "import numpy; print(numpy.get_include())"
  OUTPUT_VARIABLE numpy_headers OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${CALOTYPE_PYTHON} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind 3 CONFIG REQUIRED NO_CMAKE_FIND_ROOT_PATH)

set(sources call.cpp common.cpp comparing.cpp datasets.cpp factories.cpp images.cpp kernels.cpp
  loading.cpp module.cpp pipelines.cpp plans.cpp samples.cpp sharing.cpp tensor.cpp transforms.cpp)
list(TRANSFORM sources PREPEND bindings/)
if(CALOTYPE_WHEEL)
  set(abi STABLE_ABI)
endif()
nanobind_add_module(calotype_python ${abi} NB_SUPPRESS_WARNINGS NOMINSIZE NOSTRIP ${sources})
foreach(library nanobind-static nanobind-static-abi3)
  if(TARGET ${library})
    set_target_properties(${library} PROPERTIES UNITY_BUILD OFF)
    target_compile_options(${library} PRIVATE -Wno-shadow)
  endif()
endforeach()
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/bindings/exports.map)
set(package ${CMAKE_CURRENT_BINARY_DIR}/calotype)
set_target_properties(calotype_python PROPERTIES OUTPUT_NAME _core
  LIBRARY_OUTPUT_DIRECTORY ${package} LINK_DEPENDS ${exports})
target_compile_definitions(calotype_python PRIVATE CALOTYPE_VERSION="${PROJECT_VERSION}")
target_compile_options(calotype_python PRIVATE -O2)
target_include_directories(calotype_python SYSTEM PRIVATE ${numpy_headers})
target_link_libraries(calotype_python PRIVATE calotype::calotype)
# Nothing but its entry point shows, so that it meets no other module's Halide or fmt.
target_link_options(calotype_python PRIVATE "LINKER:SHELL:--version-script '${exports}'"
  LINKER:--gc-sections,--as-needed)

# For `python -m calotype.examples`.
file(GLOB examples ${PROJECT_SOURCE_DIR}/examples/*.* ${PROJECT_SOURCE_DIR}/scripts/make_samples.py)

if(CALOTYPE_WHEEL)
  install(FILES ${examples} DESTINATION calotype/_examples)
  install(TARGETS calotype_python LIBRARY DESTINATION calotype)
  install(TARGETS calotype_command RUNTIME DESTINATION calotype_command)
  install_generator_kit(calotype_halide)
else()
  file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/calotype
    calotype/*.py* calotype/_reading calotype/_recording calotype/_training)
  file(MAKE_DIRECTORY ${package}/_examples)
  foreach(file IN LISTS examples)
    cmake_path(GET file FILENAME name)
    file(CREATE_LINK ${file} ${package}/_examples/${name} SYMBOLIC)
  endforeach()
  foreach(file IN LISTS files)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/calotype/${file} ${package}/${file} SYMBOLIC)
  endforeach()
endif()
