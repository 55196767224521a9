#include "support/files.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "common/errors.h"
#include "common/paths.h"
#include "support/interrupts.h"

namespace swell {
namespace {

using test::error_of;
using testing::HasSubstr;

TEST(Files, WritingReplacesTheFileAndLeavesNoOther) {
  const test::ScratchFolder folder;
  write_file(folder.file("a"), "the first contents");
  write_file(folder.file("a"), "second");
  EXPECT_EQ(read_file(folder.file("a")), "second");
  write_file(folder.file("a"), "");
  EXPECT_EQ(read_file(folder.file("a")), "");
  EXPECT_EQ(folder.entry_count(), 1);
}

TEST(Files, AWriteThatFailsHalfwayLeavesTheOldFile) {
  const test::ScratchFolder folder;
  write_file(folder.file("a"), "old");

  rlimit usual = {};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &usual), 0);
  const rlimit small = {1000, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &small), 0);
  const std::string message = error_of([&] { write_file(folder.file("a"), std::string(5000, 'x')); });
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);

  EXPECT_THAT(message, HasSubstr("cannot write " + folder.file("a")));
  EXPECT_EQ(read_file(folder.file("a")), "old");
  EXPECT_EQ(folder.entry_count(), 1);
}

TEST(Files, AnInterruptedWriteLeavesTheOldFile) {
  const test::ScratchFolder folder;
  write_file(folder.file("a"), "old");
  const Interruptible interruptible([] { throw std::range_error("stop"); });
  heed_interrupts();
  std::this_thread::sleep_for(2 * Interruptible::kInterval);
  EXPECT_THROW(write_file(folder.file("a"), "new"), std::range_error);
  EXPECT_EQ(read_file(folder.file("a")), "old");
  EXPECT_EQ(folder.entry_count(), 1);
}

TEST(Files, AReplacedFileKeepsItsModeAndTheProcessItsHandlers) {
  const test::ScratchFolder folder;
  write_file(folder.file("a"), "old");
  std::filesystem::permissions(folder.file("a"), std::filesystem::perms::owner_all);
  const auto usual = std::signal(SIGHUP, SIG_IGN);
  write_file(folder.file("a"), "new");
  EXPECT_EQ(std::filesystem::status(folder.file("a")).permissions(), std::filesystem::perms::owner_all);
  EXPECT_EQ(std::signal(SIGHUP, usual), SIG_IGN);
  EXPECT_EQ(std::signal(SIGTERM, SIG_DFL), SIG_DFL);
}

TEST(Files, AMappingOutlivesTheReplacementOfItsFile) {
  const test::ScratchFolder folder;
  write_file(folder.file("a"), "old");
  const MappedFile mapped(folder.file("a"));
  write_file(folder.file("a"), "new");
  EXPECT_EQ(mapped.bytes()[0], std::byte{'o'});
}

TEST(Files, ALinkIsWrittenThrough) {
  const test::ScratchFolder folder;
  write_file(folder.file("target"), "old");
  std::filesystem::create_symlink(folder.file("target"), folder.file("link"));
  write_file(folder.file("link"), "new");
  EXPECT_EQ(read_file(folder.file("target")), "new");
}

TEST(Files, APipeIsWrittenAndNotReplaced) {
  const test::ScratchFolder folder;
  const std::string pipe = folder.file("pipe");
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  const int reader = open(pipe.c_str(), O_RDONLY | O_NONBLOCK);
  ASSERT_GE(reader, 0);
  write_file(pipe, "text");
  std::string received(4, ' ');
  EXPECT_EQ(read(reader, received.data(), received.size()), 4);
  close(reader);
  EXPECT_EQ(received, "text");
  EXPECT_THAT(error_of([&] { read_file(pipe); }), HasSubstr("a pipe"));
}

TEST(Files, ErrorsNameThePathAndTheCause) {
  const test::ScratchFolder folder;
  EXPECT_EQ(error_of([&] { read_file(folder.file("absent")); }),
            "cannot read " + folder.file("absent") + ": No such file or directory");
  EXPECT_THAT(error_of([&] { read_file(folder.file("")); }), HasSubstr("it is a folder"));
  EXPECT_THAT(error_of([&] { write_file(folder.file("absent/a"), "x"); }),
              HasSubstr("absent/a: No such file"));
  EXPECT_THAT(error_of([&] { write_file(folder.file(""), "x"); }), HasSubstr("Is a directory"));
}

}  // namespace
}  // namespace swell
