# add_kernel(<name> TYPES <dtype>... [METHODS <method>...] [CPU <schedule>...] [GPU <api>...]
#            [FEATURES <Halide target feature>...] [USES_DOUBLES]
#            [GENERATOR <generator>] [GPU_GENERATOR <generator>] [PARAMS <name>=<value>...]
#            [AUTOSCHEDULE <dtype>[.<method>]...] [TRIAL "<schedule> <name>=<value>..."...])
#
# Compiles the generator <name> once for each type, method, schedule and instruction set, and gives
# each result a row in the variant table. write_variant_table() then makes the table.
#
# GENERATOR names another generator, and GPU_GENERATOR one for the GPUs.
# PARAMS go to every variant that GPU_GENERATOR does not make.
# AUTOSCHEDULE says which get the autoschedulers' variants too, if CALOTYPE_AUTOSCHEDULERS is on.
# TRIAL adds a CPU schedule of a new name, which is the generator with those parameters.

if(Halide_CMAKE_TARGET MATCHES "^x86-64")
  set(CALOTYPE_ISAS baseline avx2 avx512)
  # LLVM would tune the baseline for a K8, which splits every unaligned vector load.
  set(CALOTYPE_FEATURES_baseline tune_znver1)
  # Halide fills in implied features too late for a generator to see them.
  set(CALOTYPE_FEATURES_avx2 sse41 avx f16c fma avx2)
  set(CALOTYPE_FEATURES_avx512 ${CALOTYPE_FEATURES_avx2} avx512 avx512_skylake)
else()
  set(CALOTYPE_ISAS baseline)
endif()

# strict_float: the same bytes on every variant. user_context: errors and thread counts per call.
# no_bounds_query: a null pointer is an error, not a question.
set(CALOTYPE_COMMON_FEATURES strict_float user_context no_bounds_query)

set(CALOTYPE_FEATURES_cuda large_buffers cuda cuda_capability_61)
set(CALOTYPE_FEATURES_opencl large_buffers opencl)

set(CALOTYPE_PLUGIN_adams2019 Adams2019)
set(CALOTYPE_PLUGIN_mullapudi2016 Mullapudi2016)
cmake_host_system_information(RESULT CALOTYPE_CORES QUERY NUMBER_OF_LOGICAL_CORES)

function(import_generated name)
  add_library(${name} STATIC IMPORTED GLOBAL)
  set_target_properties(${name} PROPERTIES
    IMPORTED_LOCATION ${CALOTYPE_KERNELS_FROM}/generators/lib${name}.a)
endfunction()

# Makes the two programs that run at build time, and the runtime that their code needs.
function(add_generators)
  add_library(calotype_kernels INTERFACE)
  # All that CALOTYPE_KERNELS_FROM takes from a build, beside the two programs.
  add_custom_target(calotype_kernel_libraries)
  set(finished_build ${CALOTYPE_GENERATORS_FROM} ${CALOTYPE_KERNELS_FROM})
  if(finished_build)
    list(GET finished_build 0 finished_build)
    foreach(tool calotype_generators calotype_loop_nests)
      add_executable(${tool} IMPORTED)
      set_target_properties(${tool} PROPERTIES IMPORTED_LOCATION ${finished_build}/bin/${tool})
    endforeach()
  elseif(CMAKE_CROSSCOMPILING)
    message(FATAL_ERROR "Set CALOTYPE_GENERATORS_FROM to a native build; see docs/guide/aarch64.md")
  else()
    # With the weight tables' code, for a resize whose sizes are baked in.
    set(tables resize_groups.cpp resize_tables.cpp resize_taps_opencv.cpp resize_taps_pillow.cpp)
    list(TRANSFORM tables PREPEND ${PROJECT_SOURCE_DIR}/runtime/portable/)
    add_library(calotype_generator_objects OBJECT ${ARGN} ${tables})
    target_link_libraries(calotype_generator_objects PUBLIC Halide::Halide)
    target_include_directories(calotype_generator_objects PUBLIC ${CALOTYPE_INCLUDE_DIRS})
    # A generator runs for a moment; optimising it would only slow the build.
    target_compile_options(calotype_generator_objects PUBLIC -O0 -g0)
    target_precompile_headers(calotype_generator_objects PRIVATE <Halide.h>)
    add_executable(calotype_generators)
    target_link_libraries(calotype_generators PRIVATE calotype_generator_objects Halide::Generator)
    add_executable(calotype_loop_nests loop_nests.cpp)
    target_link_libraries(calotype_loop_nests PRIVATE calotype_generator_objects)
    reuse_headers(calotype_loop_nests calotype_generator_objects)
  endif()
  if(CALOTYPE_KERNELS_FROM)
    import_generated(calotype_halide_runtime)
    target_link_libraries(calotype_halide_runtime INTERFACE Threads::Threads ${CMAKE_DL_LIBS})
  else()
    add_halide_runtime(calotype_halide_runtime TARGETS ${Halide_CMAKE_TARGET})
    add_dependencies(calotype_kernel_libraries calotype_halide_runtime)
  endif()
