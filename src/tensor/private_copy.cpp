#include "tensor/private_copy.h"

#include <array>
#include <cstring>

#include "kernels/functors.h"
#include "tensor/backends.h"
#include "tensor/scope.h"

namespace inlay::core {
namespace {

// Which elements to copy, in row-major order, and how the array then lies on that copy.
struct CopyPlan {
  explicit CopyPlan(const Array& array) : elements{array.storage, array.layout.without_repeats(), array.dtype} {
    const Interval extent = elements.layout.extent();
    const bool fills_its_extent =
        elements.numel() == extent.end - extent.begin && !elements.layout.may_overlap_itself();
    if (fills_its_extent) {  // it keeps its strides, so that a matrix and its transpose share one copy
      elements.layout = {{elements.numel()}, {1}, extent.begin};
      layout = array.layout;
      layout.offset -= extent.begin;
    } else {
      layout = Layout::row_major(elements.shape()).expanded(array.shape());
    }
  }

  CopyKey key() const {
    CopyKey numbers = {static_cast<int64_t>(elements.dtype), elements.layout.offset};
    numbers.insert(numbers.end(), elements.shape().begin(), elements.shape().end());
    numbers.insert(numbers.end(), elements.layout.strides.begin(), elements.layout.strides.end());
    return numbers;
  }
  int64_t bytes() const { return elements.numel() * element_size(elements.dtype); }
  Ref<Storage> copy() const { return elements.copy(elements.dtype, elements.device()).storage; }
  Array on(const Ref<Storage>& copy) const { return {copy, layout, elements.dtype}; }

  Array elements;
  Layout layout;
};

// Whether the row-major `elements` have the bits that `copy` holds.
bool has_same_bits(const Array& elements, const Ref<Storage>& copy) {
  if (is_host(copy->device())) return std::memcmp(elements.view().data, copy->data(), copy->bytes()) == 0;
  const Layout bytes = Layout::row_major({copy->bytes()});
  const Array differs = Array::allocate(bytes.shape, bool_, copy->device());
  const Array any_differs = Array::allocate({1}, bool_, copy->device());
  const kernels::View old_bytes = Array{copy, bytes, uint8}.view(bytes);
  kernels::View new_bytes = old_bytes;
  new_bytes.data = elements.view().data;
  kernels::Backend& backend = copy->backend();
  backend.elementwise().map(kernels::op_of<kernels::op::NotEqual>, uint8, differs.view(),
                            std::array{old_bytes, new_bytes});
  backend.reduction().find_extreme(kernels::Extreme::max, any_differs.view(), differs.view());
  return !*any_differs.copy(bool_, {}).view().as<bool>();
}

using Listing = std::shared_ptr<const Ref<Storage>>;

Listing find_listing(Exposure& exposure, const CopyKey& key) {
  const std::lock_guard lock(exposure.mutex);
  const auto found = exposure.copies.find(key);
  return found != exposure.copies.end() ? found->second.lock() : nullptr;
}

Listing add_listing(Exposure& exposure, const CopyKey& key, Ref<Storage> copy) {
  auto listing = std::make_shared<const Ref<Storage>>(std::move(copy));
  const std::lock_guard lock(exposure.mutex);
  std::erase_if(exposure.copies, [](const auto& entry) { return entry.second.expired(); });
  exposure.copies[key] = listing;
  return listing;
}

}  // namespace

Array copy_before_write(const Array& array, Copies& copies) {
  const CopyPlan plan(array);
  Ref<Storage>& copy = copies[plan.key()];
  if (!copy) {
    const Span span(TraceEvent::Kind::copy_before_write, "copy_before_write", current_caller(), plan.bytes());
    copy = plan.copy();
  }
  return plan.on(copy);
}

SharedCopy copy_of_exposed(const Array& array) {
  constexpr int64_t worth_comparing = 64 << 10;
  const CopyPlan plan(array);
  if (plan.bytes() < worth_comparing) return {plan.on(plan.copy()), nullptr};

  Exposure& exposure = array.storage->exposure();
  const CopyKey key = plan.key();
  Listing listing = find_listing(exposure, key);
  Ref<Storage> fresh;
  if (listing && !(*listing)->is_exposed()) {
    // Elements that lie apart are gathered to be compared, and that is the new copy if they differ.
    Array in_order = plan.elements;
    if (!in_order.layout.is_row_major()) {
      fresh = plan.copy();
      in_order = {fresh, Layout::row_major(in_order.shape()), in_order.dtype};
    }
    if (has_same_bits(in_order, *listing)) return {plan.on(*listing), listing};
  }
  listing = add_listing(exposure, key, fresh ? fresh : plan.copy());
  return {plan.on(*listing), listing};
}

}  // namespace inlay::core
