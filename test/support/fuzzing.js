/** `FUZZ_RUNS` and `FUZZ_SEED` make a longer or a different run. */
export const fuzzing = (runs) => ({
  seed: Number(process.env.FUZZ_SEED ?? 1),
  numRuns: Number(process.env.FUZZ_RUNS ?? runs),
})