endfunction()

function(add_variant kernel dtype method schedule isa)
  string(JOIN _ name calotype ${kernel} ${dtype} ${method} ${schedule} ${isa})
  set(generator ${kernel})
  set(params schedule=${schedule})
  set(features ${CALOTYPE_COMMON_FEATURES} ${CALOTYPE_FEATURES_${isa}} ${KERNEL_FEATURES})
  if(schedule IN_LIST KERNEL_GPU)
    set(params schedule=gpu)
    list(APPEND features ${CALOTYPE_FEATURES_${schedule}})
    list(REMOVE_DUPLICATES features)
    if(KERNEL_GPU_GENERATOR)
      set(generator ${KERNEL_GPU_GENERATOR})
    endif()
    # Only where needed, because some OpenCL devices have no doubles.
    if(schedule STREQUAL opencl AND (dtype STREQUAL f64 OR KERNEL_USES_DOUBLES))
      list(APPEND features cl_doubles)
    endif()
    # The tests assemble the PTX.
    set(listings DEVICE_CODE unused_device_code)
  endif()
  set(plugin ${CALOTYPE_PLUGIN_${schedule}})
  if(plugin)
    # The scalar variant's algorithm is the one without any help for a hand schedule.
    set(params schedule=scalar autoscheduler=${plugin} autoscheduler.parallelism=${CALOTYPE_CORES})
    set(plugins PLUGINS Halide::${plugin})
  endif()
  set(kind ScheduleKind::${schedule})
  if(trial_params_${schedule})
    set(params ${trial_params_${schedule}})
    set(kind "trial_kind(\"${schedule}\")")
  endif()
  if(KERNEL_GENERATOR)
    set(generator ${KERNEL_GENERATOR})
  endif()
  if(NOT generator STREQUAL "${KERNEL_GPU_GENERATOR}")
    list(APPEND params ${KERNEL_PARAMS})
  endif()
  # Another generator that serves one method has no parameter for it, nor any that serves one type.
  list(LENGTH KERNEL_METHODS method_count)
  if(method_count GREATER 1 OR (method AND NOT KERNEL_GENERATOR))
    list(APPEND params method=${method})
  endif()
  list(LENGTH KERNEL_TYPES type_count)
  if(type_count GREATER 1)
    list(APPEND params dtype=${dtype})
  endif()
  if(CALOTYPE_KERNEL_LISTINGS)
    list(APPEND listings STMT unused_stmt ASSEMBLY unused_assembly)
  endif()
  if(CALOTYPE_KERNELS_FROM AND NOT plugin AND NOT trial_params_${schedule})
    import_generated(${name})
    target_link_libraries(${name} INTERFACE calotype_halide_runtime)
  else()
    add_halide_library(${name}
      FROM calotype_generators GENERATOR ${generator} USE_RUNTIME calotype_halide_runtime
      TARGETS ${Halide_CMAKE_TARGET} FEATURES ${features} PARAMS ${params} ${plugins} ${listings})
    add_dependencies(calotype_kernel_libraries ${name})
  endif()
  target_link_libraries(calotype_kernels INTERFACE ${name})
  set_property(GLOBAL APPEND_STRING PROPERTY CALOTYPE_VARIANT_ROWS
    "CALOTYPE_VARIANT(\"${kernel}\", \"${dtype}\", \"${method}\", ${kind}, ${isa}, ${name}_argv)\n")
  set_property(GLOBAL APPEND_STRING PROPERTY CALOTYPE_VARIANT_GENERATORS "\"${generator}\",\n")
  string(JOIN - target ${Halide_CMAKE_TARGET} ${features})
  string(JOIN " " recipe ${kernel},${dtype},${method},${schedule},${isa} ${generator} ${target} ${params})
  set_property(GLOBAL APPEND_STRING PROPERTY CALOTYPE_VARIANT_RECIPES "${recipe}\n")
endfunction()

# The rows of one type and method stand together, which dispatch relies on.
function(add_schedules kernel dtype method)
  set(schedules ${KERNEL_CPU})
  string(JOIN . group ${dtype} ${method})
  if(CALOTYPE_AUTOSCHEDULERS AND group IN_LIST KERNEL_AUTOSCHEDULE)
    list(APPEND schedules adams2019 mullapudi2016)
  endif()
  foreach(schedule IN LISTS schedules)
    set(isas ${CALOTYPE_ISAS})
    if(schedule STREQUAL scalar)
      set(isas baseline)
    elseif(CALOTYPE_PLUGIN_${schedule} AND avx2 IN_LIST isas)
      list(REMOVE_ITEM isas baseline)
    endif()
    foreach(isa IN LISTS isas)
      add_variant(${kernel} ${dtype} "${method}" ${schedule} ${isa})
    endforeach()
  endforeach()
  foreach(api IN LISTS KERNEL_GPU)
    add_variant(${kernel} ${dtype} "${method}" ${api} baseline)
  endforeach()
