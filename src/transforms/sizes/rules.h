// Note [Proved sizes]. infer_shape makes a dry run of the function with a large number for each name. That run finds
// the ops, the dtypes, the ranks and the errors. The formulas come from the rules here, and never from those numbers.
// A rule may assume that its op works. Otherwise it must be right for every value of the names, 0 included, or record
// the condition that it needs, or throw Unproved. The function takes the same path at every size, since a run ends as
// soon as it reads one that is not a constant.
#pragma once

#include <set>

#include "tensor/op_call.h"
#include "transforms/sizes/size.h"

namespace inlay::named {

// The names of one run, and what its formulas need of them.
struct Proof {
  // A given name is at least `least`, and a count at least 0.
  Size meaning(const std::string& name, int64_t least) const;
  // The same for given names from 1 up, which is the formula that the user sees.
  Size simplified(const Size& size) const;
  // Whether the two are equal for given names from 1 up. If so, the formulas now need that.
  bool settles(const Size& a, const Size& b);
  void require_at_least(const Size& a, const Size& b);
  Size fresh_count();
  // The same for each read under that mask, broadcast to that shape.
  Size count_of(const Tensor& mask, const Sizes& shape);

  std::vector<std::string> names;  // the given ones, and then the counts
  size_t given = names.size();
  std::set<std::string> needs = {};  // formulas that may not be negative
  std::set<std::string> notes = {};
  std::map<std::pair<uint64_t, std::string>, Size> counted_masks = {};
};

struct Op {
  // Null if it has no parameter of that name and type.
  template <class T>
  const T* find(std::string_view name) const {
    const size_t place = place_of(name);
    return place < arguments.size() ? arguments[place].template as<T>() : nullptr;
  }
  template <class T = int64_t>
  const T& get(std::string_view name) const {
    if (const T* found = find<T>(name)) return *found;
    throw Unproved();
  }
  size_t place_of(std::string_view name) const;

  const core::OpInfo& info;
  core::Arguments arguments;
  std::vector<Sizes> tensors = {};  // its tensor arguments in order, with no axes for a number or an absent one
  size_t result = 0;                // which of its results is wanted
  Shape shape = {};  // that result's in this run, for its rank and the sizes that arguments give outright
};

inline Sizes constants(const Shape& shape) { return {shape.begin(), shape.end()}; }

// Whether the op gives as many results at every size. Its list of tensors is empty if their sizes are unknown.
bool has_fixed_count(const Op& op);
Sizes sizes_of_result(const Op& op, Proof& proof);
Sizes sizes_of_subscript(const Sizes& x, const Key& key, int first_picked, Proof& proof,
                         const std::function<Sizes(const core::Impl&)>& sizes_of);

}  // namespace inlay::named
