/** By nearest rank. */
export function percentile(values, percent) {
  return Float64Array.from(values).sort()[Math.max(0, Math.ceil((values.length * percent) / 100) - 1)]
}

export const median = (values) => percentile(values, 50)

export const rounded = (value, digits = 0) => Number(value?.toFixed(digits))

export function latencyFigures(milliseconds) {
  const at = (percent) => rounded(percentile(milliseconds, percent), 1)
  return { p50: at(50), p99: at(99), max: at(100) }
}
