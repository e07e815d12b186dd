# conda-forge's GCC, whose sysroot is glibc 2.28. scripts/wheel sets the two variables.

list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES WHEEL_ARCH WHEEL_FOLDER)
if(NOT WHEEL_ARCH STREQUAL x86_64)
  set(CMAKE_SYSTEM_NAME Linux)
  set(CMAKE_SYSTEM_PROCESSOR ${WHEEL_ARCH})
endif()
set(tools ${WHEEL_FOLDER}/compilers-${WHEEL_ARCH}/bin/${WHEEL_ARCH}-conda-linux-gnu)
set(CMAKE_C_COMPILER ${tools}-gcc)
set(CMAKE_CXX_COMPILER ${tools}-g++)
set(CMAKE_PREFIX_PATH ${WHEEL_FOLDER}/libraries-${WHEEL_ARCH} ${WHEEL_FOLDER}/headers)

# An old system's libstdc++ lacks much of C++20. The libraries' unused dependencies are absent.
set(CMAKE_EXE_LINKER_FLAGS_INIT
  "-static-libstdc++ -Wl,--allow-shlib-undefined,--as-needed,--gc-sections,--exclude-libs=ALL")
set(CMAKE_MODULE_LINKER_FLAGS_INIT -static-libstdc++)
set(CALOTYPE_FMT fmt::fmt-header-only CACHE STRING "")
