// A tensor as text, laid out as NumPy lays out an array.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <complex>

#include "inlay/creation.h"
#include "inlay/index.h"
#include "inlay/print.h"
#include "tensor/proxy.h"

namespace inlay {
namespace {

constexpr std::string_view opening = "tensor(";
constexpr int max_precision = 100;
using Words = std::vector<std::string>;

void align_right(Words& words) {
  size_t width = 0;
  for (const std::string& word : words) width = std::max(width, word.size());
  for (std::string& word : words) word.insert(0, width - word.size(), ' ');
}

struct Digits {
  std::string whole;
  std::string fraction;
  std::string exponent;
};

// The fewest digits that identify x in its dtype, but no more than `precision` after the point.
Digits digits_of(double x, DType dtype, bool scientific, int precision) {
  const auto identifies = [&](const std::string& text) {
    double read = 0;
    std::from_chars(text.data(), text.data() + text.size(), read);
    if (dtype == float64) return read == x;
    // Half types are shown as the float32 that they widen to.
    return static_cast<float>(read) == static_cast<float>(x);
  };
  std::string text;
  for (int places = 0; places <= precision; ++places) {
    text = scientific ? fmt::format("{:.{}e}", x, places) : fmt::format("{:.{}f}", x, places);
    if (identifies(text)) break;
  }
  const size_t e = std::min(text.find('e'), text.size());
  const size_t point = std::min(text.find('.'), e);
  Digits digits;
  digits.whole = text.substr(0, point);
  if (point < e) digits.fraction = text.substr(point + 1, e - point - 1);
  digits.exponent = text.substr(e);
  digits.fraction.erase(digits.fraction.find_last_not_of('0') + 1);
  return digits;
}

// NumPy's rule: for values that are very large, very small or far apart.
bool needs_exponents(const std::vector<double>& values, DType dtype) {
  double least = INFINITY;
  double most = 0;
  for (const double x : values) {
    if (x == 0 || !std::isfinite(x)) continue;
    least = std::min(least, std::abs(x));
    most = std::max(most, std::abs(x));
  }
  const double too_large = dtype == float64 ? 1e8 : 1e6;
  const double too_small = dtype == float64 ? 1e-4 : 1e-4F;
  return most >= too_large || least < too_small || most / least > 1000;
}

const char* non_finite_word(double x) {
  if (std::isnan(x)) return "nan";
  return x < 0 ? "-inf" : "inf";
}

// Words of one width, with their points in one column. `suffix` follows each number, and `plus` signs every one.
Words real_words(const std::vector<double>& values, DType dtype, int precision, bool plus, std::string_view suffix) {
  const bool scientific = needs_exponents(values, dtype);
  std::vector<Digits> all;
  size_t places = 0;
  size_t exponent_width = 0;
  for (const double x : values) {
    const Digits& digits = all.emplace_back(std::isfinite(x) ? digits_of(x, dtype, scientific, precision) : Digits{});
    places = std::max(places, digits.fraction.size());
    exponent_width = std::max(exponent_width, digits.exponent.size());
  }
  Words words;
  for (size_t i = 0; i < values.size(); ++i) {
    auto& [whole, fraction, exponent] = all[i];
    std::string word;
    if (!std::isfinite(values[i])) {
      word = fmt::format("{}{}", non_finite_word(values[i]), suffix);
    } else if (scientific) {
      exponent.insert(2, exponent_width - exponent.size(), '0');
      word = fmt::format("{}.{:0<{}}{}{}", whole, fraction, places, exponent, suffix);
    } else {
      word = fmt::format("{}.{}{}{:{}}", whole, fraction, suffix, "", places - fraction.size());
    }
    words.push_back(plus && word[0] != '-' ? '+' + word : word);
  }
  align_right(words);
  return words;
}

Words element_words(const Tensor& tensor, int precision) {
  const DType dtype = tensor.dtype();
  if (is_floating_point(dtype)) return real_words(tensor.to_vector<double>(), dtype, precision, false, "");
  Words words;
  if (is_complex(dtype)) {
    std::vector<double> real;
    std::vector<double> imag;
    for (const std::complex<double> z : tensor.to_vector<std::complex<double>>()) {
      real.push_back(z.real());
      imag.push_back(z.imag());
    }
    const DType part = dtype == complex64 ? float32 : float64;
    words = real_words(real, part, precision, false, "");
    const Words imag_words = real_words(imag, part, precision, true, "j");
    for (size_t i = 0; i < words.size(); ++i) words[i] += imag_words[i];
    return words;
  }
  const char* yes = tensor.dim() == 0 ? "True" : " True";
  for (const int64_t n : tensor.to_vector<int64_t>()) {
    if (dtype == bool_) {
      words.emplace_back(n != 0 ? yes : "False");
    } else if (dtype == DType::uint64) {
      words.push_back(fmt::to_string(static_cast<uint64_t>(n)));
    } else {
      words.push_back(fmt::to_string(n));
    }
  }
  align_right(words);
  return words;
}

// A CPU copy of the elements that a summary shows: the two ends of each axis that is longer than both together.
Tensor corners(const Tensor& tensor, int64_t edge) {
  struct Part {
    Tensor from;
    Tensor to;
  };
  Shape shown;
  for (const int64_t size : tensor.shape()) shown.push_back(size - edge > edge ? 2 * edge : size);
  Tensor result = empty(shown, {.dtype = tensor.dtype()});
  std::vector<Part> parts = {{tensor, result}};
  std::vector<Index> key;
  for (size_t axis = 0; axis < shown.size(); ++axis) {
    key.emplace_back(Slice());
    if (shown[axis] == tensor.shape()[axis]) continue;
    std::vector<Part> halves;
    for (const Slice end : {Slice(None, edge), Slice(-edge)}) {
      key.back() = end;
      for (const Part& part : parts) halves.push_back({part.from[key], part.to[key]});
    }
    key.back() = Slice();
    parts = std::move(halves);
  }
  for (const Part& part : parts) part.to.copy_(part.from);
  return result;
}

// Puts words into nested brackets, and wraps the rows.
struct Brackets {
  const Shape& shape;
  const Shape& shown;
  const Words& words;
  int64_t linewidth;
  std::string text{opening};
  size_t line_start = 0;
  size_t next = 0;  // the first word that is not yet written

