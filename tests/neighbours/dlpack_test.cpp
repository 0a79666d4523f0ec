// DLPack, through structs that are written out here as a user's own header has them.
#include <inlay/all.h>

#include <atomic>
#include <thread>

#include "io/dlpack_abi.h"
#include "testing.h"

using namespace inlay;
using namespace testing;
using io::dlpack::Code;
using io::dlpack::Description;
using io::dlpack::DeviceKind;

namespace {

struct Old {
  Description dl_tensor;
  void* manager_ctx;
  void (*deleter)(Old*);
};

struct New {
  uint32_t version[2];
  void* manager_ctx;
  void (*deleter)(New*);
  uint64_t flags;
  Description dl_tensor;
};

// Another library's [2, 3] array of floats.
struct Foreign {
  Foreign() = default;
  Foreign(const Foreign&) = delete;

  float elements[6] = {0, 1, 2, 3, 4, 5};
  int64_t shape[2] = {2, 3};
  int64_t strides[2] = {3, 1};
  std::atomic<int> deletions = 0;
  New managed = {{1, 0},
                 this,
                 [](New* self) { ++static_cast<Foreign*>(self->manager_ctx)->deletions; },
                 0,
                 {elements, DeviceKind::cpu, 0, 2, Code::floating, 32, 1, shape, strides, 0}};
  Description& described = managed.dl_tensor;
};

}  // namespace

TEST_CASE("dlpack: every dtype and layout comes back as the same memory") {
  std::vector<DType> dtypes = all_dtypes();
  dtypes.insert(dtypes.end(), {uint16, uint32, uint64, float8_e4m3fn, float8_e5m2});
  for (const DType dtype : dtypes) {
    INFO(dtype);
    const Tensor base = (arange(24, on(int64)) % 7).reshape({4, 6}).to(dtype);
    const Tensor views[] = {base,        base[{"::-1", "1::2"}], base.t(), base[{2, None}].expand({3, 6}), base[":0"],
                            base[{3, 1}]};
    for (const Tensor& view : views) {
      std::vector<Tensor> returned = {from_dlpack(to_dlpack<New>(view))};
      if (dtype != DType::int4) returned.push_back(from_dlpack(to_dlpack<Old>(view)));
      for (const Tensor& back : returned) {
        CHECK((back.dtype() == dtype && back.device() == device() && equal(back, view)));
        if (view.numel() == 0) continue;
        CHECK((back.data<const void>() == view.data<const void>() && back.strides() == view.strides()));
      }
    }
  }
}

TEST_CASE("dlpack: an export describes the tensor") {
  const Tensor t = zeros({2, 3}, on(bool_));
  New* managed = to_dlpack<New>(t.t());
  const Description& d = managed->dl_tensor;
  CHECK((managed->version[0] == 1 && managed->flags == 0 && d.code == Code::boolean && d.bits == 8 && d.lanes == 1));
  CHECK((Shape(d.shape, d.shape + d.rank) == Shape{3, 2} && Shape(d.strides, d.strides + d.rank) == Shape{1, 3}));
  CHECK(d.device_kind == (device() == Device() ? DeviceKind::cpu : DeviceKind::cuda));
  managed->deleter(managed);
  managed = to_dlpack<New>(t[":0"]);
  CHECK(managed->dl_tensor.data == nullptr);
  managed->deleter(managed);

  CHECK_ERROR(to_dlpack<New>(Tensor()), "to_dlpack", "undefined");
  CHECK_ERROR(to_dlpack<New>(t.to("meta")), "meta");
  CHECK_ERROR(to_dlpack<New>(t.to("cpu"), {.stream = nullptr}), "no streams");
  CHECK_ERROR(to_dlpack<Old>(t, {.read_only = true}), "DLManagedTensorVersioned");
  CHECK_ERROR(to_dlpack<Old>(t.to(DType::int4)), "int4");
}

