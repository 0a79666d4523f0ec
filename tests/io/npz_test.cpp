// .npz archives. Those in tests/data come from NumPy.
#include <inlay/npz.h>

#include <cstring>

#include "scratch.h"
#include "testing.h"

using namespace inlay;
using namespace testing;

namespace {

// The archive with another size stated for its first member, in the list at its end.
std::string with_stated_size(std::string archive, uint32_t size) {
  constexpr size_t size_field = 24;
  std::memcpy(&archive[archive.find("PK\1\2") + size_field], &size, sizeof size);
  return archive;
}

}  // namespace

TEST_CASE("load_npz reads what NumPy saves, plain and compressed") {
  CHECK_VALUES(load_npz("tests/data/archive.npz", device()).at("grid"), {0, 1, 2, 3, 4, 5});
  for (const std::string path : {"tests/data/compressed.npz", "tests/data/zip64.npz"}) {
    const auto arrays = load_npz(path, device());
    CHECK(arrays.size() == 3);
    CHECK(equal(arrays.at("arr_0"), zeros({300, 300}, on(float32))));
    CHECK(equal(arrays.at("naïve/columns"), make({{0, 3}, {1, 4}, {2, 5}}, int16)));
    CHECK(arrays.at("empty").shape() == Shape{0, 3});
    CHECK(load_npz(path, "meta").at("arr_0").shape() == Shape{300, 300});
  }
}

TEST_CASE("an archive gives its numbers, and refuses another member only by name") {
  const std::string path = "tests/data/mixed.npz";
  const auto arrays = load_npz(path, device());
  CHECK(arrays.size() == 2);
  CHECK_VALUES(arrays.at("data"), {0, 1, 2, 3, 4, 5});
  CHECK_VALUES(arrays.at("indices"), {0, 1});

  const std::string name = "data";
  CHECK(load_npz(path, {"data"}).size() == 1);
  CHECK(load_npz(path, {name}).size() == 1);
  CHECK(load_npz(path, {"data", "indices"}).size() == 2);
  CHECK(load_npz(path, {name, "data"}, "meta").at(name).device() == Device("meta"));
  CHECK(load_npz(path, std::vector<std::string>()).empty());
  CHECK(load_npz(path, {}).size() == 2);
  CHECK_ERROR(load_npz(path, {"format"}), "\"format.npy\"", "bytes", "npz_test.cpp:");
  CHECK_ERROR(load_npz(path, {"data", "table"}), "\"table.npy\"", "structured");
  CHECK_ERROR(load_npz(path, {"date"}), "no array named \"date\"", "\"data\", \"day\"");
}

TEST_CASE("a zip archive with no array is refused by what it is") {
  const Scratch scratch;
  const auto with_suffix = [&](const char* suffix) {
    std::string archive = contents("tests/data/archive.npz");
    archive[archive.find("NUMPY")] = 'n';
    for (size_t at = 0; (at = archive.find(".npy")) != std::string::npos;) archive.replace(at, 4, suffix);
    return scratch.file(archive);
  };
  CHECK_ERROR(load_npz(with_suffix(".pkl")), "torch.save");
  CHECK_ERROR(load_npz(with_suffix(".csv")), "no .npy file", "grid.csv");
}

TEST_CASE("what save_npz writes is read back") {
  const Scratch scratch;
  const Tensor large = arange(400'000, on(int32)).reshape({400, 1000}).t();
  for (const bool compressed : {false, true}) {
    save_npz(scratch / "out", {{"large", large}, {"flag", make(true)}}, {.compressed = compressed});
    const auto arrays = load_npz(scratch / "out", device());
    CHECK(equal(arrays.at("large"), large));
    CHECK(equal(arrays.at("flag"), make(true)));
    CHECK((contents(scratch / "out").size() < 1'600'000) == compressed);
  }
  CHECK_ERROR(save_npz(scratch / "out", {{"w", zeros({1}, on(bfloat16))}}), "\"w\"", "bfloat16");
  CHECK(load_npz(scratch / "out").size() == 2);
  save_npz(scratch / "out", {});
  CHECK(load_npz(scratch / "out").empty());
}

TEST_CASE("a broken archive is refused with its cause") {
  const Scratch scratch;
  const std::string packed = contents("tests/data/compressed.npz");
  const auto load = [&](const std::string& bytes) { return load_npz(scratch.file(bytes)); };
  CHECK_ERROR(load(with_stated_size(packed, 1000)), "\"arr_0.npy\"", "stated size of 1000 bytes", "npz_test.cpp:");
  CHECK_ERROR(load(with_stated_size(packed, 360'200)), "stated size");
  CHECK_ERROR(load(with_stated_size(packed, 4'000'000'000)), "more than its");
  CHECK_ERROR(load(packed.substr(0, packed.size() / 2)), "truncated");
  CHECK_ERROR(load(contents("tests/data/int8.npy")), "use load_npy");

  std::string damaged = contents("tests/data/archive.npz");
  damaged[damaged.find("PK\1\2") - 1] ^= 1;
  CHECK_ERROR(load(damaged), "checksum");
}
