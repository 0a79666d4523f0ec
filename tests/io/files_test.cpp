// .npy and safetensors. The files in tests/data come from NumPy and the safetensors package.
#include <fcntl.h>
#include <grp.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <csignal>

#include "scratch.h"
#include "testing.h"

using namespace inlay;
using namespace testing;
namespace fs = std::filesystem;

namespace {

std::string fixture(const std::string& name) { return "tests/data/" + name; }
Tensor grid(DType dtype) { return make({{0, 1, 2}, {3, 4, 5}}).to(dtype); }
bool same(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && a.device() == b.device() && a.shape() == b.shape() &&
         a.to_vector<std::complex<double>>() == b.to_vector<std::complex<double>>();
}

std::string with_length(const std::string& header, size_t width) {
  const uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), width) + header;
}
std::string npy(const std::string& header, const std::string& data = "") {
  return std::string("\x93NUMPY\2\0", 8) + with_length(header, 4) + data;
}
std::string npy_of(const std::string& descr, const std::string& shape, const std::string& data = "") {
  return npy("{'descr': '" + descr + "', 'fortran_order': False, 'shape': " + shape + "}\n", data);
}
std::string safetensors(const std::string& header, const std::string& data = "") {
  return with_length(header, 8) + data;
}
std::string entry(const std::string& name, const std::string& shape, const std::string& offsets) {
  return '"' + name + R"(":{"dtype":"U8","shape":)" + shape + R"(,"data_offsets":)" + offsets + '}';
}

// Lowers a limit of this process while it lives.
class Limit {
 public:
  Limit(int resource, rlim_t value) : resource_(resource) {
    getrlimit(resource, &before_);
    const rlimit lowered = {std::min(value, before_.rlim_cur), before_.rlim_max};
    setrlimit(resource, &lowered);
  }
  ~Limit() { setrlimit(resource_, &before_); }

 private:
  int resource_;
  rlimit before_ = {};
};

