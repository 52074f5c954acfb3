import ms from 'ms'

/** Milliseconds. A bare number other than 0 is refused: 60 could mean seconds or milliseconds. */
export function parseDuration(text: string): number | undefined {
  if (text === '0') return 0
  return /^\d[\d.]{0,20} *[a-z]{1,12}$/i.test(text) ? ms(text as ms.StringValue) : undefined
}

const UNITS = ['d', 'h', 'm', 's'] as const

/** As the file would say it, in the largest unit that fits exactly, but 60s for 1m. `ms` would round 90s to 2m. */
export function formatDuration(milliseconds: number): string {
  if (milliseconds === 0) return '0s'
  const unit = UNITS.find((it) => milliseconds % ms(`1${it}`) === 0 && milliseconds !== ms('1m'))
  return unit ? `${milliseconds / ms(`1${unit}`)}${unit}` : `${Math.round(milliseconds) / 1000}s`
}
