// The program that checks the settings for `herdgate serve`. It answers one message and ends.
import { parseConfig, parseConfigText } from '../config/load.js'
import type { ConfigError } from '../config/mistakes.js'
import type { Config, ConfigInput } from '../config/schema.js'

export type Question = { text: string; file: string } | { input: ConfigInput }
/** An error would arrive without its own properties. */
export type Verdict = { config: Config } | Pick<ConfigError, 'message' | 'mistakes'>

function judge(question: Question): Verdict {
  try {
    return {
      config:
        'input' in question ? parseConfig(question.input) : parseConfigText(question.text, question.file),
    }
  } catch (error) {
    const { message, mistakes } = error as ConfigError
    return { message, mistakes }
  }
}

process.once('message', (question: Question) => process.send?.(judge(question), () => process.exit()))
