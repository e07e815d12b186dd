#include "runtime/execute/own_generator/given_inputs.h"

#include <fmt/core.h>

#include <cerrno>
#include <cstdlib>

#include "calotype/files/arrays.h"
#include "runtime/base/files/format.h"
#include "runtime/base/option_error.h"
#include "runtime/execute/picture_reader.h"

namespace calotype {

namespace fs = std::filesystem;

GivenInputs::TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path, ignored);
}

Json GivenInputs::request_for(const GeneratorFile& generator) {
  return {{"files", names_to_json(generator.files)},
          {"generator", name_to_json(generator.name)},
          {"params", names_to_json(generator.params)}};
}

Json GivenInputs::inputs_of(const std::vector<std::string>& settings) {
  Json inputs = Json::object();
  for (const std::string& setting : settings) {
    const size_t sign = setting.find('=');
    if (sign == std::string::npos || sign + 1 == setting.size()) {
      throw OptionError("<input> takes NAME=VALUE, where the value is a number, a size or a file");
    }
    const std::string value = setting.substr(sign + 1);
    const auto [entry, is_new] = known_.try_emplace(value, Json{{"text", name_to_json(value)}});
    if (is_new && (has_image_extension(value) || format_of_file(value) != Format::unknown)) {
      const auto open = [&] {
        try {
          return std::make_unique<FileSource>(value);
        } catch (const Error& error) {
          throw error.about(value);
        }
      };
      entry->second = picture(*open(), value);
    }
    inputs[name_to_json(setting.substr(0, sign)).get<std::string>()] = entry->second;
  }
  return inputs;
}

Json GivenInputs::picture(ByteSource& source, const fs::path& path) {
  Json forms = {{"text", name_to_json(path.native())}};
  if (folder_.path.empty()) {
    std::string name = fs::temp_directory_path() / "calotype-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) {
      throw file_failure("write", name, errno);
    }
    folder_.path = name;
  }
  // Which of the two the pipeline takes is not known before it is built.
  for (const Color color : {Color::gray, Color::rgb}) {
    const fs::path array = folder_.path / fmt::format("{}.npy", decoded_++);
    MemoryBudget budget(decoding_budget);
    PictureReader reader({{.color = color}}, budget);
    try {
      reader.read_whole(source, [&](const Pixels& pixels) {
        const int channels = color == Color::rgb ? 3 : pixels.channels;
        save_npy(array, pixels.tensor().expand({pixels.height, pixels.width, channels}));
      });
    } catch (const Error& error) {
      throw error.about(path.native());
    }
    forms[std::string(color_names[static_cast<size_t>(color)])] = name_to_json(array.native());
  }
  return forms;
}

}  // namespace calotype
