// A job that goes wrong in the way that its argument names. faults_test.sh runs it.
#include <inlay/all.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>
#include <thread>

using namespace inlay;

namespace {

// Each rank has its own dropout. Rank 1 is killed at step `fatal`, after a checkpoint.
void train(const std::string& saved, int64_t fatal) {
  const int rank = dist::world().rank();
  nn::Sequential model = {nn::Linear(4, 16), nn::Dropout(0.5), nn::Linear(16, 1)};
  const dist::DataParallel parallel(model);
  manual_seed(rank + 1);
  AdamW optimizer(model.parameters(), {.lr = 0.01});
  const nn::Run run = {model, optimizer};
  const int64_t first = std::filesystem::exists(saved) ? dist::load_run(saved, run) : 0;
  if (rank == 0) print("from step", first);
  for (int64_t step = first + 1; step <= 20; ++step) {
    if (step == fatal && rank == 1) std::ignore = std::raise(SIGKILL);
    optimizer.zero_grad();
    (model(randn({8, 4})) - 1).square().mean().backward();
    optimizer.step();
    if (step % 5 == 0) dist::save_run(saved, run, step);
  }
}

// Rank 1 ends when some sums have started and others have not.
void exit_in_pass(Device device) {
  nn::Sequential model = {nn::Linear(4, 4), nn::Linear(4, 1)};
  model.to(device);
  const dist::DataParallel parallel(model, dist::world(), {.bucket_bytes = 1});
  const Tensor hidden = model.at<nn::Linear>(0)(ones({1, 4}, {.device = device}));
  hidden.register_hook([](const Tensor&) {
    if (dist::world().rank() == 1) std::exit(0);
  });
  try {
    model.at<nn::Linear>(1)(hidden).sum().backward();
  } catch (const Error& error) {
    print(error.what());
  }
}

// Uses NCCL on both of its streams.
void use_gpus() {
  nn::Linear model(4, 1);
  model.to("cuda");
  const dist::DataParallel parallel(model);
  model(ones({1, 4}, {.device = "cuda"})).sum().backward();
  std::cout << "averaged " << model.bias.grad().item<float>() << std::endl;
  const auto total = dist::all_gather(model.bias.grad()).sum().item<float>();
  std::cout << "went on with " << total << std::endl;
}

bool is_rank_one_by_launcher() {
  const char* rank = std::getenv("OMPI_COMM_WORLD_RANK");
  return rank != nullptr && std::string(rank) == "1";
}

bool has_loaded_mpi() {
  std::ostringstream maps;
  maps << std::ifstream("/proc/self/maps").rdbuf();
  return maps.str().find("libmpi") != std::string::npos;
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): that is what it is for
int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const std::string& fault = words.at(0);
  if (fault == "unused") return has_loaded_mpi() || ones({2}).sum().item<int>() != 2 ? 1 : 0;
  if (fault == "return_at_once" && is_rank_one_by_launcher()) return 0;
  if (fault == "return_at_once") sleep(1);  // by when the launcher has seen no fault in that
  const dist::Group world = dist::world();
  if (fault == "exit_in_pass") {
    exit_in_pass(words.size() > 1 ? words[1] : "cpu");
    return 0;
  }
  if (fault == "gpu") use_gpus();
  // It inherits the launcher's variables, but must not join the job when it ends.
  if (fault == "child" && std::system((std::string(argv[0]) + " unused").c_str()) != 0) return 1;
  if (fault == "none") print(world.size(), "rank, and MPI is", has_loaded_mpi() ? "loaded" : "not loaded");
  if (fault == "train") train(words.at(1), std::stoi(words.at(2)));

  const bool is_culprit = world.rank() == 1;
  const dist::Group group = fault == "return_from_subgroup" ? world.split(0) : world;
  if (fault == "throw_everywhere" || (fault == "throw" && is_culprit)) throw std::runtime_error("no more data");
  if (fault == "throw_in_thread" && is_culprit) std::thread([] { throw std::runtime_error("no more data"); }).join();
  if (fault == "kill" && is_culprit) std::ignore = std::raise(SIGKILL);
  if (fault == "fork" && is_culprit) {
    if (fork() == 0) return 0;
    wait(nullptr);
  }
  if (fault == "fail" && is_culprit) return 3;
  if (fault.starts_with("return") && is_culprit) return 0;
  dist::all_reduce(ones({fault == "disagree" && is_culprit ? 3 : 2}), group);
}
