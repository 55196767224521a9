// Which wave, lane and register holds each element of the kernel's tiles.

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "ir/print.h"
#include "ir/walk.h"
#include "runtime/page/sections.h"

namespace swell::runtime::page {
namespace {

using ir::Opcode;
using layout::Level;

constexpr std::int64_t kCornerRows = 16, kCornerColumns = 64, kCellPixels = 14, kMapPixels = 220;
constexpr std::size_t kOpenTiles = 3;

/// The first thread that has an element. Those along digits of copies or partial sums have it too.
struct Holder {
  std::int64_t wave = -1, lane = 0, place = 0;
};

/// A tile's last two axes that are longer than 1, where the others are at 0.
struct Sheet {
  ir::Axis rows{layout::kCopy, 1}, columns{layout::kCopy, 1};
  std::vector<Holder> holders;

  const Holder& at(std::int64_t row, std::int64_t column) const {
    return holders[row * columns.extent + column];
  }
};

/// What a wave's, lane's or register's number adds to the position in a sheet.
struct Offset {
  std::int64_t number, row, column;
};

std::vector<Offset> offsets_of(const ir::Type& type, const Sheet& sheet, Level level) {
  std::vector<Offset> offsets;
  for (std::int64_t number = 0; number < layout::count(type.layout, level); ++number) {
    Offset offset{number, 0, 0};
    bool is_on_sheet = true;
    for (const ir::Axis& axis : type.axes) {
      const std::int64_t along = layout::coordinate(type.layout, level, number, axis.dim);
      if (axis == sheet.rows) offset.row = along;
      if (axis == sheet.columns) offset.column = along;
      is_on_sheet = is_on_sheet && (along == 0 || axis == sheet.rows || axis == sheet.columns);
    }
    if (is_on_sheet) offsets.push_back(offset);
  }
  return offsets;
}

Sheet sheet_of(const ir::Type& type) {
  Sheet sheet;
  for (const ir::Axis& axis : type.axes) {
    if (axis.extent > 1) sheet.rows = std::exchange(sheet.columns, axis);
  }
  sheet.holders.resize(sheet.rows.extent * sheet.columns.extent);
  const auto lanes = offsets_of(type, sheet, Level::lane), places = offsets_of(type, sheet, Level::registers);
  for (const Offset& wave : offsets_of(type, sheet, Level::wave)) {
    for (const Offset& lane : lanes) {
      for (const Offset& place : places) {
        const std::int64_t row = wave.row + lane.row + place.row,
                           column = wave.column + lane.column + place.column;
        if (row >= sheet.rows.extent || column >= sheet.columns.extent) continue;
        Holder& holder = sheet.holders[row * sheet.columns.extent + column];
        if (holder.wave < 0) holder = {wave.number, lane.number, place.number};
      }
    }
  }
  return sheet;
}

/// The whole sheet. A wave's share is a product of rows and columns, so the first of each give all borders.
std::string wave_map(const Sheet& sheet) {
  const auto borders = [](std::int64_t extent, const auto& wave_at) {
    std::vector<std::int64_t> starts;
    for (std::int64_t i = 0; i <= extent; ++i) {
      if (i == 0 || i == extent || wave_at(i) != wave_at(i - 1)) starts.push_back(i);
    }
    return starts;
  };
  const auto rows = borders(sheet.rows.extent, [&](std::int64_t row) { return sheet.at(row, 0).wave; });
  const auto columns =
      borders(sheet.columns.extent, [&](std::int64_t column) { return sheet.at(0, column).wave; });
  const std::int64_t height = std::min(kMapPixels, sheet.rows.extent * 20);
  std::string svg = fmt::format("<svg width=\"{}\" height=\"{}\">", kMapPixels, height);
  for (std::size_t i = 0; i + 1 < rows.size(); ++i) {
    for (std::size_t j = 0; j + 1 < columns.size(); ++j) {
      const std::int64_t wave = sheet.at(rows[i], columns[j]).wave;
      const std::int64_t x = columns[j] * kMapPixels / sheet.columns.extent,
                         y = rows[i] * height / sheet.rows.extent;
      const std::int64_t wide = columns[j + 1] * kMapPixels / sheet.columns.extent - x,
                         high = rows[i + 1] * height / sheet.rows.extent - y;
      if (wide == 0 || high == 0) continue;
      svg +=
          fmt::format(R"(<rect x="{}" y="{}" width="{}" height="{}" fill="{}"><title>wave {}</title></rect>)",
                      x, y, wide, high, colour(wave), wave);
      if (std::min(wide, high) >= 12)
        svg += fmt::format(R"(<text x="{}" y="{}" text-anchor="middle">{}</text>)", x + wide / 2,
                           y + high / 2, wave);
    }
  }
  return svg + "</svg>";
}

/// The sheet's corner, with one cell for the neighbours in a lane's consecutive registers.
std::string lane_table(const Sheet& sheet) {
  const std::int64_t columns = std::min(sheet.columns.extent, kCornerColumns);
  std::string html =
      fmt::format("<table class=\"grid\" style=\"width:{}px\"><tr><th>", (columns + 1) * kCellPixels);
  for (std::int64_t column = 0; column < columns; ++column) html += fmt::format("<th>{}", column);
  for (std::int64_t row = 0; row < std::min(sheet.rows.extent, kCornerRows); ++row) {
    html += fmt::format("\n<tr><th>{}", row);
    for (std::int64_t column = 0, span = 1; column < columns; column += std::exchange(span, 1)) {
      const Holder& first = sheet.at(row, column);
      for (; column + span < columns; ++span) {
        const Holder& next = sheet.at(row, column + span);
        if (next.wave != first.wave || next.lane != first.lane || next.place != first.place + span) break;
      }
      html +=
          fmt::format(R"(<td colspan="{}" style="background:{}" title="wave {}, lane {}, register {}{}">{})",
                      span, colour(first.lane), first.wave, first.lane, first.place,
                      span > 1 ? fmt::format(" to {}", first.place + span - 1) : "", first.lane);
    }
  }
  return html + "</table>";
}

struct Tile {
  const ir::Type* type;
  std::vector<std::string> uses;
};

/// One for each layout of the tiles that are multiplied, read, written or converted, in that order.
std::vector<Tile> tiles_of(const ir::Function& function) {
  std::vector<Tile> tiles;
  const auto add = [&](ir::ValueId value, const std::string& use) {
    const ir::Type& type = function.type(value);
    if (type.kind != ir::Type::Kind::tile || type.layout.empty() || type.elements() <= 1) return;
    const auto same = std::ranges::find_if(tiles, [&](const Tile& tile) {
      return tile.type->axes == type.axes && tile.type->layout == type.layout;
    });
    Tile& tile = same != tiles.end() ? *same : tiles.emplace_back(Tile{&type});
    if (std::ranges::find(tile.uses, use) == tile.uses.end()) tile.uses.push_back(use);
  };
  ir::walk(function.body, [&](const ir::Op& op) {
    if (op.code != Opcode::mma) return;
    add(op.result(), "a product's sums");
    for (const int operand : {0, 1}) add(op.operands[operand], "a product's operand");
  });
  ir::walk(function.body, [&](const ir::Op& op) {
    if (op.code == Opcode::convert) add(op.result(), "converted");
    const auto* access = std::get_if<ir::Access>(&op.attribute);
    if (access == nullptr) return;
    const std::string memory = access->buffer == ir::kSharedMemory
                                   ? "shared " + function.values[op.operands[0]].name
                                   : function.buffers[access->buffer].name;
    const bool reads = op.code == Opcode::load;
    add(reads ? op.result() : op.operands.back(), (reads ? "read from " : "written to ") + memory);
  });
  return tiles;
}

}  // namespace

std::string layouts(const Program& program) {
  const ir::Function& function = program.distributed;
  std::string html =
      "<p>On the left, the wave that holds each part of a tile. On the right, the lane that holds each "
      "element of "
      "its corner; point at one for its register, counted in elements. Where several threads have copies or "
      "partial "
      "sums, the first is shown.</p>\n";
  const auto name = [&](const ir::Axis& axis) {
    return axis.dim < 0 ? std::to_string(axis.extent)
                        : fmt::format("{}={}", escaped(function.dimensions[axis.dim].name), axis.extent);
  };
  std::size_t shown = 0;
  for (const Tile& tile : tiles_of(function)) {
    const Sheet sheet = sheet_of(*tile.type);
    html +=
        details(fmt::format("{} down, {} across: {}", name(sheet.rows), name(sheet.columns),
                            escaped(fmt::format("{}", fmt::join(tile.uses, "; ")))),
                fmt::format("<p><code>{}</code></p><div class=\"side\">{}{}</div>",
                            escaped(ir::to_string(function, *tile.type)), wave_map(sheet), lane_table(sheet)),
                shown++ < kOpenTiles);
  }
  return html;
}

}  // namespace swell::runtime::page