endfunction()

function(add_kernel kernel)
  cmake_parse_arguments(PARSE_ARGV 1 KERNEL "USES_DOUBLES" "GENERATOR;GPU_GENERATOR"
    "TYPES;METHODS;CPU;GPU;FEATURES;PARAMS;AUTOSCHEDULE;TRIAL")
  foreach(trial IN LISTS KERNEL_TRIAL)
    separate_arguments(trial)
    list(POP_FRONT trial schedule)
    set(trial_params_${schedule} ${trial})
    list(APPEND KERNEL_CPU ${schedule})
    set_property(GLOBAL APPEND PROPERTY CALOTYPE_TRIAL_NAMES "\"${schedule}\",")
  endforeach()
  foreach(dtype IN LISTS KERNEL_TYPES)
    if(NOT KERNEL_METHODS)
      add_schedules(${kernel} ${dtype} "")
    endif()
    foreach(method IN LISTS KERNEL_METHODS)
      add_schedules(${kernel} ${dtype} ${method})
    endforeach()
  endforeach()
endfunction()

# A tuning profile holds for the kernels that it measured. This names them by all that decides them.
function(write_kernel_build)
  file(GLOB_RECURSE headers *.h)
  set(hashes ${Halide_VERSION} ${Halide_CMAKE_TARGET})
  foreach(file ${ARGN} ${headers} CMakeLists.txt ${CMAKE_CURRENT_FUNCTION_LIST_FILE})
    cmake_path(ABSOLUTE_PATH file)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
    file(SHA1 ${file} hash)
    list(APPEND hashes ${hash})
  endforeach()
  string(SHA1 hash "${hashes}")
  string(SUBSTRING ${hash} 0 12 hash)
  file(CONFIGURE OUTPUT table/kernel_build.inc CONTENT "\"${hash}\"\n")
endfunction()

# `calotype generate` reads the recipes too.
function(write_loop_nests)
  get_property(recipes GLOBAL PROPERTY CALOTYPE_VARIANT_RECIPES)
  file(CONFIGURE OUTPUT table/recipes.txt CONTENT "${recipes}")
  if(CALOTYPE_AUTOSCHEDULERS)
    set(plugins $<TARGET_FILE:Halide::Adams2019> $<TARGET_FILE:Halide::Mullapudi2016>)
  endif()
  add_custom_command(OUTPUT table/loop_nests.inc
    COMMAND calotype_loop_nests table/recipes.txt table/loop_nests.inc ${plugins}
    DEPENDS calotype_loop_nests ${CMAKE_CURRENT_BINARY_DIR}/table/recipes.txt VERBATIM)
  add_custom_target(calotype_loop_nest_table DEPENDS table/loop_nests.inc)
endfunction()

# For the HTML report: each variant's generator, and the text of the files that it may be in.
function(write_generator_sources)
  get_property(generators GLOBAL PROPERTY CALOTYPE_VARIANT_GENERATORS)
  file(CONFIGURE OUTPUT table/variant_generators.inc CONTENT "${generators}" @ONLY)
  foreach(file IN LISTS ARGN)
    cmake_path(RELATIVE_PATH file BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE name)
    if(NOT name MATCHES "/(augment|jpeg)/")
      file(READ ${file} text)
      string(APPEND entries "{\"${name}\", R\"source(${text})source\"},\n")
    endif()
  endforeach()
  file(CONFIGURE OUTPUT table/generator_sources.inc CONTENT "@entries@" @ONLY)
endfunction()

# Takes the generators' sources.
function(write_variant_table)
  get_property(rows GLOBAL PROPERTY CALOTYPE_VARIANT_ROWS)
  file(CONFIGURE OUTPUT table/variant_rows.inc CONTENT "${rows}" @ONLY)
  get_property(trials GLOBAL PROPERTY CALOTYPE_TRIAL_NAMES)
  list(REMOVE_DUPLICATES trials)
  list(JOIN trials "\n" trials)
  file(CONFIGURE OUTPUT table/trial_names.inc CONTENT "${trials}\n" @ONLY)
  write_kernel_build(${ARGN})
  write_generator_sources(${ARGN})
  write_loop_nests()
  target_include_directories(calotype_kernels INTERFACE ${CMAKE_CURRENT_BINARY_DIR}/table)
endfunction()