  int64_t column() const { return static_cast<int64_t>(text.size() - line_start); }

  // A comma, and then a space or else line breaks and an indent.
  void separate(size_t line_breaks, size_t indent) {
    text += ',';
    if (line_breaks == 0) {
      text += ' ';
      return;
    }
    text.append(line_breaks, '\n');
    line_start = text.size();
    text.append(indent, ' ');
  }

  // What goes before an item of this width along an axis: a line break for each inner axis, or if the row is full.
  void separate_items(size_t axis, size_t width) {
    const size_t inner_axes = shape.size() - axis - 1;
    // Room is kept for the brackets that close the row, and for the ")" or "," after them.
    const bool fits = column() + static_cast<int64_t>(2 + width + shape.size() + 1) <= linewidth;
    separate(std::max<size_t>(inner_axes, fits ? 0 : 1), opening.size() + axis + 1);
  }

  void write(size_t axis) {
    if (axis == shape.size()) {
      text += words[next++];
      return;
    }
    text += '[';
    for (int64_t i = 0; i < shown[axis]; ++i) {
      if (shown[axis] < shape[axis] && i == shown[axis] / 2) {
        separate_items(axis, 3);
        text += "...";
      }
      if (i > 0) separate_items(axis, words[next].size());
      write(axis + 1);
    }
    text += ']';
  }
};

}  // namespace

std::string to_string(const Tensor& tensor, const PrintOptions& options, Caller caller) {
  if (!tensor.defined()) return "tensor(undefined)";
  const core::Scope scope("to_string", caller, core::untraced);
  if (core::has_proxy(tensor)) return to_string(core::underlying(tensor), options);
  if (options.precision < 0 || options.precision > max_precision)
    core::fail("the precision must be from 0 to {}, not {}", max_precision, options.precision);
  if (options.edgeitems < 1) core::fail("edgeitems must be at least 1, not {}", options.edgeitems);
  const Shape shape = tensor.shape();
  const DType dtype = tensor.dtype();
  const bool has_elements = tensor.device().type() != Device::Type::meta && tensor.numel() > 0;
  const bool summarised = tensor.numel() > options.threshold;

  Shape shown = shape;
  Words words;
  if (has_elements) {
    const Tensor part = summarised ? corners(tensor.detach(), options.edgeitems) : tensor.detach();
    shown = part.shape();
    words = element_words(part, options.precision);
  }
  Brackets out{shape, shown, words, options.linewidth};
  if (has_elements) {
    out.write(0);
  } else {
    out.text += tensor.numel() == 0 ? "[]" : "...";
  }

  Words notes;
  if (shown != shape || (!has_elements && shape != Shape{0})) notes.push_back("shape=" + to_string(shape));
  const DType usual = get_default_dtype();
  const bool shows_in_elements = dtype == bool_ || dtype == int64 || dtype == promote_types(usual, complex64);
  const bool evident = dtype == usual || (has_elements && shows_in_elements);
  if (!evident) notes.push_back("dtype=" + to_string(dtype));
  if (tensor.device() != Device()) notes.push_back("device=" + to_string(tensor.device()));
  if (tensor.requires_grad()) notes.push_back(tensor.is_leaf() ? "requires_grad=True" : "grad_fn=" + tensor.grad_fn());
  if (!notes.empty()) {
    const std::string all = fmt::to_string(fmt::join(notes, ", "));
    const bool fits = out.column() + static_cast<int64_t>(all.size() + 3) <= options.linewidth;
    out.separate(fits ? 0 : 1, opening.size());
    out.text += all;
  }
  out.text += ')';
  return std::move(out.text);
}

}  // namespace inlay
