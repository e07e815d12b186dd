#include "runtime/execute/own_generator/python.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <cstdlib>

#include "runtime/base/files/file.h"
#include "runtime/base/text.h"

namespace calotype {
namespace {

namespace fs = std::filesystem;

/// Neither the working folder nor the package's own may hide another module.
constexpr const char* start_up = R"(import sys
sys.path = [each for each in sys.path if each]
folder = sys.argv.pop(1)
sys.path[:0] = [folder] * bool(folder)
try:
    from calotype_halide.__main__ import main
except ImportError:
    sys.exit(f"calotype: {sys.executable} has no Calotype; run: pip install 'calotype[halide]'")
sys.path[:bool(folder)] = []
sys.exit(main(*sys.argv[1:])))";

/// The command, or the Python module.
fs::path this_binary() {
  Dl_info info{};
  const bool is_module = dladdr(start_up, &info) != 0 && info.dli_fname != nullptr &&
                         std::string_view(info.dli_fname).ends_with(".so");
  std::error_code ignored;
  return fs::canonical(is_module ? info.dli_fname : "/proc/self/exe", ignored);
}

}  // namespace

std::vector<std::string> halide_job(const std::string& job, const fs::path& python) {
  fs::path package_folder;
  fs::path nearest_python;
  for (fs::path folder = this_binary().parent_path(); folder.has_relative_path();
       folder = folder.parent_path()) {
    // In a checkout, beside an installed module, or in a system's package.
    for (const char* place : {"python", ".", "share/calotype"}) {
      if (package_folder.empty() && id_of(folder / place / "calotype_halide/__main__.py")) {
        package_folder = folder / place;
        nearest_python = place == std::string_view("python") ? folder / ".venv/bin/python" : "";
      }
    }
    if (!id_of(nearest_python) && id_of(folder / "bin/python3")) {
      nearest_python = folder / "bin/python3";
    }
  }
  const char* named = std::getenv("CALOTYPE_PYTHON");
  fs::path chosen = id_of(nearest_python) ? nearest_python : "python3";
  chosen = python.empty() ? chosen : python;
  chosen = named == nullptr || *named == '\0' ? chosen : named;
  return {chosen, "-c", start_up, package_folder, job};
}

std::vector<char*> argument_vector(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) {
    pointers.push_back(word.data());
  }
  pointers.push_back(nullptr);
  return pointers;
}

void fail_to_start(const std::string& python, int error_number) {
  throw Error(ErrorCode::unavailable,
              fmt::format("{}. A generator needs Python and Halide: pip install 'calotype[halide]'",
                          system_failure("cannot run " + printable(python), error_number).what()));
}

}  // namespace calotype
