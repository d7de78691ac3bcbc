#include "io/lists.h"

#include "tests/io/file_test.h"

namespace beadtrack {
namespace {

using testing::DoubleEq;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using ListsTest = FileTest;
using Refusal = std::pair<std::string_view, const char*>;

TEST_F(ListsTest, BeadListsAsPeopleSaveThem) {
  for (const char* text : {
           "x_px,y_px\n1012.5,40\n7,8.25\n",
           "\uFEFFX_PX,Y_PX\r\n1012.5,40\r\n7,8.25",
           "x,y\r1012.5,40\r7,8.25\r",
           "sep=;\nx_px;y_px\n1012,5;40\n7;8,25\n",
           "Beads of 2 May,,\n,,\ny (px), x (px), kind\n40, 1012.5, \"big, round\"\n,,\n8.25, 7,\n",
           "\"x_px\",\"y_px\"\n\"1012,5\",\"40\"\n\"7\",\"8,25\"\n",
           "x_px,note,y_px\n\"1,012.5\",\"two\nlines\",40\n7,,8.25\n",
           "x and y of the beads\n  x_px     y_px\n  1012.5   40\n  7        8.25\n",
           "# x y\n1.0125e+03 4.0e+01\n# a remark\n+7 8.25\n",
           "x_px,y_px\n1012.5,40\nx_px,y_px\n7,8.25\n",
           "1012,5000\t40,0000\t\r\n7,0000\t8,2500\t\r\n",
           "1012.5, 40\n7, 8.25\n",
           "My beads\r\n1012,5000\t40,0000\r\n7,0000\t8,2500\r\n",
           "My beads\n\n1012,5;40\n7;8,25\n",
       }) {
    SCOPED_TRACE(text);
    const BeadList list = read_bead_list(save("beads.csv", text));
    EXPECT_THAT(list.beads, ElementsAre(FieldsAre(0, 1012.5, 40), FieldsAre(1, 7, 8.25)));
    EXPECT_FALSE(list.has_ids);
  }
}

TEST_F(ListsTest, BeadsKeepTheirIds) {
  const BeadList list = read_bead_list(save("beads.csv", "Bead,x_px,y_px\n7,1,2\n3.0,4,5\n"));
  EXPECT_THAT(list.beads, ElementsAre(FieldsAre(7, 1, 2), FieldsAre(3, 4, 5)));
  EXPECT_TRUE(list.has_ids);
}

TEST_F(ListsTest, DoubtfulBeadListsAreRefusedByLine) {
  for (const auto& [text, cause] : {
           Refusal{"x_px,y_px\n1,5,2,5\n", "line 2: '1,5,2,5' has 4 values"},
           {"0,10,20\n1,30,40\n", "line 1: cannot tell"},
           {"row,column\n10,20\n", "line 1: the header"},
           {"y_um x_um\n10\t20\n", "line 1: the header"},
           {"x_um,y_um\n10,20\n", "does not name x_px,y_px"},
           {"x;y\n636;20\n1,234;30\n", "line 3: the comma in '1,234'"},
           {"x;y\n1.234;20,5\n", "line 2: the comma"},
           {"x,y\n\n1,nan\n", "line 3: y_px is 'nan'"},
           {"x,y\n#REF!,2\n3,4\n", "line 2: x_px is '#REF!'"},
           {"x,y\n1\n", "line 2: y_px is ''"},
           {"x,y,x\n1,2,3\n", "two columns named x"},
           {"x,y\n1e30,2\n", "outside any frame"},
           {"bead,x,y\n1,2,3\n1,4,5\n", "line 3: bead 1 is listed twice"},
           {"bead,x,y\n1.5,2,3\n", "not a whole number"},
           {"x_px,y_px\n", "no rows"},
           {"", "empty"},
           {{"x\0,\0y\0", 6}, "UTF-8"},
       }) {
    const fs::path file = save("beads.csv", text);
    EXPECT_THAT(capture_error([&] { read_bead_list(file); }),
                testing::AllOf(HasSubstr("beads.csv: "), HasSubstr(cause)));
  }
}

TEST_F(ListsTest, ZListsAsPeopleSaveThem) {
  for (const char* text :
       {"z_um\n-1.5\n2\n", "-1.5\n2\n", "z_um,\n-1.5,\n2,\n", "Z (\u00B5m)\n\u22121,5\n2\n", "# z_nm\n-1500\n2000\n",
        "frame,time_s,focus_um\n0,0,-1.5\n1,0.04,2\n", "Focus of run 3\n\n-1.5\n2\n"}) {
    EXPECT_THAT(read_z_list(save("z.csv", text)), ElementsAre(DoubleEq(-1.5), DoubleEq(2))) << text;
  }
}

TEST_F(ListsTest, DoubtfulZListsAreRefusedByLine) {
  for (const auto& [text, cause] : {Refusal{"0,5\n1,5\n", "line 1: cannot tell"},
                                    {"z_mm\n1\n", "does not name z_um"},
                                    {"frame,z\n1,5\n0,6\n", "line 3: frame 0 comes after frame 1"},
                                    {"1\n2\nmean\n", "line 3: z_um is 'mean'"}}) {
    const fs::path file = save("z.csv", text);
    EXPECT_THAT(capture_error([&] { read_z_list(file); }), HasSubstr(cause));
  }
}

TEST_F(ListsTest, RadialWeights) {
  EXPECT_THAT(read_radial_weights(save("w.csv", "radius,weight\n0,0\n1,0.5\n")), ElementsAre(0, 0.5));
  EXPECT_THAT(capture_error([&] { read_radial_weights(save("w.csv", "1\n-1\n")); }), HasSubstr("line 2"));
  EXPECT_THAT(capture_error([&] { read_radial_weights(save("w.csv", "0\n0\n")); }), HasSubstr("zero"));
}

TEST_F(ListsTest, ArbitraryTextGivesAListOrAnError) {
  constexpr std::string_view alphabet = "xy0123456789.,,;;\t \"#-e\n\n";
  std::mt19937 random(6);
  for (int trial = 0; trial < 2000; ++trial) {
    std::string text = trial % 2 == 0 ? "x;y\n" : "";
    std::generate_n(std::back_inserter(text), random() % 16, [&] { return alphabet[random() % alphabet.size()]; });
    EXPECT_THAT(capture_error([&] { read_bead_list(save("b.csv", text)); }),
                testing::AnyOf("(no error)", HasSubstr("b.csv: ")));
  }
}

}  // namespace
}  // namespace beadtrack
