import { z } from 'zod'

function canDecode(text: string): boolean {
  try {
    decodeURIComponent(text)
    return true
  } catch {
    return false
  }
}

/** No message repeats the URL, which may hold a password. */
export const redisUrl = z
  .url({
    protocol: /^rediss?$/,
    hostname: /./,
    abort: true,
    error: 'expected a URL such as redis://127.0.0.1:6379, with any / ? or # in its password percent-encoded',
  })
  .refine((url) => canDecode(url), { error: 'write a % in the user name or password as %25' })
  .refine((url) => /^\/?\d*$/.test(new URL(url).pathname), {
    error: 'expected a database number after the port, such as /0, or nothing',
  })
