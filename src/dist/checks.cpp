// See Note [Checks].
#include <algorithm>

#include "dist/buckets.h"
#include "dist/process_group.h"
#include "ops/recomputing.h"
#include "tensor/proxy.h"
#include "tensor/scope.h"

namespace inlay::dist {

using namespace core;

namespace {

// What a rank tells the others of a check that has gone wrong starts with one of these.
enum Outcome : char { fine = '.', any_error = 'E', index_error = 'I', memory_error = 'M', file_error = 'F' };

std::string report(Outcome outcome, std::string_view text) { return std::string(1, outcome).append(text); }

std::string report_of(const std::exception_ptr& thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const IndexError& caught) {
    return report(index_error, caught.what());
  } catch (const OutOfMemoryError& caught) {
    return report(memory_error, caught.what());
  } catch (const FileError& caught) {
    return report(file_error, caught.what());
  } catch (const std::exception& caught) {
    return report(any_error, caught.what());
  } catch (...) {
    return report(any_error, "an exception that is not a std::exception was thrown");
  }
}

[[noreturn]] void throw_report(const std::string& text, int64_t rank) {
  const std::string message = fmt::format("{} [from rank {}]", text.substr(1), rank);
  switch (text[0]) {
    case index_error: throw IndexError(message);
    case memory_error: throw OutOfMemoryError(message);
    case file_error: throw FileError(message);
    default: throw Error(message);
  }
}

}  // namespace

bool ProcessGroup::check(const std::function<std::string()>& prepare, const bool& flag) {
  if (size_ == 1) {
    prepare();
    return flag;
  }
  // Whether a rank can batch its passes depends on its own part, so none does.
  if (core::is_transforming() && core::thread_state.level->is_of_backward_pass)
    core::fail<core::NeedsElements>("passes that cross ranks must run one at a time");
  core::note_collective_call();
  Buckets::settle_early_sums();
  std::string description;
  std::exception_ptr thrown;
  try {
    const std::string what = prepare();
    description = fmt::format("{} with {}", thread_state.site.op != nullptr ? thread_state.site.op : "an op", what);
    if (origin_) description += fmt::format(", for the gradient of step {}", *origin_);
  } catch (...) {
    thrown = std::current_exception();
  }
  const auto signature = static_cast<int64_t>(std::hash<std::string>()(description) % Vote::limit);
  const Vote result =
      ranks_->count_votes({signature, Vote::limit - signature, thrown ? Vote::failed : 0, flag ? 1 : 0});
  ++traffic_.checks;
  const bool all_agree = result.signature + result.complement == Vote::limit;
  if (result.trouble != 0 || !all_agree) fail_check(result, description, thrown);
  return result.flag != 0;
}

void ProcessGroup::fail_check(const Vote& result, const std::string& description, const std::exception_ptr& error) {
  ++failed_checks_;
  if (result.trouble >= Vote::ended) {
    if (error) std::rethrow_exception(error);
    fail("rank {} has ended, and every rank of the group must make this call", result.trouble - Vote::ended);
  }
  const std::vector<std::string> reports = gather_text(error ? report_of(error) : report(fine, description));
  if (error) std::rethrow_exception(error);
  const auto failure = std::ranges::find_if(reports, [](const std::string& text) { return text[0] != fine; });
  if (failure != reports.end()) throw_report(*failure, failure - reports.begin());
  const auto other = std::ranges::find_if(reports, [&](const std::string& text) { return text != reports[0]; });
  if (other == reports.end()) fail("the ranks disagree, since their builds of inlay differ");
  fail("the ranks disagree: rank 0 calls {}, but rank {} calls {}", reports[0].substr(1), other - reports.begin(),
       other->substr(1));
}

}  // namespace inlay::dist
