// The program that checks the settings for a primary. It answers one message and ends.
import { parseConfigText } from '../config/load.js'
import type { ConfigError } from '../config/mistakes.js'
import type { Config } from '../config/schema.js'

export type Question = { text: string; file: string }
/** An error would arrive without its own properties. */
export type Verdict = { config: Config } | Pick<ConfigError, 'message' | 'mistakes'>

function judge({ text, file }: Question): Verdict {
  try {
    return { config: parseConfigText(text, file) }
  } catch (error) {
    const { message, mistakes } = error as ConfigError
    return { message, mistakes }
  }
}

process.once('message', (question: Question) => process.send?.(judge(question), () => process.exit()))
