// Builds Nodes from JSON. nlohmann_json does the parsing but keeps no positions, so it reads from a stream whose
// offset is looked up at each event.
#include <algorithm>
#include <sstream>

#include "common/base/error.h"
#include "common/config/node.h"
#include "common/text/json.h"
#include "common/text/text.h"

namespace proctor {
namespace {

class Builder final : public nlohmann::json_sax<Json> {
 public:
  Builder(std::string_view text, const std::string& file)
      : text_(text), stream_(std::string(text)), file_(std::make_shared<const std::string>(file)) {}

  Node Build() {
    Json::sax_parse(stream_, this, Json::input_format_t::json, /*strict=*/true, /*ignore_comments=*/true);
    return std::move(root_);
  }

  bool null() override { return Add(std::monostate()); }
  bool boolean(bool value) override { return Add(value); }
  bool number_integer(int64_t value) override { return Add(value); }
  bool number_unsigned(uint64_t value) override {
    return value > INT64_MAX ? Add(value) : Add(static_cast<int64_t>(value));
  }
  bool number_float(double value, const std::string& /*text*/) override { return Add(value); }
  bool string(std::string& value) override { return Add(std::move(value)); }
  bool binary(Json::binary_t& /*value*/) override { return false; }
  bool start_object(size_t /*size*/) override { return Enter(Node::Table()); }
  bool start_array(size_t /*size*/) override { return Enter(Node::List()); }
  bool end_object() override { return Leave(); }
  bool end_array() override { return Leave(); }

  bool key(std::string& name) override {
    if (open_.back()->Find(name) != nullptr) Stop(fmt::format("key '{}' appears twice", Printable(name, 100)));
    key_ = std::move(name);
    return true;
  }

  bool parse_error(size_t /*offset*/, const std::string& /*token*/, const Json::exception& error) override {
    const std::string_view message = error.what();
    const size_t cause = message.find("syntax error");
    Stop(Printable(message.substr(cause != std::string_view::npos ? cause : message.find(' ') + 1), 300));
  }

 private:
  // The lexer has consumed the token, and after a number one more character, which may be a newline.
  size_t Line() {
    const auto offset = static_cast<size_t>(stream_.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in));
    for (; counted_ + 1 < offset; ++counted_) line_ += text_[counted_] == '\n' ? 1U : 0U;
    return line_;
  }

  [[noreturn]] void Stop(std::string_view cause) { Reject("{}:{}: {}", *file_, Line(), cause); }

  bool Add(decltype(Node::value) value) {
    const bool in_list = !open_.empty() && std::holds_alternative<Node::List>(open_.back()->value);
    last_ = open_.empty() ? &root_ : &open_.back()->children.emplace_back();
    *last_ = {std::move(value), {}, in_list ? open_.back()->key : key_, file_, Line()};
    return true;
  }

  bool Enter(decltype(Node::value) value) {
    if (open_.size() >= kMaxConfigDepth) Stop(fmt::format("nested deeper than {} levels", kMaxConfigDepth));
    Add(std::move(value));
    open_.push_back(last_);
    return true;
  }

  bool Leave() {
    open_.pop_back();
    return true;
  }

  std::string_view text_;
  std::istringstream stream_;
  std::shared_ptr<const std::string> file_;
  Node root_;
  Node* last_ = nullptr;
  std::vector<Node*> open_;
  std::string key_;
  size_t counted_ = 0;
  size_t line_ = 1;
};

}  // namespace

Node ParseJsonConfig(std::string_view text, const std::string& file) { return Builder(text, file).Build(); }

}  // namespace proctor
