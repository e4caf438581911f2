#include "relay/usage.h"

namespace proctor {

void UsageMeter::Read(const Doc& reply_or_event) {
  const Doc& event = reply_or_event;
  switch (api_) {
    case Api::kChat:  // Some compatible servers put a running total in every chunk.
      over_ = over_ || At(event, "choices/0/finish_reason").is_string();
      return ReadOpenAi(At(event, "usage"), "prompt_tokens", "completion_tokens");
    case Api::kResponses: {
      const std::string& type = TextAt(event, "type");
      const std::string& status = TextAt(event, "status");
      over_ = stream_ ? type == "response.completed" || type == "response.incomplete" || type == "response.failed"
                      : status != "queued" && status != "in_progress";
      return ReadOpenAi(At(event, stream_ ? "response/usage" : "usage"), "input_tokens", "output_tokens");
    }
    case Api::kMessages:
      over_ = over_ || At(event, "delta/stop_reason").is_string();
      has_blocks_ = has_blocks_ || TextAt(event, "type").starts_with("content_block_");
      // The model had not begun, so the figures that opened the stream are all that there is.
      final_ = final_ || (stream_ && TextAt(event, "type") == "error" && !has_blocks_);
      return ReadMessages(At(event, TextAt(event, "type") == "message_start" ? "message/usage" : "usage"));
    case Api::kGemini:
      return ReadGemini(event);
  }
}

std::optional<Tokens> UsageMeter::Result(bool ended_cleanly) const {
  const bool has_end_mark = stream_ && api_ != Api::kGemini;
  // No real request is empty. A server that says so does not count.
  if (!final_ || !sound_ || !(ended_cleanly || has_end_mark) || tokens_.input < 0 || tokens_.cache_write < 0 ||
      tokens_.AllInput() == 0) {
    return std::nullopt;
  }
  return tokens_;
}

int64_t UsageMeter::Figure(const Doc& usage, const std::string& path, int64_t otherwise) {
  const Doc& value = At(usage, path);
  if (value.is_null()) return otherwise;
  if (value.is_number_unsigned() && value.get<uint64_t>() <= kMaxTokensOfACall) return value.get<int64_t>();
  sound_ = false;
  return 0;
}

// Cached tokens are a part of the input.
void UsageMeter::ReadOpenAi(const Doc& usage, const std::string& input, const std::string& output) {
  if (!usage.is_object()) return;
  const int64_t all_input = Figure(usage, input);
  tokens_.cache_read = Figure(usage, input + "_details/cached_tokens");
  tokens_.cache_write = Figure(usage, input + "_details/cache_write_tokens");
  tokens_.input = all_input - tokens_.cache_read - tokens_.cache_write;
  tokens_.reasoning = Figure(usage, output + "_details/reasoning_tokens");
  // Some compatible servers count reasoning only in the total.
  tokens_.output = std::max({Figure(usage, output), Figure(usage, "total_tokens") - all_input, tokens_.reasoning});
  final_ = over_ && !At(usage, output).is_null();
}

// Cached tokens are apart from the input. Later figures replace earlier ones, and a null keeps them.
void UsageMeter::ReadMessages(const Doc& usage) {
  if (!usage.is_object()) return;
  const int64_t written = Figure(usage, "cache_creation_input_tokens", tokens_.cache_write + tokens_.cache_write_1h);
  tokens_.cache_write_1h = Figure(usage, "cache_creation/ephemeral_1h_input_tokens", tokens_.cache_write_1h);
  splits_cache_writes_ = splits_cache_writes_ || At(usage, "cache_creation").is_object();
  tokens_.cache_write = written - tokens_.cache_write_1h;
  tokens_.cache_read = Figure(usage, "cache_read_input_tokens", tokens_.cache_read);
  tokens_.input = Figure(usage, "input_tokens", tokens_.input);
  tokens_.output = Figure(usage, "output_tokens", tokens_.output);
  tokens_.reasoning = Figure(usage, "output_tokens_details/thinking_tokens", tokens_.reasoning);
  final_ = over_ && !At(usage, "output_tokens").is_null();
}

// Each event has the running total, in which any figure may be absent.
void UsageMeter::ReadGemini(const Doc& event) {
  over_ = over_ || At(event, "candidates/0/finishReason").is_string() ||
          At(event, "promptFeedback/blockReason").is_string();
  const Doc& usage = At(event, "usageMetadata");
  if (!usage.is_object()) {
    final_ = final_ && ListAt(event, "candidates/0/content/parts").empty();
    return;
  }
  const int64_t all_input = Figure(usage, "promptTokenCount") + Figure(usage, "toolUsePromptTokenCount");
  tokens_.cache_read = Figure(usage, "cachedContentTokenCount");
  tokens_.input = all_input - tokens_.cache_read;
  tokens_.reasoning = Figure(usage, "thoughtsTokenCount");
  tokens_.output =
      std::max(Figure(usage, "candidatesTokenCount") + tokens_.reasoning, Figure(usage, "totalTokenCount") - all_input);
  final_ = over_ && (tokens_.output > 0 || usage.contains("totalTokenCount"));
}

}  // namespace proctor
