#pragma once

#include <cstdlib>
#include <string>
#include <string_view>

// The targets for libFuzzer. scripts/fuzz builds and runs them. Each may throw what its parser
// throws for bad input.
namespace calotype::fuzz {

inline void require(bool holds) {
  if (!holds) {
    std::abort();
  }
}

/// The path of a file that holds `input`, until the next call.
std::string as_file(std::string_view input);

void archive(std::string_view input);
void braces(std::string_view input);
void labels(std::string_view input);
void jpeg(std::string_view input);
void npy(std::string_view input);
void png(std::string_view input);

}  // namespace calotype::fuzz
