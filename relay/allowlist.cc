#include "relay/allowlist.h"

#include <cctype>
#include <map>

#include "common/base/fd.h"
#include "common/base/install.h"
#include "common/text/text.h"
#include "relay/refusal.h"

namespace proctor {
namespace {

constexpr size_t kMaxNotedDrops = 32;

const Doc& ShapesOf(Api api) {
  static const std::vector<Doc> files = [] {
    std::vector<Doc> loaded;
    loaded.reserve(kApiNames.size());
    for (const std::string_view name : kApiNames) {
      loaded.push_back(ParseDoc(ReadSmallFile(RelayDataDir() / fmt::format("{}.json", name))));
    }
    return loaded;
  }();
  return files.at(static_cast<size_t>(api));
}

std::string CamelCase(std::string_view key) {
  std::string camel;
  for (size_t i = 0; i < key.size(); ++i) {
    const bool joint = key[i] == '_' && i + 1 < key.size() && key[i + 1] >= 'a' && key[i + 1] <= 'z';
    camel += joint ? static_cast<char>(std::toupper(key[++i])) : key[i];
  }
  return camel;
}

bool RefersOutside(const Doc& schema) {
  if (const Doc& target = At(schema, "$ref"); target.is_string() && !TextAt(target, "").starts_with('#')) return true;
  return schema.is_structured() && std::any_of(schema.begin(), schema.end(), RefersOutside);
}

// Only base64 follows, so that no reader of URLs can find a host in it.
bool IsDataUrl(const std::string& text) {
  const size_t mark = text.find(";base64,");
  return text.starts_with("data:") && mark < 100 && text.find("//") > mark &&
         text.find_first_of(":@", mark) == std::string::npos;
}

// An image has a bound on its tokens, and a document has none. So the bytes must begin as those of a PNG, JPEG, GIF or
// WebP file do, whatever their label says.
void NoteMedia(bool labelled_as_image, std::string_view base64, Extras& extras) {
  const bool webp = base64.starts_with("UklGR") && base64.size() > 16 && base64.substr(12, 4) == "RUJQ";
  if (labelled_as_image &&
      (webp || base64.starts_with("iVBORw0KGg") || base64.starts_with("/9j/") || base64.starts_with("R0lGOD"))) {
    ++extras.images;
    extras.image_bytes += static_cast<int64_t>(base64.size());
  } else {
    extras.files = true;
  }
}

void NoteDropped(const std::string& name, Extras& extras) {
  if (extras.dropped.size() < kMaxNotedDrops) extras.dropped.insert(name);
}

class Filter {
 public:
  Filter(Api api, const FieldRules& rules, Extras& extras)
      : shapes_(ShapesOf(api)), protobuf_(api == Api::kGemini), rules_(rules), extras_(extras) {}

  Doc Apply(const Doc& shape, Doc& value) {
    if (shape.is_array()) return List(shape.front(), value);
    if (shape.is_object()) return Object(shape, value);
    const std::string& alternatives = TextAt(shape, "");
    for (const std::string& name : Split(alternatives, '|')) {
      if (name.starts_with('!')) Refuse(name.substr(1), value);
      if (const auto named = shapes_.find(name); named != shapes_.end()) {
        if (named->type() == value.type() || name == alternatives) return Apply(*named, value);
      } else if (Takes(name, value)) {
        return std::move(value);
      }
    }
    Malformed("must be " + Join(Split(alternatives, '|'), " or "));
  }

 private:
  bool Takes(const std::string& name, const Doc& value) {
    if (name == "string") return value.is_string();
    if (name == "number") return value.is_number();
    if (name == "integer") return value.is_number_integer();
    if (name == "boolean") return value.is_boolean();
    if (name == "data") return true;
    if (name.starts_with('=')) {
      const std::string literal = name.substr(1);
      const bool is_word = literal != "false" && literal != "1";
      return is_word ? value == literal : value.is_primitive() && DumpDoc(value) == literal;
    }
    if (name == "data-url" || name == "image-url") {
      const std::string& url = TextAt(value, "");
      if (!IsDataUrl(url)) return false;
      NoteMedia(name == "image-url" && url.starts_with("data:image/"), std::string_view(url).substr(url.find(',') + 1),
                extras_);
      return true;
    }
    if (name != "schema") Fail("the allowlist has no shape '{}'", name);
    if (RefersOutside(value)) Refuse("url", "$ref");
    extras_.schema_bytes += static_cast<int64_t>(DumpDoc(value).size());
    return true;
  }

  Doc List(const Doc& item_shape, Doc& value) {
    if (protobuf_ && !value.is_array()) value = Doc::array({std::move(value)});  // Google takes one item for a list.
    if (!value.is_array()) Malformed("must be a list");
    Doc list = Doc::array();
    const size_t outer = path_.size();
    for (Doc& item : value) {
      path_ += fmt::format("[{}]", list.size());
      list.push_back(Apply(item_shape, item));
      path_.resize(outer);
    }
    return list;
  }

