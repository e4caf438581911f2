#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "common/model/api.h"
#include "common/model/doc.h"
#include "relay/client/settings.h"

// A request's fields, checked against policies/relay/<api>.json. That file names shapes, and a shape is one of:
//
//   "a|b"            The first alternative that takes the value. One is the name of a shape, or:
//                      string, number, integer, boolean
//                      =x        exactly this string, number or boolean
//                      data      any JSON, which the provider only shows to the model
//                      schema    the same, but a "$ref" must stay inside it
//                      data-url  an inline file
//                      image-url the same, where the provider takes only an image
//                      drop      anything; it is left out, and noted
//                      !reason   nothing; it is refused for this reason
//   [shape]          A list.
//   {key: shape}     An object with only these keys; "*" stands for the others. A null value is always harmless.
//                      "$type"   more keys, by the object's "type": "" if it has none, and "x*" for a prefix
//                      "$needs"  one of these keys must be filled, or the object would refer to stored state
//                      "$else"   another reason for which to refuse it then
//                      "$defaults"  values that only say what holds anyway; they are left out
//                      "$adds"   a cost that its size does not show: "media" for inline data beside its type,
//                                "prompt" for a tool that the provider describes, "cache" for a cache's "ttl",
//                                "reference" for the name of a tool whose definition the provider puts there
//
// Under "betas" the file lists the flags of the header anthropic-beta that leave the price alone.
namespace proctor {

// What the filter came across that bears on the price, or belongs in the call's record.
struct Extras {
  int64_t images = 0;
  int64_t image_bytes = 0;
  bool files = false;  // Inline data that is not plainly one image.
  bool hour_cache = false;
  int64_t prompts = 0;
  std::map<std::string, int64_t> tool_references;  // How often each name is used.
  int64_t schema_bytes = 0;
  std::set<std::string> dropped;  // The first few.
};

// Builds a new document from the allowed parts of `body`, which it empties. Throws a Refusal that names the field.
Doc ApplyAllowlist(Api api, std::string_view shape, Doc&& body, const FieldRules& rules, Extras& extras);

// Those flags of an anthropic-beta header that may go on, as such a header. The others are dropped.
std::string AllowedBetas(Api api, std::string_view header, Extras& extras);

// Reads the files now, and not during the first request.
void LoadAllowlists();

}  // namespace proctor
