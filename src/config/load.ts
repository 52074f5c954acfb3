import { readFileSync, statSync } from 'node:fs'
import { dirname, resolve } from 'node:path'
import type { z } from 'zod'
import { conflictsIn } from './conflicts.js'
import { readDocument } from './document.js'
import { fileTrouble, resolveFiles } from './files.js'
import { mistakesIn } from './issues.js'
import { ConfigError, dotted, type Mistake, type Path, type PlacedMistake } from './mistakes.js'
import { type Config, type ConfigInput, configSchema } from './schema.js'
import { tidy } from './tidy.js'

const MAX_FILE_MB = 16

/** Settings that have not been checked, and where they came from. */
export interface SettingsSource {
  input: unknown
  /** Where relative paths start. */
  directory: string
  place(mistake: Mistake): PlacedMistake
}

const named = ({ path, message }: Mistake): PlacedMistake => ({ key: dotted(path) || 'settings', message })

function textSource(text: string, file: string): SettingsSource {
  const { input, lineOf } = readDocument(text, file)
  return {
    input,
    directory: dirname(resolve(file)),
    place: (mistake) => ({ file, line: lineOf(mistake.path), ...named(mistake) }),
  }
}

export function fileSource(file: string): SettingsSource {
  const unreadable = (why: string) => new ConfigError([{ message: `cannot read ${file}: ${why}` }])
  let text: string | undefined
  try {
    if (statSync(file).size <= MAX_FILE_MB * 2 ** 20) text = readFileSync(file, 'utf8')
  } catch (error) {
    throw unreadable(fileTrouble(error))
  }
  if (text === undefined) throw unreadable(`it is larger than ${MAX_FILE_MB}MB`)
  return textSource(text, file)
}

function refuse(source: SettingsSource, mistakes: Mistake[]): never {
  throw new ConfigError(mistakes.map(source.place).sort((a, b) => (a.line ?? 0) - (b.line ?? 0)))
}

function validate<T>(
  schema: z.ZodType<T>,
  source: SettingsSource,
  env: NodeJS.ProcessEnv,
  path: Path = [],
): T {
  const mistakes: Mistake[] = []
  const result = schema.safeParse(tidy(source.input ?? {}, path, env, mistakes), { reportInput: true })
  if (result.success && mistakes.length === 0) return result.data
  // One mistake for each key: an unset variable is a bad value too, but saying so would not help.
  const byKey = new Map<string, Mistake>()
  for (const mistake of [...mistakes, ...mistakesIn(result.error?.issues ?? [], path)]) {
    const key = mistake.path.join('\0')
    if (!byKey.has(key)) byKey.set(key, mistake)
  }
  return refuse(source, [...byKey.values()])
}

export function checkSource(source: SettingsSource, env = process.env): Config {
  const config = validate(configSchema, source, env)
  const mistakes: Mistake[] = []
  resolveFiles(config, source.directory, mistakes)
  mistakes.push(...conflictsIn(config))
  return mistakes.length === 0 ? config : refuse(source, mistakes)
}

/**
 * One top-level key, with its paths as written. A command that only needs to find the proxy then works
 * without the proxy's private key and variables.
 */
export function checkKey<K extends keyof Config>(
  source: SettingsSource,
  key: K,
  env = process.env,
): Config[K] {
  const entries = Object.entries(source.input ?? {})
  const input = entries.find(([typed]) => typed.toLowerCase() === key.toLowerCase())?.[1]
  const schema = configSchema.shape[key] as z.ZodType as z.ZodType<Config[K]>
  const unset = input === undefined || input === null ? schema.safeParse(undefined) : undefined
  return unset?.success ? unset.data : validate(schema, { ...source, input }, env, [key])
}

/** Checks settings given as an object. Relative paths start at the working directory. */
export function parseConfig(input: unknown, env = process.env): Config {
  return checkSource({ input, directory: process.cwd(), place: named }, env)
}

/** Checks YAML text. `file` names it in messages, and relative paths start beside it. */
export function parseConfigText(text: string, file: string, env = process.env): Config {
  return checkSource(textSource(text, file), env)
}

export function loadConfig(file: string, env = process.env): Config {
  return checkSource(fileSource(file), env)
}

/** From the path of a YAML file, or from the same settings as an object. */
export function readSettings(settings: string | ConfigInput): Config {
  return typeof settings === 'string' ? loadConfig(settings) : parseConfig(settings)
}
