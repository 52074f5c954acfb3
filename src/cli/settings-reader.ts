import { fork } from 'node:child_process'
import { once } from 'node:events'
import type { Config, ConfigInput } from '../config/schema.js'
import { readSettingsFile } from '../config/settings-file.js'
import type { Question, Verdict } from './settings-process.js'

const PROGRAM = new URL('./settings-process.js', import.meta.url)

/** `readSettings` in a process of its own, since zod, yaml and the schema would keep 10 MB of this one's for ever. */
export async function readSettingsApart(settings: string | ConfigInput): Promise<Config> {
  // Read here, since the path may name one of this process's descriptors.
  const question: Question =
    typeof settings === 'string' ? { text: readSettingsFile(settings), file: settings } : { input: settings }
  // Detached, it is spared the signals that a terminal sends to the whole group.
  const child = fork(PROGRAM, { detached: true, serialization: 'advanced' })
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
