/** @param {Intl.NumberFormatOptions} options */
const formatter = (options) => new Intl.NumberFormat('en', options).format

export const whole = formatter({ maximumFractionDigits: 0 })
const tenths = formatter({ maximumFractionDigits: 1 })
export const compact = formatter({ notation: 'compact', maximumFractionDigits: 2 })
export const percent = formatter({ style: 'percent', maximumFractionDigits: 1 })

/** @param {number} value */
export function amount(value) {
  if (value > 0 && value < 0.05) return '<0.1'
  return value < 20 ? tenths(value) : whole(value)
}

/** @param {number} value */
export const rate = (value) => `${amount(value)}/s`

/** @param {number} bytes */
export const megabytes = (bytes) => `${amount(bytes / 2 ** 20)} MB`

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return `${whole(ms)} ms`
  if (ms < 120_000) return `${amount(ms / 1000)} s`
  return ms < 7_200_000 ? `${whole(ms / 60_000)} min` : `${whole(ms / 3_600_000)} h`
}

/**
 * Splits without `URL`, which would respell the path.
 * @param {string} url
 */
export function urlParts(url) {
  const [, host = '', target = url] = /^https?:\/\/([^/]*)(.*)$/s.exec(url) ?? []
  return { host, target }
}
