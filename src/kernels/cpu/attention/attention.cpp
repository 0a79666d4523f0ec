// Attention a block of queries at a time, over the ranges of keys that it sees, with a softmax that is kept up to
// date as they come. The method is that of Dao et al., "FlashAttention" (2022).
#include <cmath>
#include <numeric>
#include <span>

#include "kernels/cpu/attention/kernels.h"
#include "kernels/cpu/attention/loops.h"
#include "kernels/cpu/jobs.h"
#include "kernels/cpu/products/small_products.h"
#include "kernels/cpu/tile.h"

namespace inlay::kernels::cpu {
namespace {

int64_t heads_in(const View& view) { return view.axes(0, 3).numel(); }

// Whether no product can meet or make a NaN or an infinity, which a share of zero would then fail to hide.
bool is_tame(const Attention& a) {
  const auto is_small = [&](const View& view, float limit) {
    std::atomic<bool> all = true;
    const int64_t step = a.query.shape[2] / view.shape[2];
    parallel_for(heads_in(view), view.shape[3] * view.shape[4] * 4, [&](int64_t begin, int64_t end) {
      for (int64_t number = begin; number < end; ++number) {
        const float* rows = Head(a, number * step).row(view, 0);
        if (!attention_loops().are_below(rows, view.shape[3], view.strides[3], view.shape[4], limit)) all = false;
      }
    });
    return all.load();
  };
  constexpr float limit = 0x1p40;
  return std::abs(a.scale) < 0x1p20 && is_small(a.query, limit) && is_small(a.key, limit) && is_small(a.value, limit);
}

// One thread's work on one block of queries.
class Block {
 public:
  static int64_t room_for(const Attention& a) {
    return (2 * most_keys + 2 * a.query.shape[4] + a.value.shape[4]) * block_queries;
  }

  Block(const Attention& a, const Sight& sight, const Head& head, int64_t block, float* room)
      : a_(a),
        sight_(sight),
        head_(head),
        block_(block),
        first_(block * block_queries),
        count_(std::min(block_queries, a.query.shape[3] - first_)),
        width_(a.query.shape[4]),
        value_width_(a.value.shape[4]),
        scores_(room),
        score_grads_(scores_ + most_keys * block_queries),
        queries_(score_grads_ + most_keys * block_queries),
        query_grads_(queries_ + width_ * block_queries),
        outs_(query_grads_ + width_ * block_queries) {
    turn_in(queries_, a.query);
    for (int64_t i = 0; i < width_ * block_queries; ++i) queries_[i] *= a.scale;
  }

  void attend() const {
    Softmaxes so_far;
    std::ranges::fill(so_far.largest, -INFINITY);
    std::ranges::fill(so_far.sum, 0);
    std::fill_n(outs_, value_width_ * block_queries, 0.0F);
    for_each_range([&](KeyRange keys) {
      attention_loops().take_scores(so_far, scores_, keys.count, outs_, value_width_);
      add_weighted(outs_, a_.value, keys, scores_);
    });
    for (int64_t query = 0; query < count_; ++query) {
      so_far.sum[query] = so_far.sum[query] == 0 ? 0 : 1 / so_far.sum[query];
      head_.row(a_.stats, first_ + query)[0] = so_far.largest[query];
      head_.row(a_.stats, first_ + query)[1] = so_far.sum[query];
    }
    for (int64_t i = 0; i < value_width_; ++i) {
      for (int64_t query = 0; query < block_queries; ++query) outs_[i * block_queries + query] *= so_far.sum[query];
    }
    turn_out(a_.out, outs_);
  }

  // It adds to the gradients of the keys, less their scale, and of the values.
  void differentiate(const AttentionGrads& out, const View& grad) const {
    Softmaxes whole = {};
    float centres[block_queries] = {};
    turn_in(outs_, grad);
    for (int64_t query = 0; query < count_; ++query) {
      whole.largest[query] = head_.row(a_.stats, first_ + query)[0];
      whole.sum[query] = head_.row(a_.stats, first_ + query)[1];
      const float* result = head_.row(a_.out, first_ + query);
      centres[query] = std::transform_reduce(result, result + value_width_, head_.row(grad, first_ + query), 0.0F);
    }
    std::fill_n(query_grads_, width_ * block_queries, 0.0F);
    for_each_range([&](KeyRange keys) {
      multiply_rows(score_grads_, a_.value, keys, outs_);
      attention_loops().differentiate(whole, centres, scores_, score_grads_, keys.count);
      add_to_keys(out.value, keys, scores_, grad);
      add_to_keys(out.key, keys, score_grads_, a_.query);
      add_weighted(query_grads_, a_.key, keys, score_grads_);
    });
    for (int64_t i = 0; i < width_ * block_queries; ++i) query_grads_[i] *= a_.scale;
    turn_out(out.query, query_grads_);
  }

