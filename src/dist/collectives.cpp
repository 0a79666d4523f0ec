// Groups, and the collectives on each rank's own tensors.
#include "dist/access.h"
#include "dist/linear_maps.h"
#include "inlay/creation.h"
#include "tensor/dtypes.h"
#include "tensor/shapes.h"

namespace inlay::dist {

using namespace core;

namespace {

void require_rows(const Tensor& x) {
  if (x.dim() == 0) fail("a 0-d tensor has no rows to divide among the ranks; unsqueeze it");
}

// After a check of x and of the rows.
Tensor deal_rows(ProcessGroup& process_group, const Tensor& x, const std::vector<int64_t>& rows,
                 std::vector<int64_t>& received) {
  const Parts one_each = even_parts(process_group.size(), process_group.size());
  received = dealt(process_group, tensor(rows), 0, one_each, one_each).to_vector<int64_t>();
  return dealt(process_group, x, 0, parts_of_sizes(rows), parts_of_sizes(received));
}

}  // namespace

int Group::rank() const { return Access::process_group(*this).rank(); }
int Group::size() const { return Access::process_group(*this).size(); }
Traffic Group::traffic() const { return Access::process_group(*this).traffic(); }

Group Group::split(int color, int key, Caller caller) const {
  const Scope scope("split", caller);
  ProcessGroup& process_group = Access::process_group(*this);
  process_group.check([] { return "a color"; });
  return Access::group(*process_group.split(color, key));
}

Tensor all_reduce(const Tensor& x, const Group& group, Reduce how, Caller caller) {
  const Scope scope("all_reduce", caller);
  return reduced(Access::process_group(group), x, how);
}

Tensor all_gather(const Tensor& x, const Group& group, int64_t axis, Caller caller) {
  const Scope scope("all_gather", caller);
  ProcessGroup& process_group = Access::process_group(group);
  const Tensor part = x.defined() && x.dim() == 0 ? x.unsqueeze(0) : x;
  return gathered(process_group, part, split_of_parts(process_group, part, axis));
}

Tensor reduce_scatter(const Tensor& x, const Group& group, Reduce how, Caller caller) {
  const Scope scope("reduce_scatter", caller);
  ProcessGroup& process_group = Access::process_group(group);
  process_group.check([&] {
    require_rows(x);
    return fmt::format("reduction {} of {}", static_cast<int>(how), described(x));
  });
  return reduced_and_scattered(process_group, x, {x.shape(), 0, even_parts(x.size(0), process_group.size())}, how);
}

Tensor broadcast(const Tensor& x, int root, const Group& group, Caller caller) {
  const Scope scope("broadcast", caller);
  return sent_from(Access::process_group(group), x, root);
}

std::vector<Tensor> all_to_all(const std::vector<Tensor>& parts, const Group& group, Caller caller) {
  const Scope scope("all_to_all", caller);
  ProcessGroup& process_group = Access::process_group(group);
  Tensor joined;
  std::vector<int64_t> rows;
  process_group.check([&] {
    if (std::ssize(parts) != process_group.size())
      fail("got {} parts for {} ranks", parts.size(), process_group.size());
    for (const Tensor& part : parts) {
      require_rows(part);
      if (part.dtype() != parts[0].dtype()) fail("the parts are both {} and {}", parts[0].dtype(), part.dtype());
      rows.push_back(part.size(0));
    }
    joined = cat(parts);
    return "parts";
  });
  std::vector<int64_t> received;
  const Tensor all = deal_rows(process_group, joined, rows, received);
  return all.split(received);
}

Tensor all_to_all(const Tensor& x, const std::vector<int64_t>& rows, const Group& group, Caller caller) {
  const Scope scope("all_to_all", caller);
  ProcessGroup& process_group = Access::process_group(group);
  process_group.check([&] {
    require_rows(x);
    if (rows.empty()) fail("got no sizes for {} ranks", process_group.size());
    chosen_parts(x.size(0), rows, process_group.size());
    return "parts";
  });
  std::vector<int64_t> received;
  return deal_rows(process_group, x, rows, received);
}

void barrier(const Group& group, Caller caller) {
  const Scope scope("barrier", caller);
  Access::process_group(group).check([] { return "no tensor"; });
}

}  // namespace inlay::dist
