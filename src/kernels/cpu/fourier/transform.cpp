// FFTW sees only blocks of complex lines that fit the cache. The blocks depend on the shape alone, so the thread count
// changes no bit.
#include <climits>

#include "kernels/cpu/fourier/fftw.h"
#include "kernels/cpu/fourier/halving.h"
#include "kernels/cpu/fourier/kernels.h"
#include "kernels/cpu/jobs.h"
#include "kernels/plan_cache.h"

namespace inlay::kernels::cpu {
namespace {

template <class T>
std::shared_ptr<const Halving<T>> halving_for(int64_t length, bool is_inverse) {
  if (!Halving<T>::suits(length)) return nullptr;
  static auto* const cache = new PlanCache<std::pair<int64_t, bool>, const Halving<T>>;
  return cache->find({length, is_inverse}, length,
                     [&] { return std::make_shared<const Halving<T>>(length, is_inverse); });
}

template <class T>
class Transform {
 public:
  explicit Transform(const FourierPass& pass)
      : pass_(pass), length_(pass.length()), inner_(pass.in.shape[2]), scale_(static_cast<T>(pass.scale)) {
    if (pass.in.dtype != pass.out.dtype) halving_ = halving_for<T>(length_, pass.is_inverse);
    span_ = halving_ ? length_ / 2 : length_;
    const bool has_rows = inner_ == 1;
    // Gathered columns lie a little apart, so that they do not all fall in one set of the cache.
    pitch_ = has_rows ? span_ : span_ + 8;
    lines_ = has_rows ? pass.in.shape[0] : inner_;
    const int64_t fitting_rows = std::max<int64_t>(1024 / span_ * 2, 1);
    const int64_t fitting_columns = std::clamp<int64_t>((1 << 16) / span_, 4, 128 / sizeof(Number));
    block_ = std::min(lines_, has_rows ? fitting_rows : fitting_columns);
  }

  bool run() const {
    const int64_t blocks = ceil_div(lines_, block_);
    const auto whole_plan = plan_for(block_);
    const auto last_plan = lines_ % block_ == 0 ? whole_plan : plan_for(lines_ % block_);
    if (!whole_plan || !last_plan) return false;
    const int64_t numbers = ceil_div(block_ * pitch_, 8) * 8;
    const int64_t bytes = numbers * static_cast<int64_t>(sizeof(Number));
    const int64_t planes = inner_ == 1 ? 1 : pass_.in.shape[0];
    for_each_job(planes * blocks, 4 * bytes, bytes / 2, [&](int64_t job, float* room) {
      const int64_t first = job % blocks * block_;
      const int64_t count = std::min(block_, lines_ - first);
      auto* before = reinterpret_cast<Number*>(room);
      const Block block = {count == block_ ? *whole_plan : *last_plan, count, before, before + numbers};
      if (inner_ > 1) {
        columns(block, job / blocks * length_ * inner_ + first);
      } else if (!is_complex(pass_.in.dtype)) {
        from_real_rows(block, first);
      } else if (!is_complex(pass_.out.dtype)) {
        to_real_rows(block, first);
      } else {
        rows(block, first);
      }
    });
    return true;
  }

 private:
  using Number = Complex<T>;
  using Plan = FftwPlan<T>;

  // So many lines, with room for them on each side of the plan.
  struct Block {
    const Plan& plan;
    int64_t count;
    Number* before;
    Number* after;
  };

  std::shared_ptr<const Plan> plan_for(int64_t lines) const {
    return Plan::find({static_cast<int>(span_), static_cast<int>(pitch_), static_cast<int>(lines), pass_.is_inverse});
  }

  // The rows where they lie if the plan can read them there, and else a copy.
  const Number* readable(const Block& block, const void* rows) const {
    if (Plan::is_aligned(rows) && pass_.in.data != pass_.out.data) return static_cast<const Number*>(rows);
    std::memcpy(block.before, rows, block.count * span_ * sizeof(Number));
    return block.before;
  }

