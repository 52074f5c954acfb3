import { existsSync } from 'node:fs'
import { InvalidArgumentError } from 'commander'
import { formatDuration, parseDuration } from '../config/duration.js'
import { UsageError } from './failure.js'

export const DEFAULT_FILE = 'herdgate.yaml'
export const DEFAULT_ADMIN = '127.0.0.1:9090'

export function configFile(given: string | undefined): string | undefined {
  return given ?? (existsSync(DEFAULT_FILE) ? DEFAULT_FILE : undefined)
}

/** Settings given by options, for a command that can also work with no file. */
export interface InlineSettings {
  origin?: string
  preset?: string
  listen?: string
  admin?: string
}

/** The file to read, the settings that the options give in its place, or neither. */
export function chosenSettings(options: InlineSettings & { config?: string }) {
  const { config, origin, preset, listen, admin } = options
  if (origin === undefined && (preset ?? listen ?? admin) === undefined) return configFile(config)
  if (config !== undefined || origin === undefined)
    throw new UsageError('give either --config FILE, or --origin URL with the options that go with it')
  const token = process.env.HERDGATE_TOKEN ? `\${HERDGATE_TOKEN}` : undefined
  return {
    origin,
    preset: preset as 'wordpress',
    listen,
    admin: admin ? { listen: admin, token } : undefined,
  }
}

export const repeatable = (value: string, before: string[] = []) => [...before, value]

export const countUpTo = (most: number) => (text: string) => {
  if (/^\d+$/.test(text) && Number(text) >= 1 && Number(text) <= most) return Number(text)
  throw new InvalidArgumentError(`Expected a whole number from 1 to ${most}.`)
}

export const durationBetween = (least: number, most: number) => (text: string) => {
  const value = parseDuration(text)
  if (value !== undefined && value >= least && value <= most) return value
  throw new InvalidArgumentError(
    `Expected a duration with a unit, from ${formatDuration(least)} to ${formatDuration(most)}.`,
  )
}
