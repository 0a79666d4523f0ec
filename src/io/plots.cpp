// Lines and points, as an SVG.
#include <cmath>
#include <nlohmann/json.hpp>
#include <unordered_set>

#include "inlay/pictures.h"
#include "io/elements.h"
#include "io/file.h"
#include "io/plot_axis.h"
#include "ops/composing.h"

namespace inlay {

using namespace core;
using namespace io;

namespace {

// In pixels. The frame's left side depends on the labels of the ticks.
constexpr int plot_width = 800;
constexpr int plot_height = 450;
constexpr int frame_top = 40;
constexpr int frame_bottom = plot_height - 55;
constexpr int frame_right = plot_width - 25;
constexpr int letter_width = 8;

// Okabe and Ito's colours, which colour-blind readers tell apart.
const char* colour_of(size_t line) {
  constexpr const char* colours[] = {"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"};
  return colours[line % std::size(colours)];
}

// Bytes that are not UTF-8, and characters that XML forbids, become U+FFFD or a space.
std::string xml_text(std::string_view text) {
  using nlohmann::json;
  std::string valid = json::parse(json(text).dump(-1, ' ', false, json::error_handler_t::replace));
  for (const char* forbidden : {"\xef\xbf\xbe", "\xef\xbf\xbf"}) {
    for (size_t at = valid.find(forbidden); at != std::string::npos; at = valid.find(forbidden, at))
      valid.replace(at, 3, "\xef\xbf\xbd");
  }
  std::string escaped;
  for (const char letter : valid) {
    switch (letter) {
      case '&': escaped += "&amp;"; break;
      case '<': escaped += "&lt;"; break;
      case '>': escaped += "&gt;"; break;
      default: escaped += static_cast<unsigned char>(letter) < ' ' ? ' ' : letter;
    }
  }
  return escaped;
}

std::string text_at(double x, double y, std::string_view attributes, std::string_view text) {
  if (text.empty()) return "";
  return fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" {}>{}</text>\n", x, y, attributes, xml_text(text));
}

struct PlotLine {
  std::vector<double> x;
  std::vector<double> y;
  std::string label;
  bool has_points;
};

void add_lines(std::vector<PlotLine>& lines, const PlotSeries& series, bool has_points) {
  const auto checked = [](const Tensor& values, const char* name) {
    block_for(values, name);
    if (is_complex(values.dtype())) fail("{} cannot be {}; use abs() or real()", name, values.dtype());
    if (values.dim() > 2) fail("{} must be a vector or a matrix, but its shape is {}", name, values.shape());
    const Tensor rows = with_an_axis(values.detach());
    return rows.dim() == 1 ? rows.unsqueeze(1) : rows;
  };
  const Tensor y = checked(series.y, "y");
  const Tensor x = checked(series.x.defined() ? series.x : arange(y.size(0)), "x");
  if (x.size(0) != y.size(0) || (x.size(1) != 1 && x.size(1) != y.size(1)))
    fail("x must have a value for each row of y, but their shapes are {} and {}", series.x.shape(), series.y.shape());
  for (int64_t column = 0; column < y.size(1); ++column) {
    const bool is_numbered = y.size(1) > 1 && !series.label.empty();
    lines.push_back({x.select(1, x.size(1) > 1 ? column : 0).to_vector<double>(),
                     y.select(1, column).to_vector<double>(),
                     is_numbered ? fmt::format("{} {}", series.label, column) : series.label, has_points});
  }
}

struct Pixel {
  double x;
  double y;
};

// Of points in a row that share a column of half a pixel, only the ends and the extremes show. A round cap draws a
// stretch of one point as a dot.
std::string line_path(const std::vector<Pixel>& stretch) {
  std::string path;
  const auto column_of = [](const Pixel& point) { return std::floor(2 * point.x); };
  for (auto first = stretch.begin(); first != stretch.end();) {
    const auto end = std::find_if(first, stretch.end(), [&](Pixel p) { return column_of(p) != column_of(*first); });
    const auto [top, bottom] = std::minmax_element(first, end, [](Pixel a, Pixel b) { return a.y < b.y; });
    auto latest = stretch.end();
    for (const auto point : {first, std::min(top, bottom), std::max(top, bottom), end - 1}) {
      if (point != latest) path += fmt::format("{}{:.1f} {:.1f}", path.empty() ? 'M' : 'L', point->x, point->y);
      latest = point;
    }
    first = end;
  }
  return stretch.size() == 1 ? path + "h0" : path;
}

std::string stroked(std::string_view path, size_t line, bool has_points) {
  return fmt::format("<path d=\"{}\" fill=\"none\" stroke=\"{}\" stroke-width=\"{}\"/>\n", path, colour_of(line),
                     has_points ? 5 : 1.5);
}

class Plot {
 public:
  Plot(std::vector<PlotLine> lines, const PlotOptions& options)
      : lines_(std::move(lines)), options_(options), x_(options.logx), y_(options.logy) {
    for (const PlotLine& line : lines_) {
      for (size_t i = 0; i < line.x.size(); ++i) {
        if (!shows(line, i)) continue;
        x_.include(line.x[i]);
        y_.include(line.y[i]);
      }
    }
    for (const PlotAxis::Tick& tick : y_.ticks())
      left_ = std::max(left_, 40 + letter_width * static_cast<int>(tick.label.size()));
  }

  std::string svg() const {
    std::string text = fmt::format(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{0}\" height=\"{1}\" viewBox=\"0 0 {0} {1}\" "
        "font-family=\"sans-serif\" font-size=\"13\" stroke-linecap=\"round\" stroke-linejoin=\"round\">\n"
        "<rect width=\"{0}\" height=\"{1}\" fill=\"white\"/>\n{2}",
        plot_width, plot_height, axes());
    for (size_t i = 0; i < lines_.size(); ++i) text += stroked(path_of(lines_[i]), i, lines_[i].has_points);
    return text + legend() + "</svg>\n";
  }

