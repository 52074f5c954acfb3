import { closest, distance } from 'fastest-levenshtein'
import { z } from 'zod'
import { configSchema } from './schema.js'

export type Path = (string | number)[]

export interface Mistake {
  path: Path
  message: string
}

/** Settings that cannot be used. The message has a line for each mistake. */
export class ConfigError extends Error {
  readonly code = 'HERDGATE_CONFIG'
}

type JsonSchema = z.core.JSONSchema.JSONSchema

/** For editors, and for knowing which keys and types belong where. */
export const jsonSchema: JsonSchema = z.toJSONSchema(configSchema, { io: 'input', target: 'draft-7' })

const branches = (schema: JsonSchema): JsonSchema[] => schema.anyOf?.flatMap(branches) ?? [schema]

/** Every form that the value at a path may take. */
export function formsAt(path: Path): JsonSchema[] {
  let forms = [jsonSchema]
  for (const step of path) {
    const inner = forms.map((form) => (typeof step === 'number' ? form.items : form.properties?.[step]))
    forms = inner.filter((form) => typeof form === 'object').flatMap((form) => branches(form as JsonSchema))
  }
  return forms
}

export const keysAt = (path: Path): string[] =>
  formsAt(path).flatMap((form) => Object.keys(form.properties ?? {}))

export const dotted = (path: Path): string =>
  path.map((step, at) => (typeof step === 'number' ? `[${step}]` : at > 0 ? `.${step}` : step)).join('')

function homesOf(key: string): string[] {
  const blocks = keysAt([]).flatMap((block): Path[] => [[block], [block, 0]])
  return [[], ...blocks]
    .filter((block) => keysAt(block).includes(key))
    .map((block) => dotted([...block, key]))
}

function adviceOn(key: string, block: Path): string {
  const known = keysAt(block)
  const near = closest(key, known)
  const homes = homesOf(key)
  if (homes.length > 0) return `did you mean ${homes.join(' or ')}? Check the indentation`
  if (distance(key.toLowerCase(), near.toLowerCase()) <= Math.max(2, near.length / 3))
    return `did you mean "${near}"?`
  return `the keys here are ${known.join(', ')}`
}

const isWrongType = (issue: z.core.$ZodIssue): boolean =>
  issue.path.length === 0 &&
  (issue.code === 'invalid_type' ||
    (issue.code === 'invalid_union' && issue.errors.every((branch) => branch.some(isWrongType))))

export function mistakesIn(issues: z.core.$ZodIssue[], base: Path = []): Mistake[] {
  return issues.flatMap((issue): Mistake[] => {
    const path = [...base, ...(issue.path as Path)]
    if (issue.code === 'unrecognized_keys') {
      return issue.keys.map((key) => ({
        path: [...path, key],
        message: `unknown key; ${adviceOn(key, path)}`,
      }))
    }
    if (issue.code === 'invalid_union') {
      // Of the forms that a value may take, speak of the one that its author meant.
      const meant = issue.errors.find((branch) => !branch.some(isWrongType))
      if (meant && issue.message === 'Invalid input') return mistakesIn(meant, path)
    }
    if (issue.input === undefined && issue.code !== 'custom') {
      const example = path[0] === 'origin' ? `, such as ${path.at(-1)}: http://127.0.0.1:8000` : ''
      return [{ path, message: `missing; this key is required${example}` }]
    }
    const types = new Set(
      formsAt(path).map(({ type }) =>
        type === 'array' ? 'a list' : type === 'object' ? 'a block of keys' : 'text',
      ),
    )
    const message = issue.message === 'Invalid input' ? `expected ${[...types].join(' or ')}` : issue.message
    return [{ path, message: message.replace(/^Invalid (?:input|option): /, '') }]
  })
}
