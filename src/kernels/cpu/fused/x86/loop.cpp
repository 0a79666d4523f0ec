// The loops around the steps, and the memory that the code runs in. See Note [Emitted loops].
#include <sys/mman.h>

#include <bit>
#include <cstddef>

#include "kernels/cpu/elementwise/loops.h"
#include "kernels/cpu/fused/x86/rules.h"
#include "kernels/cpu/reduction/loops.h"

namespace inlay::kernels::cpu {
namespace x86 {
namespace {

Rule rule_of(const LoweredSteps& steps, int index, InstructionSet set) {
  const Step& step = steps[index];
  if (step.kind == Step::Kind::cast) return rule_of_cast(step.dtype, steps[step.from[0]].dtype, set);
  return rule_of_map(step.op, step.compute, set);
}

class Failure final : public asmjit::ErrorHandler {
 public:
  void handleError(asmjit::Error /*error*/, const char* /*message*/, asmjit::BaseEmitter* /*origin*/) override {
    has_happened = true;
  }

  bool has_happened = false;
};

class LoopWriter {
 public:
  LoopWriter(as::Compiler& compiler, const LoweredSteps& steps, const LoopSpec& spec)
      : cc_(compiler),
        steps_(steps),
        spec_(spec),
        rows_(start_function()),
        lanes_(compiler, spec.set, spec.lane_bytes),
        values_(steps.size()),
        is_uniform_(steps.size()) {}

  void write() {
    const as::Gp row = cc_.newInt64();
    cc_.xor_(row, row);
    const asmjit::Label next_row = cc_.newLabel();
    cc_.bind(next_row);
    point_at(row);
    write_uniform_steps();
    write_row();
    cc_.inc(row);
    cc_.cmp(row, as::qword_ptr(rows_, offsetof(Rows, height)));
    cc_.jl(next_row);
    if (spec_.reach == Reach::beyond_cache) cc_.sfence();
    cc_.endFunc();
  }

 private:
  as::Gp start_function() {
    asmjit::FuncNode* function = cc_.addFunc(asmjit::FuncSignatureT<void, const Rows*>());
    function->frame().setAvxEnabled();
    function->frame().setAvxCleanup();
    if (spec_.set == InstructionSet::avx512) function->frame().setAvx512Enabled();
    const as::Gp rows = cc_.newIntPtr();
    function->setArg(0, rows);
    return rows;
  }

  void point_at(const as::Gp& row) {
    for (size_t k = 0; k < spec_.reads.size() + spec_.writes.size(); ++k) {
      const auto stream = static_cast<int32_t>(offsetof(Rows, streams) + k * sizeof(Rows::Stream));
      const as::Gp start = starts_.emplace_back(cc_.newIntPtr());
      cc_.mov(start, as::qword_ptr(rows_, stream + static_cast<int32_t>(offsetof(Rows::Stream, row_bytes))));
      cc_.imul(start, row);
      cc_.add(start, as::qword_ptr(rows_, stream));
      // The rows of a sum across are short pieces of longer ones, so what comes next lies below them.
      if (spec_.ending != Ending::add_across || spec_.reach == Reach::near) continue;
      const as::Gp below = two_rows_below_.emplace_back(cc_.newIntPtr());
      cc_.mov(below, as::qword_ptr(rows_, stream + static_cast<int32_t>(offsetof(Rows::Stream, row_bytes))));
      cc_.lea(below, as::ptr(start, below, 1));
    }
  }

  // Those that are the same all along a row are computed once for it.
  void write_uniform_steps() {
    for (size_t k = 0; k < spec_.reads.size(); ++k) {
      const auto [step, is_uniform] = spec_.reads[k];
      is_uniform_[step] = is_uniform;
      if (is_uniform) values_[step] = lanes_.broadcast(steps_[step].dtype, as::ptr(starts_[k]));
    }
    for (const int step : spec_.computed) {
      is_uniform_[step] = std::ranges::all_of(steps_[step].operands(), [&](int from) { return is_uniform_[from]; });
      if (is_uniform_[step]) compute(step);
    }
  }

  void write_row() {
    const as::Gp at = cc_.newInt64();
    cc_.xor_(at, at);
    const bool counts = spec_.ending == Ending::count || spec_.ending == Ending::keep_set;
    if (counts) {
      count_ = cc_.newInt64();
      cc_.xor_(count_, count_);
    }
    if (spec_.ending == Ending::add_along) write_chains(at);
    write_rest_of_row(at);
    if (!counts) return;
    if (spec_.ending == Ending::count) {
      cc_.add(as::qword_ptr(starts_.back()), count_);
    } else {
      const as::Gp kept = cc_.newIntPtr();
      cc_.mov(kept, as::qword_ptr(rows_, offsetof(Rows, kept)));
      cc_.mov(as::qword_ptr(kept), count_);
    }
  }

