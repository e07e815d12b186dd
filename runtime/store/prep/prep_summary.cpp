#include "runtime/store/prep/prep_summary.h"

namespace calotype {

Json summary_to_json(const std::filesystem::path& output, const PrepOptions& options,
                     const PrepSummary& summary) {
  const Recipe& recipe = options.recipe;
  const StageTimes& times = summary.times;
  const Oddities& odd = summary.oddities;
  const Dims shape = recipe.shape(static_cast<int64_t>(summary.rows));
  return {{"output", name_to_json(output.native())},
          {"shape", std::vector(shape.begin(), shape.end())},
          {"dtype", long_name(recipe.dtype)},
          {"bytes", summary.bytes},
          {"up_to_date", summary.up_to_date},
          {"dry_run", options.dry_run},
          {"rows", summary.rows},
          {"decoded", summary.decoded},
          {"reused", summary.reused},
          {"skipped", summary.skipped.size()},
          {"ignored", summary.ignored},
          {"rotated", odd.rotated},
          {"sixteen_bit", odd.sixteen_bit},
          {"cmyk", odd.cmyk},
          {"misnamed", odd.misnamed},
          {"classes", names_to_json(summary.classes)},
          {"schedule", name(summary.schedule)},
          {"threads", summary.threads},
          {"seconds", summary.seconds},
          {"images_per_second", rate_of(summary)},
          {"decoders",
           {{"baseline_jpeg", summary.decoders.baseline_jpeg},
            {"progressive_jpeg", summary.decoders.progressive_jpeg},
            {"png", summary.decoders.png},
            {"library", summary.decoders.library}}},
          {"stage_seconds",
           {{"reading", times.reading},
            {"decoding", times.decoding},
            {"resizing", times.resizing},
            {"writing", times.writing}}}};
}

}  // namespace calotype
