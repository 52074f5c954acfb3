import { fork } from 'node:child_process'
import { once } from 'node:events'
import type { Config, ConfigInput } from '../config/schema.js'
import { readSettingsFile } from '../config/settings-file.js'
import type { Question, Verdict } from './settings-process.js'

const PROGRAM = new URL('./settings-process.js', import.meta.url)
/** Later reloads and the exit wait for it. */
const PATIENCE_MS = 30_000

/** A wrong guess costs only memory or time. */
const MAY_HAVE_WORKERS = /^[^#\n]*\bworkers\b/im

/** `readSettings`, but a primary is spared zod, yaml and the schema, which would keep 7 MB of its memory for ever. */
export async function readSettingsToServe(settings: string | ConfigInput): Promise<Config> {
  if (typeof settings !== 'string') return (await import('../config/load.js')).parseConfig(settings)
  // Read here, since the path may name one of this process's descriptors.
  const text = readSettingsFile(settings)
  if (MAY_HAVE_WORKERS.test(text)) return parseApart({ text, file: settings })
  return (await import('../config/load.js')).parseConfigText(text, settings)
}

async function parseApart(question: Question): Promise<Config> {
  // Detached, it is spared the signals that a terminal sends to the whole group.
  const child = fork(PROGRAM, {
    detached: true,
    serialization: 'advanced',
    timeout: PATIENCE_MS,
    killSignal: 'SIGKILL',
  })
  let verdict: Verdict | undefined
  child.once('spawn', () => child.send(question, () => {}))
  child.once('message', (answer: Verdict) => {
    verdict = answer
  })
  const [code, signal] = await once(child, 'close')
  if (!verdict) throw new Error(`the process that checks the settings ended with ${signal ?? `code ${code}`}`)
  if ('config' in verdict) return verdict.config
  throw Object.assign(new Error(verdict.message), { mistakes: verdict.mistakes })
}
