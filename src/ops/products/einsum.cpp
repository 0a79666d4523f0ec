// einsum, as a chain of matrix products.
#include <algorithm>
#include <cctype>
#include <map>
#include <string>

#include "ops/composing.h"
#include "ops/declarations.h"

namespace inlay {

using namespace core;

namespace {

// One character for each axis: a letter, or for those of an ellipsis a small number, counted from the right.
using Labels = std::string;

bool has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

Labels labels_of_ellipsis(int64_t count) {
  Labels labels;
  for (int64_t from_right = count; from_right > 0; --from_right) labels += static_cast<char>(from_right);
  return labels;
}

// What is written for one operand, or for the result.
class Subscripts {
 public:
  explicit Subscripts(std::string text) : letters_(std::move(text)), ellipsis_(letters_.find("...")) {
    if (has_ellipsis()) letters_.erase(ellipsis_, 3);
    for (const char letter : letters_) {
      if (letter < 'A' || letter > 'z' || std::isalpha(letter) == 0)
        fail("each operand's subscripts are letters and at most one \"...\", but one is '{}'", letter);
    }
  }

  bool has_ellipsis() const { return ellipsis_ != std::string::npos; }
  int64_t letter_count() const { return std::ssize(letters_); }
  Labels labels(int64_t ellipsis_axes) const {
    return has_ellipsis() ? Labels(letters_).insert(ellipsis_, labels_of_ellipsis(ellipsis_axes)) : letters_;
  }

 private:
  std::string letters_;
  size_t ellipsis_;
};

struct Term {
  int64_t axis_of(char label) const { return static_cast<int64_t>(labels.find(label)); }
  Shape sizes_of(const Labels& some) const {
    Shape sizes;
    for (const char label : some) sizes.push_back(tensor.size(axis_of(label)));
    return sizes;
  }
  // `order` has each of its labels, and gives an axis of size 1 for any other.
  Tensor arranged(const Labels& order) const {
    Shape axes;
    Shape shape;
    for (const char label : order) {
      if (has(labels, label)) axes.push_back(axis_of(label));
      shape.push_back(has(labels, label) ? tensor.size(axis_of(label)) : 1);
    }
    return tensor.permute(axes).reshape(shape);
  }

  // A label that it has twice becomes one, along the diagonal.
  void take_diagonals() {
    for (size_t first = 0; first < labels.size();) {
      const size_t second = labels.find(labels[first], first + 1);
      if (second == Labels::npos) {
        ++first;
        continue;
      }
      const char label = labels[first];
      const Axes axes = {first, second};
      if (tensor.size(axes[0]) != tensor.size(axes[1]))
        fail("subscript {} is repeated for unequal axes of {}", label, tensor.shape());
      tensor = tensor.diagonal(0, axes[0], axes[1]);
      labels.erase(second, 1).erase(first, 1).push_back(label);
    }
  }

  void sum_all_but(const Labels& kept) {
    Axes summed;
    Labels left;
    for (const char label : labels) {
      if (has(kept, label)) {
        left += label;
      } else {
        summed.push_back(axis_of(label));
      }
    }
    if (!summed.empty()) tensor = tensor.sum(summed).to(tensor.dtype());
    labels = left;
  }

  Tensor tensor;
  Labels labels;
};

// `needed` are the labels that the result or another term has.
Term contracted(Term a, Term b, const Labels& needed) {
  a.sum_all_but(needed + b.labels);
  b.sum_all_but(needed + a.labels);
  Labels batch;
  Labels rows;
  Labels inner;
  Labels columns;
  for (const char label : a.labels) {
    if (!has(b.labels, label)) {
      rows += label;
    } else if (has(needed, label)) {
      batch += label;
    } else {
      inner += label;
    }
  }
  for (const char label : b.labels) {
    if (!has(a.labels, label)) columns += label;
  }

  const Labels labels = batch + rows + columns;
  if (inner.empty()) return {a.arranged(labels) * b.arranged(labels), labels};
  const Shape leading = a.sizes_of(batch);
  const int64_t depth = product(a.sizes_of(inner));
  const Tensor left = a.arranged(batch + rows + inner).reshape(joined(leading, {product(a.sizes_of(rows)), depth}));
  const Tensor right =
      b.arranged(batch + inner + columns).reshape(joined(leading, {depth, product(b.sizes_of(columns))}));
  return {left.matmul(right).reshape(joined(a.sizes_of(batch + rows), b.sizes_of(columns))), labels};
}

class Summation {
 public:
  Summation(std::string equation, const std::vector<Tensor>& operands) {
    std::erase(equation, ' ');
    const size_t arrow = equation.find("->");
    read_operands(equation.substr(0, arrow), operands);
    if (arrow == std::string::npos) {
      infer_result();
    } else {
      read_result(Subscripts(equation.substr(arrow + 2)));
    }
    for (Term& term : terms_) term.take_diagonals();
    find_sizes();
  }

  Tensor run() {
    for (Term& term : terms_) drop_broadcast_axes(term);
    while (terms_.size() > 1) {
      const auto [first, second] = cheapest_pair();
      const Term a = terms_[first];
      const Term b = terms_[second];
      terms_.erase(terms_.begin() + second);
      terms_.erase(terms_.begin() + first);
      Labels needed = result_;
      for (const Term& term : terms_) needed += term.labels;
      terms_.push_back(contracted(a, b, needed));
    }
    terms_[0].sum_all_but(result_);
    return terms_[0].arranged(result_);
  }

