// The transforms of namespace fft. Each is linear, and its gradient is another of them.
#include <cmath>

#include "inlay/creation.h"
#include "ops/composing.h"
#include "ops/for_proxies.h"
#include "ops/fourier/arguments.h"
#include "ops/fourier/composition.h"

namespace inlay::core {
namespace {

// What a transform takes and gives. Half a spectrum goes with a real signal.
enum class Form { complex, from_real, to_real };

// The power of the length by which the sums are divided.
enum class Division { none, root, length };

Division division_for(std::string_view norm, bool is_inverse) {
  if (norm == "ortho") return Division::root;
  if (norm != "backward" && norm != "forward")
    fail(R"(the norm must be "backward", "forward" or "ortho", not "{}")", norm);
  return (norm == "backward") == is_inverse ? Division::length : Division::none;
}

const char* norm_for(Division division, bool is_inverse) {
  if (division == Division::root) return "ortho";
  return (division == Division::length) == is_inverse ? "backward" : "forward";
}

struct Request {
  Form form;
  bool is_inverse;
  Division division;
  Shape axes = {};     // counted from the start
  Shape lengths = {};  // of the signal along each
};

// One pass along an axis, which has that length in the signal.
struct Pass1d {
  Form form;
  bool is_inverse;
  int axis;
  int64_t length;
  double scale;
};

// The same by other ops, in double precision.
Tensor composed_pass(const Tensor& x, const Pass1d& pass) {
  Tensor lines = x.transpose(pass.axis, -1).to(complex128);
  if (pass.form == Form::to_real) {
    lines = cat({lines, lines.narrow(-1, 1, (pass.length - 1) / 2).flip(-1).conj()}, -1);
    lines.select(-1, 0).imag().zero_();
    if (pass.length % 2 == 0) lines.select(-1, pass.length / 2).imag().zero_();
  }
  lines = composed_transform(lines, pass.is_inverse) * pass.scale;
  if (pass.form == Form::to_real) lines = lines.real();
  if (pass.form == Form::from_real) lines = lines.narrow(-1, 0, pass.length / 2 + 1);
  return lines.transpose(pass.axis, -1);
}

// As a kernel sees a row-major tensor.
Layout as_lines(const Tensor& x, int axis) {
  const Impl& array = impl(x);
  const Shape& shape = array.shape();
  Layout lines = Layout::row_major(
      {product(subshape(shape, 0, axis)), shape[axis], product(subshape(shape, axis + 1, array.rank()))});
  lines.offset = array.layout.offset;
  return lines;
}

// If x is the op's own, a complex pass works in place.
Tensor after_pass(const Tensor& given, const Pass1d& pass, bool is_own) {
  const int last = impl(given).rank() - 1;
  if (pass.form != Form::complex && pass.axis != last) {
    Pass1d of_rows = pass;
    of_rows.axis = last;
    return after_pass(given.transpose(pass.axis, last), of_rows, false).transpose(pass.axis, last).clone();
  }
  const Tensor x = given.contiguous();
  Shape shape = x.shape();
  shape[pass.axis] = pass.form == Form::from_real ? pass.length / 2 + 1 : pass.length;
  const DType dtype = pass.form == Form::to_real ? real_dtype(x.dtype()) : complex_dtype(x.dtype());
  Tensor out = is_own && pass.form == Form::complex ? x : allocate(shape, dtype, x.device());
  if (x.numel() == 0 || !traits_of(x).has_data) return out;
  const Layout out_lines = as_lines(out, pass.axis);
  const Layout in_lines = as_lines(x, pass.axis);
  const kernels::FourierPass views = {impl(out).view(out_lines), impl(x).view(in_lines), pass.is_inverse, pass.scale};
  if (!impl(x).backend().fourier().transform(views)) out.copy_(composed_pass(x, pass));
  return out;
}

// The real axis comes first on the way from a real signal, and last on the way to one.
Tensor transform_values(const Tensor& x, const Request& request) {
  const Unrecorded unrecorded;
  const int count = rank_of(request.axes);
  Tensor out = x;
  for (int step = 0; step < count; ++step) {
    const int k = request.form == Form::to_real ? step : count - 1 - step;
    const auto length = static_cast<double>(request.lengths[k]);
    double scale = 1;
    if (request.division != Division::none) scale /= request.division == Division::root ? std::sqrt(length) : length;
    const Form form = k == count - 1 ? request.form : Form::complex;
    const Pass1d pass = {form, request.is_inverse, static_cast<int>(request.axes[k]), request.lengths[k], scale};
    out = after_pass(out, pass, step > 0);
  }
  return out;
}

// Half a spectrum, with a factor on each term that also stands for its conjugate.
Tensor with_pairs_times(const Tensor& half, double factor, const Request& request) {
  const int64_t axis = request.axes.back();
  const int64_t length = request.lengths.back();
  const Tensor factors = ones({length / 2 + 1}, {real_dtype(half.dtype()), half.device()});
  factors.narrow(0, 1, (length - 1) / 2).fill_(factor);
  return half * factors.reshape(joined({-1}, repeated(1, static_cast<int>(half.dim() - 1 - axis))));
}

Tensor adjoint_of(const Request& request, const Tensor& g) {
  const char* norm = norm_for(request.division, !request.is_inverse);
  if (request.form == Form::from_real)
    return fft::irfftn(with_pairs_times(g, 0.5, request), request.lengths, request.axes, norm);
  if (request.form == Form::to_real) return with_pairs_times(fft::rfftn(g, {}, request.axes, norm), 2, request);
  return request.is_inverse ? fft::fftn(g, {}, request.axes, norm) : fft::ifftn(g, {}, request.axes, norm);
}

Tensor recorded_transform(const Tensor& x, const Request& request) {
  if (has_proxy(x)) {
    return linear_step_of_proxy(x, [&](const Tensor& part, int batch_axes) {
      Request moved = request;
      for (int k = 0; k < rank_of(moved.axes); ++k) moved.axes[k] += batch_axes;
      return recorded_transform(part, moved);
    });
  }
  Tensor out = transform_values(x, request);
  if (Record record{out, {x}}) record([request](Backward& b) { b.give(0, adjoint_of(request, b.grad())); });
  return out;
}

Shape chosen_axes(const Tensor& x, const Axes& lengths, const Axes& axes) {
  const int rank = impl(x).rank();
  if (!lengths.empty() && !axes.empty() && lengths.size() != axes.size())
    fail("needs one length for each of the axes {}, but got {}", axes, lengths);
  if (rank_of(lengths) > rank) fail("there are more lengths, {}, than the shape {} has axes", lengths, x.shape());
  Shape chosen;
  if (axes.empty()) {
    for (int axis = lengths.empty() ? 0 : rank - rank_of(lengths); axis < rank; ++axis) chosen.push_back(axis);
    return chosen;
  }
  axis_set(axes, rank);  // which refuses one that is named twice
  for (const int64_t axis : axes) chosen.push_back(wrap_axis(axis, rank));
  return chosen;
}

Tensor transformed(const Tensor& given, const Axes& lengths, const Axes& axes, Request request) {
  require_computable(given.dtype());
  const bool takes_real = request.form == Form::from_real;
  if (takes_real && is_complex(given.dtype()))
    fail<DTypeError>("the signal must be real, not {}; use fft for a complex one, or take its real()", given.dtype());
  Tensor x = with_an_axis(given);
  request.axes = chosen_axes(x, lengths, axes);
  for (int k = 0; k < rank_of(request.axes); ++k) {
    const auto axis = static_cast<int>(request.axes[k]);
    const bool is_half_spectrum = request.form == Form::to_real && k == rank_of(request.axes) - 1;
    const bool is_given = !lengths.empty() && lengths[k] != -1;
    const int64_t natural = is_half_spectrum ? 2 * (x.size(axis) - 1) : x.size(axis);
    if (is_given && lengths[k] < 1) fail("a length must be at least 1, not {}", lengths[k]);
    if (!is_given && natural < 1)
      fail("axis {} of the shape {} is too short for a transform; give the length of the signal", axis, given.shape());
    const int64_t length = is_given ? lengths[k] : natural;
    request.lengths.push_back(length);
    x = with_length(x, axis, is_half_spectrum ? length / 2 + 1 : length);
  }
  const DType dtype = computed(inexact_dtype(x.dtype()));
  const Tensor out = recorded_transform(x.to(takes_real ? dtype : complex_dtype(dtype)), request);
  return given.dim() == 0 && lengths.empty() ? out.squeeze(0) : out;
}

}  // namespace

Axes as_lengths(std::optional<int64_t> length) {
  if (length && *length < 1) fail("a length must be at least 1, not {}", *length);
  return length ? Axes(*length) : Axes();
}

Axes axes_of_plane(const Tensor& x, const Axes& axes) {
  if (axes.empty()) return axes_of_plane(x, {-2, -1});
  if (axes.size() != 2) fail("takes two axes, not {}; for any number, use fftn and its kin", axes);
  if (x.dim() < 2) fail("needs at least two axes, but the shape is {}", x.shape());
  return axes;
}

Tensor with_length(const Tensor& x, int axis, int64_t length) {
  if (length == x.size(axis)) return x;
  if (length < x.size(axis)) return x.narrow(axis, 0, length);
  const Shape rest = splice(x.shape(), axis, 1, {length - x.size(axis)});
  return cat({x, zeros({}, {x.dtype(), x.device()}).expand(rest)}, axis);
}

Tensor op_fftn(const Tensor& x, const Axes& s, const Axes& axes, std::string_view norm) {
  return transformed(x, s, axes, {Form::complex, false, division_for(norm, false)});
}

Tensor op_ifftn(const Tensor& x, const Axes& s, const Axes& axes, std::string_view norm) {
  return transformed(x, s, axes, {Form::complex, true, division_for(norm, true)});
}

Tensor op_rfftn(const Tensor& x, const Axes& s, const Axes& axes, std::string_view norm) {
  return transformed(x, s, axes, {Form::from_real, false, division_for(norm, false)});
}

Tensor op_irfftn(const Tensor& x, const Axes& s, const Axes& axes, std::string_view norm) {
  return transformed(x, s, axes, {Form::to_real, true, division_for(norm, true)});
}

// Conjugating both sides of a transform changes the sign of its exponent.
Tensor op_hfftn(const Tensor& x, const Axes& s, const Axes& axes, std::string_view norm) {
  return transformed(x.conj(), s, axes, {Form::to_real, true, division_for(norm, false)});
}

Tensor op_ihfftn(const Tensor& x, const Axes& s, const Axes& axes, std::string_view norm) {
  return transformed(x, s, axes, {Form::from_real, false, division_for(norm, true)}).conj();
}

}  // namespace inlay::core
