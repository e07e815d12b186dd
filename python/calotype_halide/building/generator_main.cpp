// The main() of a C++ generator. It is Halide's, unless CALOTYPE_PLUGIN_WRAPS names the plugin.

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>

// Halide.h would take seconds to parse.
namespace Halide::Internal {
int generate_filter_main(int argc, char** argv);
}

// It is weak so that a file with a main() of its own gets our message, and not the linker's.
[[gnu::weak]] int main(int argc, char** argv) {
  const char* path = std::getenv("CALOTYPE_PLUGIN_WRAPS");
  if (path == nullptr) {
    return Halide::Internal::generate_filter_main(argc, argv);
  }
  void* plugin = dlopen(path, RTLD_NOW);
  if (plugin == nullptr) {
    std::fprintf(stderr, "%s\n", dlerror());
    return 1;
  }
  return reinterpret_cast<decltype(&Halide::Internal::generate_filter_main)>(
      dlsym(plugin, "calotype_main"))(argc, argv);
}
