#include <fmt/core.h>

#include <cmath>

#include "common/text/encoding.h"
#include "common/values/value.h"

namespace proctor {
namespace {

using Kind = Value::Kind;

void Append(std::string& out, const Value& value);

void AppendString(std::string& out, std::string_view text) {
  out += '"';
  for (const char c : text) {
    if (c == '\n') {
      out += "\\n";
    } else if (static_cast<unsigned char>(c) < 0x20) {
      out += fmt::format("\\u{:04x}", static_cast<int>(c));
    } else {
      if (c == '"' || c == '\\') out += '\\';
      out += c;
    }
  }
  out += '"';
}

std::string FloatText(double number) {
  if (std::isnan(number)) return R"({"$float":"nan"})";
  if (std::isinf(number)) return number > 0 ? R"({"$float":"inf"})" : R"({"$float":"-inf"})";
  const std::string digits = fmt::format("{}", number);
  return digits.find_first_of(".e") == std::string::npos ? digits + ".0" : digits;
}

std::string IntegerText(const Value& value) {
  const auto* big = std::get_if<mpz_class>(&value.data);
  if (big == nullptr) return std::to_string(std::get<int64_t>(value.data));
  // Python takes quadratic time over a long decimal, and refuses a very long one.
  if (mpz_sizeinbase(big->get_mpz_t(), 10) <= 100) return big->get_str();
  return R"({"$int":")" + big->get_str(16) + "\"}";
}

void AppendItems(std::string& out, const char* open, const Value::Items& items, const char* close) {
  out += open;
  for (const Value& item : items) {
    if (&item != items.data()) out += ',';
    Append(out, item);
  }
  out += close;
}

void AppendDict(std::string& out, const Value::Items& items) {
  bool plain = true;
  for (size_t i = 0; i < items.size(); i += 2) {
    plain = plain && items[i].kind == Kind::kString && !items[i].text().starts_with('$');
  }
  out += plain ? "{" : R"({"$dict":[)";
  for (size_t i = 0; i < items.size(); i += 2) {
    if (i != 0) out += ',';
    if (!plain) out += '[';
    Append(out, items[i]);
    out += plain ? ':' : ',';
    Append(out, items[i + 1]);
    if (!plain) out += ']';
  }
  out += plain ? "}" : "]}";
}

void Append(std::string& out, const Value& value) {
  switch (value.kind) {
    case Kind::kNone:
      out += "null";
      break;
    case Kind::kBool:
      out += std::get<int64_t>(value.data) != 0 ? "true" : "false";
      break;
    case Kind::kInt:
      out += IntegerText(value);
      break;
    case Kind::kFloat:
      out += FloatText(std::get<double>(value.data));
      break;
    case Kind::kString:
      AppendString(out, value.text());
      break;
    case Kind::kBytes:
      out += R"({"$bytes":")" + Base64Encode(value.text()) + "\"}";
      break;
    case Kind::kList:
      AppendItems(out, "[", value.items(), "]");
      break;
    case Kind::kTuple:
      AppendItems(out, R"({"$tuple":[)", value.items(), "]}");
      break;
    case Kind::kSet:
      AppendItems(out, R"({"$set":[)", value.items(), "]}");
      break;
    case Kind::kDict:
      AppendDict(out, value.items());
      break;
  }
}

}  // namespace

std::string EncodeValue(const Value& value) {
  std::string out;
  Append(out, value);
  return out;
}

}  // namespace proctor