 private:
  void read_operands(const std::string& text, const std::vector<Tensor>& operands) {
    const auto written = std::ranges::count(text, ',') + 1;
    if (written != std::ssize(operands))
      fail("the equation has {} operands, but {} are given", written, operands.size());
    size_t start = 0;
    for (const Tensor& operand : operands) {
      const size_t end = std::min(text.find(',', start), text.size());
      const Subscripts subscripts(text.substr(start, end - start));
      const int64_t unnamed = operand.dim() - subscripts.letter_count();
      if (unnamed < 0 || (unnamed > 0 && !subscripts.has_ellipsis()))
        fail("operand {} has {} subscripts, but its shape is {}", terms_.size(), subscripts.letter_count(),
             operand.shape());
      ellipsis_axes_ = std::max(ellipsis_axes_, unnamed);
      terms_.push_back({operand, subscripts.labels(unnamed)});
      all_labels_ += terms_.back().labels;
      start = end + 1;
    }
  }

  // The letters that occur once, in alphabetical order.
  void infer_result() {
    result_ = labels_of_ellipsis(ellipsis_axes_);
    for (char letter = 'A'; letter <= 'z'; ++letter) {
      if (std::ranges::count(all_labels_, letter) == 1) result_ += letter;
    }
  }

  void read_result(const Subscripts& subscripts) {
    result_ = subscripts.labels(ellipsis_axes_);
    for (const char label : result_) {
      if (!has(all_labels_, label)) fail("the result's subscript {} is in no operand", label);
      if (std::ranges::count(result_, label) > 1) fail("the result has the subscript {} twice", label);
    }
  }

  void find_sizes() {
    for (const Term& term : terms_) {
      for (const char label : term.labels) {
        const int64_t size = term.tensor.size(term.axis_of(label));
        int64_t& known = sizes_.try_emplace(label, 1).first->second;
        if (size != 1 && known != 1 && size != known)
          fail("subscript {} has size {} in one operand and {} in another", label < 'A' ? "..." : Labels{label}, known,
               size);
        if (size != 1) known = size;
      }
    }
  }

  void drop_broadcast_axes(Term& term) const {
    for (int64_t axis = std::ssize(term.labels) - 1; axis >= 0; --axis) {
      if (term.tensor.size(axis) == sizes_.at(term.labels[axis])) continue;
      term.tensor = term.tensor.squeeze(axis);
      term.labels.erase(axis, 1);
    }
  }

  // The one with the fewest multiplications, among those that share a label if there are any.
  std::pair<int64_t, int64_t> cheapest_pair() const {
    const auto cost_of = [&](std::pair<int64_t, int64_t> pair) {
      const Labels& a = terms_[pair.first].labels;
      const Labels& b = terms_[pair.second].labels;
      double multiplications = 1;
      for (const auto& [label, size] : sizes_) {
        if (has(a, label) || has(b, label)) multiplications *= static_cast<double>(size);
      }
      return std::pair(a.find_first_of(b) == Labels::npos, multiplications);
    };
    std::pair<int64_t, int64_t> best = {0, 1};
    for (int64_t second = 1; second < std::ssize(terms_); ++second) {
      for (int64_t first = 0; first < second; ++first) {
        if (cost_of({first, second}) < cost_of(best)) best = {first, second};
      }
    }
    return best;
  }

  std::vector<Term> terms_;
  Labels all_labels_;
  Labels result_;
  int64_t ellipsis_axes_ = 0;
  std::map<char, int64_t> sizes_;
};

}  // namespace

Tensor core::op_einsum(std::string_view equation, const std::vector<Tensor>& operands) {
  DType dtype = bool_;
  for (const Tensor& operand : operands) dtype = promote_types(dtype, operand.dtype());
  // Bools are counted, and the partial results of a long chain in a half type are kept in float32.
  DType carried = dtype == bool_ ? float32 : dtype;
  if (is_half(dtype) && operands.size() > 2) carried = float32;
  std::vector<Tensor> promoted;
  promoted.reserve(operands.size());
  for (const Tensor& operand : operands) promoted.push_back(operand.to(carried));
  const Tensor result = Summation(std::string(equation), promoted).run().to(dtype);
  return operands.size() > 1 ? result.contiguous() : result;
}

Tensor core::op_tensordot(const Tensor& a, const Tensor& b, int64_t count) {
  if (count < 0 || count > std::min(a.dim(), b.dim()))
    fail("cannot sum over {} axes of {} and {}", count, a.shape(), b.shape());
  Axes of_a;
  Axes of_b;
  for (int64_t axis = 0; axis < count; ++axis) {
    of_a.push_back(axis - count);
    of_b.push_back(axis);
  }
  return tensordot(a, b, of_a, of_b);
}

Tensor core::op_tensordot(const Tensor& a, const Tensor& b, const Axes& of_a, const Axes& of_b) {
  if (of_a.size() != of_b.size()) fail("the axes {} and {} must be as many", of_a, of_b);
  axis_set(of_a, impl(a).rank());
  axis_set(of_b, impl(b).rank());
  Labels left = Labels("abcdefghijklmnop").substr(0, a.dim());
  Labels right = Labels("qrstuvwxyzABCDEF").substr(0, b.dim());
  Labels result = left + right;
  for (int k = 0; k < rank_of(of_a); ++k) {
    const int64_t sizes[] = {a.size(of_a[k]), b.size(of_b[k])};
    if (sizes[0] != sizes[1] && sizes[0] != 1 && sizes[1] != 1)
      fail("axis {} of {} and axis {} of {} differ in size", of_a[k], a.shape(), of_b[k], b.shape());
    const char shared = left[wrap_axis(of_a[k], impl(a).rank())];
    std::erase(result, shared);
    std::erase(result, std::exchange(right[wrap_axis(of_b[k], impl(b).rank())], shared));
  }
  return einsum(left + "," + right + "->" + result, a, b);
}

}  // namespace inlay