  Doc Object(const Doc& shape, Doc& value) {
    if (!value.is_object()) Malformed("must be an object");
    const Doc& typed = shape.contains("$type") ? CaseOf(shape.at("$type"), value) : shape;
    CheckNeeds(typed, value);

    Doc object = Doc::object();
    object.get_ref<Doc::object_t&>().reserve(value.size() + 4);  // Growing would copy every value, however deep.
    const size_t outer = path_.size();
    const std::string prefix = field_.empty() ? "" : field_ + ".";
    for (auto& [written, member] : value.get_ref<Doc::object_t&>()) {
      Enter(outer, written);
      const std::string key = protobuf_ ? CamelCase(written) : written;
      const Doc& rule = RuleFor(shape, typed, key);
      field_ = prefix + Printable(key, 64);
      if (object.contains(key)) Malformed("is given in both spellings");
      if (member.is_null()) {
        if (key == "content") object[key] = nullptr;  // Some servers need it beside tool calls.
      } else if (rule == "drop" || rules_.drop.contains(field_)) {
        NoteDropped(field_, extras_);
      } else if (rule.is_null()) {
        if (!rules_.pass.contains(field_)) Refuse("unknown", nullptr);
        object[key] = std::move(member);
      } else if (member != At(At(shape, "$defaults"), key)) {
        Doc allowed = Apply(rule, member);
        object[key] = std::move(allowed);
      }
    }
    path_.resize(outer);
    field_ = prefix.substr(0, prefix.size() - 1);
    NoteCost(TextAt(typed, "$adds"), object);
    return object;
  }

  void NoteCost(const std::string& kind, const Doc& object) {
    if (kind == "prompt") ++extras_.prompts;
    if (kind == "reference") ++extras_.tool_references[TextAt(object, "tool_name") + TextAt(object, "name")];
    if (kind == "cache" && TextAt(object, "ttl") == "1h") extras_.hour_cache = true;
    if (kind != "media") return;
    const std::string& type = TextAt(object, protobuf_ ? "mimeType" : "media_type");
    if (protobuf_ && type.empty()) Refuse("price", nullptr);  // It might be sound, which costs more.
    NoteMedia(type.starts_with("image/"), TextAt(object, "data"), extras_);
  }

  static const Doc& RuleFor(const Doc& shape, const Doc& typed, const std::string& key) {
    static const Doc checked_by_case = "string";
    if (key == "type" && &typed != &shape) return checked_by_case;
    for (const Doc* keys : {&typed, &shape}) {
      if (const auto found = keys->find(key); found != keys->end() && !key.starts_with('$')) return *found;
    }
    return At(shape, "*");
  }

  const Doc& CaseOf(const Doc& cases, const Doc& value) {
    const size_t outer = path_.size();
    Enter(outer, "type");
    const Doc& tag = At(value, "type");
    const std::string& type = TextAt(tag, "");
    if (!tag.is_null() && type.empty()) Malformed("must be a word");
    for (const auto& [pattern, rule] : cases.get_ref<const Doc::object_t&>()) {
      if (pattern.ends_with('*') ? !type.starts_with(pattern.substr(0, pattern.size() - 1)) : type != pattern) continue;
      if (TextAt(rule, "").starts_with('!')) Refuse(TextAt(rule, "").substr(1), tag);
      path_.resize(outer);
      return rule.is_string() ? shapes_.at(TextAt(rule, "")) : rule;
    }
    Refuse("unknown", tag);
  }

  void CheckNeeds(const Doc& shape, const Doc& value) {
    if (!shape.contains("$needs")) return;
    const std::vector<std::string> keys = Split(TextAt(shape, "$needs"), '|');
    const auto filled = [&](const std::string& key) { return !At(value, key).empty() && At(value, key) != ""; };
    if (std::ranges::any_of(keys, filled)) return;
    if (shape.contains("$else")) Refuse(TextAt(shape, "$else"), At(value, "type"));
    throw Refusal(400, "state",
                  fmt::format("{} needs '{}', without which it refers to something at the provider's", path_,
                              Join(keys, "' or '")),
                  path_);
  }

  void Enter(size_t outer, std::string_view key) {
    path_.resize(outer);
    path_ += (outer == 0 ? "" : ".") + Printable(key, 64);
  }

  [[noreturn]] void Malformed(const std::string& cause) const {
    throw Refusal(400, "malformed", fmt::format("{} {}", path_, cause), path_);
  }

  [[noreturn]] void Refuse(const std::string& reason, const Doc& value) const {
    static const std::map<std::string, std::string> why = {
        {"hosted-tool", "it is for a tool that runs at the provider's"},
        {"url", "the provider would fetch it"},
        {"state", "it uses state stored at the provider's"},
        {"price", "it changes the price"},
        {"unknown", "it is not on the allowlist"}};
    const std::string shown = value.is_string() ? " '" + Printable(TextAt(value, ""), 64) + "'" : "";
    throw Refusal(400, reason, fmt::format("{}{} is refused: {}", path_, shown, why.at(reason)), path_);
  }

  const Doc& shapes_;
  bool protobuf_;  // Its JSON has two spellings of each key.
  const FieldRules& rules_;
  Extras& extras_;
  std::string path_;
  std::string field_;  // The same without indices, and in one spelling.
};

}  // namespace

Doc ApplyAllowlist(Api api, std::string_view shape, Doc&& body, const FieldRules& rules, Extras& extras) {
  return Filter(api, rules, extras).Apply(At(ShapesOf(api), shape), body);
}

std::string AllowedBetas(Api api, std::string_view header, Extras& extras) {
  const Doc::array_t& known = ListAt(ShapesOf(api), "betas");
  std::vector<std::string> allowed;
  for (std::string& flag : Split(header, ',')) {
    std::erase_if(flag, [](char c) { return c == ' ' || c == '\t'; });
    if (flag.empty() || std::ranges::count(allowed, flag) != 0) continue;
    if (std::ranges::count(known, Doc(flag)) != 0) {
      allowed.push_back(flag);
    } else {
      NoteDropped("anthropic-beta: " + Printable(flag, 64), extras);
    }
  }
  return Join(allowed, ",");
}

void LoadAllowlists() { ShapesOf(Api::kChat); }

}  // namespace proctor
