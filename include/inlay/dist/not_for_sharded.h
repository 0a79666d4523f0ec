// The methods of Tensor that Sharded lacks. They are declared so that the compiler's error gives the remedy.
#pragma once

#pragma GCC visibility push(default)
namespace inlay::detail {

// clang-format off
#define INLAY_LACKS(name) \
  template <bool Exists = false, class... T> auto name(T&&...) const { \
    static_assert(Exists, "Sharded has no " #name "; use dist::elementwise, full() or local()"); \
  }

struct NotForSharded {
  INLAY_LACKS(abs_) INLAY_LACKS(acos) INLAY_LACKS(acos_) INLAY_LACKS(acosh) INLAY_LACKS(acosh_) INLAY_LACKS(add)
  INLAY_LACKS(adjoint) INLAY_LACKS(allclose) INLAY_LACKS(argsort) INLAY_LACKS(asin) INLAY_LACKS(asin_)
  INLAY_LACKS(asinh) INLAY_LACKS(asinh_) INLAY_LACKS(atan) INLAY_LACKS(atan2) INLAY_LACKS(atan2_) INLAY_LACKS(atan_)
  INLAY_LACKS(atanh) INLAY_LACKS(atanh_) INLAY_LACKS(bincount) INLAY_LACKS(bitwise_and) INLAY_LACKS(bitwise_and_)
  INLAY_LACKS(bitwise_left_shift) INLAY_LACKS(bitwise_left_shift_) INLAY_LACKS(bitwise_not) INLAY_LACKS(bitwise_not_)
  INLAY_LACKS(bitwise_or) INLAY_LACKS(bitwise_or_) INLAY_LACKS(bitwise_right_shift) INLAY_LACKS(bitwise_right_shift_)
  INLAY_LACKS(bitwise_xor) INLAY_LACKS(bitwise_xor_) INLAY_LACKS(bmm) INLAY_LACKS(broadcast_to) INLAY_LACKS(ceil)
  INLAY_LACKS(ceil_) INLAY_LACKS(cholesky) INLAY_LACKS(chunk) INLAY_LACKS(clamp_) INLAY_LACKS(clamp_max)
  INLAY_LACKS(clamp_max_) INLAY_LACKS(clamp_min) INLAY_LACKS(clamp_min_) INLAY_LACKS(copysign) INLAY_LACKS(copysign_)
  INLAY_LACKS(corrcoef) INLAY_LACKS(cos_) INLAY_LACKS(cosh) INLAY_LACKS(cosh_) INLAY_LACKS(cov) INLAY_LACKS(cross)
  INLAY_LACKS(cummax) INLAY_LACKS(cummin) INLAY_LACKS(cumprod) INLAY_LACKS(cumprod_) INLAY_LACKS(cumsum)
  INLAY_LACKS(cumsum_) INLAY_LACKS(det) INLAY_LACKS(diag) INLAY_LACKS(diag_embed) INLAY_LACKS(diagonal)
  INLAY_LACKS(diff) INLAY_LACKS(digamma) INLAY_LACKS(digamma_) INLAY_LACKS(div) INLAY_LACKS(dot) INLAY_LACKS(eq)
  INLAY_LACKS(eq_) INLAY_LACKS(equal) INLAY_LACKS(erf_) INLAY_LACKS(erfc) INLAY_LACKS(erfc_) INLAY_LACKS(erfinv)
  INLAY_LACKS(erfinv_) INLAY_LACKS(exp2) INLAY_LACKS(exp2_) INLAY_LACKS(exp_) INLAY_LACKS(expand) INLAY_LACKS(expand_as)
  INLAY_LACKS(expm1) INLAY_LACKS(expm1_) INLAY_LACKS(flatten) INLAY_LACKS(flip) INLAY_LACKS(floor_)
  INLAY_LACKS(floor_divide) INLAY_LACKS(floor_divide_) INLAY_LACKS(fmax) INLAY_LACKS(fmin) INLAY_LACKS(fmod)
  INLAY_LACKS(fmod_) INLAY_LACKS(frac) INLAY_LACKS(frac_) INLAY_LACKS(gather) INLAY_LACKS(ge) INLAY_LACKS(ge_)
  INLAY_LACKS(grad_fn) INLAY_LACKS(gt) INLAY_LACKS(gt_) INLAY_LACKS(histc) INLAY_LACKS(histogram) INLAY_LACKS(hypot)
  INLAY_LACKS(hypot_) INLAY_LACKS(index_add) INLAY_LACKS(index_add_) INLAY_LACKS(index_copy) INLAY_LACKS(index_copy_)
  INLAY_LACKS(index_fill) INLAY_LACKS(index_fill_) INLAY_LACKS(index_put) INLAY_LACKS(index_put_)
  INLAY_LACKS(index_reduce) INLAY_LACKS(index_reduce_) INLAY_LACKS(index_select) INLAY_LACKS(inverse)
  INLAY_LACKS(is_contiguous) INLAY_LACKS(isclose) INLAY_LACKS(kthvalue) INLAY_LACKS(le) INLAY_LACKS(le_)
  INLAY_LACKS(lerp) INLAY_LACKS(lerp_) INLAY_LACKS(lgamma) INLAY_LACKS(lgamma_) INLAY_LACKS(log10) INLAY_LACKS(log10_)
  INLAY_LACKS(log1p_) INLAY_LACKS(log2) INLAY_LACKS(log2_) INLAY_LACKS(log_) INLAY_LACKS(log_softmax)
  INLAY_LACKS(logaddexp) INLAY_LACKS(logcumsumexp) INLAY_LACKS(logical_and) INLAY_LACKS(logical_and_)
  INLAY_LACKS(logical_not) INLAY_LACKS(logical_not_) INLAY_LACKS(logical_or) INLAY_LACKS(logical_or_)
  INLAY_LACKS(logical_xor) INLAY_LACKS(logical_xor_) INLAY_LACKS(logit) INLAY_LACKS(logit_) INLAY_LACKS(lt)
  INLAY_LACKS(lt_) INLAY_LACKS(masked_scatter) INLAY_LACKS(masked_scatter_) INLAY_LACKS(masked_select)
  INLAY_LACKS(matrix_power) INLAY_LACKS(median) INLAY_LACKS(mm) INLAY_LACKS(mode) INLAY_LACKS(movedim) INLAY_LACKS(mul)
  INLAY_LACKS(multinomial) INLAY_LACKS(mv) INLAY_LACKS(nan_to_num) INLAY_LACKS(nan_to_num_) INLAY_LACKS(nanmean)
  INLAY_LACKS(nanmedian) INLAY_LACKS(nanquantile) INLAY_LACKS(nansum) INLAY_LACKS(narrow) INLAY_LACKS(ne)
  INLAY_LACKS(ne_) INLAY_LACKS(neg_) INLAY_LACKS(nextafter) INLAY_LACKS(nextafter_) INLAY_LACKS(nonzero)
  INLAY_LACKS(outer) INLAY_LACKS(pinverse) INLAY_LACKS(polygamma) INLAY_LACKS(pow_) INLAY_LACKS(quantile)
  INLAY_LACKS(reciprocal) INLAY_LACKS(reciprocal_) INLAY_LACKS(register_hook) INLAY_LACKS(relu_) INLAY_LACKS(remainder)
  INLAY_LACKS(remainder_) INLAY_LACKS(remove_hook) INLAY_LACKS(repeat) INLAY_LACKS(repeat_interleave)
  INLAY_LACKS(reshape) INLAY_LACKS(reshape_as) INLAY_LACKS(roll) INLAY_LACKS(round_) INLAY_LACKS(rsqrt_)
  INLAY_LACKS(scatter) INLAY_LACKS(scatter_) INLAY_LACKS(scatter_add) INLAY_LACKS(scatter_add_)
  INLAY_LACKS(scatter_reduce) INLAY_LACKS(scatter_reduce_) INLAY_LACKS(select) INLAY_LACKS(set_grad)
  INLAY_LACKS(sigmoid_) INLAY_LACKS(sign_) INLAY_LACKS(signbit) INLAY_LACKS(sin_) INLAY_LACKS(sinh) INLAY_LACKS(sinh_)
  INLAY_LACKS(slogdet) INLAY_LACKS(softmax) INLAY_LACKS(sort) INLAY_LACKS(split) INLAY_LACKS(sqrt_) INLAY_LACKS(square_)
  INLAY_LACKS(squeeze) INLAY_LACKS(strides) INLAY_LACKS(sub) INLAY_LACKS(t) INLAY_LACKS(take)
  INLAY_LACKS(take_along_dim) INLAY_LACKS(tan) INLAY_LACKS(tan_) INLAY_LACKS(tanh_) INLAY_LACKS(tile) INLAY_LACKS(topk)
  INLAY_LACKS(trace) INLAY_LACKS(tril) INLAY_LACKS(tril_) INLAY_LACKS(triu) INLAY_LACKS(triu_) INLAY_LACKS(trunc)
  INLAY_LACKS(trunc_) INLAY_LACKS(unbind) INLAY_LACKS(unflatten) INLAY_LACKS(unfold) INLAY_LACKS(unique)
  INLAY_LACKS(unique_consecutive) INLAY_LACKS(view) INLAY_LACKS(view_as) INLAY_LACKS(where) INLAY_LACKS(xlogy)
  INLAY_LACKS(xlogy_)
};

#undef INLAY_LACKS
// clang-format on

}  // namespace inlay::detail
#pragma GCC visibility pop
