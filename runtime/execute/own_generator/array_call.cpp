#include "runtime/execute/own_generator/array_call.h"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/compute/tensor/overlap.h"

namespace calotype {

void ArrayCall::set_array(size_t k, const Tensor& array) {
  const PipelineArgument& wanted = argument(k);
  if (array.dtype() != wanted.dtype) {
    throw Error(ErrorCode::wrong_type,
                fmt::format("{} must be {}, not {}", wanted.name, long_name(wanted.dtype),
                            long_name(array.dtype())));
  }
  if (array.dim() != wanted.dimensions) {
    detail::refuse(fmt::format("{} must have {} dimensions, not the shape {}", wanted.name,
                               wanted.dimensions, to_string(array.shape())));
  }
  if (wanted.is_output) {
    detail::check_writable(array, wanted.name);
  }
  given_[k].emplace(array);
}

void ArrayCall::use(size_t k, const Tensor& array) {
  call_.set_buffer(k, used_[k].array = array, used_[k].place);
}

void ArrayCall::make_outputs(const Dims& size) {
  const LoadedPipeline& pipeline = call_.pipeline();
  const size_t first = pipeline.first_output();
  if (const std::optional<Tensor>& out = given_[first]) {
    Dims extents = out->shape();
    std::ranges::reverse(extents);
    if (std::ranges::mismatch(size, extents).in1 != size.end()) {
      detail::refuse(fmt::format("the size is not that of {}", argument(first).name));
    }
    for (size_t k = first; k < given_.size(); ++k) {
      use(k, given_[k].value_or(Tensor()).cpu());
    }
    return;
  }
  const std::optional<size_t> lead = pipeline.first_buffer_input();
  const std::vector<BufferShape> regions =
      call_.output_regions(lead ? extents_of(call_.shape(*lead)) : Dims(), size);
  for (size_t k = first; k < given_.size(); ++k) {
    call_.ask_about(k, regions[k - first]);
  }
  const bool is_answered = call_.query() == 0;
  for (size_t k = first; k < given_.size(); ++k) {
    const BufferShape& region = used_[k].place = regions[k - first];
    const BufferShape answer = is_answered ? call_.shape(k) : planar_shape(extents_of(region));
    use(k, allocate_buffer(laid_out_like(region, answer), argument(k).dtype));
  }
}

bool ArrayCall::must_be_copied(size_t k) const {
  const Tensor& array = used_[k].array;
  if (call_.pipeline().uses_gpu()) {
    // Halide would end the process.
    if (array.numel() == 0) {
      throw Refusal(
          fmt::format("{} is empty, which a GPU's pipeline cannot take", argument(k).name));
    }
    if (std::ranges::any_of(array.strides(), [](int64_t stride) { return stride <= 0; })) {
      return true;
    }
  }
  const auto is_in_the_way = [&](const Used& other) {
    return other.array.numel() > 0 && detail::overlaps(array, other.array);
  };
  return argument(k).is_output && given_[k] &&
         std::any_of(used_.begin(), used_.begin() + static_cast<ptrdiff_t>(k), is_in_the_way);
}

/// The answers to a query about every buffer.
std::vector<BufferShape> ArrayCall::wanted_shapes() {
  std::vector<BufferShape> shapes(used_.size());
  for (size_t k = 0; k < used_.size(); ++k) {
    shapes[k] = planar_shape(extents_of(call_.shape(k)));
    for (size_t d = 0; d < used_[k].place.size(); ++d) {
      shapes[k][d].min = used_[k].place[d].min;
    }
    call_.ask_about(k, shapes[k]);
  }
  const bool is_answered = call_.query() == 0;
  for (size_t k = 0; k < used_.size(); ++k) {
    shapes[k] = is_answered ? call_.shape(k) : shapes[k];
    if (argument(k).is_buffer) {
      call_.set_buffer(k, used_[k].array, used_[k].place);
    }
  }
  return shapes;
}

void ArrayCall::copy(size_t k, const BufferShape& wanted) {
  const Tensor twin = allocate_buffer(laid_out_like(call_.shape(k), wanted), argument(k).dtype);
  // An output too, since a pipeline may update it in place.
  use(k, twin.copy_(used_[k].array));
}

/// Returns whether there was anything left to copy.
bool ArrayCall::copy_what_was_refused(std::vector<bool>& is_copied) {
  const std::string message(call_.message());
  std::vector<size_t> left;
  for (size_t k = 0; k < used_.size(); ++k) {
    if (argument(k).is_buffer && !is_copied[k]) {
      left.push_back(k);
    }
  }
  const auto is_named = [&](size_t k) {
    return message.find(" " + argument(k).name + ".stride") != std::string::npos ||
           message.find(" " + argument(k).name + " is not aligned") != std::string::npos;
  };
  if (std::ranges::any_of(left, is_named)) {
    std::erase_if(left, std::not_fn(is_named));
  } else if (message.find(".stride") == std::string::npos &&
             message.find("align") == std::string::npos) {
    return false;
  }
  if (left.empty()) {
    return false;
  }
  const std::vector<BufferShape> wanted = wanted_shapes();
  for (const size_t k : left) {
    copy(k, wanted[k]);
    is_copied[k] = true;
  }
  return true;
}

/// An array has no minimum, so an input that is read before 0 starts where the reading does.
void ArrayCall::move_inputs_back() {
  const std::vector<BufferShape> wanted = wanted_shapes();
  for (size_t k = 0; k < call_.pipeline().first_output(); ++k) {
    if (std::ranges::any_of(wanted[k], [](const auto& each) { return each.min < 0; })) {
      used_[k].place = wanted[k];
      for (halide_dimension_t& each : used_[k].place) {
        each.min = std::min(each.min, 0);
      }
      call_.set_buffer(k, used_[k].array, used_[k].place);
    }
  }
}

void ArrayCall::run_with_copies() {
  std::vector<bool> is_copied(used_.size());
  for (size_t k = 0; k < used_.size(); ++k) {
    if (argument(k).is_buffer && must_be_copied(k)) {
      copy(k, wanted_shapes()[k]);
      is_copied[k] = true;
    }
  }
  bool may_move = true;
  for (int code = call_.run(); code != 0; code = call_.run()) {
    const bool is_out_of_bounds = code == halide_error_code_access_out_of_bounds;
    const bool may_be_layout = code == halide_error_code_constraint_violated ||
                               code == halide_error_code_unaligned_host_ptr;
    if (is_out_of_bounds && std::exchange(may_move, false)) {
      move_inputs_back();
    } else if (!may_be_layout || !copy_what_was_refused(is_copied)) {
      call_.throw_for(code, is_out_of_bounds ? "; the arrays' last axis is dimension 0" : "");
    }
  }
}

std::vector<Tensor> ArrayCall::run(const Dims& size) {
  const size_t first = call_.pipeline().first_output();
  for (size_t k = 0; k < first; ++k) {
    if (const std::optional<Tensor>& input = given_[k]) {
      use(k, input->cpu());
    }
  }
  make_outputs(size);
  const auto is_empty = [](const Used& each) { return each.array.numel() == 0; };
  if (!std::all_of(used_.begin() + static_cast<ptrdiff_t>(first), used_.end(), is_empty)) {
    run_with_copies();
  }
  std::vector<Tensor> outputs;
  for (size_t k = first; k < used_.size(); ++k) {
    const Tensor& made = used_[k].array;
    const Tensor out = given_[k].value_or(made);
    outputs.push_back(detail::is_same_view(out, made) ? made : out.copy_(made));
  }
  return outputs;
}

}  // namespace calotype