  // See Note [Order of a sum].
  void write_chains(const as::Gp& at) {
    const int length = sum_chains * lanes_.doubles_in_a_vector();
    as::Vec chains[sum_chains];
    for (as::Vec& chain : chains) {
      chain = lanes_.room_for_doubles();
      cc_.emit(inst::kIdVxorpd, chain, chain, chain);
    }
    const as::Gp end = cc_.newInt64();
    cc_.mov(end, as::qword_ptr(rows_, offsetof(Rows, width)));
    cc_.and_(end, -length);
    const asmjit::Label again = cc_.newLabel();
    cc_.align(asmjit::AlignMode::kCode, 32);
    cc_.bind(again);
    for (int chain = 0; chain < sum_chains;) {
      write_steps(at, Lanes::Extent::all);
      for (const as::Vec& terms : terms_of_last_step()) {
        cc_.emit(inst::kIdVaddpd, chains[chain], chains[chain], terms);
        ++chain;
      }
      cc_.add(at, lanes_.count());
    }
    cc_.cmp(at, end);
    cc_.jl(again);

    const as::Gp& out = starts_.back();
    for (const as::Vec& chain : chains) {
      cc_.emit(inst::kIdVmovupd, as::ptr(out), chain);
      cc_.add(out, chain.size());
    }
    // So that the term at `at` comes next.
    cc_.shl(end, 3);
    cc_.sub(out, end);
  }

  void write_rest_of_row(const as::Gp& at) {
    const as::Gp end = cc_.newInt64();
    const as::Mem width = as::qword_ptr(rows_, offsetof(Rows, width));
    cc_.mov(end, width);
    cc_.and_(end, -lanes_.count());
    write_loop(at, end, Lanes::Extent::all, lanes_.count());

    cc_.mov(end, width);
    if (!lanes_.has_avx512()) {
      write_loop(at, end, Lanes::Extent::first, 1);
      return;
    }
    const asmjit::Label done = cc_.newLabel();
    cc_.sub(end, at);
    cc_.jz(done);
    lanes_.set_tail_mask(end);
    write_steps(at, Lanes::Extent::under_tail_mask);
    write_ending(at, Lanes::Extent::under_tail_mask);
    cc_.bind(done);
  }

  void write_loop(const as::Gp& at, const as::Gp& end, Lanes::Extent extent, int stride) {
    const asmjit::Label again = cc_.newLabel();
    const asmjit::Label done = cc_.newLabel();
    cc_.cmp(at, end);
    cc_.jge(done);
    cc_.align(asmjit::AlignMode::kCode, 32);
    cc_.bind(again);
    write_steps(at, extent);
    write_ending(at, extent);
    cc_.add(at, stride);
    cc_.cmp(at, end);
    cc_.jl(again);
    cc_.bind(done);
  }

  as::Mem element(const as::Gp& start, const as::Gp& at, int step) const {
    return as::ptr(start, at, std::countr_zero<uint64_t>(element_size(steps_[step].dtype)));
  }

  void prefetch(size_t stream, const as::Gp& at, int step) {
    if (spec_.reach == Reach::near) return;
    if (spec_.ending == Ending::store) {
      cc_.prefetcht1(element(starts_[stream], at, step).cloneAdjusted(4096));
    } else if (spec_.ending == Ending::add_across) {
      cc_.prefetcht0(element(two_rows_below_[stream], at, step));
    } else {
      cc_.prefetcht0(element(starts_[stream], at, step).cloneAdjusted(reduction_prefetch_distance));
    }
  }

  // Whether the last step is a Select that the ending does the work of.
  bool ends_under_mask() const { return spec_.keeps_target && lanes_.has_avx512(); }

  // Each read is loaded when it is first needed, which spares registers; and all before any write.
  void write_steps(const as::Gp& at, Lanes::Extent extent) {
    std::vector<bool> is_ready = is_uniform_;
    const auto need = [&](int step) {
      if (is_ready[step]) return;
      const size_t stream = std::ranges::find(spec_.reads, step, &LoopSpec::Read::step) - spec_.reads.begin();
      prefetch(stream, at, step);
      values_[step] = lanes_.load(steps_[step].dtype, element(starts_[stream], at, step), extent);
      is_ready[step] = true;
    };
    for (const int step : spec_.computed) {
      if (is_ready[step]) continue;
      if (step == spec_.computed.back() && ends_under_mask()) {
        need(steps_[step].from[0]);
        need(steps_[step].from[1]);
        return;
      }
      std::ranges::for_each(steps_[step].operands(), need);
      compute(step);
      is_ready[step] = true;
    }
  }

  void write_ending(const as::Gp& at, Lanes::Extent extent) {
    const int last = spec_.computed.back();
    const Value& mask = values_[steps_[last].from[0]];
    const Value& chosen = values_[steps_[last].from[1]];
    if (spec_.ending == Ending::keep_set) {
      lanes_.store_set(mask, element(starts_.back(), count_, last), chosen, extent);
      cc_.add(count_, lanes_.count_set(mask, extent));
    } else if (spec_.ending == Ending::count) {
      cc_.add(count_, lanes_.count_set(values_[last], extent));
    } else if (spec_.ending != Ending::store) {
      write_terms(at, extent);
    } else if (ends_under_mask()) {
      lanes_.store_where(mask, element(starts_.back(), at, last), chosen, extent);
    } else {
      write_stores(at, extent);
    }
  }

