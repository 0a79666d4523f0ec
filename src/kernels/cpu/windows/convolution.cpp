// A convolution and both its gradients are products with the unfolded images, a piece at a time while that is in the
// cache. The weights are read where they lie, so one image costs no more than its share of a batch.
#include <numeric>
#include <utility>

#include "kernels/cpu/jobs.h"
#include "kernels/cpu/products/small_products.h"
#include "kernels/cpu/windows/kernels.h"
#include "kernels/cpu/windows/unfolding.h"

namespace inlay::kernels::cpu {
namespace {

// A length in blocks, of which the last may be shorter.
struct Blocks {
  int64_t count() const { return ceil_div(total, size); }
  Range operator[](int64_t index) const { return {index * size, std::min(size, total - index * size)}; }

  int64_t total;
  int64_t size;
};

// As even as a multiple of `unit` allows, and no longer than about `most`.
Blocks even_blocks(int64_t total, int64_t most, int64_t unit) {
  const int64_t size = ceil_div(total, ceil_div(total, most));
  return {total, std::min(total, ceil_div(size, unit) * unit)};
}

// Takes a job's number apart.
int64_t take_digit(int64_t& number, int64_t base) { return std::exchange(number, number / base) % base; }

// Every sum is cut by the shapes alone, so the thread count changes no bit.
class Convolver {
 public:
  explicit Convolver(const Convolution& c)
      : weight_(c.weight),
        in_(c.in, c.window, c.out),
        out_(c.out),
        groups_(c.groups),
        taps_(std::ssize(in_.taps())),
        ins_(c.weight.shape[1]),
        outs_(c.weight.shape[0] / c.groups),
        windows_(even_blocks(c.out.axes(2, c.out.rank).numel(), most_columns(taps_), 32)),
        images_(even_blocks(c.in.shape[0], std::max<int64_t>(1, most_columns(taps_) / windows_.total), 1)) {}

  void find_out() const {
    const int64_t pieces = images_.count() * windows_.count() * groups_;
    const int64_t wanted_jobs = thread_count() > 1 && pieces < 8 * thread_count() ? thread_count() : 1;
    const Blocks ins = {ins_, std::max<int64_t>(1, depth / taps_)};
    const Blocks outs =
        even_blocks(outs_, std::min(depth, ceil_div(outs_, wanted_jobs / std::gcd(wanted_jobs, pieces))), 8);
    for_each_job(pieces * outs.count(), cost_of(outs.size * ins_), room_for(ins, outs), [&](int64_t job, float* room) {
      const Range block = outs[take_digit(job, outs.count())];
      const int64_t group = take_digit(job, groups_);
      const Columns columns = columns_of(job);
      const Range channels = in_group(block, group, outs_);
      const Piece out = out_.place(channels, columns, room + unfolded_floats(ins));
      for (int64_t k = 0; k < ins.count(); ++k) {
        const Piece in = in_.read(in_group(ins[k], group, ins_), columns, room);
        const float* weights = weight_.as<float>() + (channels.first * ins_ + ins[k].first) * taps_;
        multiply_small({out.data,
                        out.row_step,
                        {weights, ins_ * taps_, 1},
                        {in.data, in.row_step, 1},
                        block.count,
                        columns.count(),
                        ins[k].count * taps_,
                        k > 0});
      }
      out_.write(channels, columns, out);
    });
  }

  void find_in() const {
    const Scratch<float> turned(backend(), weight_.numel());
    turn_weights(turned.data());
    const Blocks ins =
        even_blocks(ins_, std::max<int64_t>(1, (taps_ == 1 ? depth : 2 * depth) / taps_), taps_ < 32 ? 8 : 1);
    const Blocks outs = {outs_, depth};
    const int64_t cost = cost_of(outs_ * ins.size) * windows_.count();
    for_each_job(images_.count() * groups_ * ins.count(), cost, room_for(ins, outs), [&](int64_t job, float* room) {
      const Range block = ins[take_digit(job, ins.count())];
      const int64_t group = take_digit(job, groups_);
      const Range channels = in_group(block, group, ins_);
      for (int64_t part = 0; part < windows_.count(); ++part) {
        const Columns columns = {images_[job], windows_[part]};
        const Piece in = in_.place(channels, columns, room);
        for (int64_t k = 0; k < outs.count(); ++k) {
          const Piece out = out_.read(in_group(outs[k], group, outs_), columns, room + unfolded_floats(ins));
          const float* weights = turned.data() + channels.first * taps_ * outs_ + outs[k].first;
          multiply_small({in.data,
                          in.row_step,
                          {weights, outs_, 1},
                          {out.data, out.row_step, 1},
                          block.count * taps_,
                          columns.count(),
                          outs[k].count,
                          k > 0});
        }
        in_.write(channels, columns, in);
      }
    });
  }