TEST_CASE("dlpack: an import follows offsets and strides, and a write reaches the owner") {
  Foreign foreign;
  Values expected = {0, 1, 2, 3, 4, 5};
  enum Variant { null_strides, later_and_pinned, backwards_from_an_offset };
  const Variant variant = GENERATE(null_strides, later_and_pinned, backwards_from_an_offset);
  CAPTURE(variant);
  if (variant == null_strides) {
    foreign.described.strides = nullptr;
  } else if (variant == later_and_pinned) {
    foreign.managed.version[1] = 99;
    foreign.described.device_kind = DeviceKind::cuda_host;
  } else {
    foreign.described.byte_offset = 5 * sizeof(float);
    foreign.strides[0] = -1;
    foreign.strides[1] = -2;
    expected = {5, 3, 1, 4, 2, 0};
  }
  Tensor t = from_dlpack(&foreign.managed);
  CHECK_VALUES(t, expected);
  t[t == 4] = 40;
  CHECK(foreign.elements[4] == 40);
  Tensor row = t[0].detach();
  t = Tensor();
  CHECK(foreign.deletions == 0);
  row = Tensor();
  CHECK(foreign.deletions == 1);
}

TEST_CASE("dlpack: a refused import calls the deleter once") {
  const auto refusal = [](const std::function<void(Foreign&)>& spoil) {
    Foreign foreign;
    spoil(foreign);
    const std::string message = error_of([&] { from_dlpack(&foreign.managed); });
    CHECK(foreign.deletions == 1);
    CHECK(missing(message, {"from_dlpack", "dlpack_test.cpp"}) == "");
    return std::string(message);
  };
  CHECK(missing(refusal([](Foreign& f) { f.managed.version[0] = 2; }), {"DLPack 2.0", "1.x"}) == "");
  CHECK(missing(refusal([](Foreign& f) { f.described.device_kind = DeviceKind{10}; }), {"device type 10"}) == "");
  CHECK(missing(refusal([](Foreign& f) { f.described.rank = -1; }), {"ndim is -1"}) == "");
  CHECK(missing(refusal([](Foreign& f) { f.described.rank = 17; }), {"ndim is 17"}) == "");
  CHECK(missing(refusal([](Foreign& f) { f.described.shape = nullptr; }), {"shape is null"}) == "");
  CHECK(missing(refusal([](Foreign& f) { f.described.data = nullptr; }), {"data is null"}) == "");
  CHECK(missing(refusal([](Foreign& f) { f.described.lanes = 4; }), {"4 lanes"}) == "");
  CHECK(missing(refusal([](Foreign& f) { f.described.bits = 128; }), {"code 2 with 128 bits"}) == "");
  CHECK(missing(refusal([](Foreign& f) { f.described.byte_offset = 2; }), {"aligned"}) == "");
  CHECK(missing(refusal([](Foreign& f) { f.described.byte_offset = UINT64_MAX; }), {"byte_offset"}) == "");
  CHECK(missing(refusal([](Foreign& f) { f.shape[0] = -2; }), {"negative size"}) == "");
  CHECK(missing(refusal([](Foreign& f) { f.shape[0] = INT64_MAX; }), {"too large"}) == "");
  CHECK(missing(refusal([](Foreign& f) { f.strides[0] = INT64_MIN; }), {"strides"}) == "");
  const auto on_gpu = [](int32_t index) {
    return [index](Foreign& f) {
      f.described.device_kind = DeviceKind::cuda;
      f.described.device_index = index;
    };
  };
  for (const int32_t index : {-1, 200, 1000}) CHECK(missing(refusal(on_gpu(index)), {"cuda:"}) == "");
  const auto as_int4 = [](uint64_t flags) {
    return [flags](Foreign& f) {
      f.described.code = Code::signed_integer;
      f.described.bits = 4;
      f.managed.flags = flags;
      f.elements[0] = 1.1F;
    };
  };
  CHECK(missing(refusal(as_int4(0)), {"two to a byte"}) == "");
  CHECK(missing(refusal(as_int4(io::dlpack::padded_flag)), {"outside -8 to 7"}) == "");
  CHECK_ERROR(from_dlpack(static_cast<New*>(nullptr)), "null");

  Foreign without_deleter;
  without_deleter.managed.deleter = nullptr;
  CHECK(from_dlpack(&without_deleter.managed).numel() == 6);
}

TEST_CASE("dlpack: read-only memory stays so on its way through") {
  Foreign foreign;
  foreign.managed.flags = io::dlpack::read_only_flag;
  const Tensor t = from_dlpack(&foreign.managed);
  CHECK_ERROR(t[0].detach().zero_(), "read-only");
  CHECK_ERROR(from_dlpack(to_dlpack<New>(t[1])).zero_(), "read-only");
  CHECK_ERROR(to_dlpack<Old>(t), "read-only");
  CHECK_ERROR(from_dlpack(to_dlpack<New>(ones({2}), {.read_only = true})).zero_(), "read-only");
}

