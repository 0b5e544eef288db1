// Estimates pi from random points, on as many threads as OMP_NUM_THREADS says, and prints how long that took.
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { POINTS = 48000000, MOST_THREADS = 256 };

typedef struct {
  pthread_t thread;
  uint64_t seed;
  long points, inside;
} Share;

static double uniform(uint64_t *state) {
  *state = *state * 6364136223846793005u + 1442695040888963407u;
  return (double)(*state >> 11) / 9007199254740992.0;
}

static void *sample(void *argument) {
  Share *share = argument;
  uint64_t state = share->seed;
  long inside = 0;
  for (long point = 0; point < share->points; point++) {
    double x = uniform(&state), y = uniform(&state);
    inside += x * x + y * y < 1;
  }
  share->inside = inside;
  return NULL;
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

int main(int argc, char **argv) {
  const char *wanted = getenv("OMP_NUM_THREADS");
  int threads = wanted ? atoi(wanted) : 1;
  if (argc != 3 || strcmp(argv[1], "--seed") != 0 || threads < 1 || threads > MOST_THREADS) {
    fprintf(stderr, "usage: OMP_NUM_THREADS=1..%d model --seed NUMBER\n", MOST_THREADS);
    return 2;
  }
  long seed = atol(argv[2]), points = POINTS / threads, inside = 0;
  static Share shares[MOST_THREADS];
  double began = now();
  for (int each = 0; each < threads; each++) {
    shares[each] = (Share){.seed = (uint64_t)seed * MOST_THREADS + each, .points = points};
    if (pthread_create(&shares[each].thread, NULL, sample, &shares[each]) != 0) {
      fprintf(stderr, "error: cannot start thread %d\n", each);
      return 1;
    }
  }
  for (int each = 0; each < threads; each++) {
    pthread_join(shares[each].thread, NULL);
    inside += shares[each].inside;
  }
  printf("threads,seed,seconds,pi\n%d,%ld,%.4f,%.6f\n", threads, seed, now() - began, 4.0 * inside / points / threads);
  return 0;
}
