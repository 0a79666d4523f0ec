#include "ops/attention/composition.h"

#include <cmath>

#include "inlay/creation.h"
#include "inlay/functional.h"
#include "ops/composing.h"

namespace inlay::core {
namespace {

struct Range {
  int64_t first;
  int64_t count;
};

Tensor forbidden_by(const Tensor& mask) { return mask.dtype() == bool_ ? ~mask : mask == -INFINITY; }

// Of one axis of a mask, which may broadcast.
Tensor part_of(const Tensor& mask, int axis, Range range) {
  return mask.defined() && mask.size(axis) > 1 ? mask.narrow(axis, range.first, range.count) : mask;
}

// Set for each row that has a NaN or an infinity.
Tensor flawed_rows(const Tensor& t) { return ~t.isfinite().all(-1, true); }

// The first query may see `lead` keys beyond the first.
Tensor attend(const Tensors& inputs, const AttentionOptions& options, int64_t lead) {
  const Tensor& query = inputs[0];
  const Tensor& key = inputs[1];
  const Tensor& value = inputs[2];
  const Tensor& mask = inputs[3];
  const auto scores_of = [&](const Tensor& asking, const Tensor& offered) {
    const Tensor scores = matmul(asking * options.scale, offered.transpose());
    return mask.defined() && mask.dtype() != bool_ ? scores + mask : scores;
  };
  if (!mask.defined() && !options.is_causal)
    return matmul(dropout(softmax(scores_of(query, key)), options.dropout), value);

  Tensor forbidden = mask.defined() ? forbidden_by(mask) : Tensor();
  if (options.is_causal) {
    const Tensor is_later = counting(key.size(-2), key) > counting(query.size(-2), key).unsqueeze(1) + lead;
    forbidden = mask.defined() ? forbidden | is_later : is_later;
  }
  // A share of zero does not hide a NaN from a product. So flawed rows are left out, and spoil only what may see them.
  const Tensor bad_queries = flawed_rows(query);
  const Tensor bad_keys = flawed_rows(key) | flawed_rows(value);
  const Tensor is_spoilt = ((bad_queries | bad_keys.transpose()) & ~forbidden).any(-1, true);
  const Tensor shares =
      masked_softmax(scores_of(query.masked_fill(bad_queries, 0), key.masked_fill(bad_keys, 0)), forbidden);
  const Tensor spoiling = where(is_spoilt, NAN, 1).to(value.dtype());
  return matmul(dropout(shares, options.dropout), value.masked_fill(bad_keys, 0)) * spoiling;
}

// For each range of queries, the keys from the first that the mask lets any of them see to the last. A GPU waits once.
std::vector<Range> keys_seen(const Tensor& mask, const std::vector<Range>& queries, int64_t keys) {
  std::vector<Range> seen(queries.size(), {0, keys});
  if (!mask.defined() || mask.size(-1) == 1) return seen;
  const Tensor places = counting(keys, mask);
  Tensors ends;
  for (const Range& range : queries) {
    const Tensor is_hidden = forbidden_by(part_of(mask.detach(), -2, range)).all({0, 1, 2, 3});
    ends.push_back(places.masked_fill(is_hidden, keys).min());
    ends.push_back(places.masked_fill(is_hidden, -1).max());
  }
  const std::vector<int64_t> found = stack(ends).to_vector<int64_t>();
  for (size_t k = 0; k < seen.size(); ++k)
    seen[k] = {found[2 * k], std::max<int64_t>(0, found[2 * k + 1] + 1 - found[2 * k])};
  return seen;
}

}  // namespace

Tensor composed_attention(const Tensors& inputs, const AttentionOptions& options) {
  const Tensor& query = inputs[0];
  const int64_t length = query.size(-2);
  const int64_t keys = inputs[1].size(-2);
  // So many scores at a time keep a device busy. Some queries are always taken, so memory is linear in the keys.
  const int64_t most_scores = traits_of(query).busy_elements;
  const int64_t scores_per_query = std::max<int64_t>(1, product(subshape(query.shape(), 0, 3)) * keys);
  const int64_t at_once = std::max<int64_t>(64, most_scores / scores_per_query);
  if (length <= at_once || is_meta(query.device())) return attend(inputs, options, 0);

  std::vector<Range> parts;
  for (int64_t first = 0; first < length; first += at_once) parts.push_back({first, std::min(at_once, length - first)});
  const std::vector<Range> seen = keys_seen(inputs[3], parts, keys);
  Tensors results;
  for (size_t k = 0; k < parts.size(); ++k) {
    const Range queries = parts[k];
    Range visible = seen[k];
    if (options.is_causal)
      visible.count = std::clamp<int64_t>(queries.first + queries.count - visible.first, 0, visible.count);
    const auto of_keys = [&](const Tensor& t) { return t.narrow(-2, visible.first, visible.count); };
    const Tensors part = {query.narrow(-2, queries.first, queries.count), of_keys(inputs[1]), of_keys(inputs[2]),
                          part_of(part_of(inputs[3], -2, queries), -1, visible)};
    const int64_t lead = queries.first - visible.first;
    results.push_back(
        recomputed([=](const Tensors& given) { return attend(given, options, lead); }, part, Reads::only_inputs));
    impl(results.back()).storage->complete();  // so that it lets go of what it is made from
  }
  return cat(results, -2);
}

}  // namespace inlay::core
