// prepare FOLDER OUT.npy

#include <HalideRuntime.h>
#include <calotype/calotype.h>
#include <calotype_kernels.h>

#include <iostream>

int main(int argc, char** argv) try {  // NOLINT(misc-const-correctness): the standard's signature
  const std::vector<std::filesystem::path> paths(argv + 1, argv + argc);
  static int loops = 0;
  halide_set_custom_do_par_for(
      [](void* context, halide_task_t task, int first, int count, uint8_t* closure) {
        ++loops;
        return halide_default_do_par_for(context, task, first, count, closure);
      });

  const calotype::Schedule parallel{calotype::ScheduleKind::parallel};
  const size_t rows =
      calotype::prep(std::span(paths).first(1), paths.at(1), {.recipe = {.width = 9, .height = 7}})
          .rows;
  const calotype::Tensor numbers = calotype::arange(1 << 20, calotype::DType::f32);
  std::cout << rows << " rows, " << calotype::square(numbers, parallel)[3] << '\n';
  std::cout << loops << " of the library's loops ran on our runtime\n";
  calotype_square("f32", numbers.data_ptr(), numbers.data_ptr(), numbers.numel(), "parallel");
  std::cout << loops << " of our own did\n";
  calotype::load_npy("missing.npy");
  return 1;
} catch (const calotype::Error& error) {
  std::cout << error.what() << '\n';
  return 0;
}
