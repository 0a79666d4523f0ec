#include "dist/transfers.h"

#include "autograd/record.h"
#include "tensor/dtypes.h"

namespace inlay::dist {

using namespace core;

namespace {

// An undefined tensor is refused by the check that follows, and so on every rank.
Device carrier_of(ProcessGroup& process_group, const Tensor& x) {
  return process_group.carrier_for(x.defined() ? x.device() : Device());
}

// Row-major, on the carrier, and with its elements worked out.
Tensor ready_to_send(const Tensor& x, Device carrier) {
  Tensor ready = x.to(carrier).contiguous();
  impl(ready).storage->complete();
  return ready;
}

Tensor copy_on(const Tensor& x, Device device) { return wrap(impl(x).copy(x.dtype(), device)); }

// Ranks that get the same elements share one copy of them.
std::vector<Tensor> outgoing(const std::vector<Tensor>& blocks, int own_rank, Device carrier) {
  std::vector<Tensor> ready(blocks.size());
  int last = -1;
  for (int peer = 0; peer < std::ssize(blocks); ++peer) {
    if (peer == own_rank || blocks[peer].numel() == 0) continue;
    const bool repeats = last >= 0 && impl(blocks[peer]).is_same_as(impl(blocks[last]));
    ready[peer] = repeats ? ready[last] : ready_to_send(blocks[peer], carrier);
    last = peer;
  }
  return ready;
}

bool can_receive_directly(const Tensor& block, Device carrier) {
  return block.is_contiguous() && block.device() == carrier;
}

std::vector<Tensor> incoming(const std::vector<Tensor>& blocks, int own_rank, Device carrier) {
  std::vector<Tensor> room(blocks.size());
  for (int peer = 0; peer < std::ssize(blocks); ++peer) {
    const Tensor& block = blocks[peer];
    if (peer == own_rank || block.numel() == 0) continue;
    room[peer] = can_receive_directly(block, carrier) ? block : allocate(block.shape(), block.dtype(), carrier);
  }
  return room;
}

}  // namespace

bool needs_gradient(const Tensor& x) { return thread_state.grad && x.defined() && x.requires_grad(); }

bool is_summed_by_transport(DType dtype) {
  const DType real = real_dtype(dtype);
  return real == int32 || real == int64 || real == float32 || real == float64;
}

Moved send_sum(ProcessGroup& process_group, const Tensor& x) {
  const bool is_needed = needs_gradient(x);
  const Unrecorded unrecorded;
  if (process_group.size() == 1) return {x.clone(), is_needed};
  const Device carrier = carrier_of(process_group, x);
  Tensor terms;
  Tensor total;
  const auto prepare = [&] {
    const bool is_ready = x.is_contiguous() && x.device() == carrier;
    terms = is_ready ? ready_to_send(x, carrier) : copy_on(x, carrier);
    total = is_ready ? allocate(x.shape(), x.dtype(), carrier) : terms;
    return fmt::format("a sum of {}", described(x));
  };
  const bool any_needs = process_group.check(prepare, is_needed);
  process_group.sum(total, terms);
  return {total.to(x.device()), any_needs};
}

Moved send_from(ProcessGroup& process_group, const Tensor& x, int root) {
  const bool is_needed = needs_gradient(x);
  const Unrecorded unrecorded;
  const Device carrier = carrier_of(process_group, x);
  Tensor data;
  const auto prepare = [&] {
    if (root < 0 || root >= process_group.size())
      fail("the root is {}, but the ranks are 0 to {}", root, process_group.size() - 1);
    data = process_group.rank() == root ? copy_on(x, carrier) : allocate(x.shape(), x.dtype(), carrier);
    return fmt::format("{} from rank {}", described(x), root);
  };
  const bool any_needs = process_group.check(prepare, is_needed);
  process_group.broadcast(data, root);
  return {data.to(x.device()), any_needs};
}

Moved send_blocks(ProcessGroup& process_group, const Tensor& x, const std::function<Exchange(const Tensor& x)>& plan) {
  const bool is_needed = needs_gradient(x);
  const Unrecorded unrecorded;
  const Device carrier = carrier_of(process_group, x);
  Exchange blocks;
  std::vector<Tensor> sends;
  std::vector<Tensor> receives;
  const auto prepare = [&] {
    blocks = plan(x.detach());
    sends = outgoing(blocks.sends, process_group.rank(), carrier);
    receives = incoming(blocks.receives, process_group.rank(), carrier);
    const Tensor& kept = blocks.sends[process_group.rank()];
    if (kept.numel() > 0) blocks.receives[process_group.rank()].copy_(kept);
    return blocks.description;
  };
  const bool any_needs = process_group.check(prepare, is_needed);
  process_group.exchange(sends, receives);
  for (int peer = 0; peer < process_group.size(); ++peer) {
    const Tensor& block = blocks.receives[peer];
    if (receives[peer].defined() && !can_receive_directly(block, carrier))
      block.copy_(receives[peer].to(block.device()));
  }
  return {blocks.result, any_needs};
}

}  // namespace inlay::dist
