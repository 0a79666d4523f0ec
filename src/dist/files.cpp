// Sharded tensors to and from ordinary .npy and safetensors files. Each rank touches only the bytes of its own part.
#include "dist/spread.h"
#include "io/elements.h"
#include "io/file.h"
#include "io/npy_header.h"
#include "io/safetensors_layout.h"
#include "tensor/scope.h"
#include "tensor/shapes.h"

namespace inlay::dist {

using namespace core;
using namespace io;

namespace {

// A check whose preparation works on a file, which its errors then name.
void check_file(ProcessGroup& process_group, const std::string& path, const std::function<std::string()>& work) {
  process_group.check([&] {
    std::string description;
    with_file(thread_state.site.op, path, current_caller(), [&] { description = work(); });
    return description;
  });
}

// Where a part lies within the row-major whole, in bytes: one run for each position along the axes before the split
// one.
struct Runs {
  Runs(const Split& split, Part part, DType dtype) {
    const int64_t slice = product(subshape(split.shape, split.axis + 1, rank_of(split.shape))) * element_size(dtype);
    first = part.start * slice;
    length = part.size * slice;
    step = split.shape[split.axis] * slice;
    count = length > 0 ? product(subshape(split.shape, 0, split.axis)) : 0;
    if (length == step) {
      length *= count;
      count = std::min<int64_t>(count, 1);
    }
  }

