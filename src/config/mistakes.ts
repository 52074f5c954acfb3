export type Path = (string | number)[]

export interface Mistake {
  path: Path
  message: string
}

/** A mistake as it is reported. */
export interface PlacedMistake {
  file?: string
  line?: number
  key?: string
  message: string
}

const MAX_REPORTED = 50

/** A key is cut where it stops looking like one: the rest may be a secret that has run into it. */
export const dotted = (path: Path): string =>
  path
    .map((step) => (typeof step === 'number' ? `[${step}]` : `.${/^[\w.-]{0,40}/.exec(step.trim())}`))
    .join('')
    .replace(/^\./, '')

export function mistakeText({ file, line, key, message }: PlacedMistake): string {
  return [file && (line ? `${file}:${line}` : file), key, message].filter(Boolean).join(': ')
}

/** Settings that cannot be used. The message has a line for each mistake. */
export class ConfigError extends Error {
  readonly code = 'HERDGATE_CONFIG'
  readonly mistakes: PlacedMistake[]

  constructor(mistakes: PlacedMistake[]) {
    const shown = mistakes.slice(0, MAX_REPORTED)
    const more = mistakes.length > shown.length ? [`and ${mistakes.length - shown.length} more`] : []
    super([...shown.map(mistakeText), ...more].join('\n'))
    this.mistakes = shown
  }
}