  void write_stores(const as::Gp& at, Lanes::Extent extent) {
    size_t stream = spec_.reads.size();
    for (const int step : spec_.writes) {
      const as::Mem to = element(starts_[stream++], at, step);
      if (spec_.reach == Reach::beyond_cache && extent == Lanes::Extent::all) {
        lanes_.store_past_cache(to, values_[step]);
      } else {
        lanes_.store(to, values_[step], extent);
      }
    }
  }

  std::vector<as::Vec> terms_of_last_step() {
    std::vector<as::Vec> terms = lanes_.as_doubles(values_[spec_.computed.back()]);
    if (spec_.adds_squares) {  // of floats, so these registers are new
      for (const as::Vec& term : terms) cc_.emit(inst::kIdVmulpd, term, term, term);
    }
    return terms;
  }

  void write_terms(const as::Gp& at, Lanes::Extent extent) {
    as::Mem to = as::ptr(starts_.back(), at, 3);
    for (const as::Vec& terms : terms_of_last_step()) {
      const as::Vec sums = spec_.ending == Ending::add_across ? lanes_.room_for_doubles() : terms;
      if (spec_.ending == Ending::add_across) cc_.emit(inst::kIdVaddpd, sums, terms, to);
      if (extent == Lanes::Extent::first) {
        cc_.vmovsd(to, sums.xmm());
        return;
      }
      cc_.emit(inst::kIdVmovupd, to, sums);
      to.addOffset(sums.size());
    }
  }

  void compute(int index) {
    const Step& step = steps_[index];
    const Operands operands = {values_[step.from[0]], values_[step.from[1]], values_[step.from[2]], step.dtype};
    values_[index] = rule_of(steps_, index, spec_.set)(lanes_, operands);
  }

  as::Compiler& cc_;
  const LoweredSteps& steps_;
  const LoopSpec& spec_;
  as::Gp rows_;
  Lanes lanes_;
  std::vector<as::Gp> starts_;  // of each stream's present row
  std::vector<as::Gp> two_rows_below_;
  as::Gp count_;  // of the true values in the row so far
  std::vector<Value> values_;
  std::vector<bool> is_uniform_;
};

// Its pages are never writable and executable at once.
std::unique_ptr<EmittedLoop> in_executable_memory(asmjit::CodeHolder& code) {
  if (code.flatten() != asmjit::kErrorOk || code.resolveUnresolvedLinks() != asmjit::kErrorOk) return {};
  const size_t bytes = code.codeSize();
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return {};  // NOLINT(performance-no-int-to-ptr)
  auto loop = std::make_unique<EmittedLoop>(memory, bytes);
  const bool is_ready = code.relocateToBase(reinterpret_cast<uintptr_t>(memory)) == asmjit::kErrorOk &&
                        code.copyFlattenedData(memory, bytes) == asmjit::kErrorOk &&
                        mprotect(memory, bytes, PROT_READ | PROT_EXEC) == 0;
  if (!is_ready) return {};
  return loop;
}

}  // namespace
}  // namespace x86

InstructionSet instruction_set() {
  switch (vector_bytes()) {
    case 64: return InstructionSet::avx512;
    case 32: return InstructionSet::avx2;
    default: return InstructionSet::none;
  }
}

bool EmittedLoop::has_rule(const LoweredSteps& steps, int index, InstructionSet set, int lane_bytes) {
  // The masks of AVX2 are as wide as the values that they choose between, so one loop has one width.
  const auto suits = [&](DType dtype) {
    const bool fills_lanes = dtype == bool_ || std::max<int64_t>(element_size(dtype), 4) == lane_bytes;
    return !is_complex(dtype) && !is_storage_only(dtype) && (fills_lanes || set == InstructionSet::avx512);
  };
  const auto operand_suits = [&](int from) { return suits(steps[from].dtype); };
  return set != InstructionSet::none && suits(steps[index].dtype) &&
         std::ranges::all_of(steps[index].operands(), operand_suits) && x86::rule_of(steps, index, set) != nullptr;
}

std::unique_ptr<EmittedLoop> EmittedLoop::emit(const LoweredSteps& steps, const LoopSpec& spec) {
  asmjit::CodeHolder code;
  x86::Failure failure;
  if (code.init(asmjit::Environment::host()) != asmjit::kErrorOk) return {};
  code.setErrorHandler(&failure);
  asmjit::x86::Compiler compiler(&code);
  x86::LoopWriter(compiler, steps, spec).write();
  if (failure.has_happened || compiler.finalize() != asmjit::kErrorOk) return {};
  return x86::in_executable_memory(code);
}

EmittedLoop::~EmittedLoop() { munmap(code_, bytes_); }

}  // namespace inlay::kernels::cpu
