#include "dist/process_group.h"

#include <unistd.h>

#include <algorithm>
#include <climits>
#include <map>
#include <set>

#include "dist/job.h"
#include "io/elements.h"
#include "tensor/backends.h"
#include "tensor/dtypes.h"
#include "tensor/impl.h"

namespace inlay::dist {

using namespace core;

namespace {

// Freeing a communicator is collective, and ranks let go of a group at different times. So this holds each process
// group that has one, by a number that is the same on all its ranks. It is never destroyed, so that a Group may outlive
// main.
std::map<int64_t, Ref<ProcessGroup>>& split_process_groups() {
  static auto* const process_groups = new std::map<int64_t, Ref<ProcessGroup>>;
  return *process_groups;
}

int64_t number_unique_in_job() {
  static int64_t made = 0;
  return ++made * world_process_group().size() + world_process_group().rank();
}

std::byte* address_of(const Tensor& t) { return view_of(t).data; }
int64_t bytes_in(const Tensor& t) { return t.numel() * element_size(t.dtype()); }

// A transport sums a complex number as two real ones.
int64_t real_count(const Tensor& t) { return bytes_in(t) / element_size(real_dtype(t.dtype())); }

std::string machine_name() {
  char name[HOST_NAME_MAX + 1] = {};
  gethostname(name, HOST_NAME_MAX);
  return name;
}

}  // namespace

std::string described(DType dtype, const Shape& shape, Device device) {
  return fmt::format("{} {} on {}", dtype_name(dtype), printable(shape), is_gpu(device) ? "cuda" : device.name());
}

std::string described(const Tensor& x) { return described(x.dtype(), x.shape(), x.device()); }

int64_t hash_of_values(const Tensor& x) {
  return static_cast<int64_t>(std::hash<std::string_view>()(io::Elements(x).bytes()));
}

size_t held_process_group_count() { return split_process_groups().size(); }

ProcessGroup::ProcessGroup(std::unique_ptr<Communicator> ranks) : ranks_(std::move(ranks)) {
  if (!ranks_) return;
  rank_ = ranks_->rank();
  size_ = ranks_->size();
}

std::vector<int64_t> ProcessGroup::gather(std::span<const int64_t> mine) {
  if (size_ == 1) return {mine.begin(), mine.end()};
  std::vector<int64_t> all(mine.size() * size_);
  ranks_->gather(reinterpret_cast<std::byte*>(all.data()), std::as_bytes(mine).data(),
                 static_cast<int>(mine.size_bytes()));
  count_message(static_cast<int64_t>(mine.size_bytes()));
  return all;
}

std::vector<std::string> ProcessGroup::gather_text(const std::string& mine) {
  if (size_ == 1) return {mine};
  const std::vector<int64_t> lengths = gather(std::ssize(mine));
  const size_t longest = std::ranges::max(lengths);
  std::string padded = mine;
  padded.resize(longest);
  std::string all(longest * size_, ' ');
  ranks_->gather(reinterpret_cast<std::byte*>(all.data()), reinterpret_cast<const std::byte*>(padded.data()),
                 static_cast<int>(longest));
  count_message(static_cast<int64_t>(longest));
  std::vector<std::string> texts(size_);
  for (int rank = 0; rank < size_; ++rank) texts[rank] = all.substr(rank * longest, lengths[rank]);
  return texts;
}

Ref<ProcessGroup> ProcessGroup::split(int color, int key) {
  if (size_ == 1) return make_ref<ProcessGroup>(nullptr);
  free_dropped_process_groups();
  // MPI takes no negative color, so each is replaced by the first rank that has it.
  const std::vector<int64_t> colors = gather(color);
  const auto first = static_cast<int>(std::ranges::find(colors, color) - colors.begin());
  const int64_t number = gather(number_unique_in_job())[first];
  return split_process_groups()[number] = make_ref<ProcessGroup>(ranks_->split(first, key));
}

// Those whose ranks are all here, and have all let go. They go in the order of their numbers.
void ProcessGroup::free_dropped_process_groups() {
  std::vector<int64_t> dropped;
  for (const auto& [number, process_group] : split_process_groups()) {
    if (!process_group->is_shared()) dropped.push_back(number);
  }
  const int64_t most = std::ranges::max(gather(std::ssize(dropped)));
  if (most == 0) return;
  std::vector<int64_t> padded = dropped;
  padded.resize(most, -1);
  std::map<int64_t, int> ranks_that_dropped;
  for (const int64_t number : gather(padded)) ++ranks_that_dropped[number];
  for (const int64_t number : dropped) {
    if (ranks_that_dropped[number] == split_process_groups()[number]->size()) split_process_groups().erase(number);
  }
}

Device ProcessGroup::carrier_for(Device device) {
  if (size_ == 1 || !is_gpu(device)) return device;
  if (!gpu_) connect_gpus(device);
  if (device != *gpu_) {
    check([&]() -> std::string {
      fail("this rank has joined the group with {}, so it cannot send from {}", *gpu_, device);
    });
  }
  return gpu_transport_ ? device : Device();
}

void ProcessGroup::connect_gpus(Device device) {
  std::string place;
  check([&] {
    place = fmt::format("{} {}", machine_name(), gpu_backend_of(device).bus_id());
    return "a first tensor on cuda";
  });
  const std::vector<std::string> places = gather_text(place);
  const bool each_has_its_own = std::set(places.begin(), places.end()).size() == places.size();
  if (each_has_its_own) {
    kernels::GpuBackend& gpu = gpu_backend_of(device);
    std::string id;
    check([&] {
      gpu.load_transport();
      if (rank_ == 0) id = gpu.new_transport_id();
      return "NCCL to start";
    });
    gpu_transport_ = gpu.open_transport(gather_text(id)[0], size_, rank_);
    settle_first_at_exit();
  }
  gpu_ = device;
}

kernels::Transport* ProcessGroup::transport_for(const Tensor& carried) {
  if (size_ == 1 || !carried.defined() || carried.numel() == 0 || is_meta(carried.device())) return nullptr;
  return is_host(carried.device()) ? ranks_.get() : gpu_transport_.get();
}

void ProcessGroup::count_message(int64_t bytes) {
  ++traffic_.messages;
  traffic_.bytes += bytes;
}

void ProcessGroup::sum(const Tensor& out, const Tensor& in) {
  kernels::Transport* transport = transport_for(out);
  if (transport == nullptr) return;
  transport->sum(address_of(out), address_of(in), real_count(out), real_dtype(out.dtype()));
  count_message(bytes_in(out));
}

void ProcessGroup::broadcast(const Tensor& data, int root) {
  kernels::Transport* transport = transport_for(data);
  if (transport == nullptr) return;
  transport->broadcast(address_of(data), bytes_in(data), root);
  if (rank_ == root) count_message(bytes_in(data));
}

void ProcessGroup::exchange(std::span<const Tensor> sends, std::span<const Tensor> receives) {
  kernels::Transport* transport = nullptr;
  // Each rank starts with its next neighbour, so that they do not all turn to rank 0 first.
  const auto parcels_of = [&](std::span<const Tensor> tensors) {
    std::vector<kernels::Parcel> parcels;
    for (int step = 1; step < size_; ++step) {
      const int peer = (rank_ + step) % size_;
      if (transport_for(tensors[peer]) == nullptr) continue;
      transport = transport_for(tensors[peer]);
      parcels.push_back({peer, address_of(tensors[peer]), bytes_in(tensors[peer])});
    }
    return parcels;
  };
  const std::vector<kernels::Parcel> outgoing = parcels_of(sends);
  const std::vector<kernels::Parcel> incoming = parcels_of(receives);
  if (transport != nullptr) transport->exchange(outgoing, incoming);
  for (const kernels::Parcel& parcel : outgoing) count_message(parcel.bytes);
}

void ProcessGroup::start_sum(const Tensor& data) {
  kernels::Transport* transport = transport_for(data);
  if (transport == nullptr) return;
  transport->start_sum(address_of(data), real_count(data), real_dtype(data.dtype()));
  count_message(bytes_in(data));
}

void ProcessGroup::advance_sums() {
  if (size_ > 1) ranks_->advance();
  if (gpu_transport_) gpu_transport_->advance();
}

void ProcessGroup::finish_sums() {
  if (size_ > 1) ranks_->finish_sums();
  if (gpu_transport_) gpu_transport_->finish_sums();
}

}  // namespace inlay::dist
