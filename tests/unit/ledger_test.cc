#include "controller/signing/ledger.h"

#include "tests/unit/property.h"

namespace proctor {
namespace {

TEST(Ledger, NoChangeToALineGoesUnnoticed) {
  const SigningKey key = SigningKey::Generate();
  CheckProperty([&] {
    Json heard;
    Chain chain(key, [&](const Json& entry, const std::string& /*hash*/) { heard = entry; });
    const std::string note = *rc::gen::element<std::string>("", R"(","sig":"")", "\n\xC3\xA9");
    const std::string line = chain.Draft({{"note", note}}, key);
    const std::string changed = Mutated(line, "AQgw=\",} \r");
    RC_PRE(changed != line);
    RC_ASSERT_THROWS_AS(chain.Accept(changed), BrokenChain);
    chain.Accept(line);
    RC_ASSERT(heard.at("note") == note);
    RC_ASSERT_THROWS_AS(chain.Accept(line), BrokenChain);
  });
}

TEST(Ledger, ASignatureHasOneSpelling) {
  const SigningKey key = SigningKey::Generate();
  Chain chain(key);
  std::string line = chain.Draft(Json::object(), key);
  ++line.at(line.size() - 5);  // Its last digit, whose low bits carry nothing.
  EXPECT_THROW(chain.Accept(line), BrokenChain);
  --line.at(line.size() - 5);
  EXPECT_NO_THROW(chain.Accept(line));
}

}  // namespace
}  // namespace proctor
