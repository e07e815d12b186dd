# Only what a public header declares leaves the shared library; see core/api.h.
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
# Without the first, position-independent code inlines no public function.
add_compile_options(-fno-semantic-interposition -ffunction-sections)

# Each folder is a library that links only those above it. scripts/check_layers.py holds the
# includes to the same order.
function(add_layer folder)
  list(TRANSFORM ARGN PREPEND ${folder}/)
  add_library(calotype_${folder} STATIC ${ARGN})
  if(folder STREQUAL core)
    target_precompile_headers(calotype_core PRIVATE ${CALOTYPE_COMMON_HEADERS})
  elseif(NOT folder STREQUAL portable)
    reuse_headers(calotype_${folder} calotype_core)
  endif()
endfunction()

add_layer(portable resize_batch_table.cpp resize_groups.cpp resize_tables.cpp
  resize_taps_opencv.cpp resize_taps_pillow.cpp scratch.cpp
  lanes/picks.cpp lanes/stage.cpp lanes/sums.cpp lanes/tables.cpp)
target_include_directories(calotype_portable PUBLIC ${CALOTYPE_INCLUDE_DIRS})
# It changes no value, and lets the loops that work out weights run on vectors.
target_compile_options(calotype_portable PRIVATE -fno-trapping-math)
target_compile_features(calotype_portable PUBLIC cxx_std_20)
target_link_libraries(calotype_portable PUBLIC Halide::Runtime)

add_layer(core error.cpp image.cpp interruption.cpp machine.cpp memory_budget.cpp option_error.cpp pipeline.cpp
  progress_line.cpp text.cpp thread_pool.cpp warnings.cpp)
target_link_libraries(calotype_core
  PUBLIC calotype_portable ${CALOTYPE_FMT} Threads::Threads
  PRIVATE calotype_halide_runtime)
# From fmt 12.2 on, <fmt/core.h> declares fmt::format only on request.
target_compile_definitions(calotype_core PUBLIC FMT_DEPRECATED_HEAVY_CORE)

add_layer(gpu cuda.cpp device.cpp gpu.cpp launcher.cpp opencl.cpp registry.cpp)
target_include_directories(calotype_gpu SYSTEM PRIVATE ${OPENCL_INCLUDE_DIR})
target_link_libraries(calotype_gpu PUBLIC calotype_core PRIVATE calotype_halide_runtime ${CMAKE_DL_LIBS})

add_layer(dispatch pick.cpp profile.cpp profile_text.cpp schedule.cpp variants.cpp)
target_link_libraries(calotype_dispatch PUBLIC calotype_gpu
  PRIVATE calotype_kernels nlohmann_json::nlohmann_json)

add_layer(tensor copy.cpp dims.cpp factories.cpp half.cpp on_device.cpp overlap.cpp planes.cpp
  printing.cpp scalar.cpp slabs.cpp tensor.cpp views.cpp)
target_link_libraries(calotype_tensor PUBLIC calotype_dispatch)

add_layer(ops elementwise.cpp gather.cpp gather_checks.cpp gather_run.cpp operands.cpp orient.cpp
  pack.cpp
  resize/alpha.cpp resize/plan.cpp resize/resize.cpp resize/resize_gpu.cpp resize/run.cpp)
target_link_libraries(calotype_ops PUBLIC calotype_tensor)

add_layer(io atomic_file.cpp byte_reader.cpp byte_source.cpp failures.cpp file.cpp file_lock.cpp
  fingerprint.cpp format.cpp hash.cpp json.cpp lost_pages.cpp mapped_file.cpp staged_folder.cpp
  user_text.cpp)
target_include_directories(calotype_io SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR} ${UTF8PROC_INCLUDE_DIR})
target_link_libraries(calotype_io
  PUBLIC calotype_tensor nlohmann_json::nlohmann_json PRIVATE ${XXHASH_LIBRARY} ${UTF8PROC_LIBRARY})

add_layer(array_files arrays.cpp kernels.cpp npy.cpp npy_file.cpp slab_writer.cpp wav.cpp
  wav_layout.cpp wav_samples.cpp)
target_link_libraries(calotype_array_files PUBLIC calotype_io calotype_ops)

add_layer(codecs avif_color.cpp avif_decoder.cpp bmp_decoder.cpp decoder.cpp exif.cpp gif_decoder.cpp
  library_versions.cpp pixel_source.cpp pnm_decoder.cpp tiff_decoder.cpp webp_decoder.cpp
  jpeg/jpeg_bits.cpp jpeg/jpeg_decoder.cpp jpeg/jpeg_encoder.cpp
  jpeg/jpeg_ending.cpp jpeg/jpeg_entropy.cpp jpeg/jpeg_fast_path.cpp jpeg/jpeg_markers.cpp
  jpeg/jpeg_progressive.cpp jpeg/jpeg_rows.cpp
  jpeg/jpeg_plane.cpp jpeg/jpeg_spares.cpp jpeg/jpeg_tables.cpp
  png/plain_png.cpp png/png_comparison.cpp png/png_decoder.cpp png/png_encoder.cpp
  png/png_unfilter.cpp)
target_include_directories(calotype_codecs SYSTEM PRIVATE
  ${AVIF_INCLUDE_DIR} ${WEBP_INCLUDE_DIR} ${DEFLATE_INCLUDE_DIR} ${ISAL_INCLUDE_DIR})
