// One axis of a plot: where values lie on it, and its ticks.
#pragma once

#include <string>
#include <vector>

namespace inlay::io {

class PlotAxis {
 public:
  struct Tick {
    double share;
    std::string label;
  };

  explicit PlotAxis(bool is_logarithmic) : is_logarithmic_(is_logarithmic) {}

  bool can_show(double value) const;
  // Every value is included before any is placed.
  void include(double value);
  // How far along it a value lies, from 0 to 1.
  double share_of(double value) const { return share_of_place(place_of(value)); }
  std::vector<Tick> ticks() const;

 private:
  // Wide, so that the range of any two doubles neither overflows nor vanishes.
  using Place = long double;

  Place place_of(double value) const;
  double share_of_place(Place place) const;
  std::pair<Place, Place> ends() const;

  bool is_logarithmic_;
  bool is_empty_ = true;
  Place low_ = 0;
  Place high_ = 1;
};

}  // namespace inlay::io