  int64_t first;
  int64_t length;
  int64_t step;
  int64_t count;
};

Spread read_part(ProcessGroup& process_group, const io::Source& file, const Block& block, bool big_endian, int axis,
                 Device device) {
  const Split split{block.shape, axis, even_parts(block.shape[axis], process_group.size())};
  const Runs runs(split, split.parts[process_group.rank()], block.dtype);
  // As if the part were all that the file has, which read_block then reads in one call.
  const io::Source part{.read = [&](int64_t /*offset*/, int64_t /*bytes*/, void* to) {
    for (int64_t run = 0; run < runs.count; ++run)
      file.read(block.offset + runs.first + run * runs.step, runs.length, static_cast<char*>(to) + run * runs.length);
  }};
  const Shape shape = split.shape_of_part(process_group.rank());
  return {&process_group, read_block(part, {block.dtype, {shape.begin(), shape.end()}}, big_endian, device), split};
}

// For an array in Fortran order, whose block has the axes reversed.
Spread reversed(Spread x) {
  const Shape shape = x.split.shape;
  const int last = rank_of(shape) - 1;
  Shape axes;
  for (int axis = 0; axis <= last; ++axis) {
    axes.push_back(last - axis);
    x.split.shape[axis] = shape[last - axis];
  }
  x.split.axis = last - x.split.axis;
  x.local = x.local.permute(axes).clone();
  return x;
}

std::string form_of(const Spread& x) {
  return fmt::format("{}, {}", described(x.local.dtype(), x.split.shape, x.local.device()), described(x.split));
}

Block block_of_whole(const Spread& x, std::string_view name) {
  const Shape shape = x.visible_shape();
  return {block_for(x.local, name).dtype, {shape.begin(), shape.end()}};
}

struct Entry {
  const Spread* tensor;
  int64_t offset;  // from the end of the header
};

void write_part(PatchedFile& file, const Spread& x, int64_t offset) {
  if (x.is_common()) {
    if (x.process_group->rank() == 0) file.write_at(offset, Elements(x.local).bytes());
    return;
  }
  const Runs runs(x.split, x.own_part(), x.local.dtype());
  const Elements elements(x.local);
  for (int64_t run = 0; run < runs.count; ++run)
    file.write_at(offset + runs.first + run * runs.step, elements.bytes().substr(run * runs.length, runs.length));
}

// Rank 0 starts a draft, all write their parts into it, and only when all have does it take the place of the old file.
// `lay_out` lists the entries, and gives the header.
void save_together(ProcessGroup& process_group, const std::string& path,
                   const std::function<std::string(std::vector<Entry>&)>& lay_out) {
  std::vector<Entry> entries;
  std::string header;
  std::optional<OutputFile> output;
  std::string draft;
  check_file(process_group, path, [&] {
    header = lay_out(entries);
    std::string all = header;
    for (const Entry& entry : entries) all += form_of(*entry.tensor);
    if (process_group.rank() == 0) {
      output.emplace(path);
      if (output->draft().empty()) refuse("it is a pipe or a device, which ranks cannot write together");
      output->write(header);
      draft = std::filesystem::absolute(output->draft());
    }
    return fmt::format("{} and contents of hash {:x}", path, std::hash<std::string>()(all));
  });
  draft = process_group.gather_text(draft)[0];
  check_file(process_group, path, [&] {
    PatchedFile file(draft, "open the file that rank 0 has begun, in a folder that all ranks must share");
    for (const Entry& entry : entries) write_part(file, *entry.tensor, std::ssize(header) + entry.offset);
    file.flush();
    return "its part written";
  });
  check_file(process_group, path, [&] {
    if (output) output->commit();
    return "the file complete";
  });
}

}  // namespace

Sharded load_npy(const std::string& path, int64_t axis, const Group& group, Device device, Caller caller) {
  const Scope scope("load_npy", caller, untraced);
  ProcessGroup& process_group = Access::process_group(group);
  Spread loaded;
  check_file(process_group, path, [&] {
    const InputFile file(path);
    const NpyHeader header = read_npy_header(file);
    const int rank = rank_of(header.block.shape);
    if (rank == 0) {
      loaded = Spread::common(process_group, read_npy(file, device));
    } else if (header.fortran_order) {
      loaded = reversed(
          read_part(process_group, file, header.block, header.big_endian, rank - 1 - wrap_axis(axis, rank), device));
    } else {
      loaded = read_part(process_group, file, header.block, header.big_endian, wrap_axis(axis, rank), device);
    }
    return form_of(loaded);
  });
  return as_sharded(std::move(loaded));
}

void save_npy(const std::string& path, const Sharded& tensor, Caller caller) {
  const Scope scope("save_npy", caller, untraced);
  const Spread& x = spread_of(tensor);
  save_together(*x.process_group, path, [&](std::vector<Entry>& entries) {
    entries.push_back({&x, 0});
    return npy_header_bytes(block_of_whole(x, "the tensor"));
  });
}

std::map<std::string, Sharded> load_safetensors(const std::string& path, int64_t axis, const Group& group,
                                                Device device, Caller caller) {
  const Scope scope("load_safetensors", caller, untraced);
  ProcessGroup& process_group = Access::process_group(group);
  std::map<std::string, Sharded> tensors;
  check_file(process_group, path, [&] {
    const InputFile file(path);
    const SafetensorsLayout layout = read_safetensors_layout(file);
    require_known_dtypes(layout);
    std::string all;
    for (const auto& [name, block] : layout.blocks) {
      const int rank = rank_of(block.shape);
      const bool has_axis = axis >= -rank && axis < rank;
      Spread loaded = has_axis ? read_part(process_group, file, block, false, wrap_axis(axis, rank), device)
                               : Spread::common(process_group, read_block(file, block, false, device));
      all += name + form_of(loaded);
      tensors[name] = as_sharded(std::move(loaded));
    }
    return fmt::format("{} entries of hash {:x}", tensors.size(), std::hash<std::string>()(all));
  });
  return tensors;
}

void save_safetensors(const std::string& path, const std::map<std::string, Sharded>& tensors,
                      const std::map<std::string, std::string>& metadata, Caller caller) {
  const Scope scope("save_safetensors", caller, untraced);
  ProcessGroup& process_group =
      tensors.empty() ? world_process_group() : *spread_of(tensors.begin()->second).process_group;
  save_together(process_group, path, [&](std::vector<Entry>& entries) {
    SafetensorsLayout layout{.blocks = {}, .metadata = metadata};
    for (const auto& [name, tensor] : tensors) {
      if (spread_of(tensor).process_group.get() != &process_group)
        fail("the entries are sharded over different groups");
      layout.blocks[name] = block_of_whole(spread_of(tensor), fmt::format("entry {}", excerpt(name)));
    }
    for (const std::string& name : arrange(layout))
      entries.push_back({&spread_of(tensors.at(name)), layout.blocks[name].offset});
    return safetensors_header_bytes(layout);
  });
}

}  // namespace inlay::dist
