#include "tests/fuzz/large_json_checks.h"
#include "tests/unit/property.h"

namespace proctor {
namespace {

TEST(LargeJson, GivesWhatTheLibraryGivesWhereverAStringIsCut) {
  CheckProperty([] {
    const auto spelling =
        rc::gen::element<std::string>("a", "u", "d8", "\xC3\xA9", "\xF0\x9F\x98\x80", R"(\\)", R"(\")", R"(\n)",
                                      R"(\u0000)", R"(\ud83d\ude00)", R"(\uDBFF\uDFFF)");
    const auto any = [&] { return Join(*rc::gen::container<std::vector<std::string>>(spelling), ""); };
    const std::string text = R"({"1)" + any() + R"(":[")" + any() + R"(",{"k":")" + any() + R"("}],"2":null})";
    const size_t cut = *rc::gen::resize(100, rc::gen::inRange<size_t>(1, 20));
    RC_ASSERT(Json::accept(text));
    RC_ASSERT(ReadsAsTheLibraryDoes(text, cut, /*unique_names=*/true));
    RC_ASSERT(ReadsAsTheLibraryDoes(Mutated(text, "\\\"ud8\n\xC3"), cut, /*unique_names=*/true));
  });
}

}  // namespace
}  // namespace proctor
