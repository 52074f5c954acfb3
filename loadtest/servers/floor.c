// The least that a server can cost: it answers every read with the same bytes and parses nothing.
// Usage: floor PORT RESPONSE_FILE keep|close
#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

static char request[16384], response[1 << 20];

static void watch(int epoll, int fd) {
  epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN, .data.fd = fd});
}

int main(int argc, char **argv) {
  if (argc != 4) return 2;
  ssize_t size = read(open(argv[2], O_RDONLY), response, sizeof response);
  int keep = strcmp(argv[3], "keep") == 0;

  struct sockaddr_in address = {
      .sin_family = AF_INET, .sin_port = htons(atoi(argv[1])), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  int listener = socket(AF_INET, SOCK_STREAM, 0);
  setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
  if (size <= 0 || bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, 8192)) {
    perror("floor");
    return 1;
  }

  int epoll = epoll_create1(0);
  watch(epoll, listener);
  for (;;) {
    struct epoll_event events[256];
    int ready = epoll_wait(epoll, events, 256, -1);
    for (int i = 0; i < ready; i++) {
      int fd = events[i].data.fd;
      if (fd == listener) {
        watch(epoll, accept(listener, NULL, NULL));
        continue;
      }
      int answered = read(fd, request, sizeof request) > 0 && send(fd, response, size, MSG_NOSIGNAL) == size;
      if (!answered || !keep) close(fd);
    }
  }
}