target_link_libraries(calotype_codecs PUBLIC calotype_io
  PRIVATE JPEG::JPEG PNG::PNG TIFF::TIFF GIF::GIF ${AVIF_LIBRARY} ${WEBP_LIBRARY}
    ${DEFLATE_LIBRARY} ${ISAL_LIBRARY})

add_layer(sources archive_scan.cpp entry_opener.cpp labelling.cpp listing.cpp path_list.cpp scan.cpp
  shards.cpp sidecars.cpp
  archives/archive.cpp archives/deflate64.cpp archives/libarchive_reader.cpp archives/tar.cpp
  archives/unpacked_stream.cpp archives/zip.cpp
  labels/class_folders.cpp labels/classes.cpp labels/json_lines.cpp labels/label_table.cpp
  labels/label_texts.cpp labels/name_index.cpp labels/split_names.cpp
  labels/table_columns.cpp labels/table_layout.cpp labels/table_lines.cpp labels/table_rows.cpp)
target_include_directories(calotype_sources SYSTEM PRIVATE
  ${ARCHIVE_INCLUDE_DIR} ${DEFLATE_INCLUDE_DIR} ${ISAL_INCLUDE_DIR} ${LZMA_INCLUDE_DIR})
target_link_libraries(calotype_sources PUBLIC calotype_io
  PRIVATE ${ARCHIVE_LIBRARY} ${DEFLATE_LIBRARY} ${ISAL_LIBRARY} ${LZMA_LIBRARY})

add_layer(images blob.cpp framing.cpp gpu_batches.cpp image_worker.cpp load.cpp needed_pixels.cpp
  normaliser.cpp picture_reader.cpp recipe.cpp recipe_rules.cpp remarks.cpp row_maker.cpp
  samples.cpp survey.cpp wide_rows.cpp worker_team.cpp)
target_link_libraries(calotype_images PUBLIC calotype_codecs calotype_ops calotype_sources)

add_layer(options model_config.cpp option_table.cpp recipe_json.cpp values.cpp)
target_link_libraries(calotype_options PUBLIC calotype_images)

add_layer(dataset
  store/array_swap.cpp store/index.cpp store/index_cache.cpp store/journal.cpp store/reader.cpp store/record.cpp
  store/array_watch.cpp store/record_list.cpp store/store.cpp store/stored_array.cpp
  prep/array_plan.cpp prep/array_writer.cpp prep/folder_writer.cpp prep/options_like.cpp prep/ordered_rows.cpp
  prep/earlier_output.cpp prep/prep.cpp prep/prep_job.cpp prep/prep_summary.cpp prep/row_cache.cpp prep/run.cpp
  prep/staging.cpp prep/work_folder.cpp
  inspect/bitmap_font.cpp inspect/channel_stats.cpp inspect/contact_sheet.cpp inspect/describe.cpp
  inspect/sheet.cpp)
target_link_libraries(calotype_dataset PUBLIC calotype_array_files calotype_sources calotype_options)

add_layer(augment auto_augment.cpp canvas.cpp colors.cpp drawing.cpp emit.cpp geometry.cpp
  pipeline.cpp plan.cpp rules.cpp values.cpp wide.cpp)
target_link_libraries(calotype_augment PUBLIC calotype_images)

add_layer(loader batch_maker.cpp buffer_pool.cpp catalog.cpp dealer.cpp feed.cpp images.cpp loader.cpp
  mask_names.cpp masks.cpp prefetcher.cpp prepared_source.cpp sample_maker.cpp skips.cpp split.cpp)
target_link_libraries(calotype_loader PUBLIC calotype_augment calotype_dataset)

add_layer(pipelines applied_output.cpp apply.cpp given_inputs.cpp image_pipeline.cpp python.cpp
  service.cpp)
target_link_libraries(calotype_pipelines PUBLIC calotype_dataset)

add_layer(measure measurement.cpp memory.cpp ranking.cpp sampler.cpp search.cpp statistics.cpp)
target_link_libraries(calotype_measure PUBLIC calotype_io)

add_layer(compare compare.cpp comparison.cpp photos.cpp results_file.cpp sizes.cpp
  generators/built_generator.cpp generators/compare_generator.cpp
  kernels/case.cpp kernels/compare_kernels.cpp kernels/kernel_measurement.cpp kernels/kernels.cpp
  kernels/listings.cpp kernels/plan.cpp kernels/reference_gather.cpp kernels/reference_resize.cpp
  kernels/tune.cpp kernels/tuning.cpp kernels/workload.cpp
  reports/canvas.cpp reports/csv.cpp reports/escaping.cpp reports/explanations.cpp reports/html.cpp
  reports/sections.cpp reports/svg.cpp reports/table.cpp)
target_link_libraries(calotype_compare PUBLIC calotype_measure calotype_pipelines PRIVATE calotype_kernels)
add_dependencies(calotype_compare calotype_loop_nest_table)

# These only parse text or call what they time, so optimising them more would only slow the build.
foreach(layer options pipelines measure compare)
  target_compile_options(calotype_${layer} PRIVATE -O1)
endforeach()

add_library(calotype INTERFACE)
add_library(calotype::calotype ALIAS calotype)
target_link_libraries(calotype INTERFACE calotype_loader calotype_compare)
