// Uses what is new in the installed library. Run it in a folder that holds a copy of images/.

#include <calotype/dataset/load.h>
#include <calotype/dataset/prep.h>
#include <calotype/loader/images.h>
#include <calotype/loader/loader.h>
#include <calotype/loader/transforms.h>
#include <calotype/sources/options.h>

#include <filesystem>
#include <fstream>
#include <iostream>
#include <iterator>
#include <vector>

namespace {

namespace ct = calotype;
namespace fs = std::filesystem;
using Numbers = std::vector<int64_t>;

int failures = 0;

void check(bool holds, int line, const char* text) {
  if (!holds) {
    std::cerr << "line " << line << ": " << text << '\n';
    ++failures;
  }
}

#define CHECK(...) check(__VA_ARGS__, __LINE__, #__VA_ARGS__)

Numbers labels_of_a_pass(ct::Loader& loader) {
  Numbers labels;
  for (const ct::Batch& batch : loader.pass()) {
    CHECK(batch.images.dtype() == ct::DType::f32);
    CHECK(batch.images.size(1) == 3 && batch.images.size(2) == 6 && batch.images.size(3) == 8);
    for (const int64_t label : batch.labels.to_vector<int64_t>()) {
      labels.push_back(label);
    }
  }
  return labels;
}

void loading() {
  using namespace ct::transforms;
  const Compose augment = {RandomResizedCrop{{8, 6}}, RandomHorizontalFlip{}, ToTensor{}};
  ct::Loader plain(ct::Images(fs::path("images")), augment, {.batch_size = 4});
  CHECK(labels_of_a_pass(plain) == Numbers{0, 0, 0, 1, 1, 1});
  ct::Loader shuffled(ct::Images(fs::path("images")), augment, {.batch_size = 4, .shuffle = true});
  CHECK(labels_of_a_pass(shuffled) == Numbers{1, 1, 0, 0, 0, 1});
  CHECK(labels_of_a_pass(shuffled) == Numbers{0, 1, 0, 0, 1, 1});

  std::ofstream("labels.csv") << "name,label\ncolour.png,2\nphoto.jpg,0\n";
  const ct::Images listed(fs::path("images"), ct::SourceOptions{.labels = "labels.csv"});
  ct::Loader from_table(listed, augment);
  CHECK(labels_of_a_pass(from_table) == Numbers{2, 0});
}

void decoding() {
  const fs::path path = "images/cat/colour.png";
  const ct::Tensor picture = ct::decode(path);
  CHECK(picture.size(0) == 30 && picture.size(1) == 40 && picture.size(2) == 3);
  CHECK(picture[2][3].to_vector<int64_t>() == Numbers{29, 114, 199});

  std::ifstream file(path, std::ios::binary);
  const std::vector<uint8_t> bytes(std::istreambuf_iterator<char>(file), {});
  const std::vector<std::span<const uint8_t>> encoded = {bytes};
  CHECK(ct::load_encoded(encoded).to_vector<int64_t>() == ct::load(path).to_vector<int64_t>());
}

}  // namespace

int main() {
  loading();
  decoding();
  std::cout << (failures == 0 ? "passed" : "failed") << '\n';
  return failures == 0 ? 0 : 1;
}
