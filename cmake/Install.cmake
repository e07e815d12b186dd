# The shared library, what finds it, and the packages.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

add_library(calotype_shared SHARED)
foreach(room portable base compute kernels codecs sources plan execute engine store)
  target_sources(calotype_shared PRIVATE $<TARGET_OBJECTS:room_${room}>)
  target_link_libraries(calotype_shared PRIVATE room_${room})
endforeach()
set(exports ${PROJECT_SOURCE_DIR}/runtime/exports.map)
set_target_properties(calotype_shared PROPERTIES OUTPUT_NAME calotype EXPORT_NAME calotype
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} LINKER_LANGUAGE CXX
  LINK_DEPENDS ${exports})
# nodelete: its threads outlive a dlclose().
target_link_options(calotype_shared PRIVATE "LINKER:SHELL:--version-script '${exports}'"
  LINKER:--gc-sections,--no-undefined,-z,nodelete)
target_compile_features(calotype_shared INTERFACE cxx_std_20)

install(TARGETS calotype_command)
install(TARGETS calotype_shared EXPORT calotype INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY runtime/include/ TYPE INCLUDE)
install(DIRECTORY python/calotype_halide DESTINATION ${CMAKE_INSTALL_DATADIR}/calotype
  PATTERN __pycache__ EXCLUDE)
install_generator_kit(${CMAKE_INSTALL_DATADIR}/calotype/calotype_halide)
install(FILES CHANGELOG.md LICENSE README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/calotype)
install(EXPORT calotype NAMESPACE calotype:: FILE calotypeConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(calotypeConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/calotypeConfigVersion.cmake DESTINATION ${package_folder})

# Its paths start from its own place, so that it holds wherever the archive is unpacked.
file(RELATIVE_PATH include_from_pkgconfig
  ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/calotype.pc.in calotype.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/calotype.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The Calotype developers")
set(CPACK_PACKAGE_VENDOR ${CPACK_PACKAGE_CONTACT})
set(CPACK_PACKAGE_DESCRIPTION "The command, the C++ library and its headers.")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)
set(CPACK_SYSTEM_NAME linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION graphics)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
file(CONFIGURE OUTPUT debian/triggers CONTENT "activate-noawait ldconfig\n")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_BINARY_DIR}/debian/triggers)
if(CMAKE_CROSSCOMPILING)
  # Debian's tools would describe the building machine.
  set(CPACK_GENERATOR TGZ)
endif()
include(CPack)
