// Recovers an obstacle that slows waves down, from what microphones around it hear. The simulation is plain slices and
// masks, and its gradient tells LBFGS how to change a guess.
//   usage: hidden_obstacle [OUT.png]
// The picture has the true speed of the waves, the one that was found, and a wave on its way. Walls are magenta.
#include <inlay/all.h>

#include <cmath>
#include <cstdio>
#include <numbers>

using namespace inlay;

constexpr int64_t side = 64, steps = 220;
constexpr double open_speed = 0.6;  // in cells a step; above 0.7 the scheme is unstable

struct Room {
  Tensor row = arange(side).unsqueeze(1) - (side - 1) / 2.0;
  Tensor column = row.t();
  Tensor radius = hypot(row, column);
  // All round, and two screens.
  Tensor walls = (maximum(abs(row), abs(column)) > 31) | ((abs(row - 26) < 1) & (column < -12)) |
                 ((abs(column - 26) < 1) & (row < -12));
  Tensor microphones = abs(radius - 21) < 0.5;
  Tensor hidden = radius < 17;

  Tensor bump(double y, double x, double width) const { return exp(-pow(hypot(row - y, column - x) / width, 2)); }

  // One experiment for each clap.
  Tensor claps(int count) const {
    std::vector<Tensor> all;
    for (int i = 0; i < count; ++i) {
      const double angle = 2 * std::numbers::pi * i / count;
      all.push_back(bump(24 * std::sin(angle), 24 * std::cos(angle), 2.5));
    }
    return stack(all);
  }
};

struct Recording {
  Tensor sound;     // [steps, claps, microphones]
  Tensor snapshot;  // of the first clap
};

// The wave equation, by leapfrog steps.
Recording simulate(const Room& room, const Tensor& speed) {
  const Key inner = {Ellipsis, "1:-1", "1:-1"};
  const Tensor stiffness = pow(speed[inner], 2);
  Tensor before = room.claps(5), now = before, snapshot;
  std::vector<Tensor> sound;
  for (int64_t step = 0; step < steps; ++step) {
    const Tensor bend = now[{":", ":-2", "1:-1"}] + now[{":", "2:", "1:-1"}] + now[{":", "1:-1", ":-2"}] +
                        now[{":", "1:-1", "2:"}] - 4 * now[inner];
    const Tensor next = 2 * now - before;
    next[inner] += stiffness * bend;
    next[{":", room.walls}] = 0;
    before = std::exchange(now, next);
    sound.push_back(now[{":", room.microphones}]);
    if (step == 52) snapshot = now[0].detach();
  }
  return {stack(sound), snapshot};
}

int main(int argc, char** argv) try {
  if (argc > 2) throw Error("usage: hidden_obstacle [OUT.png]");
  const std::string out = argc == 2 ? argv[1] : "hidden_obstacle.png";
  const Room room;
  const Tensor crescent = (room.bump(2, -2, 10) > 0.37) & (room.bump(-2, 2, 8) < 0.37);
  const Tensor obstacle = crescent | (room.bump(-7, 7, 3.5) > 0.37);
  const Tensor true_speed = where(obstacle, 0.8 * open_speed, open_speed);
  const auto [heard, snapshot] = simulate(room, true_speed);

  // One unknown for each hidden cell. The clamp keeps every trial stable.
  const Tensor unknowns = zeros_like(true_speed[room.hidden]).requires_grad_();
  const auto guess = [&] {
    const Tensor speed = full({side, side}, open_speed);
    speed[room.hidden] += unknowns;
    return speed.clamp(0.1, 0.7);
  };
  const auto misfit = [&, &heard = heard] {
    Tensor loss = pow(simulate(room, guess()).sound - heard, 2).sum();
    loss.backward();
    return loss;
  };

  constexpr int64_t rounds = 10;
  LBFGS optimizer({unknowns}, {.max_iter = 4, .max_eval = 10});
  nn::Progress progress(rounds);
  for (int64_t round = 1; round <= rounds; ++round) progress.show(round, optimizer.step(misfit).item());

  const Tensor found = guess().detach();
  const Tensor is_wrong = (found < 0.9 * open_speed) != obstacle;
  print("the obstacle has", obstacle.sum().item<int64_t>(), "cells; wrongly judged:", is_wrong.sum().item<int64_t>());
  const Tensor picture = stack({true_speed, found, open_speed * (0.9 + snapshot)});
  picture[{":", room.walls}] = NAN;
  save_image(out, cat(picture.unbind(), 1), {.vmin = 0.78 * open_speed, .vmax = 1.02 * open_speed, .zoom = 4});
  print("saved", out);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
