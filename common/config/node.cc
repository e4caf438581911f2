#include "common/config/node.h"

#include <fcntl.h>

#include <algorithm>
#include <cstring>

#include "common/base/error.h"
#include "common/base/fd.h"
#include "common/text/text.h"

namespace proctor {
namespace {

template <typename T>
const T& As(const Node& node, std::string_view kind) {
  const T* value = std::get_if<T>(&node.value);
  if (value == nullptr) {
    node.Reject(fmt::format("{} must be {}", node.key.empty() ? "the file" : "'" + node.key + "'", kind));
  }
  return *value;
}

}  // namespace

std::string Node::Place() const { return fmt::format("{}:{}", *file, line); }

void Node::Reject(std::string_view cause) const { proctor::Reject("{}: {}", Place(), cause); }

void Node::AllowKeys(const std::vector<std::string>& known) const {
  for (const Node& member : Members()) {
    if (std::ranges::count(known, member.key) == 0) {
      member.Reject(fmt::format("unknown key '{}'{}", Printable(member.key, 100), Suggest(member.key, known)));
    }
  }
}

const Node* Node::Find(std::string_view name) const {
  const auto found = std::ranges::find(Members(), name, &Node::key);
  return found == children.end() ? nullptr : &*found;
}

const Node& Node::Get(std::string_view name) const {
  const Node* member = Find(name);
  if (member == nullptr) Reject(fmt::format("missing key '{}'{}", name, key.empty() ? "" : " in '" + key + "'"));
  return *member;
}

const std::vector<Node>& Node::Members() const {
  As<Table>(*this, "a table of keys and values");
  return children;
}

const std::vector<Node>& Node::Items() const {
  As<List>(*this, "a list");
  return children;
}

bool Node::Bool() const { return As<bool>(*this, "true or false"); }

int64_t Node::Integer(int64_t min, int64_t max) const {
  if (std::holds_alternative<uint64_t>(value)) Reject(fmt::format("'{}' must be from {} to {}", key, min, max));
  const int64_t number = As<int64_t>(*this, "a whole number");
  if (number < min || number > max) Reject(fmt::format("'{}' must be from {} to {}, not {}", key, min, max, number));
  return number;
}

uint64_t Node::Unsigned() const {
  if (const auto* large = std::get_if<uint64_t>(&value)) return *large;
  const auto* small = std::get_if<int64_t>(&value);
  if (small == nullptr || *small < 0) Reject(fmt::format("'{}' must be a whole number from 0 to 2^64 - 1", key));
  return static_cast<uint64_t>(*small);
}

double Node::Number(double min, double max) const {
  if (std::holds_alternative<uint64_t>(value)) Reject(fmt::format("'{}' must be from {} to {}", key, min, max));
  const auto* whole = std::get_if<int64_t>(&value);
  const double number = whole != nullptr ? static_cast<double>(*whole) : As<double>(*this, "a number");
  if (!(number >= min && number <= max)) {
    Reject(fmt::format("'{}' must be from {} to {}, not {}", key, min, max, number));
  }
  return number;
}

const std::string& Node::String() const {
  const auto& text = As<std::string>(*this, "a string");
  if (text.find('\0') != std::string::npos) Reject(fmt::format("'{}' must not contain a NUL character", key));
  return text;
}

const std::string& Node::OneOf(const std::vector<std::string>& known) const {
  const std::string& word = String();
  if (std::ranges::count(known, word) == 0) {
    Reject(fmt::format("unknown value '{}' for '{}'{}", Printable(word, 100), key, Suggest(word, known)));
  }
  return word;
}

std::vector<std::string> Node::Strings() const {
  As<List>(*this, "a list of strings");
  std::vector<std::string> strings;
  for (const Node& item : children) {
    As<std::string>(item, "a list of strings");
    strings.push_back(item.String());
  }
  return strings;
}

void Node::CheckFormat() const {
  const Node* format = Find("format");
  if (format != nullptr && format->Integer(1, INT32_MAX) != 1) {
    format->Reject("this format is newer than this Proctor, which reads format 1");
  }
}

void RequireUtf8(std::string_view text, std::string_view file, size_t first_line) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    Reject("{}:{}: the file is UTF-16; save it as UTF-8", file, first_line);
  }
  const size_t bad = FindInvalidUtf8(text);
  if (bad == std::string_view::npos) return;
  Reject("{}:{}: byte {} is not UTF-8; save the file as UTF-8", file,
         first_line + static_cast<size_t>(std::ranges::count(text.substr(0, bad), '\n')),
         Printable(text.substr(bad, 1)));
}

ConfigOpener& OpenConfigFile() {
  static ConfigOpener opener = [](const std::filesystem::path& path) {
    Fd file(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    if (!file || std::filesystem::is_regular_file(path)) return file;
    errno = kNotARegularFile;
    return Fd();
  };
  return opener;
}

std::string ReadConfigFile(const std::filesystem::path& path) {
  const Fd file = OpenConfigFile()(path);
  if (!file) Reject("{}: {}", path.native(), errno == kNotARegularFile ? "not a regular file" : std::strerror(errno));
  const std::string text = ReadUpTo(file.get(), kMaxConfigBytes + 1);
  if (text.size() > kMaxConfigBytes)
    Reject("{}: larger than the limit of {} KiB", path.native(), kMaxConfigBytes >> 10);
  RequireUtf8(text, path.native());
  return std::string(StripBom(text));
}

}  // namespace proctor
