// An .npz is a zip archive of .npy files.
#include "inlay/npz.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <memory>
#include <set>

#include "io/elements.h"
#include "io/file.h"
#include "io/libzip.h"
#include "io/npy_header.h"

namespace inlay {
namespace {

using namespace io;

constexpr std::string_view npy_suffix = ".npy";
constexpr size_t piece_bytes = 1 << 20;

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

Archive open_archive(const std::string& path) {
  const InputFile file(path);
  if (file.text(0, 2) != "PK") file.refuse_format("an .npz file");
  const Libzip& zip = Libzip::get();
  int code = 0;
  Archive archive(zip.open(path.c_str(), ZIP_RDONLY, &code), zip.discard);
  if (archive) return archive;
  if (code == ZIP_ER_NOZIP) refuse("the archive is truncated: the list of members at its end is missing");
  zip_error_t error;
  zip.error_init_with_code(&error, code);
  const std::string cause = zip.error_strerror(&error);
  zip.error_fini(&error);
  refuse("the archive is broken: {}", cause);
}

// It can only be unpacked from its start, so the part that may be a header is kept.
class Member : public io::Source {
 public:
  Member(zip_t* archive, const zip_stat_t& facts) : file_(zip_.fopen_index(archive, facts.index, 0), zip_.fclose) {
    if (!file_) refuse("it cannot be unpacked: {}", zip_.strerror(archive));
    size = static_cast<int64_t>(facts.size);
    constexpr int64_t preamble = 12;
    start_.resize(std::min(size, preamble + max_npy_header_bytes));
    unpack(start_.data(), std::ssize(start_));
    read = [this](int64_t offset, int64_t count, void* to) {
      const int64_t kept = std::clamp(std::ssize(start_) - offset, int64_t{0}, count);
      if (kept > 0) std::memcpy(to, start_.data() + offset, kept);
      unpack(static_cast<char*>(to) + kept, count - kept);
    };
  }
  Member(const Member&) = delete;
  Member& operator=(const Member&) = delete;

  // libzip compares the checksum once it has reached the end.
  void require_sound_end() {
    std::string rest(std::min<size_t>(piece_bytes, size - unpacked_), '\0');
    while (unpacked_ < size) unpack(rest.data(), std::min(std::ssize(rest), size - unpacked_));
    char beyond = 0;
    const zip_int64_t count = zip_.fread(file_.get(), &beyond, 1);
    if (count > 0) refuse("it unpacks past its stated size of {} bytes", size);
    if (count < 0) refuse_broken();
  }

 private:
  void unpack(char* to, int64_t count) {
    for (int64_t done = 0; done < count;) {
      const zip_int64_t given = zip_.fread(file_.get(), to + done, std::min<size_t>(count - done, piece_bytes));
      if (given < 0) refuse_broken();
      if (given == 0) refuse("it unpacks to {} bytes, but its stated size is {}", unpacked_, size);
      done += given;
      unpacked_ += given;
    }
  }
  [[noreturn]] void refuse_broken() const {
    refuse("it does not unpack to its stated size of {} bytes and its checksum: {}", size,
           zip_.file_strerror(file_.get()));
  }

