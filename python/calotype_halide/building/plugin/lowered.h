#pragma once

#include <fstream>

#include "stages.h"

// Finds the vector loops that Halide could not keep as whole vectors.
namespace plugin {

/// Halide loads and stores one lane at a time, unless the lanes are neighbours.
class VectorAccesses : public IRVisitor {
 public:
  struct Use {
    bool is_dense = false;
    /// "indexed", "strided" or "scattered"; empty if every access is dense.
    std::string fault;
  };

  /// By the Func that is being computed, "load" or "store", and the buffer.
  std::map<std::tuple<std::string, std::string, std::string>, Use> uses;
  std::set<std::string> computed;
  std::set<std::string> with_vectors;

 protected:
  using IRVisitor::visit;

  void visit(const ProducerConsumer* part) override {
    const std::string outer = std::exchange(func_, part->is_producer ? part->name : func_);
    computed.insert(func_);
    IRVisitor::visit(part);
    func_ = outer;
  }

  void visit(const Let* let) override { visit_let(let); }
  void visit(const LetStmt* let) override { visit_let(let); }

  void visit(const Variable* variable) override { has_data_ |= data_.contains(variable->name); }

  void visit(const Load* load) override {
    note("load", load->name, load->index);
    has_data_ = load->type.is_vector();
  }

  void visit(const Store* store) override {
    store->value.accept(this);
    note("store", store->name, store->index);
  }

 private:
  /// Whether it is made of vectors that were loaded.
  bool depends_on_data(const Expr& value) {
    const bool outer = std::exchange(has_data_, false);
    value.accept(this);
    return std::exchange(has_data_, outer);
  }

  template <typename Binding>
  void visit_let(const Binding* let) {
    if (depends_on_data(let->value)) {
      data_.insert(let->name);
    }
    let->body.accept(this);
  }

  void note(const char* kind, const std::string& buffer, const Expr& index) {
    const bool is_indexed = depends_on_data(index);
    if (index.type().is_scalar() || index.as<Broadcast>() != nullptr) {
      return;
    }
    // Funcs that compute_with() joins share one producer, so a store names its own Func.
    const std::string name = buffer.substr(0, buffer.find('.'));
    with_vectors.insert({func_, kind == std::string("store") ? name : func_});
    Use& use = uses[{func_, kind, name}];
    const auto* ramp = index.as<Ramp>();
    if (ramp != nullptr && std::abs(as_const_int(ramp->stride).value_or(0)) == 1) {
      use.is_dense = true;
    } else if (is_indexed) {
      use.fault = "indexed";
    } else if (use.fault.empty()) {
      use.fault = ramp != nullptr ? "strided" : "scattered";
    }
  }

  std::string func_;
  std::set<std::string> data_;
  bool has_data_ = false;
};

/// A last lowering pass, which changes nothing. It writes lowered.stmt, and adds to facts.txt.
class Inspector : public IRMutator {
 public:
  Inspector(std::string folder, const Functions& functions) : folder_(std::move(folder)) {
    for (const Function& function : functions) {
      for_each_stage(function, [&](const std::string& /*name*/, const Definition& stage) {
        for (const Dim& dim : stage.schedule().dims()) {
          if (dim.for_type == ForType::Vectorized) {
            vectorized_.insert(function.name());
          }
        }
      });
    }
  }

  using IRMutator::mutate;

  Stmt mutate(const Stmt& lowered) override {
    std::ofstream(folder_ + "/lowered.stmt") << lowered;
    VectorAccesses accesses;
    lowered.accept(&accesses);
    std::ofstream facts(folder_ + "/facts.txt", std::ios::app);
    for (const auto& [key, use] : accesses.uses) {
      const auto& [func, kind, buffer] = key;
      // Beside dense accesses, the others are those of an image's edges, or of a rarer layout.
      if (use.fault == "indexed" || !use.is_dense) {
        facts << "lanes\t" << func << '\t' << kind << '\t' << buffer << '\t' << use.fault << '\n';
      }
    }
    for (const std::string& func : vectorized_) {
      if (accesses.computed.contains(func) && !accesses.with_vectors.contains(func)) {
        facts << "scalar\t" << func << '\n';
      }
    }
    return lowered;
  }

 private:
  std::string folder_;
  std::set<std::string> vectorized_;
};

}  // namespace plugin
