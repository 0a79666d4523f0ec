// save_image, load_image and save_plot.
#include "oracle.h"
#include "scratch.h"

using namespace inlay;
using namespace testing;

namespace {

const std::string images_folder = "tests/data/science/";

Tensor saved_and_loaded(const Tensor& image, const ImageOptions& options = {}, const std::string& name = "a.png") {
  const Scratch folder;
  save_image(folder / name, image, options);
  return load_image(folder / name, device());
}

template <class... Arguments>
std::string plot_text(const Arguments&... arguments) {
  const Scratch folder;
  save_plot(folder / "plot.svg", arguments...);
  return contents(folder / "plot.svg");
}

// The path of the first line.
std::string first_path(const std::string& svg) {
  const size_t end = svg.find(R"(" fill="none" stroke="#0072b2")");
  const size_t start = svg.rfind('"', end - 1) + 1;
  return svg.substr(start, end - start);
}

}  // namespace

TEST_CASE("load_image: grey, palette, alpha, 16-bit, interlaced and JPEG files give what Pillow sees") {
  const auto files = oracle("images");
  REQUIRE(files.size() == 12);
  for (const auto& [name, want] : files) {
    INFO(name);
    const Tensor found = load_image(images_folder + name, device());
    REQUIRE(found.shape() == want.shape());
    CHECK(found.dtype() == want.dtype());
    // Decoders of JPEG may round differently.
    CHECK(abs(found.to(int32) - want.to(int32)).amax().item() <= (name.ends_with(".jpg") ? 1 : 0));
    CHECK(equal(saved_and_loaded(found), found));
    CHECK(equal(saved_and_loaded(found.transpose(0, 1)["::-1"]), found.transpose(0, 1)["::-1"]));
  }
  CHECK(load_image(images_folder + "alpha.png", "meta").shape() == Shape{5, 7, 4});
}

TEST_CASE("load_image refuses a broken or absurd file by its cause") {
  const Scratch folder;
  const std::string png = contents(images_folder + "alpha.png"), jpeg = contents(images_folder + "grey.jpg");
  CHECK_ERROR(load_image(folder / "none.png"), "load_image", "none.png", "No such file");
  CHECK_ERROR(load_image(folder.file("")), "empty");
  CHECK_ERROR(load_image(folder.file("GIF89a")), "not PNG or JPEG", "GIF89a");
  CHECK_ERROR(load_image(images_folder + "absurd.png"), "100000 wide", "too large");
  CHECK_ERROR(load_image(folder.file(png.substr(0, 100))), "cut short");
  CHECK_ERROR(load_image(folder.file(std::string(png).replace(20, 1, "x"))), "broken", "CRC");
  CHECK_ERROR(load_image(folder.file(jpeg.substr(0, jpeg.size() - 10))), "broken", "Premature end");
  CHECK_ERROR(load_image(folder.file(std::string(jpeg).replace(jpeg.find("\xff\xc0") + 5, 4, "\xf0\xf0\xf0\xf0"))),
              "61680 wide", "too large");
  for (const std::string& whole : {png, jpeg}) {
    for (size_t length = 0; length < whole.size() - 2; length += 3)
      CHECK_THROWS_AS(load_image(folder.file(whole.substr(0, length))), FileError);
  }
}

TEST_CASE("save_image: a field gets a colour map, and NaN a colour of its own") {
  const Tensor field = make({{-1e308, 1e308, NAN, INFINITY}}, float64).requires_grad_();
  CHECK_VALUES(saved_and_loaded(field), {68, 1, 84, 253, 231, 37, 255, 0, 255, 253, 231, 37});
  CHECK_VALUES(saved_and_loaded(make({{0, 1, 9}}), {"gray", 0, 5})[{Ellipsis, 0}], {0, 51, 255});
  CHECK_VALUES(saved_and_loaded(make({{0., 3.}}, float16), {"coolwarm"})[{Ellipsis, 0}], {221, 180});
  CHECK_VALUES(saved_and_loaded(make({{7., 7.}}), {"gray"})[{Ellipsis, 0}], {128, 128});
  CHECK_VALUES(saved_and_loaded(make({{NAN}})), {255, 0, 255});
  CHECK_VALUES(saved_and_loaded(make({{true, false}}), {.zoom = 2}), {255, 255, 0, 0, 255, 255, 0, 0});
  CHECK_VALUES(saved_and_loaded(make({{{-1., 0.2, 2.}}})), {0, 51, 255});

  const Tensor smooth = linspace(0, 1, 40, on()).unsqueeze(1) * linspace(1, 2, 33, on());
  const Tensor lossy = saved_and_loaded(smooth, {.quality = 98}, "a.JPG");
  CHECK(abs(lossy.to(int32) - saved_and_loaded(smooth)).amax().item() < 8);
  CHECK_VALUES(saved_and_loaded(make({{100}}, uint8), {}, "a.jpeg"), {100});
}

