/* A rank that prints the median seconds of a 64 MiB float32 all-reduce through MPI. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { COUNT = 16 << 20, WARM_UP = 2, REPEATS = 30 };

static int by_value(const void *left, const void *right) {
  double difference = *(const double *)left - *(const double *)right;
  return (difference > 0) - (difference < 0);
}

int main(void) {
  static float array[COUNT];
  double seconds[WARM_UP + REPEATS];
  int rank, size;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (int repeat = 0; repeat < WARM_UP + REPEATS; repeat++) {
    for (int i = 0; i < COUNT; i++) array[i] = rank + 1;
    MPI_Barrier(MPI_COMM_WORLD);
    seconds[repeat] = -MPI_Wtime();
    MPI_Allreduce(MPI_IN_PLACE, array, COUNT, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    seconds[repeat] += MPI_Wtime();
    if (2 * array[0] != size * (size + 1)) MPI_Abort(MPI_COMM_WORLD, 1);
  }
  qsort(seconds + WARM_UP, REPEATS, sizeof *seconds, by_value);
  if (rank == 0) printf("%g\n", seconds[WARM_UP + REPEATS / 2]);
  return MPI_Finalize();
}