  void find_weight() const {
    constexpr int64_t enough_jobs = 32;
    const Blocks ins = {ins_, taps_ == 1 ? depth : std::clamp<int64_t>(4 * depth / taps_, 1, 32)};
    const Blocks outs = even_blocks(outs_, depth, 8);
    const int64_t blocks = groups_ * ins.count() * outs.count();
    // Where the weight has few blocks, the columns are shared too, and each share has sums of its own.
    const int64_t pieces = images_.count() * windows_.count();
    const Blocks shares = {pieces, ceil_div(pieces, ceil_div(enough_jobs, blocks))};
    const int64_t count = weight_.numel();
    const Scratch<float> apart(backend(), shares.count() > 1 ? shares.count() * count : 0);
    float* sums = shares.count() > 1 ? apart.data() : weight_.as<float>();

    const int64_t cost = cost_of(outs.size * std::min(ins.size, ins_)) * shares.size;
    for_each_job(shares.count() * blocks, cost, room_for(ins, outs), [&](int64_t job, float* room) {
      const Range in_block = ins[take_digit(job, ins.count())];
      const Range out_block = outs[take_digit(job, outs.count())];
      const int64_t group = take_digit(job, groups_);
      const Range channels = in_group(out_block, group, outs_);
      float* own = sums + job * count + (channels.first * ins_ + in_block.first) * taps_;
      for (int64_t piece = shares[job].first; piece < shares[job].end(); ++piece) {
        const Columns columns = columns_of(piece);
        const Piece in = in_.read(in_group(in_block, group, ins_), columns, room);
        const Piece out = out_.read(channels, columns, room + unfolded_floats(ins));
        multiply_small({own,
                        ins_ * taps_,
                        {out.data, out.row_step, 1},
                        {in.data, 1, in.row_step},
                        out_block.count,
                        in_block.count * taps_,
                        columns.count(),
                        piece > shares[job].first});
      }
    });
    if (shares.count() == 1) return;
    const int64_t shape[] = {shares.count(), count};
    const int64_t joined[] = {1, count};
    const int64_t strides[] = {count, 1};
    backend().reduction().sum({weight_.data, float32, 2, joined, strides},
                              {reinterpret_cast<std::byte*>(sums), float32, 2, shape, strides}, 1);
  }

 private:
  static constexpr int64_t depth = 256;  // the rows that the product's kernel takes at once

  // A piece has all the taps of at least one channel, so for very many it is narrower.
  static int64_t most_columns(int64_t taps) { return std::clamp<int64_t>((int64_t{1} << 20) / taps, 32, 416); }
  static Range in_group(Range block, int64_t group, int64_t channels) {
    return {group * channels + block.first, block.count};
  }
  Columns columns_of(int64_t piece) const {
    return {images_[piece / windows_.count()], windows_[piece % windows_.count()]};
  }
  int64_t widest() const { return images_.size * windows_.size; }
  int64_t unfolded_floats(const Blocks& ins) const { return std::min(ins.size, ins_) * taps_ * widest(); }
  int64_t room_for(const Blocks& ins, const Blocks& outs) const { return unfolded_floats(ins) + outs.size * widest(); }
  int64_t cost_of(int64_t pairs_of_channels) const { return pairs_of_channels * taps_ * widest(); }

  // To [groups, input channels and taps, output channels].
  void turn_weights(float* turned) const {
    const int64_t length = ins_ * taps_;
    const int64_t shape[] = {groups_, length, outs_};
    const int64_t new_strides[] = {length * outs_, outs_, 1};
    const int64_t old_strides[] = {length * outs_, 1, length};
    backend().movement().copy({reinterpret_cast<std::byte*>(turned), float32, 3, shape, new_strides},
                              {weight_.data, float32, 3, shape, old_strides});
  }

  View weight_;
  Unfolding in_;
  Unfolding out_;
  int64_t groups_;
  int64_t taps_;
  int64_t ins_;  // the channels in a group
  int64_t outs_;
  Blocks windows_;
  Blocks images_;  // small ones are taken several at a time
};

}  // namespace

bool CpuWindows::convolve(Convolution::Unknown unknown, const Convolution& convolution) {
  if (!has_small_kernel()) return false;
  const Convolver convolver(convolution);
  switch (unknown) {
    case Convolution::Unknown::out: convolver.find_out(); break;
    case Convolution::Unknown::in: convolver.find_in(); break;
    case Convolution::Unknown::weight: convolver.find_weight(); break;
  }
  return true;
}

}  // namespace inlay::kernels::cpu