  const Libzip& zip_ = Libzip::get();
  std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file_;
  std::string start_;
  int64_t unpacked_ = 0;
};

// A size that the packed bytes cannot give is refused before any memory is taken for it.
void require_possible_size(const zip_stat_t& facts, uint64_t archive_bytes) {
  constexpr uint64_t most_by_deflate = 1032;
  const bool is_stored = facts.comp_method == ZIP_CM_STORE;
  if (!is_stored && facts.comp_method != ZIP_CM_DEFLATE) refuse("it is packed by a method that NumPy never uses");
  const uint64_t packed = std::min(facts.comp_size, archive_bytes);
  if (facts.size > packed * (is_stored ? 1 : most_by_deflate))
    refuse("its stated size of {} bytes is more than its {} packed ones can hold", facts.size, packed);
}

class ArchiveReader {
 public:
  explicit ArchiveReader(const std::string& path) : archive_(open_archive(path)), bytes_(InputFile(path).size) {
    std::string other_file;
    for (zip_int64_t index = 0; index < zip_.get_num_entries(archive_.get(), 0); ++index) {
      zip_stat_t facts;
      if (zip_.stat_index(archive_.get(), index, 0, &facts) != 0)
        refuse("the archive is broken: {}", zip_.strerror(archive_.get()));
      const std::string_view file = facts.name;
      if (is_array(facts)) {
        const std::string name(file.substr(0, file.size() - (file.ends_with(npy_suffix) ? npy_suffix.size() : 0)));
        if (!arrays_.emplace(name, facts).second) refuse("the archive has the name {} twice", excerpt(name));
      } else if (!file.ends_with('/') && !other_file.ends_with(".pkl")) {
        other_file = file;
      }
    }
    if (!arrays_.empty() || other_file.empty()) return;
    if (other_file.ends_with(".pkl")) refuse("this is a torch.save checkpoint; convert it to safetensors");
    refuse("the archive holds no .npy file, but others such as {}; unzip it", excerpt(other_file));
  }

  std::map<std::string, Tensor> read_all(Device device) const {
    std::map<std::string, Tensor> tensors;
    for (const auto& [name, facts] : arrays_) {
      const Tensor tensor = read(facts, device, IfNoDType::skip);
      if (tensor.defined()) tensors[name] = tensor;
    }
    return tensors;
  }

  std::map<std::string, Tensor> read_named(const std::set<std::string>& names, Device device) const {
    for (const std::string& name : names) {
      if (!arrays_.contains(name)) refuse("the archive has no array named {}; it has [{}]", excerpt(name), listing());
    }
    std::map<std::string, Tensor> tensors;
    for (const std::string& name : names) tensors[name] = read(arrays_.at(name), device, IfNoDType::refuse);
    return tensors;
  }

 private:
  enum class IfNoDType { skip, refuse };

  // Zip programs add folders and stray files, and macOS one named ._NAME for each. NumPy goes by the first bytes.
  bool is_array(const zip_stat_t& facts) const {
    const std::filesystem::path file = facts.name;
    const bool may_be_apples = file.filename().native().starts_with("._");
    if (file.native().ends_with(npy_suffix) && !may_be_apples) return true;
    try {
      require_possible_size(facts, bytes_);
      return starts_as_npy(Member(archive_.get(), facts));
    } catch (const FileError&) {
      return false;
    }
  }

  Tensor read(const zip_stat_t& facts, Device device, IfNoDType if_no_dtype) const try {
    require_possible_size(facts, bytes_);
    Member member(archive_.get(), facts);
    Tensor tensor;
    try {
      tensor = read_npy(member, device);
    } catch (const NoSuchDType&) {
      if (if_no_dtype == IfNoDType::refuse) throw;
    } catch (const FileError&) {
      member.require_sound_end();  // damage to the archive is the deeper cause
      throw;
    }
    // Also for one that is skipped, since damage can make a dtype look like another.
    if (device.type() != Device::Type::meta) member.require_sound_end();
    return tensor;
  } catch (const FileError& error) {
    refuse("member {}: {}", excerpt(facts.name), error.what());
  }

  std::string listing() const {
    constexpr size_t most = 8;
    std::vector<std::string> names;
    for (const auto& [name, facts] : arrays_) {
      names.push_back(names.size() < most ? excerpt(name) : "...");
      if (names.size() > most) break;
    }
    return fmt::to_string(fmt::join(names, ", "));
  }

  const Libzip& zip_ = Libzip::get();
  Archive archive_;
  uint64_t bytes_;
  std::map<std::string, zip_stat_t> arrays_;
};

std::string header_for(const std::string& name, const Tensor& tensor) try {
  return npy_header_bytes(block_for(tensor, "the tensor"));
} catch (const FileError& error) {
  refuse("entry {}: {}", excerpt(name), error.what());
}

// libzip needs to seek, which an OutputFile may not be able to, so the archive is made in memory.
class ArchiveInMemory {
 public:
  ArchiveInMemory() {
    if (!memory_) throw std::bad_alloc();
    archive_.reset(zip_.open_from_source(memory_.get(), ZIP_TRUNCATE, nullptr));
    if (!archive_) throw std::bad_alloc();
    zip_.source_keep(memory_.get());  // the archive has taken over one reference
  }

