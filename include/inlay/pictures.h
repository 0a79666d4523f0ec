// Images and plots. A file that cannot be read or written throws FileError, and a save that fails leaves the old file
// whole.
#pragma once

#include <string>
#include <vector>

#include "inlay/tensor.h"

#pragma GCC visibility push(default)
namespace inlay {

struct ImageOptions {
  std::string colormap = "viridis";  ///< for a field; or "gray", or "coolwarm", whose range is centred on 0 by default
  std::optional<double> vmin = {};   ///< the values at the ends of the map; by default the field's finite extremes
  std::optional<double> vmax = {};
  int64_t zoom = 1;  ///< each element becomes a square of so many pixels a side
  int quality = 90;  ///< of a JPEG, from 1 to 100
};

/// Writes a PNG or a JPEG, by the path's ending. [height, width, channels] is grey, grey and alpha, RGB or RGBA, in
/// uint8, uint16, bool, or floating numbers from 0 to 1. [height, width] is grey in the first three of those; in any
/// other dtype it is a field, which gets a colour map, with magenta for NaN.
void save_image(const std::string& path, const Tensor& image, const ImageOptions& options = {}, Caller = {});
/// Reads a PNG or a JPEG as [height, width] if it is grey, and else as [height, width, channels]. It is uint8, or
/// uint16 from a file of 16 bits. A palette gives RGB or RGBA.
Tensor load_image(const std::string& path, Device device = {}, Caller = {});

/// One line of a plot. A point that is not finite leaves a gap.
struct PlotSeries {
  Tensor x = {};  ///< 0, 1, 2 and so on if it is undefined
  Tensor y = {};  ///< a vector, or a matrix with a line in each column
  std::string label = {};
  bool points = false;  ///< dots in place of the line
};

struct PlotOptions {
  std::string title = {};
  std::string xlabel = {};
  std::string ylabel = {};
  bool logx = false;  ///< a logarithmic axis, on which a value that is not positive leaves a gap
  bool logy = false;
  bool points = false;  ///< dots for every series
};

/// Writes an SVG with axes, and with a legend if a series has a label.
void save_plot(const std::string& path, const std::vector<PlotSeries>& series, const PlotOptions& options = {},
               Caller = {});
/// The same for one series.
void save_plot(const std::string& path, const Tensor& x, const Tensor& y, const PlotOptions& options = {}, Caller = {});
void save_plot(const std::string& path, const Tensor& y, const PlotOptions& options = {}, Caller = {});

}  // namespace inlay
#pragma GCC visibility pop