TEST_CASE("save_image: what is refused leaves the old file") {
  const Scratch folder;
  const std::string path = folder.file("old", "a.png");
  CHECK_ERROR(save_image(path, zeros({3, 8, 8})), "save_image", "[3, 8, 8]", "permute");
  CHECK_ERROR(save_image(path, zeros({0, 8})), "[0, 8]");
  CHECK_ERROR(save_image(path, zeros({2, 2}, complex64)), "abs()");
  CHECK_ERROR(save_image(path, zeros({2, 2, 3}, int64)), "int64", "uint8");
  CHECK_ERROR(save_image(path, full({2, 2, 3}, NAN)), "NaN");
  CHECK_ERROR(save_image(path, zeros({2, 2}, {.device = "meta"})), "meta");
  CHECK_ERROR(save_image(path, zeros({2, 2}), {"jet"}), "viridis", "jet");
  CHECK_ERROR(save_image(path, zeros({2, 2}), {.vmin = 1, .vmax = 0}), "in order");
  CHECK_ERROR(save_image(path, zeros({2, 2}), {.zoom = 100'000}), "too large");
  CHECK_ERROR(save_image(folder / "a.jpg", zeros({2, 2, 4})), "alpha", "PNG");
  CHECK_ERROR(save_image(folder / "a.gif", zeros({2, 2})), ".png");
  CHECK(contents(path) == "old");
  CHECK(folder.count() == 1);
}

TEST_CASE("save_plot: NaN leaves a gap, a label stays text, and a long line stays small") {
  const std::string gapped = first_path(plot_text(make({1., 2., NAN, 3., INFINITY, 4., 5.})));
  CHECK(std::ranges::count(gapped, 'M') == 3);
  CHECK(std::ranges::count(gapped, 'L') == 2);
  CHECK(std::ranges::count(first_path(plot_text(make({1., 0., 10.}), PlotOptions{.logy = true})), 'M') == 2);
  CHECK(std::ranges::count(first_path(plot_text(make({1, 2, 3}), PlotOptions{.points = true})), 'h') == 3);

  const std::vector<PlotSeries> series = {{.y = make({{1., 2.}, {3., 4.}}), .label = "<b>"}};
  const std::string svg = plot_text(series, PlotOptions{.title = "</text><script>&\x01\xff", .ylabel = "µ {}"});
  CHECK(missing(svg, {">&lt;/text&gt;&lt;script&gt;&amp; \xef\xbf\xbd<", ">µ {}<", ">&lt;b&gt; 1<", ">2.5<"}) == "");

  CHECK(plot_text(randn({100'000}, on())).size() < 100'000);
  for (const Literal& values : {Literal{0}, {NAN}, {-1.7e308, 1.7e308}, {5e-324, 1e-323}, {1., 1 + 0x1p-52}}) {
    for (const bool is_logarithmic : {false, true}) {
      const std::string text = plot_text(make(values, float64), PlotOptions{.logy = is_logarithmic});
      INFO(text);
      CHECK((text.find("nan") == std::string::npos && text.find("inf") == std::string::npos && text.size() < 4000));
    }
  }
  CHECK(first_path(plot_text(zeros({0}))).empty());
  CHECK_ERROR(plot_text(zeros({2}), zeros({3})), "save_plot", "[2]", "[3]");
  CHECK_ERROR(plot_text(zeros({2}, complex64)), "abs()");
  CHECK_ERROR(save_plot(Scratch() / "plot.png", zeros({2})), ".svg");
}
