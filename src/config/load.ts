import { dirname, resolve } from 'node:path'
import type { z } from 'zod'
import { BUILT_IN_LISTS } from './built-in-lists.js'
import { conflictsIn } from './conflicts.js'
import { readDocument } from './document.js'
import { resolveFiles } from './files.js'
import { mistakesIn } from './issues.js'
import { ConfigError, dotted, type Mistake, type Path, type PlacedMistake } from './mistakes.js'
import { type Config, type ConfigInput, configSchema, fileSchema } from './schema.js'
import { readSettingsFile } from './settings-file.js'
import { hostsGivenTwice, inputOfSite, pathInFile, settingsOf } from './sites.js'
import { tidy } from './tidy.js'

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
  return textSource(readSettingsFile(file), file)
}

function refuse(source: SettingsSource, mistakes: Mistake[]): never {
  throw new ConfigError(mistakes.map(source.place).sort((a, b) => (a.line ?? 0) - (b.line ?? 0)))
}

/** One mistake for each key: an unset variable is a bad value too, but saying so would not help. */
function oneForEachKey(mistakes: Mistake[]): Mistake[] {
  return [
    ...new Map(mistakes.toReversed().map((mistake) => [mistake.path.join('\0'), mistake])).values(),
  ].reverse()
}

function parsed<T>(
  schema: z.ZodType<T>,
  input: unknown,
  mistakes: Mistake[],
  path: Path = [],
): T | undefined {
  const result = schema.safeParse(input, { reportInput: true })
  mistakes.push(...mistakesIn(result.error?.issues ?? [], path))
  return result.data
}

function validate<T>(schema: z.ZodType<T>, source: SettingsSource, env: NodeJS.ProcessEnv, path: Path): T {
  const mistakes: Mistake[] = []
  const value = parsed(schema, tidy(source.input ?? {}, path, env, mistakes), mistakes, path)
  return mistakes.length === 0 ? (value as T) : refuse(source, oneForEachKey(mistakes))
}

/** `hasCertificate` is true if any site has one, which makes a bare address HTTPS. */
function checkSite(
  input: unknown,
  hosts: string[] | undefined,
  hasCertificate: boolean,
  directory: string,
  mistakes: Mistake[],
): Config | undefined {
  const settings = parsed(configSchema, input, mistakes)
  if (!settings || mistakes.length > 0) return undefined
  const listen = settings.listen.map((each) => ({ ...each, secure: each.secure ?? hasCertificate }))
  const config = {
    ...settings,
    listen,
    name: hosts?.[0] ?? '',
    hosts: hosts ?? ['*'],
    builtIn: BUILT_IN_LISTS,
  }
  resolveFiles(config, directory, mistakes)
  mistakes.push(...conflictsIn(config))
  if (!hasCertificate && listen.some(({ secure }) => secure))
    mistakes.push({ path: ['listen'], message: 'https:// needs a certificate; add tls' })
  return config
}

function checkSites(
  input: Record<string, unknown>,
  directory: string,
  mistakes: Mistake[],
): Config | undefined {
  const file = parsed(fileSchema, input, mistakes)
  if (!file?.sites || mistakes.length > 0) return undefined
  const hasCertificate = [file, ...file.sites].some(({ tls }) => tls)
  const configs = file.sites.flatMap(({ hosts }, index) => {
    const own: Mistake[] = []
    const site = inputOfSite(input, (input.sites as Record<string, unknown>[])[index] ?? {})
    const config = checkSite(site, hosts, hasCertificate, directory, own)
    mistakes.push(...own.map(({ path, message }) => ({ path: pathInFile(input, index, path), message })))
    return config ?? []
  })
  const sites = configs.map(settingsOf)
  if (mistakes.length === 0) mistakes.push(...hostsGivenTwice(sites))
  return configs[0] && { ...configs[0], sites }
}

export function checkSource(source: SettingsSource, env = process.env): Config {
  const mistakes: Mistake[] = []
  const input = tidy(source.input ?? {}, [], env, mistakes) as Record<string, unknown>
  const config =
    input.sites === undefined
      ? checkSite(input, undefined, input.tls !== undefined, source.directory, mistakes)
      : checkSites(input, source.directory, mistakes)
  return config && mistakes.length === 0 ? config : refuse(source, oneForEachKey(mistakes))
}

/** The top-level keys as they are written. */
export type FileSettings = z.output<typeof fileSchema>

/**
 * One top-level key, with its paths as written. A command that only needs to find the proxy then works
 * without the proxy's private key and variables.
 */
export function checkKey<K extends keyof FileSettings>(
  source: SettingsSource,
  key: K,
  env = process.env,
): FileSettings[K] {
  const entries = Object.entries(source.input ?? {})
  const input = entries.find(([typed]) => typed.toLowerCase() === key.toLowerCase())?.[1]
  const schema = fileSchema.shape[key] as z.ZodType as z.ZodType<FileSettings[K]>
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