 private:
  // Calls body(keys), with their masked scores in place.
  template <class Body>
  void for_each_range(const Body& body) const {
    for (KeyRange keys = sight_.next(head_, block_, 0); keys.count > 0;
         keys = sight_.next(head_, block_, keys.first + keys.count)) {
      multiply_rows(scores_, a_.key, keys, queries_);
      sight_.apply(scores_, head_, block_, keys);
      body(keys);
    }
  }

  // Between the block's rows of a view, and a column for each. Columns beyond the last query are zeros.
  Tile rows_in(const View& view) const {
    return {reinterpret_cast<std::byte*>(head_.row(view, first_)), float32, 1, view.strides[3]};
  }
  static Tile as_rows(float* columns) { return {reinterpret_cast<std::byte*>(columns), float32, block_queries, 1}; }
  void turn_in(float* columns, const View& view) const {
    if (count_ < block_queries) std::fill_n(columns, view.shape[4] * block_queries, 0.0F);
    move_tile(as_rows(columns), rows_in(view), view.shape[4], count_);
  }
  void turn_out(const View& view, float* columns) const {
    move_tile(rows_in(view), as_rows(columns), view.shape[4], count_);
  }

  // out[key, query] = the view's row for the key, times the query's column.
  void multiply_rows(float* out, const View& view, KeyRange keys, const float* columns) const {
    multiply_small({out,
                    block_queries,
                    {head_.row(view, keys.first), view.strides[3], 1},
                    {columns, block_queries, 1},
                    keys.count,
                    block_queries,
                    view.shape[4],
                    false});
  }
  // Adds to each query's column the view's rows, by its weight for each key.
  void add_weighted(float* columns, const View& view, KeyRange keys, const float* weights) const {
    multiply_small({columns,
                    block_queries,
                    {head_.row(view, keys.first), 1, view.strides[3]},
                    {weights, block_queries, 1},
                    view.shape[4],
                    block_queries,
                    keys.count,
                    true});
  }
  // Adds to each key's row of `out` the block's rows of a view, by its weight for each query.
  void add_to_keys(const View& out, KeyRange keys, const float* weights, const View& view) const {
    multiply_small({head_.row(out, keys.first),
                    out.strides[3],
                    {weights, block_queries, 1},
                    {head_.row(view, first_), view.strides[3], 1},
                    keys.count,
                    view.shape[4],
                    count_,
                    true});
  }

  const Attention& a_;
  const Sight& sight_;
  Head head_;
  int64_t block_;
  int64_t first_;
  int64_t count_;
  int64_t width_;
  int64_t value_width_;
  // Each has a column for each query.
  float* scores_;
  float* score_grads_;
  float* queries_;
  float* query_grads_;
  float* outs_;  // or their gradients
};

}  // namespace

bool CpuAttention::attend(const Attention& a) {
  if (!has_small_kernel()) return false;
  const int64_t heads = heads_in(a.query);
  const int64_t queries = a.query.shape[3];
  const int64_t cost_of_query = a.key.shape[3] * (a.key.shape[4] + a.value.shape[4]);
  constexpr int64_t few = 8;
  if (queries <= few) {  // as in decoding, where a block would be nearly empty
    for_each_job(heads, 4 * queries * cost_of_query, a.key.shape[3], [&](int64_t number, float* room) {
      for (int64_t query = 0; query < queries; ++query) attention_loops().attend_one(a, Head(a, number), query, room);
    });
    return true;
  }
  if (!is_tame(a)) return false;
  const Sight sight(a);
  const int64_t blocks = ceil_div(queries, block_queries);
  for_each_job(heads * blocks, block_queries * cost_of_query, Block::room_for(a), [&](int64_t job, float* room) {
    Block(a, sight, Head(a, job / blocks), blocks - 1 - job % blocks, room).attend();  // the longest first
  });
  return true;
}

bool CpuAttention::attend_grad(const AttentionGrads& out, const View& grad, const Attention& a) {
  if (!is_tame(a)) return false;
  const Sight sight(a);
  const int64_t group = a.query.shape[2];
  const int64_t keys = a.key.shape[3];
  const int64_t cost = group * a.query.shape[3] * keys * (a.key.shape[4] + a.value.shape[4]);
  // One thread has all that adds to a head of the keys.
  for_each_job(heads_in(a.key), cost, Block::room_for(a), [&](int64_t shared, float* room) {
    const Head leader(a, shared * group);
    const std::span for_keys(leader.row(out.key, 0), keys * a.key.shape[4]);
    std::ranges::fill(for_keys, 0);
    std::fill_n(leader.row(out.value, 0), keys * a.value.shape[4], 0.0F);
    for (int64_t number = shared * group; number < (shared + 1) * group; ++number) {
      for (int64_t block = 0; block * block_queries < a.query.shape[3]; ++block)
        Block(a, sight, Head(a, number), block, room).differentiate(out, grad);
    }
    for (float& sum : for_keys) sum *= a.scale;
  });
  return true;
}

}  // namespace inlay::kernels::cpu
