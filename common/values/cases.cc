#include "common/values/cases.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "common/base/error.h"
#include "common/text/text.h"
#include "common/values/records.h"

namespace proctor {
namespace {

using Kind = Value::Kind;

constexpr size_t kMaxNameBytes = 200;

class Line {
 public:
  Line(const std::string& file, JsonRecord record)
      : file_(file), number_(record.line), size_(record.text.size()), object_(std::move(record.value)) {
    if (object_.kind != Kind::kDict) Stop("each case must be one JSON object");
  }

  [[noreturn]] void Stop(std::string_view cause) const { Reject("{}:{}: {}", file_, number_, cause); }

  void AllowKeys(const std::vector<std::string>& known) const {
    for (size_t i = 0; i < object_.items().size(); i += 2) {
      if (object_.items()[i].kind != Kind::kString) Stop("each case must be one JSON object");
      const std::string& key = object_.items()[i].text();
      if (std::ranges::count(known, key) == 0) {
        Stop(fmt::format("unknown key '{}'{}", Printable(key, 100), Suggest(key, known)));
      }
      if (object_.Find(key) != &object_.items()[i + 1]) Stop(fmt::format("key '{}' appears twice", key));
    }
  }

  // Moves the value out, since it may be large.
  std::optional<Value> Take(std::string_view key) {
    const Value* value = object_.Find(key);
    if (value == nullptr) return std::nullopt;
    return std::move(*const_cast<Value*>(value));
  }

  // Python writes null for a setting that is left open.
  std::optional<Value> TakeSetting(std::string_view key) {
    std::optional<Value> value = Take(key);
    return value && value->kind == Kind::kNone ? std::nullopt : std::move(value);
  }

  std::optional<Value> Take(std::string_view key, Kind kind, std::string_view kind_name) {
    std::optional<Value> value = TakeSetting(key);
    if (value && value->kind != kind) Stop(fmt::format("'{}' must be {}", key, kind_name));
    return value;
  }

  std::optional<std::string> TakeStream(std::string_view key) {
    const std::optional<Value> value = TakeSetting(key);
    if (!value) return std::nullopt;
    if (value->kind != Kind::kString && value->kind != Kind::kBytes) Stop(fmt::format("'{}' must be a string", key));
    return value->text();
  }

  std::string TakePythonName(std::string_view key) {
    const std::optional<Value> name = Take(key, Kind::kString, "a string");
    if (name && !IsPythonName(name->text())) {
      Stop(fmt::format("'{}' must be a Python name, not '{}'", key, Printable(name->text(), 100)));
    }
    return name ? name->text() : "";
  }

  size_t number() const { return number_; }
  size_t size() const { return size_; }

 private:
  const std::string& file_;
  size_t number_;
  size_t size_;
  Value object_;
};

void ReadLines(std::istream& in, const std::string& file, const std::vector<std::string>& keys,
               const std::function<void(Line&, const std::string& name)>& visit) {
  size_t count = 0;
  ReadJsonRecords(in, file, [&](JsonRecord record) {
    if (count++ == kMaxCases) Reject("{}:{}: more than {} cases", file, record.line, kMaxCases);
    Line line(file, std::move(record));
    line.AllowKeys(keys);
    const std::optional<Value> given = line.Take("name", Kind::kString, "a string");
    const std::string name = given ? given->text() : fmt::format("case {}", count);
    if (name.empty() || name.size() > kMaxNameBytes)
      line.Stop(fmt::format("'name' must have 1 to {} bytes", kMaxNameBytes));
    visit(line, name);
  });
  if (count == 0) Reject("{}:1: the file has no cases", file);
}

double TakeTolerance(Line& line) {
  const std::optional<Value> value = line.TakeSetting("tolerance");
  if (!value) return 0;
  double tolerance = -1;
  if (value->kind == Kind::kFloat) tolerance = std::get<double>(value->data);
  if (const auto* whole = std::get_if<int64_t>(&value->data); whole != nullptr && value->kind == Kind::kInt) {
    tolerance = static_cast<double>(*whole);
  }
  if (!std::isfinite(tolerance) || tolerance < 0) line.Stop("'tolerance' must be a number that is not negative");
  return tolerance;
}

}  // namespace

void ReadCallCases(std::istream& in, const std::string& file, const std::function<void(const CallCase&)>& visit) {
  const std::vector<std::string> keys = {"name", "function", "args", "kwargs", "expect", "raises", "tolerance"};
  ReadLines(in, file, keys, [&](Line& line, const std::string& name) {
    CallCase item;
    item.name = name;
    item.line = line.number();
    item.bytes = line.size();
    item.function = line.TakePythonName("function");
    if (item.function.empty()) line.Stop("missing key 'function'");
    if (auto args = line.Take("args", Kind::kList, "a list")) item.args = std::move(*args);
    if (auto kwargs = line.Take("kwargs", Kind::kDict, "an object")) item.kwargs = std::move(*kwargs);
    for (size_t i = 0; i < item.kwargs.items().size(); i += 2) {
      if (item.kwargs.items()[i].kind != Kind::kString) line.Stop("the keys of 'kwargs' must be strings");
    }
    item.raises = line.TakePythonName("raises");
    std::optional<Value> expect = item.raises.empty() ? line.Take("expect") : line.TakeSetting("expect");
    if (expect.has_value() == !item.raises.empty()) line.Stop("give either 'expect' or 'raises'");
    if (expect) item.expect = std::move(*expect);
    item.tolerance = TakeTolerance(line);
    visit(item);
  });
}

void ReadStdioCases(std::istream& in, const std::string& file, const std::function<void(const StdioCase&)>& visit) {
  ReadLines(in, file, {"name", "stdin", "stdout", "tolerance"}, [&](Line& line, const std::string& name) {
    std::optional<std::string> output = line.TakeStream("stdout");
    if (!output) line.Stop("missing key 'stdout', or it is null");
    visit({name, line.TakeStream("stdin").value_or(""), std::move(*output), TakeTolerance(line), line.number()});
  });
}

bool IsPythonName(std::string_view name) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  const auto fits = [&](char c) {
    return is_digit(c) || c == '_' || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || (c & 0x80) != 0;
  };
  return name.size() <= kMaxNameBytes && std::ranges::all_of(Split(name, '.'), [&](const std::string& part) {
           return !part.empty() && !is_digit(part[0]) && std::ranges::all_of(part, fits);
         });
}

}  // namespace proctor