TEST_CASE("dlpack: an export does not drop a gradient in silence") {
  const Tensor x = leaf({1, 2});
  CHECK_ERROR(to_dlpack<New>(x * 2), "requires a gradient", "detach()", "dlpack_test.cpp");
  CHECK_VALUES(from_dlpack(to_dlpack<New>(x.detach())), {1, 2});
  const NoGrad no_grad;
  CHECK_VALUES(from_dlpack(to_dlpack<New>(x)), {1, 2});
}

TEST_CASE("dlpack: an argument's owner is told of every kind of write, and of no read") {
  struct Heard {
    int writes = 0;
    int releases = 0;
  } heard;
  Foreign foreign;
  const detail::ArrayOwner owner = {.array = &heard,
                                    .tell = [](void* array) { ++static_cast<Heard*>(array)->writes; },
                                    .on_note = [] {},
                                    .release = [](void* array) { ++static_cast<Heard*>(array)->releases; }};
  Tensor t = detail::import_argument(&foreign.managed, detail::DLPackForm::versioned, false, owner);
  const auto times_told = [&](const std::function<void()>& use) {
    heard.writes = 0;
    use();
    detail::tell_owners();
    return heard.writes;
  };
  CHECK(times_told([&] { (t[t > 1] * *t.data<const float>()).sum(); }) == 0);
  CHECK(times_told([&] { t[t > 1] = 0; }) == 1);
  CHECK(times_told([&] { t[0].detach()[tensor({1})] += 1; }) == 1);
  CHECK(times_told([&] { t.with_data<float>([](float*) {}); }) == 1);
  CHECK(times_told([&] { t.data<float>(); }) == 1);
  CHECK(times_told([&] {
          t.zero_();
          t = Tensor();
        }) == 1);
  CHECK((heard.releases == 1 && foreign.deletions == 1));
}

TEST_CASE("dlpack: the borrower's writes reach no deferred read, pending result or saved value") {
  const int64_t size = 2 * fusion_threshold() + 4096;
  const Tensor t = ones({size}, on());
  const Tensor w = ones({size}, on()).requires_grad_();
  const Tensor all = ones({size}, on(bool_));
  const Tensor read_before = t[all];
  const Tensor pending_before = t * 2 + 1;
  const Tensor saved_before = (t * w).sum();

  // To inlay, a second storage on the same memory is another library.
  Tensor borrower = from_dlpack(to_dlpack<New>(t));
  borrower.fill_(2);
  const Tensor read_during = t[all];
  const Tensor pending_during = t * 2 + 1;
  const Tensor saved_during = (t * w).sum();
  borrower.fill_(3);
  CHECK_VALUES(stack({read_before[-1], pending_before[-1], grad(saved_before, {w})[0][-1]}), {1, 3, 1});
  CHECK_VALUES(stack({read_during[-1], pending_during[-1], grad(saved_during, {w})[0][-1]}), {2, 5, 2});

  t.copy_(arange(size, on()));
  t.copy_(borrower["::-1"]);
  CHECK_VALUES(t[{{0, -1}}], {static_cast<double>(size - 1), 0});

  // Once it is given back, a statement takes no memory and a saved value no copy.
  borrower = Tensor();
  CHECK(extra_bytes([&] { t[t * 2 > 5] = 0; }) < size / 2);
  CHECK(extra_bytes([&] { matmul(t, w); }) < size / 2);
}

TEST_CASE("dlpack: any thread may end a loan", "[threads]") {
  const int64_t before = memory_stats().current_bytes;
  Foreign foreign;
  {
    std::vector<std::jthread> threads;
    const Tensor imported = from_dlpack(&foreign.managed);
    const Tensor own = ones({1000});
    for (int i = 0; i < 4; ++i) {
      threads.emplace_back([managed = to_dlpack<New>(imported)] { managed->deleter(managed); });
      threads.emplace_back([managed = to_dlpack<Old>(own[i])] { managed->deleter(managed); });
    }
  }
  CHECK(foreign.deletions == 1);
  CHECK(memory_stats().current_bytes == before);
}
