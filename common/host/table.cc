#include "common/host/table.h"

#include <algorithm>

#include "common/base/fd.h"
#include "common/text/text.h"

namespace proctor {
namespace {

// Code points, which is right for accents and near enough for the rest.
size_t Width(const std::string& cell) {
  return static_cast<size_t>(std::ranges::count_if(Printable(cell), [](char c) { return (c & 0xC0) != 0x80; }));
}

}  // namespace

std::string FormatTable(const std::vector<Row>& rows) {
  std::vector<size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], Width(row[i]));
  }
  std::string table;
  for (const Row& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) line += Printable(row[i]) + std::string(widths[i] - Width(row[i]) + 2, ' ');
    table += TrimRight(line);
    table += '\n';
  }
  return table;
}

void PrintResult(std::string_view text) { WriteAll(STDOUT_FILENO, text, "to standard output"); }

}  // namespace proctor
