#pragma once

#include <string>
#include <string_view>

#include "common/model/api.h"
#include "common/model/doc.h"

// A request's fields, checked against policies/relay/<api>.json. That file names shapes, and a shape is one of:
//
//   "a|b"            The first alternative that takes the value. One is the name of a shape, or:
//                      string, number, integer, boolean
//                      =x        exactly this string, number or boolean
//                      data      any JSON, which the provider only shows to the model
//                      schema    the same, but a "$ref" must stay inside it
//                      data-url  an inline file
//                      drop      anything; it is left out
//                      !reason   nothing; it is refused for this reason
//   [shape]          A list.
//   {key: shape}     An object with only these keys; "*" stands for the others. A null value is always harmless.
//                      "$type"   more keys, by the object's "type": "" if it has none, and "x*" for a prefix
//                      "$needs"  one of these keys must be filled, or the object would refer to stored state
//                      "$defaults"  values that only say what holds anyway; they are left out
//                      "$adds"   "media" or "prompt": input tokens that its size does not show
namespace proctor {

// What the filter came across that bears on the price.
struct Extras {
  bool media = false;
  int64_t prompts = 0;
  int64_t schema_bytes = 0;
};

// Builds a new document from the allowed parts of `body`, which it empties. Throws a Refusal that names the field.
Doc ApplyAllowlist(Api api, std::string_view shape, Doc&& body, Extras& extras);

// Reads the files now, and not during the first request.
void LoadAllowlists();

}  // namespace proctor
