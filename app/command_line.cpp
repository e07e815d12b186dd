#include <fmt/format.h>
#include <fmt/ranges.h>
#include <CLI/CLI.hpp>

#include <iostream>

#include "app/commands.h"
#include "app/wording.h"
#include "calotype/core/thread_pool.h"
#include "calotype/gpu/device.h"
#include "runtime/base/files/format.h"
#include "runtime/base/text.h"
#include "runtime/codecs/library_versions.h"
#include "runtime/compare/sizes.h"
#include "runtime/plan/option_values.h"

// Turns the arguments into one of the commands of commands.h.
namespace calotype::app {
namespace {

/// CLI11 reads the file names "[a,b]" and "++" as syntax. It does not if a NUL follows, which no
/// argument can contain. The result is in reverse, as CLI11 wants it.
std::vector<std::string> shield_arguments(int argc, const char* const* argv) {
  std::vector<std::string> arguments;
  for (int i = argc - 1; i > 0; --i) {
    std::string& argument = arguments.emplace_back(argv[i]);
    if (argument.starts_with('[') || argument == "++") {
      argument += '\0';
    }
  }
  return arguments;
}

std::string unshield(const std::string& argument) {
  return argument.substr(0, argument.find('\0'));
}

/// An option whose value `parse` stores. Its errors get the option's name.
CLI::Option* add_option(CLI::App& command, const std::string& flag, const std::string& value_name,
                        const std::string& help,
                        const std::function<void(std::string_view)>& parse) {
  const auto store = [flag, parse](const std::string& text) {
    try {
      parse(unshield(text));
    } catch (const Error& error) {
      throw CLI::ValidationError(flag, error.what());
    }
  };
  const auto store_last = [store](const CLI::results_t& texts) {
    store(texts.back());
    return true;
  };
  return command.add_option(flag, CLI::callback_t(store_last), help)
      ->type_name(value_name)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
}

void add_threads(CLI::App& command) {
  add_option(command, "--threads", "N", help_of(option_named("threads"), Spelling::flag),
             [](auto text) { set_threads(static_cast<int>(parse_whole(text, 1, max_threads))); });
}

CLI::Option* add_gpu(CLI::App& command) {
  return add_option(command, "--gpu", "N", "Which CUDA or OpenCL device; see `list` [0]",
                    [](auto text) { set_gpu(static_cast<int>(parse_whole(text, 0, INT32_MAX))); });
}

void add_schedule(CLI::App& command, Schedule& schedule, bool& verbose) {
  CLI::Option* named =
      add_option(command, "--schedule", "NAME", help_of(option_named("schedule"), Spelling::flag),
                 [&](auto text) { schedule = parse_schedule(text); });
  add_gpu(command)->needs(named);
  command.add_flag("--verbose", verbose, "Say which schedule ran, and why");
}

CLI::Option* add_path(CLI::App& command, const std::string& flag, const std::string& value_name,
                      const std::string& help, std::filesystem::path& path) {
  return add_option(command, flag, value_name, help, [&path](auto text) {
    if (text.empty() || text.starts_with("--")) {
      refuse_value("a name", text);
    }
    path = text;
  });
}

CLI::Option* add_paths(CLI::App& command, const std::string& name, const std::string& help,
                       std::vector<std::filesystem::path>& paths) {
  const auto store = [&paths](const CLI::results_t& names) {
    std::ranges::transform(names, std::back_inserter(paths), unshield);
    return true;
  };
  return command.add_option(name, store, help)->expected(1, -1)->allow_extra_args();
}

void add_table_option(CLI::App& command, const Option& option, OptionChoices& choices) {
  const auto choose = [&choices, &option](std::string_view text) { choices.choose(option, text); };
  const std::string flag = spell_option(option.name, Spelling::flag);
  const std::string help = help_of(option, Spelling::flag);
  if (option.type == OptionType::flag) {
    command.add_flag_callback(flag, [choose] { choose(""); }, help);
  } else {
    add_option(command, flag, std::string(option.value_name), help, choose);
  }
}

void add_source_options(CLI::App& command, OptionChoices& choices) {
  for (const std::string_view name : source_option_names) {
    add_table_option(command, option_named(name), choices);
  }
}

void check_format_options(const CLI::App& command, const std::filesystem::path& output,
                          const OptionChoices& choices) {
  if (command.count("--format") > 0 && is_array_path(output)) {
    throw CLI::ValidationError("--format", "is for a folder, but the output ends in .npy");
  }
  if (command.count("--quality") > 0 && choices.applied_to({}).prep.format != Format::jpeg) {
    throw CLI::ValidationError("--quality", "needs --format jpeg");
  }
}

CLI::App* add_prep(CLI::App& app, PrepCommand& prep) {
  CLI::App& command =
      *app.add_subcommand("prep", "Decode and resize folders of images into one array");
  PrepOptions& options = prep.options;
  add_paths(command, "SOURCE", "Folders (read recursively), archives or images", prep.sources);
  add_option(command, "-o,--output", "OUT",
             "OUT.npy writes one array; any other name writes\na folder of images",
             [&](auto text) { prep.output = text; })
      ->required();
  add_path(command, "--list", "FILE", "Also read the images named in this file, one\npath a line",
           options.list);
  for (const Option& option : option_table()) {
    // Other subcommands have these two as well.
    if (option.name != "threads" && option.name != "schedule") {
      add_table_option(command, option, prep.choices);
    }
  }
  add_path(command, "--recipe", "FILE",
           "Start from another dataset's options and class\nnumbers, or from a model's JSON config",
           prep.other_dataset)
      ->excludes("--preset");
  command.add_flag("--allow-skips", prep.allow_skips, "Exit with 0 even if images were skipped")
      ->excludes("--strict");
  add_threads(command);
  add_schedule(command, options.schedule, prep.verbose);
  command.add_flag("--quiet", prep.quiet, "Print no progress and no summary");
  command.add_flag("--json", prep.json, "Print the summary as JSON");
  command.callback([&prep, &command] {
    if (prep.sources.empty() && prep.options.list.empty()) {
      throw CLI::RequiredError("SOURCE or --list");
    }
    check_format_options(command, prep.output, prep.choices);
  });
  return &command;
}

CLI::Option* add_input(CLI::App& command, KernelCommand& kernel, const std::string& name,
                       const std::string& help) {
  return add_option(command, name, "FILE", help,
                    [&](auto text) { kernel.inputs.emplace_back(text); })
      ->required();
}

/// What gather, square and average share. Returns the option for the output.
CLI::Option* add_kernel_options(CLI::App& command, KernelCommand& kernel) {
  CLI::Option* output =
      add_option(command, "-o,--output", "OUT", "The file to write", [&](auto text) {
        if (text.empty() || text == "-") {
          refuse_value("a file name, since nothing is written to standard output", text);
        }
        kernel.output = text;
      });
  add_threads(command);
  add_schedule(command, kernel.schedule, kernel.verbose);
  command.add_flag("--quiet", kernel.quiet, "Print no summary");
  command.add_flag("--json", kernel.json, "Print the summary as JSON");
  return output;
}

CLI::App* add_gather(CLI::App& app, KernelCommand& gather) {
  CLI::App& command = *app.add_subcommand("gather", "NumPy's A[I, J] or A[I], on .npy files");
  add_input(command, gather, "A", "The array to pick from");
  add_input(command, gather, "I", "Integer indices into its first axis");
  add_input(command, gather, "J", "Integer indices into its second axis")->required(false);
  add_kernel_options(command, gather)->required();
  return &command;
}

CLI::App* add_square(CLI::App& app, KernelCommand& square) {
  CLI::App& command = *app.add_subcommand("square", "Square each number of a .npy file");
  add_input(command, square, "X", "The array");
  CLI::Option* output = add_kernel_options(command, square);
  command.add_flag("--in-place", square.in_place, "Overwrite X with the result")->excludes(output);
  command.callback([&square, output] {
    if (!*output && !square.in_place) {
      throw CLI::RequiredError("--output or --in-place");
    }
  });
  return &command;
}

CLI::App* add_average(CLI::App& app, KernelCommand& average) {
  CLI::App& command = *app.add_subcommand("average", "Average two .npy, WAV or raw byte files");
  add_input(command, average, "A", "The first file; a WAV output takes this file's\nformat");
  add_input(command, average, "B", "The second file, of the same kind");
  add_kernel_options(command, average)->required();
  command.add_flag("--raw", average.raw, "Average the files' bytes, whatever they hold");
  return &command;
}

/// An option that takes values with commas between, and may be given again for more.
template <typename Item>
CLI::Option* add_list(CLI::App& command, const std::string& flag, const std::string& value_name,
                      const std::string& help, std::vector<Item>& items,
                      Item (*parse)(std::string_view)) {
  const auto parse_each = [&items, parse](std::string_view text) {
    std::ranges::transform(split(text, ','), std::back_inserter(items), parse);
  };
  return add_option(command, flag, value_name, help, parse_each)
      ->delimiter(',')
      ->multi_option_policy(CLI::MultiOptionPolicy::Join);
}

/// An option that may be given again for more, and whose values may hold commas.
void add_repeated(CLI::App& command, const std::string& flag, const std::string& value_name,
                  const std::string& help, std::vector<std::string>& items) {
  const auto store = [&items](const CLI::results_t& texts) {
    std::ranges::transform(texts, std::back_inserter(items), unshield);
    return true;
  };
  command.add_option(flag, CLI::callback_t(store), help)
      ->type_name(value_name)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

void add_generator_options(CLI::App& command, GeneratorFile& generator, const char* values,
                           const char* param_help) {
  add_option(command, "--generator", "NAME", "Which generator, if FILE has several",
             [&](auto text) { generator.name = text; });
  add_repeated(command, "--param", values, param_help, generator.params);
  add_repeated(command, "--input", "NAME=VALUE",
               "An input of FILE: a number for a scalar; for a\nbuffer, an image, a .npy file, or "
               "a size to fill\nwith random data",
               generator.inputs);
  add_option(command, "--timeout", "S", "Give up on a build or a call after S seconds",
             [&](auto text) { generator.timeout = parse_seconds(text); });
}

void add_subjects(CLI::App& command, measure::Request& request) {
  const auto store_subjects = [&request](const CLI::results_t& words) {
    for (const std::string& word : words) {
      request.add_subject(unshield(word));
    }
    return true;
  };
  command
      .add_option(
          "KERNEL|FILE", store_subjects,
          "gather, square, average, resize [all four], or\nyour own generator, in C++ or Python")
      ->expected(0, -1)
      ->allow_extra_args();
}

/// What `check` and `compare` share.
void add_checking(CLI::App& command, CompareCommand& compare) {
  measure::Request& request = compare.request;
  add_generator_options(command, request.generator, "NAME=A,B",
                        "A GeneratorParam of FILE, and the values to try");
  add_path(command, "--images", "FOLDER", "Use your own pictures", request.images);
  add_list<std::string>(
      command, "--schedule", "A,B",
      "Such as scalar,simd.avx2,cuda,auto; for a FILE,\nhand.avx2,adams2019,cuda [all]",
      request.schedules, [](std::string_view text) { return std::string(text); });
  add_list<int>(command, "--threads", "N,M", "Run with each number of threads [all CPUs]",
                request.thread_counts, [](std::string_view text) {
                  return static_cast<int>(parse_whole(text, 1, max_threads));
                });
  command.add_flag("--autoschedulers", request.autoschedulers,
                   "Add Mullapudi2016, Li2018 and Adams2019");
  add_option(command, "--tolerance", "T",
             "The allowed difference, as a share of the\nlargest output value [1e-4 for floats, 0 "
             "for\nintegers]",
             [&](auto text) { request.tolerance = parse_tolerance(text); });
  add_list(command, "--must-run", "WxH,...", "Sizes that no schedule of FILE may refuse",
           request.must_run, measure::parse_extent);
  command.add_flag("--allow-races", request.allows_races,
                   "Accept loops under allow_race_conditions()");
  add_gpu(command);
  add_path(command, "--csv", "FILE", "Write the results as CSV; - means standard\noutput",
           compare.csv);
  add_path(command, "--json", "FILE", "Write the results and a description of the\nmachine as JSON",
           compare.json);
  command.add_flag("--quiet", compare.quiet, "Print no progress and no table");
}

CLI::App* add_check(CLI::App& app, CompareCommand& check) {
  CLI::App& command =
      *app.add_subcommand("check", "Check a generator's schedules against its algorithm");
  measure::Request& request = check.request;
  request.is_timed = false;
  add_paths(command, "FILE", "The generator, in C++ or Python", request.generator.files)
      ->required();
  add_list(command, "--size", "N|WxH[xC]", "The output's usual size [its estimates]", request.sizes,
           measure::parse_extent);
  add_checking(command, check);
  return &command;
}

void add_cases(CLI::App& command, measure::Request& request) {
  CLI::Option* size = add_list(command, "--size", "N|WxH[xC]",
                               "The output's number of elements (4096, 2^14), or\nits sides "
                               "(224x224, 224x224x3) [each kernel's\nstandard size]",
                               request.sizes, measure::parse_extent);
  add_option(command, "--sweep", "FROM:TO:STEP",
             "Time a range of sizes, such as 2^10:2^26:x2,\nwhere x2 doubles",
             [&](auto text) {
               request.sizes = measure::parse_sweep(text);
               request.is_sweep = true;
             })
      ->excludes(size);
  add_option(command, "--source", "WxH",
             "The size of gather's matrix [7000x7000], or of\nthe picture to resize [1024x768]",
             [&](auto text) { request.source = parse_sides(text); });
  add_list(command, "--dtype", "A,B",
           "Element types, such as u8,i32,f32 [each kernel's\nstandard type]", request.dtypes,
           parse_dtype);
  add_list(command, "--filter", "A,B", "Resize filters, as for prep [linear; all with\n--images]",
           request.filters, parse_filter);
  add_option(command, "--cache", "STATE",
             "hot, or cold to flush the CPU's caches before\neach call [hot]", [&](auto text) {
               constexpr std::array<std::string_view, 2> names = {"hot", "cold"};
               request.cold = position_of(text, names, "state") == 1;
             });
  add_option(command, "--seconds", "S",
             "Total time to sample for [2.5 for each case, up\nto 60 in all]",
             [&](auto text) { request.seconds = parse_seconds(text); });
}

void add_gate(CLI::App& command, CompareCommand& compare) {
  measure::Request& request = compare.request;
  CLI::Option* baseline = add_path(command, "--baseline", "OLD.json",
                                   "Show the change since an earlier --json", compare.baseline);
  add_option(command, "--against", "OLD", "Also time an older FILE, or a git revision of it",
             [&](auto text) {
               if (text.empty() || text.starts_with("--")) {
                 refuse_value("a file or a git revision", text);
               }
               request.against = text;
             })
      ->excludes(baseline);
  add_option(command, "--max-slowdown", "PERCENT",
             "Exit with 1 if a schedule is slower than this,\nor if its outputs have changed",
             [&](std::string_view text) {
               text.remove_suffix(text.ends_with('%') ? 1 : 0);
               request.max_slowdown = parse_tolerance(text);
             });
  command.callback([&request, baseline] {
    if (request.max_slowdown && request.against.empty() && !*baseline) {
      throw CLI::ValidationError("--max-slowdown", "needs --against or --baseline");
    }
  });
}

CLI::App* add_compare(CLI::App& app, CompareCommand& compare) {
  CLI::App& command =
      *app.add_subcommand("compare", "Check and time the schedules of a kernel or a generator");
  measure::Request& request = compare.request;
  add_subjects(command, request);
  add_cases(command, request);
  add_checking(command, compare);
  add_option(command, "--search", "S",
             "Spend S seconds trying parameters, edits of the\nschedule and autoschedulers",
             [&](auto text) { request.search_seconds = parse_seconds(text); });
  add_gate(command, compare);
  add_path(command, "--plot", "FILE.svg", "Write the plots", compare.plot);
  add_path(command, "--html", "FILE", "Write a report with plots, loops and sources", compare.html);
  CLI::Option* emit = add_list<std::string>(
      command, "--emit", "A,B",
      "For a FILE, write each schedule's loops, stmt,\nstmt_html, assembly or ptx",
      request.listings, [](std::string_view text) { return std::string(text); });
  add_path(command, "-o,--output", "DIR", "The folder for --emit [listings]",
           request.listings_folder)
      ->needs(emit);
  command.add_flag("--verbose", compare.verbose,
                   "Say why auto picked what it did; for a FILE,\nprofile every candidate");
  return &command;
}

CLI::App* add_apply(CLI::App& app, ApplyCommand& apply) {
  CLI::App& command = *app.add_subcommand("apply", "Run your own generator on folders of images");
  GeneratorFile& generator = apply.options.generator;
  add_option(command, "FILE", "", "The generator, in C++ or Python", [&](auto text) {
    generator.files = {text};
  })->required();
  add_paths(command, "SOURCE", "Folders, archives, images or a prepared dataset", apply.sources)
      ->required();
  add_path(command, "-o,--output", "OUT",
           "OUT.npy writes one array; any other name writes\na folder of images", apply.output)
      ->required();
  add_option(
      command, "--size", "WxH[xC]",
      "The output's size; with --fit or --filter, the\nimage is resized to it [each image's size]",
      [&](auto text) { apply.options.size = parse_extents(text); });
  add_generator_options(command, generator, "NAME=VALUE",
                        "A GeneratorParam of FILE, and its value");
  add_source_options(command, apply.choices);
  add_path(command, "--winner", "FILE.json", "Run the winner in a comparison's JSON",
           apply.options.winner);
  constexpr std::array fitting = {"fit",       "filter",    "crop_pct", "resize_to",
                                  "crop_mode", "pad_value", "pad_color"};
  for (const char* name : fitting) {
    add_table_option(command, option_named(name), apply.choices);
  }
  for (const char* name :
       {"luma", "no_exif", "alpha", "depth", "layout", "format", "quality", "overwrite"}) {
    add_table_option(command, option_named(name), apply.choices);
  }
  command.callback([&apply, &command, fitting] {
    apply.options.fits = std::ranges::any_of(fitting, [&](const char* name) {
      return command.count(spell_option(name, Spelling::flag)) > 0;
    });
    check_format_options(command, apply.output, apply.choices);
    if (command.count("--layout") > 0 && !is_array_path(apply.output)) {
      throw CLI::ValidationError("--layout", "is for an output that ends in .npy");
    }
  });
  add_threads(command);
  command.add_flag("--allow-skips", apply.allow_skips, "Exit with 0 even if images were skipped");
  command.add_flag("--quiet", apply.quiet, "Print no progress and no summary");
  return &command;
}

CLI::App* add_tune(CLI::App& app, TuneCommand& tune) {
  CLI::App& command = *app.add_subcommand("tune", "Measure this machine, so that auto picks best");
  add_option(command, "--seconds", "S", fmt::format("Time to measure for [{}]", tune.seconds),
             [&](auto text) { tune.seconds = parse_seconds(text); });
  add_threads(command);
  add_gpu(command);
  command.add_flag("--quiet", tune.quiet, "Print no progress and no summary");
  command.add_flag("--verbose", tune.verbose, "List what auto will pick");
  return &command;
}

CLI::App* add_info(CLI::App& app, InfoCommand& info) {
  CLI::App& command = *app.add_subcommand("info", "Describe images, folders and .npy files");
  add_paths(command, "PATH", "Images, folders, archives, .npy files or datasets", info.paths)
      ->required();
  add_source_options(command, info.choices);
  command.add_flag("--json", info.json, "Print a JSON array, with one object for each path");
  add_path(command, "--sheet", "FILE.png",
           "Save a picture of some of a dataset's rows, with\ntheir labels", info.sheet);
  add_threads(command);
  command.callback([&info] {
    constexpr std::array<std::string_view, 1> png = {"png"};
    if (!info.sheet.empty() &&
        (info.paths.size() != 1 || !has_extension(info.sheet.native(), png))) {
      throw CLI::ValidationError("--sheet", "takes one dataset, and a name that ends in .png");
    }
  });
  return &command;
}

void check_command_name(const CLI::App& app, std::string_view given) {
  std::vector<std::string_view> names;
  for (const CLI::App* command : app.get_subcommands({})) {
    names.emplace_back(command->get_name());
  }
  position_of(given, names, "command");
}

std::string describe_version() {
  std::string text = "calotype " CALOTYPE_VERSION;
  for (const std::string& library : codec_library_versions()) {
    text += "\n  " + library;
  }
  return text;
}

}  // namespace

Command parse_command_line(int argc, const char* const* argv) {
  CLI::App app(
      "Calotype turns folders of images into training data, and compares Halide schedules.",
      "calotype");
  app.set_version_flag("--version", describe_version, "Print the version and the codec libraries");
  app.footer("Exit status: 0 done, 1 failed, 2 wrong usage, 3 done but images were skipped.");
  app.require_subcommand(0, 1);

  PrepCommand prep;
  const CLI::App* prep_parser = add_prep(app, prep);

  KernelCommand gather{measure::Kernel::gather};
  KernelCommand square{measure::Kernel::square};
  KernelCommand average{measure::Kernel::average};
  const std::array kernels = {std::pair(add_gather(app, gather), &gather),
                              std::pair(add_square(app, square), &square),
                              std::pair(add_average(app, average), &average)};

  CompareCommand compare;
  const CLI::App* compare_parser = add_compare(app, compare);
  CompareCommand check;
  const CLI::App* check_parser = add_check(app, check);
  ApplyCommand apply;
  const CLI::App* apply_parser = add_apply(app, apply);
  app.add_subcommand("generate", "Build your own generator, or the kernels, for any target");
  if (argc > 1 && argv[1] == std::string_view("generate")) {
    return GenerateCommand{{argv + 2, argv + argc}};
  }
  TuneCommand tune;
  const CLI::App* tune_parser = add_tune(app, tune);

  InfoCommand info;
  const CLI::App* info_parser = add_info(app, info);

  ListCommand list;
  CLI::App* list_parser = app.add_subcommand("list", "List the devices and the compiled kernels");
  list_parser->add_flag("--json", list.json, "Print as JSON");

  try {
    if (argc > 1 && argv[1] == std::string_view("help")) {
      throw CLI::CallForHelp();
    }
    if (argc > 1 && argv[1][0] != '-') {
      check_command_name(app, argv[1]);
    }
    app.parse(shield_arguments(argc, argv));
  } catch (const CLI::Success& request) {
    app.exit(request);
    return Exit::done;
  } catch (const CLI::ParseError& error) {
    const auto chosen = app.get_subcommands();
    complain(fmt::format("{}\nRun `calotype {}--help` for usage.", error.what(),
                         chosen.empty() ? "" : chosen.front()->get_name() + " "));
    return Exit::wrong_usage;
  }
  if (*prep_parser) {
    return prep;
  }
  for (const auto& [parser, kernel] : kernels) {
    if (*parser) {
      return *kernel;
    }
  }
  if (*compare_parser) {
    return compare;
  }
  if (*check_parser) {
    return check;
  }
  if (*apply_parser) {
    return apply;
  }
  if (*tune_parser) {
    return tune;
  }
  if (*info_parser) {
    return info;
  }
  if (*list_parser) {
    return list;
  }
  std::cerr << app.help();
  return Exit::wrong_usage;
}

}  // namespace calotype::app
