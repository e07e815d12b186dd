#pragma once

#include <filesystem>
#include <string>
#include <vector>

// Finds the Python package calotype_halide, which builds and runs generators.
namespace calotype {

/// The command line that runs one of the package's jobs. Unless `python` is given, it is the one
/// that CALOTYPE_PYTHON names, or that of the checkout or the environment that this program is in,
/// or else python3.
std::vector<std::string> halide_job(const std::string& job, const std::filesystem::path& python);

/// For execvp(). It points into `words`.
std::vector<char*> argument_vector(std::vector<std::string>& words);

[[noreturn]] void fail_to_start(const std::string& python, int error_number);

}  // namespace calotype