int status_of_child(const std::function<void()>& work) {
  const pid_t child = fork();
  if (child == 0) {
    try {
      work();
    } catch (const Error&) {
      _exit(1);
    }
    _exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

// The error from loading these bytes with 1 GiB of address space to spare; it must name the file.
template <class Load>
std::string refusal(Load load, const std::string& bytes) {
  const Scratch scratch;
  const std::string path = scratch.file(bytes);
  const rlim_t in_use = std::stoull(contents("/proc/self/statm")) * getpagesize();
  const Limit limit(RLIMIT_AS, in_use + (1 << 30));
  try {
    load(path, Device(), Caller());
  } catch (const FileError& error) {
    CHECK(missing(error.what(), {path}) == "");
    return error.what();
  }
  return {};
}

using Cases = std::vector<std::pair<std::string, std::string>>;

template <class Load>
void check_refusals(Load load, const Cases& cases) {
  for (const auto& [bytes, cause] : cases) {
    CAPTURE(cause);
    CHECK(missing(refusal(load, bytes), {cause}) == "");
  }
}

}  // namespace

TEST_CASE("every dtype of .npy is read and written byte for byte as NumPy does") {
  const Scratch scratch;
  for (const DType dtype : all_dtypes()) {
    if (dtype == DType::int4 || dtype == bfloat16) {
      CHECK_ERROR(save_npy(scratch / "lacking", grid(dtype)), "save_npy", dtype_name(dtype), "cast");
      CHECK_FALSE(fs::exists(scratch / "lacking"));
      continue;
    }
    const std::string path = fixture(to_string(dtype) + ".npy");
    CHECK(same(load_npy(path, device()), grid(dtype)));
    save_npy(scratch / "out", grid(dtype));
    CHECK(contents(scratch / "out") == contents(path));
  }
}

TEST_CASE("the storage dtypes are read and written") {
  const Scratch scratch;
  for (const DType dtype : {DType::uint16, DType::uint32, DType::uint64}) {
    const std::string path = fixture(to_string(dtype) + ".npy");
    CHECK(same(load_npy(path, device()), grid(dtype)));
    save_npy(scratch / "out", grid(dtype));
    CHECK(contents(scratch / "out") == contents(path));
  }
  save_safetensors(scratch / "out", load_safetensors(fixture("float8.safetensors"), device()));
  for (const DType dtype : {DType::float8_e4m3fn, DType::float8_e5m2, DType::uint32})
    CHECK(same(load_safetensors(scratch / "out", device()).at(dtype_name(dtype)), grid(dtype)));
}

TEST_CASE("load_npy reads every version, order and byte order") {
  CHECK(same(load_npy(fixture("version2.npy"), device()), grid(float32)));
  CHECK(same(load_npy(fixture("version3.npy"), device()), grid(float32)));
  const Tensor fortran = load_npy(fixture("fortran_big_endian.npy"), device());
  CHECK(same(fortran, arange(24, on(int32)).reshape({2, 3, 4})));
  CHECK(fortran.is_contiguous());
  CHECK(load_npy(fixture("complex_big_endian.npy")).to_vector<std::complex<double>>() ==
        std::vector<std::complex<double>>{{1, 2}, {0, -3.5}});
  CHECK(same(load_npy(fixture("scalar.npy"), device()), make(2.5, float64)));
  CHECK(same(load_npy(fixture("empty.npy"), device()), zeros({0, 3}, on(int16))));
  CHECK(load_npy(fixture("fortran_big_endian.npy"), "meta").shape() == Shape{2, 3, 4});

  const Scratch scratch;
  const std::string python2 = npy(R"({"shape":(1L,2L),"fortran_order":False,"descr":"u1"})", "ab");
  CHECK(values(load_npy(scratch.file(python2))) == Values{97, 98});
  const Tensor flags = load_npy(scratch.file(npy_of("|b1", "(3,)", std::string("\0\2\xff", 3))));
  CHECK(std::string(static_cast<const char*>(flags.data<const void>()), 3) == std::string("\0\1\1", 3));
}

TEST_CASE("views, scalars and tensors with a graph are saved by their values") {
  const Scratch scratch;
  for (const Tensor& t : {grid(int16).transpose()["::-1"], make({1, 2}).expand({3, 2}), make(true), leaf({1, 2}) * 2,
                          zeros({2, 0}, on())}) {
    save_npy(scratch / "out", t);
    CHECK(same(load_npy(scratch / "out", device()), t));
    save_safetensors(scratch / "out", {{"t", t}});
    CHECK(same(load_safetensors(scratch / "out", device()).at("t"), t));
  }
  CHECK_ERROR(save_npy(scratch / "out", Tensor()), "save_npy", "undefined");
  CHECK_ERROR(save_safetensors(scratch / "out", {{"w", zeros({2}, {.device = "meta"})}}), "\"w\"", "meta");
}

TEST_CASE("safetensors files are read and written with their metadata") {
  const Scratch scratch;
  const std::map<std::string, std::string> metadata = {{"format", "pt"}, {"note", "naïve"}};
  save_safetensors(scratch / "out", load_safetensors(fixture("all.safetensors"), device()), metadata);
  for (const std::string& path : {fixture("all.safetensors"), scratch / "out"}) {
    const auto tensors = load_safetensors(path, device());
    CHECK(tensors.size() == 13);
    for (const DType dtype : all_dtypes())
      if (dtype != DType::int4 && dtype != complex128) CHECK(same(tensors.at(dtype_name(dtype)), grid(dtype)));
    CHECK(same(tensors.at("scalar"), make(2.5)));
    CHECK(tensors.at("empty").shape() == Shape{0, 3});
    CHECK(load_safetensors_metadata(path) == metadata);
  }

  save_safetensors(scratch / "out", {{"a", make({7}, uint8)}, {"b", make({1}, int16)}});
  CHECK(contents(scratch / "out") == safetensors(R"({"a":{"data_offsets":[2,3],"dtype":"U8","shape":[1]},)"
                                                 R"("b":{"data_offsets":[0,2],"dtype":"I16","shape":[1]}}      )",
                                                 std::string("\1\0\7", 3)));
  save_safetensors(scratch / "out", {});
  CHECK(load_safetensors(scratch / "out").empty());
  CHECK(load_safetensors_metadata(scratch.file(safetensors(R"({"__metadata__":null})"))).empty());
  CHECK_ERROR(save_safetensors(scratch / "out", {{"z", grid(complex128)}}), "\"z\"", "complex128");
  CHECK_ERROR(save_safetensors(scratch / "out", {{"__metadata__", grid(int8)}}), "reserves");
  CHECK_ERROR(save_safetensors(scratch / "out", {{"\xff", grid(int8)}}), "UTF-8");
}

TEST_CASE("a safetensors header may start with white space, and name dtypes that inlay lacks") {
  const Scratch scratch;
  const std::string metadata = R"("__metadata__":{"step":"7"})";
  for (const std::string space : {" ", "\n", "\t\r\n  "}) {
    const std::string path = scratch.file(safetensors(space + '{' + entry("a", "[2]", "[0,2]") + '}', "12"));
    CHECK_VALUES(load_safetensors(path).at("a"), {'1', '2'});
    CHECK_ERROR(load_npy(path), "use load_safetensors");
  }
  CHECK_ERROR(load_safetensors(scratch.file(safetensors(" [{}]"))), "must be a JSON object");

  const std::string foreign = R"("b":{"dtype":"F6_E2M3","shape":[4],"data_offsets":[2,5]})";
  const std::string header = '{' + foreign + ',' + entry("a", "[2]", "[0,2]") + ',' + metadata + '}';
  const std::string path = scratch.file(safetensors(header, "12345"));
  CHECK(load_safetensors_metadata(path).at("step") == "7");
  CHECK_ERROR(load_safetensors(path), "\"b\"", "F6_E2M3");
  CHECK_ERROR(load_safetensors_metadata(scratch.file(safetensors(header, "1234"))), "truncated");
}

TEST_CASE("a save to an open descriptor adds to what it holds") {
  const Scratch scratch;
  const int log = open((scratch / "log").c_str(), O_WRONLY | O_CREAT, 0600);
  fs::create_symlink("/dev/fd/" + std::to_string(log), scratch / "link");
  std::string expected;
  for (const std::string& path :
       {"/dev/fd/" + std::to_string(log), "/proc/self/fd/" + std::to_string(log), scratch / "link"}) {
    REQUIRE(write(log, "line\n", 5) == 5);
    save_npy(path, grid(int8));
    expected += "line\n" + contents(fixture("int8.npy"));
  }
  close(log);
  CHECK(contents(scratch / "log") == expected);
}

TEST_CASE("a file of another kind is refused by what it is") {
  const Cases cases = {{"", "empty"},
                       {"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "Git LFS"},
                       {contents(fixture("archive.npz")), ".npz"},
                       {"\x80\4\x95\5 and so on", "pickle"},
                       {"<!DOCTYPE html>", "HTML"},
                       {"1,2,3\n", R"("1,2,3\n")"}};
  check_refusals(load_npy, cases);
  check_refusals(load_safetensors, cases);
  CHECK_ERROR(load_npy(fixture("all.safetensors")), "use load_safetensors");
  CHECK_ERROR(load_safetensors(fixture("int8.npy")), "use load_npy");
  CHECK_ERROR(load_npy("tests/data"), "tests/data", "directory");
  CHECK_ERROR(load_npy("absent.npy"), "load_npy", "absent.npy", "No such file", "files_test.cpp:");
  const Scratch scratch;
  REQUIRE(mkfifo((scratch / "pipe").c_str(), 0600) == 0);
  CHECK_ERROR(load_npy(scratch / "pipe"), "is a pipe");
}

TEST_CASE("a broken .npy file is refused with its cause") {
  check_refusals(load_npy, {{npy_of("<f16", "(1,)"), "f16"},
                            {contents(fixture("objects.npy")), "pickle"},
                            {contents(fixture("structured.npy")), "structured"},
                            {npy_of("<f4", "(100000, 100000)", "1234"), "needs 40000000000 bytes, but 4"},
                            {npy_of("<f4", "(4294967296, 4294967296)"), "overflows"},
                            {npy_of("<f4", "(0, 4294967296, 4294967296)"), "overflows"},
                            {npy_of("<f4", "(99999999999999999999,)"), "overflows"},
                            {npy_of("<f4", "(-1,)"), "expected a size"},
                            {npy_of("<f4", "(1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1)", "1234"), "17 axes"},
                            {npy_of("<f4", std::string(60000, '(')), "expected a size"},
                            {npy("{'descr': '<f4'}"), "lacks the key"},
                            {npy("{'shape': (), 'shape': ()}"), "repeated"},
                            {std::string("\x93NUMPY\2\0\xff\xff\xff\xff", 12), "limit"},
                            {std::string("\x93NUMPY\4\0\0\0", 10), "version 4.0"}});
}

TEST_CASE("a broken safetensors file is refused with its cause") {
  const auto file = [](const std::string& entries) { return safetensors('{' + entries + '}', "1234"); };
  const std::string whole = entry("a", "[4]", "[0,4]");
  constexpr size_t limit = 16 << 20;
  check_refusals(load_safetensors, {{file(whole + ',' + entry("b", "[2]", "[1,3]")), R"("a" and "b" overlap)"},
                                    {file(entry("a", "[2]", "[2,4]")), "bytes 0 to 2"},
                                    {file(entry("a", "[2]", "[0,2]")), "bytes 2 to 4"},
                                    {file(entry("a", "[5]", "[0,4]")), "needs 5 bytes"},
                                    {file(entry("a", "[4]", "[4,0]")), "needs 4 bytes"},
                                    {file(entry("a", "[40000000000]", "[0,40000000000]")), "truncated"},
                                    {file(entry("a", "[4294967296,4294967296]", "[0,0]")), "overflows"},
                                    {file(entry("a", "[-4]", "[0,4]")), "integers"},
                                    {file(entry("a", "[1e999]", "[0,4]")), "overflows"},
                                    {file(whole + ',' + whole), "twice"},
                                    {file(R"("a":{"dtype":"U8"})"), "\"shape\" is missing"},
                                    {file(R"("a":[])"), "JSON object"},
                                    {file(R"("__metadata__":{"step":1})"), "must be a string"},
                                    {file(entry("a", std::string(1000000, '['), "")), "nested"},
                                    {file(whole + ','), "not valid JSON"},
                                    {file(std::string(limit - 3, '\n') + 'x'), "line breaks"},
                                    {file(std::string(limit, ' ')), "limit"}});
}

TEST_CASE("a file cut off at any byte is refused") {
  const auto check_cuts = [](auto load, const std::string& bytes) {
    for (size_t size = 0; size < bytes.size(); ++size) CHECK_FALSE(refusal(load, bytes.substr(0, size)).empty());
  };
  check_cuts(load_npy, contents(fixture("int16.npy")));
  check_cuts(load_safetensors, safetensors('{' + entry("a", "[4]", "[0,4]") + '}', "1234"));
}

TEST_CASE("a save that fails leaves the old file whole") {
  const Scratch scratch;
  const std::string path = scratch.file("old");
  const Tensor large = zeros({10000}, on());
  std::string npy_error, safetensors_error;
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  {
    const Limit limit(RLIMIT_FSIZE, 1000);
    npy_error = error_of([&] { save_npy(path, large); });
    safetensors_error = error_of([&] { save_safetensors(path, {{"t", large}}); });
  }
  std::signal(SIGXFSZ, handler);
  CHECK(missing(npy_error, {path, "too large"}) == "");
  CHECK(missing(safetensors_error, {path, "too large"}) == "");
  CHECK(contents(path) == "old");
  CHECK(scratch.count() == 1);
  CHECK_ERROR(save_npy(scratch / "absent/out", large), "absent/out", "No such file");
  CHECK_ERROR(save_npy(scratch / "", large), "directory");
}

TEST_CASE("a save keeps permissions, follows links and writes into a pipe") {
  const Scratch scratch;
  const std::string expected = contents(fixture("int8.npy")), path = scratch.file("old");
  fs::permissions(path, fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink("input", scratch / "link");
  save_npy(scratch / "link", grid(int8));
  CHECK(fs::is_symlink(scratch / "link"));
  CHECK(contents(path) == expected);
  CHECK(fs::status(path).permissions() == (fs::perms::owner_read | fs::perms::owner_write));

  fs::create_symlink("new", scratch / "dangling");
  save_npy(scratch / "dangling", grid(int8));
  CHECK(contents(scratch / "new") == expected);
  fs::create_symlink("loop", scratch / "loop");
  CHECK_ERROR(save_npy(scratch / "loop", grid(int8)), "symbolic links");

  REQUIRE(mkfifo((scratch / "pipe").c_str(), 0600) == 0);
  const int reader = open((scratch / "pipe").c_str(), O_RDONLY | O_NONBLOCK);
  save_npy(scratch / "pipe", grid(int8));
  std::string received(expected.size(), '\0');
  CHECK(read(reader, received.data(), received.size()) == std::ssize(expected));
  CHECK(received == expected);
  close(reader);
}

TEST_CASE("a save keeps a file's ACL and attributes, and takes none from its folder") {
  struct Entry {
    uint16_t tag;
    uint16_t rights;
    uint32_t id = ~0U;
  };
  // The owner and user 12345 may read and write, and the group may not.
  const struct {
    uint32_t version = 2;
    Entry entries[5] = {{1, 6}, {2, 6, 12345}, {4, 0}, {16, 6}, {32, 0}};
  } acl;
  const auto attribute = [](const std::string& path, const char* name) {
    std::string value(100, '\0');
    value.resize(std::max<ssize_t>(getxattr(path.c_str(), name, value.data(), value.size()), 0));
    return value;
  };
  constexpr const char* access = "system.posix_acl_access";
  const Scratch scratch;
  const std::string shared = scratch.file("old", "shared"), plain = scratch.file("old", "plain");
  const bool has_acls = setxattr(shared.c_str(), access, &acl, sizeof acl, 0) == 0;
  if (!has_acls) WARN("this file system has no ACLs, so only the other attributes are checked");
  const std::string before = attribute(shared, access);
  const bool has_note = setxattr(shared.c_str(), "user.note", "kept", 4, 0) == 0;
  save_npy(shared, grid(int8));
  CHECK(attribute(shared, access) == before);
  CHECK(attribute(shared, "user.note") == (has_note ? "kept" : ""));
  CHECK(same(load_npy(shared, device()), grid(int8)));
  if (!has_acls) return;

  REQUIRE(setxattr((scratch / "").c_str(), "system.posix_acl_default", &acl, sizeof acl, 0) == 0);
  save_npy(plain, grid(int8));
  CHECK(attribute(plain, access).empty());
}

TEST_CASE("a save that cannot keep a file's group gives the new group nothing") {
  const Scratch scratch;
  const std::string path = scratch.file("old");
  REQUIRE(chmod(path.c_str(), 0660) == 0);
  save_npy(path, ones({1}));
  CHECK(fs::status(path).permissions() == fs::perms{0660});  // its group could be kept
  if (geteuid() != 0) {
    WARN("only root can make a file of another group, so that case is not checked");
    return;
  }

  constexpr int user = 12345;
  fs::permissions(scratch / "", fs::perms::all);
  REQUIRE((chown(path.c_str(), user, 0) == 0 && chmod(path.c_str(), 0660) == 0));
  const int status = status_of_child([&] {
    if (setgroups(0, nullptr) != 0 || setgid(user) != 0 || setuid(user) != 0) _exit(1);
    save_npy(path, ones({1}));
  });
  CHECK(status == 0);
  CHECK(fs::status(path).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
}

TEST_CASE("a process that is killed during a save leaves no file behind") {
  const Scratch scratch;
  const int status = status_of_child([&] {
    std::signal(SIGXFSZ, [](int) { std::raise(SIGKILL); });
    const Limit limit(RLIMIT_FSIZE, 1000);
    save_npy(scratch / "out", zeros({1000}));
  });
  CHECK(WTERMSIG(status) == SIGKILL);
  CHECK_FALSE(fs::exists(scratch / "out"));
  const int unnamed = open((scratch / "").c_str(), O_WRONLY | O_TMPFILE, 0600);
  if (unnamed < 0) {
    WARN("this file system has no files without names, so a temporary one may be left");
    return;
  }
  close(unnamed);
  CHECK(scratch.count() == 0);
}
