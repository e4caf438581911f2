#pragma once

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <cstdlib>
#include <string>

// Seeded, so that a failure can be repeated. Set RC_PARAMS to explore further.
template <typename Property>
void CheckProperty(Property property) {
  ::setenv("RC_PARAMS", "seed=1 max_success=300", /*replace=*/0);
  EXPECT_TRUE(rc::check(property));
}

// `text` with a few bytes replaced, inserted or removed. For use inside a property.
inline std::string Mutated(std::string text, const std::string& alphabet) {
  for (int edits = *rc::gen::inRange(1, 4); edits > 0; --edits) {
    const size_t at = *rc::gen::resize(100, rc::gen::inRange<size_t>(0, text.size() + 1));
    const size_t inserted = *rc::gen::element<size_t>(0, 1);
    text.replace(at, *rc::gen::element<size_t>(0, 1, 5), inserted, *rc::gen::elementOf(alphabet));
  }
  return text;
}
