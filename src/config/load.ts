import { readFileSync } from 'node:fs'
import { dirname, resolve } from 'node:path'
import { createSecureContext } from 'node:tls'
import { isMap, isScalar, isSeq, LineCounter, type Node, parseDocument } from 'yaml'
import { ConfigError, dotted, type Mistake, mistakesIn, type Path } from './mistakes.js'
import { type Config, type ConfigInput, configSchema } from './schema.js'
import { tidy } from './tidy.js'

/** Makes paths absolute and reads the PEM files, so that a mistake in them is found before anything changes. */
function resolveFiles(config: Config, directory: string, mistakes: Mistake[]): void {
  const { cache, warm, log, tls, origin, cluster } = config
  const pem = (file: string, path: Path) => {
    try {
      const text = readFileSync(resolve(directory, file), 'utf8')
      if (!text.includes('-----BEGIN')) mistakes.push({ path, message: `${file} is not a PEM file` })
      return text
    } catch (error) {
      mistakes.push({ path, message: `cannot read it: ${(error as Error).message}` })
      return ''
    }
  }
  if (cache.directory) cache.directory = resolve(directory, cache.directory)
  if (warm?.file) warm.file = resolve(directory, warm.file)
  if (typeof log.access === 'string') log.access = resolve(directory, log.access)
  origin.url = origin.url.map((url) =>
    url.startsWith('unix:') ? `unix:${resolve(directory, url.slice(5))}` : url,
  )
  if (origin.ca) origin.ca = pem(origin.ca, ['origin', 'ca'])
  if (cluster?.ca) cluster.ca = pem(cluster.ca, ['cluster', 'ca'])
  if (!tls) return
  tls.cert = pem(tls.cert, ['tls', 'cert'])
  tls.key = pem(tls.key, ['tls', 'key'])
  try {
    if (mistakes.length === 0) createSecureContext(tls)
  } catch (error) {
    mistakes.push({
      path: ['tls'],
      message: `the certificate and key cannot be used together: ${(error as Error).message}`,
    })
  }
}

function findLoop({ origin, listen, tls }: Config, mistakes: Mistake[]): void {
  const own = ['0.0.0.0', '::', '127.0.0.1', 'localhost'].includes(listen.host)
    ? ['127.0.0.1', 'localhost']
    : [listen.host]
  const urls = own.map((host) => URL.parse(`${tls ? 'https' : 'http'}://${host}:${listen.port}`)?.origin)
  if (!origin.url.some((url) => urls.includes(url))) return
  mistakes.push({
    path: ['origin'],
    message: 'this is the address that Herdgate listens on; change origin or listen',
  })
}

function check(
  input: unknown,
  directory: string,
  env: NodeJS.ProcessEnv,
  locate: (path: Path) => string,
): Config {
  const mistakes: Mistake[] = []
  const tidied = tidy(input ?? {}, [], env, mistakes)
  const result = mistakes.length > 0 ? undefined : configSchema.safeParse(tidied, { reportInput: true })
  if (result?.error) mistakes.push(...mistakesIn(result.error.issues))
  if (result?.data) {
    resolveFiles(result.data, directory, mistakes)
    findLoop(result.data, mistakes)
    if (mistakes.length === 0) return result.data
  }
  throw new ConfigError(
    mistakes
      .map(({ path, message }) => `${locate(path)}${dotted(path) || 'settings'}: ${message}`)
      .join('\n'),
  )
}

/** Checks settings given as an object. Relative paths start at the working directory. */
export function parseConfig(input: unknown, env = process.env): Config {
  return check(input, process.cwd(), env, () => '')
}

/** The offset of the deepest part of a path that the file has. */
function offsetOf(root: Node | null, path: Path): number {
  let node: unknown = root
  let offset = root?.range?.[0] ?? 0
  for (const step of path) {
    const pair = isMap(node)
      ? node.items.find(
          ({ key }) => isScalar(key) && String(key.value).toLowerCase() === String(step).toLowerCase(),
        )
      : undefined
    const item = isSeq(node) && typeof step === 'number' ? node.items[step] : undefined
    offset = ((pair?.key ?? item) as Node | undefined)?.range?.[0] ?? offset
    node = pair?.value ?? item
  }
  return offset
}

/** Checks YAML text. `file` names it in messages, and relative paths start beside it. */
export function parseConfigText(text: string, file: string, env = process.env): Config {
  if (text.includes('\0')) throw new ConfigError(`${file}:1: this is not UTF-8 text; save the file as UTF-8`)
  const lineCounter = new LineCounter()
  const document = parseDocument(text, { lineCounter, prettyErrors: false })
  const at = (offset: number) => `${file}:${Math.max(1, lineCounter.linePos(offset).line)}: `
  const [error] = document.errors
  if (error) {
    const line = text.split('\n')[lineCounter.linePos(error.pos[0]).line - 1] ?? ''
    const hint = /[[{,].*\$\{/.test(line) ? '. Inside { } or [ ], put a variable in quotes' : ''
    throw new ConfigError(`${at(error.pos[0])}not valid YAML: ${error.message}${hint}`)
  }
  let input: unknown
  try {
    input = document.toJS()
  } catch (cause) {
    const offset = Math.max(0, text.search(/(?<=[:,[-]\s*)\*/))
    throw new ConfigError(
      `${at(offset)}${(cause as Error).message}. Put a value that starts with * in quotes`,
    )
  }
  return check(input, dirname(resolve(file)), env, (path) => at(offsetOf(document.contents, path)))
}

export function loadConfig(file: string, env = process.env): Config {
  let text: string
  try {
    text = readFileSync(file, 'utf8')
  } catch (error) {
    throw new ConfigError(`cannot read ${file}: ${(error as Error).message}`)
  }
  return parseConfigText(text, file, env)
}

/** From the path of a YAML file, or from the same settings as an object. */
export function readSettings(settings: string | ConfigInput): Config {
  return typeof settings === 'string' ? loadConfig(settings) : parseConfig(settings)
}
