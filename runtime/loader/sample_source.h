#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "runtime/images/image_worker.h"
#include "runtime/images/remarks.h"

// The interface behind Images: where the pictures come from.
namespace calotype {

class DatasetReader;

/// Any thread may use it. Positions are not checked.
class SampleSource {
 public:
  /// What is known of a picture's file, also for a prepared row.
  struct Origin {
    /// Upright.
    Size size = {};
    /// By its EXIF orientation, which is 0 where only these two are known.
    bool is_turned = false;
    bool is_sideways = false;
    int orientation = 0;
    bool is_jpeg = false;
  };

  struct Request {
    ImageWorker& worker;
    ChooseTransform choose;
    /// Whether this image has been read before without an error.
    bool is_known_whole;
    /// Gets the upright crop, in gray or RGB. The two bytes of a 16-bit sample are two channels.
    FunctionRef<void(const ImageView&)> use;
    /// Gets what is unusual about the file.
    Remarks& remarks;
    /// Null if it is not needed.
    Origin* origin;
  };

  SampleSource() = default;
  SampleSource(const SampleSource&) = delete;
  SampleSource& operator=(const SampleSource&) = delete;
  virtual ~SampleSource() = default;

  [[nodiscard]] virtual int64_t size() const = 0;
  [[nodiscard]] virtual const std::vector<std::string>& classes() const = 0;
  [[nodiscard]] virtual int64_t label(int64_t position) const = 0;
  [[nodiscard]] virtual std::filesystem::path path(int64_t position) const = 0;
  /// The path below the source, without an archive's wrapping folder. For a listed file, its name.
  [[nodiscard]] virtual std::string name(int64_t position) const = 0;

  /// What split() goes by: the name, or where that is only a position, a hash of the content.
  [[nodiscard]] virtual std::string identity(int64_t position) const = 0;

  /// Throws if the folder in which this image was found has gone as a whole.
  virtual void check_source_of(int64_t /*position*/) const {}

  /// Throws if the pictures had colour, and have lost it though nobody asked for gray.
  virtual void check_keeps_color() const {}

  /// The encoded image. Null for a prepared row.
  [[nodiscard]] virtual std::unique_ptr<ByteSource> open(int64_t /*position*/) const {
    return nullptr;
  }

  /// Errors give the cause, and leave the image's name to the caller.
  virtual void read(int64_t position, const Request& request) const = 0;
};

/// Throws unless the dataset holds bytes.
std::shared_ptr<const SampleSource> source_of(std::shared_ptr<const DatasetReader> dataset);
/// Of any dataset, but not for reading.
std::shared_ptr<const SampleSource> names_of(std::shared_ptr<const DatasetReader> dataset);

/// Throws ErrorCode::out_of_range. A negative position counts from the end.
int64_t checked_position(int64_t position, int64_t size);

}  // namespace calotype
