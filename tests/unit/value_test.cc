#include "common/values/value.h"

#include <gmock/gmock.h>

#include <bit>
#include <sstream>

#include "common/base/error.h"
#include "common/text/text.h"
#include "common/values/cases.h"
#include "common/values/output.h"
#include "common/values/records.h"
#include "tests/unit/property.h"

namespace proctor {
namespace {

using Kind = Value::Kind;
using testing::HasSubstr;
using testing::ThrowsMessage;

bool Same(std::string_view a, std::string_view b, double tolerance = 0) {
  const bool equal = Equal(ParseValue(a), ParseValue(b), tolerance);
  EXPECT_EQ(equal, Equal(ParseValue(b), ParseValue(a), tolerance));
  return equal;
}

Value AnyValue(int depth, bool hashable) {
  const auto items = [&](size_t each, bool members_hashable) {
    Value::Items list;
    for (size_t i = each * *rc::gen::element<size_t>(0, 1, 2, 3); i > 0; --i) {
      list.push_back(AnyValue(depth - 1, members_hashable || (each == 2 && i % 2 == 0)));
    }
    return list;
  };
  switch (*rc::gen::resize(100, rc::gen::inRange(0, depth == 0 ? 7 : hashable ? 8 : 10))) {
    case 0:
      return {};
    case 1:
      return {Kind::kBool, *rc::gen::element<int64_t>(0, 1)};
    case 2:
      return {Kind::kInt, *rc::gen::arbitrary<int64_t>()};
    case 3:
      return {Kind::kInt, mpz_class(mpz_class(*rc::gen::nonZero<long>()) << *rc::gen::element(64U, 2000U))};
    case 4:
      return {Kind::kFloat, std::bit_cast<double>(*rc::gen::resize(100, rc::gen::arbitrary<uint64_t>()))};
    case 5:
      return {Kind::kString, *rc::gen::element<std::string>("", "$") + *rc::gen::arbitrary<std::string>()};
    case 6:
      return {Kind::kBytes, *rc::gen::arbitrary<std::string>()};
    case 7:
      return {Kind::kTuple, items(1, hashable)};
    case 8:
      return {Kind::kList, items(1, false)};
    default:
      return {Kind::kDict, items(2, false)};
  }
}

TEST(Value, EncodingRoundTrips) {
  CheckProperty([] {
    const Value value = AnyValue(3, false);
    const std::string text = EncodeValue(value);
    RC_ASSERT(text.find('\n') == std::string::npos);
    RC_ASSERT(Equal(ParseValue(text), value));
    RC_ASSERT(EncodeValue(ParseValue(text)) == text);
  });
}

TEST(Value, DamagedTextParsesOrIsRefused) {
  CheckProperty([] {
    const std::string text = Mutated(EncodeValue(AnyValue(3, false)), "{}[]\",:\\u$-.e0 \xff");
    try {
      const Value value = ParseValue(text);
      RC_ASSERT(Equal(ParseValue(EncodeValue(value)), value));
    } catch (const ValueError& error) {
      RC_ASSERT(error.offset() <= text.size());
    }
  });
}

TEST(Value, KeyOrderIsTotalAndAgreesWithEquality) {
  CheckProperty([] {
    const Value a = AnyValue(1, true);
    const Value b = AnyValue(1, true);
    const Value c = AnyValue(1, true);
    RC_ASSERT((CompareKeys(a, b) < 0) == (CompareKeys(b, a) > 0));
    RC_ASSERT((CompareKeys(a, b) == 0) == Equal(a, b));
    if (CompareKeys(a, b) <= 0 && CompareKeys(b, c) <= 0) RC_ASSERT(CompareKeys(a, c) <= 0);
  });
}

TEST(Value, EqualityIsPythons) {
  EXPECT_TRUE(Same("1", "1.0"));
  EXPECT_TRUE(Same("true", "1"));
  EXPECT_TRUE(Same("-0.0", "0"));
  EXPECT_FALSE(Same("9007199254740993", "9007199254740992.0"));
  EXPECT_FALSE(Same("null", "false"));
  EXPECT_FALSE(Same("[1]", R"({"$tuple": [1]})"));
  EXPECT_FALSE(Same(R"("a")", R"({"$bytes": "YQ=="})"));
  EXPECT_TRUE(Same(R"("\ud83d\ude00\u00e9")", "\"\xF0\x9F\x98\x80\xC3\xA9\""));
  EXPECT_TRUE(Same(R"({"$set": [2, 1, true]})", R"({"$set": [1.0, 2]})"));
  EXPECT_TRUE(Same(R"({"a": 1, "b": 2})", R"({"$dict": [["b", 0], ["a", 1], ["b", 2]]})"));
  EXPECT_FALSE(Same(R"({"a": 1})", R"({"a": 1, "b": 2})"));
  EXPECT_TRUE(Same("-1" + std::string(400, '0'),
                   R"({"$int": "-0x)" + mpz_class("1" + std::string(400, '0')).get_str(16) + "\"}"));
  EXPECT_TRUE(Same(R"({"$float": "nan"})", R"({"$float": "nan"})"));
  EXPECT_FALSE(Same(R"({"$float": "nan"})", "0", 1e300));
}

TEST(Value, ToleranceIsAbsoluteAndReachesNestedNumbers) {
  EXPECT_TRUE(Same(R"([{"x": 1.0}])", R"([{"x": 1.25}])", 0.25));
  EXPECT_FALSE(Same(R"([{"x": 1000}])", R"([{"x": 1000.5}])", 0.25));
  EXPECT_FALSE(Same(R"({"$set": [1.0]})", R"({"$set": [1.1]})", 0.25));
}

TEST(Value, BadTextIsRefusedWithItsCause) {
  for (const auto& [text, cause] :
       std::vector<std::pair<std::string, std::string>>{{"", "unexpected end"},
                                                        {"nan", "expected a JSON value"},
                                                        {"01", "after the value"},
                                                        {"[1,]", "expected a JSON value"},
                                                        {"\"\\u12", "hexadecimal"},
                                                        {R"({"$tupel": []})", "did you mean '$tuple'"},
                                                        {R"({"$set": [[]]})", "cannot be a member"},
                                                        {R"({"a": 1, "$int": "1"})", "must stand alone"},
                                                        {R"({"$bytes": "YQ"})", "base64"},
                                                        {std::string(100'000, '['), "nested deeper"}}) {
    EXPECT_THAT([input = text] { ParseValue(input); }, ThrowsMessage<ValueError>(HasSubstr(cause)))
        << text.substr(0, 40);
  }
}

std::vector<std::string> CaseNames(const std::string& text) {
  std::istringstream in(text);
  std::vector<std::string> names;
  ReadCallCases(in, "cases", [&](const CallCase& item) { names.push_back(item.name); });
  return names;
}

TEST(Cases, OrdinaryVariationsChangeNothing) {
  EXPECT_THAT(
      CaseNames("\xEF\xBB\xBF{\"name\": \"d\xC3\xA9j\xC3\xA0 vu\", \"function\": \"f\", \"expect\": null}\r\n \r\n"
                R"({"function": "f", "raises": "KeyError"})"),
      testing::ElementsAre("d\xC3\xA9j\xC3\xA0 vu", "case 2"));
}

TEST(Cases, WhatPythonWritesIsRead) {
  EXPECT_TRUE(Same("[NaN, Infinity, -Infinity]", R"([{"$float": "nan"}, {"$float": "inf"}, {"$float": "-inf"}])"));
  EXPECT_THAT(CaseNames(R"([{"name": null, "function": "f", "args": null, "raises": null, "expect": NaN},
                            {"name": "],\"", "function": "f", "raises": "E", "expect": null, "tolerance": null}])"),
              testing::ElementsAre("case 1", "],\""));
  const std::string one = R"({"function": "f", "expect": 1})";
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {"[\n" + one + ",\n {\n  \"expect\": None}]", "cases:4:13: expected a JSON value"},
           {"[" + one + "\n", "cases:1:32: expected ',' or ']'"},
           {"[" + one + "]\n[]", "cases:2:1: unexpected text after the array"},
           {"[" + one + ",]", "cases:1:33: "},
           {"[[1]]", "cases:1: each case must be one JSON object"},
           {" [ ]", "cases:1: the file has no cases"},
           {"{\n\"function\": \"f\"}", "cases:1: each object must be on one line"}}) {
    EXPECT_THAT([input = text] { CaseNames(input); }, ThrowsMessage<InputError>(HasSubstr(message)));
  }
}

TEST(Records, AnArrayHoldsWhatLinesDoAndDamageIsRefusedWithItsPlace) {
  const auto read = [](const std::string& text) {
    std::istringstream in(text);
    std::string values;
    ReadJsonRecords(in, "f", [&](const JsonRecord& record) { values += EncodeValue(record.value) + "\n"; });
    return values;
  };
  CheckProperty([&] {
    const std::string a = EncodeValue(AnyValue(2, false));
    const std::string b = EncodeValue(AnyValue(2, false));
    const std::string array = fmt::format("\xEF\xBB\xBF\r\n [{} ,\r\n{}]\r\n", a, b);
    RC_PRE(FindInvalidUtf8(array) == std::string::npos);
    RC_ASSERT(read(array) == a + "\n" + b + "\n");
    try {
      read(Mutated(array, "{}[]\",:\\\n "));
    } catch (const InputError& error) {
      RC_ASSERT(testing::Matches(testing::ContainsRegex("^f:[0-9]+:"))(error.what()));
    }
  });
}

TEST(Output, OnlyNumbersMayDifferAndOnlyByTheTolerance) {
  EXPECT_TRUE(SameOutput("a 1\n", "a 1 \r\n\n"));
  EXPECT_FALSE(SameOutput("0.5", "0.50"));
  for (const char* close : {"x 0.5000004\n0", "x .5\n-0.000", "x +5e-1 \n00\n"}) {
    EXPECT_TRUE(SameOutput("x 0.5\n0\n", close, 1e-6)) << close;
  }
  for (const char* wrong : {"x 0.500002\n0", "y 0.5\n0", "x 0.5 0", "x  0.5\n0", "x 0.5", "x 0.5\n0\n0", "x nan\n0",
                            "x 0.5z\n0", "x 0x1p-1\n0", "x 0.5\n+-0", "x 0.5\n-", ""}) {
    EXPECT_FALSE(SameOutput("x 0.5\n0\n", wrong, 1e-6)) << wrong;
  }
  EXPECT_FALSE(SameOutput("100000000000000000001", "100000000000000000000", 0.5));
  EXPECT_FALSE(SameOutput("1", "inf", 1e308));
}

TEST(Cases, ADamagedFileIsReadOrRefusedWithItsLine) {
  CheckProperty([] {
    const std::string good =
        R"({"name": "a", "function": "f", "args": [1], "kwargs": {"k": 2}, "expect": 3, "tolerance": 0.5})";
    try {
      RC_ASSERT(!CaseNames(Mutated(good, "{}[]\",:\n$-9 \xff")).empty());
    } catch (const InputError& error) {
      RC_ASSERT(testing::Matches(testing::ContainsRegex("^cases:[1-4]:"))(error.what()));
    }
  });
}

}  // namespace
}  // namespace proctor
