#include "dist/ranks.h"

using namespace inlay;
using namespace testing;
using dist::Sharded;

namespace {

// How many bytes this process has read so far.
int64_t bytes_read() {
  std::ifstream counters("/proc/self/io");
  std::string name;
  int64_t count = 0;
  counters >> name >> count;
  return count;
}

}  // namespace

TEST_CASE("ranks save the file that one process would, and any number of them loads it", "[dist]") {
  const SharedScratch folder;
  const dist::Group some = dist::world().split(rank() < 2 ? 0 : 1);
  for (const Shape& shape : {Shape{4, 3, 7}, Shape{2, 0, 3}}) {
    const Tensor whole = numbers(shape, 1, bfloat16).to(float32);
    SharedScratch::on_first_rank([&] { save_npy(folder / "alone.npy", whole); });
    for (const int axis : {0, 1, -1}) {
      save_npy(folder / "t.npy", dist::shard(whole.flip(axis), axis).transpose(0, axis)["::-1"].transpose(0, axis));
      CHECK(contents(folder / "t.npy") == contents(folder / "alone.npy"));
      const Sharded loaded = dist::load_npy(folder / "t.npy", (axis + 1) % 3, some, device());
      CHECK(loaded.axis() == (axis + 1) % 3);
      CHECK_SAME(loaded.full(), whole);
    }
  }
  dist::barrier();
}

TEST_CASE("safetensors holds split, replicated and single slices alike", "[dist]") {
  const SharedScratch folder;
  const Tensor whole = numbers({5, 3}, 2, bfloat16);
  const Sharded t = dist::shard(whole);
  dist::save_safetensors(folder / "t", {{"t", t}, {"mask", t.reshard(1) > 0}, {"top", t.max()}, {"row", t[3]}},
                         {{"a", "b"}});
  SharedScratch::on_first_rank([&] {
    save_safetensors(folder / "alone", {{"t", whole}, {"mask", whole > 0}, {"top", whole.max()}, {"row", whole[3]}},
                     {{"a", "b"}});
  });
  CHECK(contents(folder / "t") == contents(folder / "alone"));
  const auto loaded = dist::load_safetensors(folder / "t", 1, dist::world(), device());
  CHECK(loaded.at("t").axis() == 1);
  CHECK(!loaded.at("row").axis());
  CHECK_SAME(loaded.at("t").full(), whole);
  CHECK_SAME(loaded.at("mask").full(), whole > 0);
  CHECK_SAME(loaded.at("row"), whole[3]);
  CHECK_SAME(loaded.at("top"), whole.max());
}

TEST_CASE("a file in Fortran order and big-endian is read in parts", "[dist]") {
  const SharedScratch folder;
  SharedScratch::on_first_rank([&] {
    const std::string header = "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }\n";
    std::ofstream file(folder / "f.npy", std::ios::binary);
    file << "\x93NUMPY\1" << '\0' << static_cast<char>(header.size()) << '\0' << header;
    for (char value = 1; value <= 6; ++value) file << '\0' << value;
  });
  for (const int axis : {0, 1}) {
    const Sharded t = dist::load_npy(folder / "f.npy", axis);
    CHECK(t.axis() == axis);
    CHECK_VALUES(t.full(), {1, 3, 5, 2, 4, 6});
  }
}

TEST_CASE("a rank reads only its own part", "[dist]") {
  const SharedScratch folder;
  save_npy(folder / "t.npy", dist::shard(ones({60, 6000})));
  for (const int axis : {0, 1}) {
    const int64_t before = bytes_read();
    const Sharded t = dist::load_npy(folder / "t.npy", axis);
    CHECK(bytes_read() - before <= t.local().numel() * 4 + 4096);
    CHECK(t.sum().item<float>() == 360000);
  }
}

TEST_CASE("a file that fails on one rank fails on all, and the old one stays", "[dist]") {
  const SharedScratch folder;
  const Sharded t = dist::shard(numbers({4}, 3));
  save_npy(folder / "t.npy", t);
  const std::string old = contents(folder / "t.npy");
  CHECK_THROWS_AS(dist::load_npy(folder / (is_last_rank() ? "absent" : "t.npy")), FileError);
  CHECK_ERROR(dist::load_npy(folder / "t.npy", 1), "load_npy", "1");
  CHECK_ERROR(save_npy(folder / "absent/t.npy", t), "absent/t.npy", "cannot create");
  CHECK_ERROR(save_npy(folder / "t.npy", is_last_rank() ? t.to(bfloat16) : t * 2), ".npy has no bfloat16");
  CHECK_ERROR(save_npy("/dev/null", t), "pipe or a device");
  dist::barrier();
  CHECK(contents(folder / "t.npy") == old);
  CHECK(folder.count() == 1);
  dist::barrier();
}
