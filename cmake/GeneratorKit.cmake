# Installs what `calotype generate` needs to build Calotype's own kernels without a checkout: their
# sources, laid out as here, and the list of their variants. `package` is calotype_halide's folder.
function(install_generator_kit package)
  set(kit ${package}/kit)
  foreach(folder generators/arrays generators/resize generators/support runtime/portable
      runtime/kernels/c_kit runtime/include)
    install(DIRECTORY ${PROJECT_SOURCE_DIR}/${folder}/ DESTINATION ${kit}/${folder})
  endforeach()
  install(FILES ${PROJECT_SOURCE_DIR}/generators/loop_nests.cpp DESTINATION ${kit}/generators)
  install(FILES ${PROJECT_SOURCE_DIR}/LICENSE ${PROJECT_BINARY_DIR}/generators/table/recipes.txt
    DESTINATION ${kit})
endfunction()
