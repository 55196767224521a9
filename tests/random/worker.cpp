#include "worker.h"

#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <system_error>
#include <utility>

namespace swell::test {
namespace {

/// For a child that waits for ever without using the processor.
constexpr int kMostWallSeconds = 500;
/// Stands where a reply otherwise has its kind.
constexpr char kThrown = '!';

void send_text(int socket, const std::string& text) {
  send(socket, text.c_str(), text.size() + 1, MSG_NOSIGNAL);
}

/// Nothing once the other side has gone.
std::optional<std::string> receive_text(int socket) {
  std::string text;
  std::array<char, 4096> block{};
  while (!text.ends_with('\0')) {
    const ssize_t count = recv(socket, block.data(), block.size(), 0);
    if (count <= 0) return std::nullopt;
    text.append(block.data(), count);
  }
  text.pop_back();
  return text;
}

}  // namespace

Verdict Worker::ask(const std::string& request) {
  if (child_ == 0) start();
  send_text(socket_, request);
  if (const std::optional<std::string> reply = receive_text(socket_)) {
    if (reply->front() != kThrown)
      return {static_cast<Verdict::Kind>(reply->front() - '0'), reply->substr(1)};
    stop();
    return {Verdict::Kind::fault, reply->substr(1)};
  }
  const int status = stop();
  if (!WIFSIGNALED(status)) return {Verdict::Kind::fault, "it exited"};
  if (WTERMSIG(status) == SIGPROF || WTERMSIG(status) == SIGALRM) return {Verdict::Kind::fault, kEndless};
  return {Verdict::Kind::fault, std::string("it crashed: ") + strsignal(WTERMSIG(status))};
}

void Worker::start() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw std::system_error(errno, std::generic_category(), "socketpair");
  std::fflush(nullptr);
  const int child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "fork");
  child_ = child;
  socket_ = ends[child == 0 ? 0 : 1];
  close(ends[child == 0 ? 1 : 0]);
  if (child == 0) serve();
}

void Worker::serve() const {
  while (const std::optional<std::string> request = receive_text(socket_)) {
    const auto microseconds = static_cast<long>(seconds_ * 1e6);
    const itimerval limit = {{}, {microseconds / 1000000, microseconds % 1000000}};
    setitimer(ITIMER_PROF, &limit, nullptr);
    alarm(kMostWallSeconds);
    std::string reply;
    try {
      const Verdict verdict = answer_(*request);
      reply = std::to_string(static_cast<int>(verdict.kind)) + verdict.message;
    } catch (const std::exception& error) {
      reply = kThrown + std::string(error.what());
    }
    alarm(0);
    send_text(socket_, reply);
  }
  _exit(0);
}

int Worker::stop() {
  if (child_ == 0) return 0;
  close(socket_);
  int status = 0;
  waitpid(std::exchange(child_, 0), &status, 0);
  return status;
}

}  // namespace swell::test