 private:
  bool shows(const PlotLine& line, size_t i) const { return x_.can_show(line.x[i]) && y_.can_show(line.y[i]); }
  double across(double share) const { return left_ + share * (frame_right - left_); }
  static double down(double share) { return frame_bottom - share * (frame_bottom - frame_top); }
  Pixel pixel_of(const PlotLine& line, size_t i) const {
    return {across(x_.share_of(line.x[i])), down(y_.share_of(line.y[i]))};
  }

  std::string path_of(const PlotLine& line) const {
    std::string path;
    std::vector<Pixel> stretch;
    std::unordered_set<int64_t> dotted;
    for (size_t i = 0; i < line.x.size(); ++i) {
      if (!shows(line, i)) {
        path += line_path(std::exchange(stretch, {}));
        continue;
      }
      const Pixel point = pixel_of(line, i);
      if (!line.has_points) {
        stretch.push_back(point);
      } else if (dotted.insert(std::lround(point.y) * plot_width + std::lround(point.x)).second) {
        path += line_path({point});
      }
    }
    return path + line_path(stretch);
  }

  std::string axes() const {
    constexpr const char* centred = R"(text-anchor="middle")";
    std::string grid;
    std::string text;
    const std::vector<PlotAxis::Tick> columns = x_.ticks();
    double free_from = 0;  // long labels would run into each other
    for (const auto& [share, label] : columns) {
      grid += fmt::format("M{:.1f} {}V{}", across(share), frame_top, frame_bottom);
      const double reach = static_cast<double>(label.size() + 1) * letter_width / 2;
      if (across(share) - reach < free_from || across(share) + reach > plot_width + letter_width) continue;
      text += text_at(across(share), frame_bottom + 19, centred, label);
      free_from = across(share) + reach;
    }
    for (const auto& [share, label] : y_.ticks()) {
      grid += fmt::format("M{} {:.1f}H{}", left_, down(share), frame_right);
      text += text_at(left_ - 7, down(share) + 4.5, R"(text-anchor="end")", label);
    }
    text += text_at(across(0.5), 26, R"(text-anchor="middle" font-size="16")", options_.title);
    text += text_at(across(0.5), plot_height - 13, centred, options_.xlabel);
    text += text_at(-down(0.5), 20, R"x(text-anchor="middle" transform="rotate(-90)")x", options_.ylabel);
    return fmt::format(
        "<path d=\"{}\" stroke=\"#e4e4e4\"/>\n<path d=\"M{} {}H{}V{}H{}z\" fill=\"none\" stroke=\"#444\"/>\n{}", grid,
        left_, frame_top, frame_right, frame_bottom, left_, text);
  }

  // In the upper corner where it hides fewer points.
  std::string legend() const {
    constexpr int row_height = 19;
    std::vector<size_t> labelled;
    size_t letters = 0;
    for (size_t i = 0; i < lines_.size(); ++i) {
      if (!lines_[i].label.empty()) labelled.push_back(i);
      letters = std::max(letters, lines_[i].label.size());
    }
    if (labelled.empty()) return "";
    const double width = std::min<double>(40 + static_cast<double>(letters) * letter_width, frame_right - left_ - 16);
    const double height = 8 + static_cast<double>(labelled.size()) * row_height;
    const double top = frame_top + 8;
    int64_t more_on_left = 0;
    for (const PlotLine& line : lines_) {
      for (size_t i = 0; i < line.x.size(); ++i) {
        if (!shows(line, i) || pixel_of(line, i).y > top + height) continue;
        more_on_left += pixel_of(line, i).x < across(0.5) ? 1 : -1;
      }
    }
    const double left = more_on_left > 0 ? frame_right - 8 - width : left_ + 8;
    std::string text = fmt::format(
        "<rect x=\"{}\" y=\"{}\" width=\"{}\" height=\"{}\" fill=\"white\" fill-opacity=\"0.85\" stroke=\"#ccc\"/>\n",
        left, top, width, height);
    double row = top + 13;
    for (const size_t i : labelled) {
      const bool is_dot = lines_[i].has_points;
      text += stroked(fmt::format("M{} {}h{}", left + (is_dot ? 17 : 8), row, is_dot ? 0 : 18), i, is_dot);
      text += text_at(left + 33, row + 4.5, R"(text-anchor="start")", lines_[i].label);
      row += row_height;
    }
    return text;
  }

  std::vector<PlotLine> lines_;
  const PlotOptions& options_;
  PlotAxis x_;
  PlotAxis y_;
  int left_ = 60;
};

}  // namespace

void save_plot(const std::string& path, const std::vector<PlotSeries>& series, const PlotOptions& options,
               Caller caller) {
  with_file("save_plot", path, caller, [&] {
    const std::string ending = std::filesystem::path(path).extension();
    if (!ending.empty() && ending != ".svg" && ending != ".SVG")
      refuse("a plot is an SVG, so its name must end in .svg");
    std::vector<PlotLine> lines;
    for (const PlotSeries& one : series) add_lines(lines, one, one.points || options.points);
    const std::string text = Plot(std::move(lines), options).svg();
    OutputFile file(path);
    file.write(text);
    file.commit();
  });
}

void save_plot(const std::string& path, const Tensor& x, const Tensor& y, const PlotOptions& options, Caller caller) {
  save_plot(path, std::vector{PlotSeries{x, y}}, options, caller);
}

void save_plot(const std::string& path, const Tensor& y, const PlotOptions& options, Caller caller) {
  save_plot(path, Tensor(), y, options, caller);
}

}  // namespace inlay