  void run_into(const Block& block, void* rows, const Number* from, T scale) const {
    Number* result = Plan::is_aligned(rows) ? static_cast<Number*>(rows) : block.after;
    block.plan.run(result, from);
    if (result == rows && scale == 1) return;
    const T* parts = reinterpret_cast<const T*>(result);
    for (int64_t i = 0, count = 2 * block.count * span_; i < count; ++i) static_cast<T*>(rows)[i] = parts[i] * scale;
  }

  void rows(const Block& block, int64_t first) const {
    const Number* from = readable(block, pass_.in.as<Number>() + first * length_);
    run_into(block, pass_.out.as<Number>() + first * length_, from, scale_);
  }

  void columns(const Block& block, int64_t offset) const {
    const Number* in = pass_.in.as<Number>() + offset;
    Number* out = pass_.out.as<Number>() + offset;
    const T scale = scale_;
    for (int64_t i = 0; i < length_; ++i) {
      for (int64_t line = 0; line < block.count; ++line) block.before[line * pitch_ + i] = in[i * inner_ + line];
    }
    block.plan.run(block.after, block.before);
    for (int64_t i = 0; i < length_; ++i) {
      for (int64_t line = 0; line < block.count; ++line) {
        const Number term = block.after[line * pitch_ + i];
        out[i * inner_ + line] = {term.re * scale, term.im * scale};
      }
    }
  }

  void from_real_rows(const Block& block, int64_t first) const {
    const int64_t terms = length_ / 2 + 1;
    const T* in = pass_.in.as<T>() + first * length_;
    Number* out = pass_.out.as<Number>() + first * terms;
    if (halving_) {
      block.plan.run(block.after, readable(block, in));
      for (int64_t line = 0; line < block.count; ++line)
        halving_->to_spectrum(out + line * terms, block.after + line * span_, scale_);
      return;
    }
    for (int64_t i = 0; i < block.count * length_; ++i) block.before[i] = {in[i] * scale_, 0};
    block.plan.run(block.after, block.before);
    for (int64_t line = 0; line < block.count; ++line) {
      Number* spectrum = out + line * terms;
      std::copy_n(block.after + line * length_, terms, spectrum);
      spectrum[0].im = 0;
    }
  }

  void to_real_rows(const Block& block, int64_t first) const {
    const int64_t terms = length_ / 2 + 1;
    const Number* in = pass_.in.as<Number>() + first * terms;
    T* out = pass_.out.as<T>() + first * length_;
    if (halving_) {
      for (int64_t line = 0; line < block.count; ++line)
        halving_->from_spectrum(block.before + line * span_, in + line * terms, scale_);
      run_into(block, out, block.before, 1);
      return;
    }
    for (int64_t line = 0; line < block.count; ++line) {
      Number* whole = block.before + line * length_;
      std::copy_n(in + line * terms, terms, whole);
      for (int64_t k = terms; k < length_; ++k) whole[k] = {whole[length_ - k].re, -whole[length_ - k].im};
      whole[0].im = 0;
      if (length_ % 2 == 0) whole[length_ / 2].im = 0;
    }
    block.plan.run(block.after, block.before);
    for (int64_t i = 0; i < block.count * length_; ++i) out[i] = block.after[i].re * scale_;
  }

  const FourierPass& pass_;
  int64_t length_;
  int64_t inner_;
  T scale_;
  std::shared_ptr<const Halving<T>> halving_;
  int64_t span_;  // the length of the complex transform
  int64_t pitch_;
  int64_t lines_;  // that lie side by side: all the rows, or the columns of one plane
  int64_t block_;
};

}  // namespace

bool CpuFourier::transform(const FourierPass& pass) {
  if (pass.length() > INT_MAX / 2) return false;  // FFTW counts in an int
  return real_dtype(pass.in.dtype) == float32 ? Transform<float>(pass).run() : Transform<double>(pass).run();
}

}  // namespace inlay::kernels::cpu
