import bytes from 'bytes'
import ms from 'ms'
import proxyAddr from 'proxy-addr'
import { z } from 'zod'

/** A value written as text and read by `parse`, which gives undefined for text it cannot read. */
function written<T>(hint: string, parse: (text: string) => T | undefined) {
  return z.union([z.string(), z.number()], { error: hint }).transform((input, context) => {
    const value = parse(String(input).trim())
    if (value !== undefined) return value
    context.addIssue({ code: 'custom', message: `${hint}, not "${input}"` })
    return z.NEVER
  })
}

/** Milliseconds. A bare number other than 0 is refused: 60 could mean seconds or milliseconds. */
export function parseDuration(text: string): number | undefined {
  if (text === '0') return 0
  return /^\d[\d.]{0,20} *[a-z]{1,12}$/i.test(text) ? ms(text as ms.StringValue) : undefined
}

export const duration = written(
  'expected a duration with a unit, such as 500ms, 60s, 10m or 6h',
  parseDuration,
)

/** For durations that a timer counts down: Node's timers overflow after 24.8 days. */
export const timeLimit = duration.refine((value) => value > 0 && value <= ms('24d'), {
  error: 'expected a duration above 0s and at most 24d',
})

export const size = written('expected a size with a unit, such as 512KB, 256MB or 2GB', (text) =>
  // Left to itself, bytes() reads "256M" as 256 bytes.
  /^\d+(\.\d+)? *([kmgt]i?)?b$/i.test(text) ? bytes(text.replace(/i/i, '')) || undefined : undefined,
)

export const listenAddress = written('expected an address and port, such as 127.0.0.1:8080', (text) => {
  const [, v6, name, port] = /^(?:(?:\[([\da-f:.]+)\]|([\w.-]*)):)?(\d{1,5})$/i.exec(text) ?? []
  if (port === undefined || Number(port) > 65535) return undefined
  return { host: v6 ?? (name === '' ? '0.0.0.0' : (name ?? '127.0.0.1')), port: Number(port) }
})

export const originUrl = written(
  'expected a URL with no path, such as http://127.0.0.1:8000, or unix:/path/to.sock',
  (text) => {
    if (/^unix:./i.test(text)) return `unix:${text.slice(5).replace(/^\/\/(?=\/)/, '')}`
    const url = URL.parse(text)
    return url && /^https?:$/.test(url.protocol) && url.href === `${url.origin}/` ? url.origin : undefined
  },
)

export const addressRange = written('expected an IP address or CIDR, such as 10.0.0.0/8', (text) => {
  try {
    proxyAddr.compile(text)
    return text
  } catch {
    return undefined
  }
})

/** One item, or a list of them. */
export function listOf<T extends z.ZodType>(item: T) {
  return z.union([z.array(item), item.transform((only) => [only])])
}
