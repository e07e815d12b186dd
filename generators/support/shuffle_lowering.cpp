#include "generators/support/shuffle_lowering.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

namespace calotype::generators {
namespace {

using namespace Halide;
using namespace Halide::Internal;

/// Shuffles are cheapest within 128 bits.
constexpr int words_per_block = 4;

/// One half of an exchange between two vectors, `unit` words at a time. Small units interleave
/// within each 128-bit block (unpack); whole blocks are split into the even and the odd ones.
Expr exchange(const Expr& a, const Expr& b, int unit, int half) {
  const int lanes = a.type().lanes();
  std::vector<int> indices(lanes);
  for (int lane = 0; lane < lanes; ++lane) {
    const int block = lane / words_per_block;
    const int word = lane % words_per_block;
    if (unit < words_per_block) {
      const int source = word / unit % 2;
      const int within = half * 2 + word / (2 * unit) * unit + word % unit;
      indices[lane] = source * lanes + block * words_per_block + within;
    } else {
      indices[lane] = (2 * block + half) * words_per_block + word;
    }
  }
  return Shuffle::make({a, b}, indices);
}

/// Stores the transpose of n vectors of n words, in n * log2(n) two-input shuffles.
Stmt store_transposed(const Store* store, std::vector<Expr> rows) {
  const auto lanes = static_cast<int>(rows.size());
  std::vector<std::pair<std::string, Expr>> lets;
  const auto bind = [&](const Expr& value) {
    lets.emplace_back(unique_name('t'), value);
    return Variable::make(value.type(), lets.back().first);
  };
  for (Expr& row : rows) {
    row = bind(row);
  }
  for (int unit = 1; unit < lanes; unit *= 2) {
    for (int i = 0; i < lanes; ++i) {
      if ((i & unit) == 0) {
        const Expr a = rows[i];
        const Expr b = rows[i + unit];
        rows[i] = bind(exchange(a, b, unit, 0));
        rows[i + unit] = bind(exchange(a, b, unit, 1));
      }
    }
  }

  std::vector<Stmt> stores;
  for (int column = 0; column < lanes; ++column) {
    // The two unpacking rounds leave the lowest two bits of the index swapped.
    const int held_in = (column & ~3) | (column & 1) << 1 | (column & 2) >> 1;
    const Expr base = simplify(store->index.as<Ramp>()->base + column * lanes);
    stores.push_back(Store::make(store->name, rows[held_in], Ramp::make(base, 1, lanes),
                                 store->param, const_true(lanes),
                                 store->alignment + int64_t{column} * lanes));
  }
  Stmt result = Block::make(stores);
  for (const auto& [name, value] : reverse_view(lets)) {
    result = LetStmt::make(name, value, result);
  }
  return result;
}

class ShuffleLowering : public IRMutator {
 protected:
  using IRMutator::visit;

  Stmt visit(const Store* op) override {
    Stmt mutated = IRMutator::visit(op);
    const auto* store = mutated.as<Store>();
    const auto* shuffle = store->value.as<Shuffle>();
    const auto* ramp = store->index.as<Ramp>();
    if (shuffle == nullptr || !shuffle->is_interleave() || ramp == nullptr ||
        !is_const_one(ramp->stride) || !is_const_one(store->predicate)) {
      return mutated;
    }
    const Type row = shuffle->vectors.front().type();
    const bool square = static_cast<size_t>(row.lanes()) == shuffle->vectors.size();
    const bool fits = row.lanes() == 4 || row.lanes() == 8 || row.lanes() == 16;
    return row.bits() == 32 && square && fits ? store_transposed(store, shuffle->vectors) : mutated;
  }

  /// A shuffle of shuffles of one vector is one shuffle.
  Expr visit(const Shuffle* op) override {
    Expr mutated = IRMutator::visit(op);
    const auto* outer = mutated.as<Shuffle>();
    Expr source;
    std::vector<int> inner_indices;
    for (const Expr& vector : outer->vectors) {
      const auto* inner = vector.as<Shuffle>();
      if (inner == nullptr || inner->vectors.size() != 1 ||
          (source.defined() && !equal(source, inner->vectors.front()))) {
        return mutated;
      }
      source = inner->vectors.front();
      inner_indices.insert(inner_indices.end(), inner->indices.begin(), inner->indices.end());
    }
    std::vector<int> indices;
    indices.reserve(outer->indices.size());
    for (const int index : outer->indices) {
      indices.push_back(inner_indices[index]);
    }
    return Shuffle::make({source}, indices);
  }
};

class WholeLoads : public IRMutator {
 public:
  explicit WholeLoads(std::string name) : name_(std::move(name)) {}

 protected:
  using IRMutator::visit;

  Stmt visit(const Store* store) override {
    if (store->name == name_) {
      stored_lanes_ = store->value.type().lanes();
    }
    return IRMutator::visit(store);
  }

  Expr visit(const Load* load) override {
    const auto* ramp = load->index.as<Ramp>();
    const auto first = ramp == nullptr ? std::nullopt : as_const_int(ramp->base);
    const auto step = ramp == nullptr ? std::nullopt : as_const_int(ramp->stride);
    if (load->name != name_ || !first || !step) {
      return IRMutator::visit(load);
    }
    // Halide may load more lanes than were stored, and then does not use them.
    std::vector<int> indices(ramp->lanes);
    for (int lane = 0; lane < ramp->lanes; ++lane) {
      indices[lane] = std::min(static_cast<int>(*first + lane * *step), stored_lanes_ - 1);
    }
    return Shuffle::make(
        {Load::make(load->type.with_lanes(stored_lanes_), name_, Ramp::make(0, 1, stored_lanes_),
                    {}, {}, const_true(stored_lanes_), {})},
        indices);
  }

 private:
  std::string name_;
  int stored_lanes_ = 0;
};

}  // namespace

void load_as_a_whole(Pipeline pipeline, const Func& one_vector) {
  pipeline.add_custom_lowering_pass(new WholeLoads(one_vector.name()));
}

void lower_shuffles_for_speed(Pipeline pipeline) {
  pipeline.add_custom_lowering_pass(new ShuffleLowering);
}

}  // namespace calotype::generators
