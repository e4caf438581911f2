#include "common/model/doc.h"

#include "common/base/error.h"

namespace proctor {

Doc ParseDoc(std::string_view text) {
  CheckJsonLimits(text, kDocLimits);
  Doc doc;
  try {
    doc = Doc::parse(text);
  } catch (const Doc::parse_error& error) {
    Fail("not valid JSON, at byte {}", error.byte);  // The library's message would quote the text, at any length.
  } catch (const Doc::out_of_range&) {
    Fail("a JSON number is too large");
  }
  if (!doc.is_object()) Fail("not a JSON object");
  return doc;
}

Doc TryParseDoc(std::string_view text) try {
  CheckJsonLimits(text, kDocLimits);
  Doc doc = Doc::parse(text, nullptr, /*allow_exceptions=*/false);  // A stream may have many events that are not JSON.
  if (doc.is_object()) return doc;
  return nullptr;
} catch (const std::runtime_error&) {
  return nullptr;
}

std::string DumpDoc(const Doc& doc) { return doc.dump(-1, ' ', /*ensure_ascii=*/false, Doc::error_handler_t::replace); }

const Doc& At(const Doc& doc, std::string_view path) {
  static const Doc missing;
  if (path.empty()) return doc;
  const std::string_view step = path.substr(0, path.find('/'));
  const std::string_view rest = path.substr(std::min(step.size() + 1, path.size()));
  if (doc.is_array()) return step == "0" && !doc.empty() ? At(doc.front(), rest) : missing;
  const auto found = doc.find(step);
  return found == doc.end() ? missing : At(*found, rest);
}

const std::string& TextAt(const Doc& doc, std::string_view path) {
  static const std::string empty;
  const Doc& value = At(doc, path);
  return value.is_string() ? value.get_ref<const std::string&>() : empty;
}

const Doc::array_t& ListAt(const Doc& doc, std::string_view path) {
  static const Doc::array_t empty;
  const Doc& value = At(doc, path);
  return value.is_array() ? value.get_ref<const Doc::array_t&>() : empty;
}

}  // namespace proctor
