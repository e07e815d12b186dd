# Only what a public header declares leaves the shared library; see core/api.h.
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
# Without the first, position-independent code inlines no public function.
add_compile_options(-fno-semantic-interposition -ffunction-sections)

# Each folder is a library that links only those above it.
function(add_layer folder)
  list(TRANSFORM ARGN PREPEND ${folder}/)
  add_library(calotype_${folder} STATIC ${ARGN})
  if(folder STREQUAL core)
    target_precompile_headers(calotype_core PRIVATE ${CALOTYPE_COMMON_HEADERS})
  else()
    reuse_headers(calotype_${folder} calotype_core)
  endif()
endfunction()

add_layer(core error.cpp image.cpp machine.cpp memory_budget.cpp pipeline.cpp scratch.cpp
  text.cpp thread_pool.cpp)
target_include_directories(calotype_core PUBLIC ${PROJECT_BINARY_DIR}/include)
target_compile_features(calotype_core PUBLIC cxx_std_20)
target_link_libraries(calotype_core
  PUBLIC fmt::fmt Threads::Threads Halide::Runtime
  PRIVATE calotype_halide_runtime)

add_layer(gpu cuda.cpp device.cpp gpu.cpp launcher.cpp opencl.cpp registry.cpp)
target_include_directories(calotype_gpu SYSTEM PRIVATE ${OPENCL_INCLUDE_DIR})
target_link_libraries(calotype_gpu PUBLIC calotype_core PRIVATE calotype_halide_runtime ${CMAKE_DL_LIBS})

add_layer(dispatch pick.cpp profile.cpp profile_text.cpp schedule.cpp variants.cpp)
target_link_libraries(calotype_dispatch PUBLIC calotype_gpu
  PRIVATE calotype_kernels nlohmann_json::nlohmann_json)

add_layer(tensor copy.cpp dims.cpp factories.cpp half.cpp on_device.cpp overlap.cpp planes.cpp
  printing.cpp scalar.cpp slabs.cpp tensor.cpp views.cpp)
target_link_libraries(calotype_tensor PUBLIC calotype_dispatch)

add_layer(io atomic_file.cpp bmp_decoder.cpp decoder.cpp exif.cpp file.cpp format.cpp
  gif_decoder.cpp hash.cpp input_file.cpp jpeg_decoder.cpp jpeg_encoder.cpp json.cpp mapped_file.cpp
  npy.cpp npy_file.cpp png_comparison.cpp png_decoder.cpp png_encoder.cpp staged_folder.cpp
  tiff_decoder.cpp user_text.cpp wav.cpp wav_layout.cpp webp_decoder.cpp
  fast/baseline_jpeg.cpp fast/jpeg_bits.cpp fast/jpeg_entropy.cpp fast/jpeg_plane.cpp
  fast/jpeg_tables.cpp fast/plain_png.cpp fast/png_unfilter.cpp)
target_include_directories(calotype_io SYSTEM PRIVATE
  ${WEBP_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR} ${SNDFILE_INCLUDE_DIR} ${DEFLATE_INCLUDE_DIR}
  ${ISAL_INCLUDE_DIR})
target_link_libraries(calotype_io
  PUBLIC calotype_tensor nlohmann_json::nlohmann_json
  PRIVATE JPEG::JPEG PNG::PNG TIFF::TIFF GIF::GIF ${WEBP_LIBRARY} ${XXHASH_LIBRARY} ${SNDFILE_LIBRARY}
  ${DEFLATE_LIBRARY} ${ISAL_LIBRARY})

add_layer(ops elementwise.cpp gather.cpp gather_checks.cpp gather_run.cpp operands.cpp orient.cpp
  pack.cpp resize.cpp resize_batch_table.cpp resize_channels.cpp resize_gpu.cpp resize_planes.cpp
  resize_sampling.cpp resize_tables.cpp resize_taps_opencv.cpp resize_taps_pillow.cpp resize_tensor.cpp)
target_link_libraries(calotype_ops PUBLIC calotype_tensor)

add_layer(files arrays.cpp kernels.cpp slab_writer.cpp)
target_link_libraries(calotype_files PUBLIC calotype_io calotype_ops)

add_layer(dataset array_plan.cpp array_writer.cpp batch_maker.cpp blob.cpp contact_sheet.cpp
  folder_writer.cpp framing.cpp gpu_batches.cpp index.cpp job.cpp journal.cpp lettering.cpp load.cpp
  loader.cpp moments.cpp needed_pixels.cpp ordered_rows.cpp path_list.cpp prep.cpp reader.cpp recall.cpp recipe.cpp
  recipe_rules.cpp record.cpp renderer.cpp run.cpp scan.cpp store.cpp stored_array.cpp survey.cpp
  work_folder.cpp)
target_link_libraries(calotype_dataset PUBLIC calotype_io calotype_ops)

add_layer(measure case.cpp compare.cpp job.cpp kernels.cpp loop_nests.cpp measurement.cpp
  memory.cpp photos.cpp plan.cpp ranking.cpp reference_gather.cpp reference_resize.cpp
  results_file.cpp sampler.cpp statistics.cpp tune.cpp tuning.cpp)
target_link_libraries(calotype_measure PUBLIC calotype_dataset PRIVATE calotype_kernels)
# It only calls what it times, so optimising it more would only slow the build.
target_compile_options(calotype_measure PRIVATE -O1)
add_dependencies(calotype_measure calotype_loop_nest_table)

add_library(calotype INTERFACE)
add_library(calotype::calotype ALIAS calotype)
target_link_libraries(calotype INTERFACE calotype_files calotype_measure)