  void add(const std::string& name, const Tensor& tensor, bool compressed) {
    if (name.find('\0') != std::string::npos) refuse("the name {} has a null character", excerpt(name));
    const std::string& header = headers_.emplace_back(header_for(name, tensor));
    const std::string_view elements = elements_.emplace_back(tensor).bytes();
    const zip_buffer_fragment_t parts[] = {fragment_of(header), fragment_of(elements)};
    zip_source_t* source = zip_.source_buffer_fragment(archive_.get(), parts, elements.empty() ? 1 : 2, 0);
    require(source != nullptr);
    const zip_int64_t index =
        zip_.file_add(archive_.get(), (name + std::string(npy_suffix)).c_str(), source, ZIP_FL_ENC_UTF_8);
    if (index < 0) zip_.source_free(source);
    require(index >= 0);
    constexpr int zlib_default_level = 6;
    const int method = compressed ? ZIP_CM_DEFLATE : ZIP_CM_STORE;
    require(zip_.set_file_compression(archive_.get(), index, method, compressed ? zlib_default_level : 0) == 0);
    constexpr time_t in_1980 = 315'700'000;  // so that the same tensors give the same file
    require(zip_.file_set_mtime(archive_.get(), index, in_1980, 0) == 0);
  }

  void write_to(OutputFile& file) {
    if (headers_.empty()) {  // libzip would write nothing
      constexpr size_t end_record_bytes = 22;
      file.write(std::string("PK\5\6").append(end_record_bytes - 4, '\0'));
      return;
    }
    require(zip_.close(archive_.get()) == 0);
    std::ignore = archive_.release();
    if (zip_.source_open(memory_.get()) != 0) refuse("the archive could not be read back from memory");
    std::string piece(piece_bytes, '\0');
    zip_int64_t count = 0;
    while ((count = zip_.source_read(memory_.get(), piece.data(), piece.size())) > 0)
      file.write({piece.data(), static_cast<size_t>(count)});
    zip_.source_close(memory_.get());
    if (count < 0) refuse("the archive could not be read back from memory");
  }

 private:
  static zip_buffer_fragment_t fragment_of(std::string_view bytes) {
    return {reinterpret_cast<zip_uint8_t*>(const_cast<char*>(bytes.data())), bytes.size()};
  }
  void require(bool has_worked) const {
    if (!has_worked) refuse("the archive could not be made: {}", zip_.strerror(archive_.get()));
  }

  const Libzip& zip_ = Libzip::get();
  std::deque<std::string> headers_;
  std::deque<Elements> elements_;
  std::unique_ptr<zip_source_t, decltype(&zip_source_free)> memory_{zip_.source_buffer_create(nullptr, 0, 0, nullptr),
                                                                    zip_.source_free};
  Archive archive_{nullptr, zip_.discard};
};

}  // namespace

std::map<std::string, Tensor> load_npz(const std::string& path, Device device, Caller caller) {
  std::map<std::string, Tensor> tensors;
  with_file("load_npz", path, caller, [&] { tensors = ArchiveReader(path).read_all(device); });
  return tensors;
}

std::map<std::string, Tensor> load_npz(const std::string& path, const std::vector<std::string>& names, Device device,
                                       Caller caller) {
  std::map<std::string, Tensor> tensors;
  const std::set<std::string> distinct(names.begin(), names.end());
  with_file("load_npz", path, caller, [&] { tensors = ArchiveReader(path).read_named(distinct, device); });
  return tensors;
}

void save_npz(const std::string& path, const std::map<std::string, Tensor>& tensors, const NpzOptions& options,
              Caller caller) {
  with_file("save_npz", path, caller, [&] {
    ArchiveInMemory archive;
    for (const auto& [name, tensor] : tensors) archive.add(name, tensor, options.compressed);
    OutputFile file(path);
    archive.write_to(file);
    file.commit();
  });
}

}  // namespace inlay
