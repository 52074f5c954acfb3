import { readFileSync } from 'node:fs'
import { parse } from 'yaml'
import { z } from 'zod'
import { compileRules, type Rules } from '../policy/rules.js'
import type { Config } from './schema.js'
import { duration } from './units.js'

const names = z.array(z.string()).default([])
const passLists = { paths: names, query: names, headers: names }

const trackingSchema = z.strictObject({ query: names, cookies: names })
const presetSchema = z.strictObject({
  lifetime: z
    .strictObject({ ttl: duration, staleWhileRevalidate: duration, staleIfError: duration })
    .optional(),
  notFoundTtl: duration.optional(),
  clientVariants: z.boolean().default(false),
  purgePath: z.string().optional(),
  pathParameters: z.record(z.string(), z.string()).default({}),
  personal: z.strictObject({ ...passLists, cookies: names }).prefault({}),
  changesState: z.strictObject(passLists).prefault({}),
  cookies: z.strictObject({ ignore: names, vary: names }).prefault({}),
})

function read(name: string): unknown {
  return parse(readFileSync(new URL(`../../config/presets/${name}.yaml`, import.meta.url), 'utf8'))
}

/** Date has whole seconds, so it can lag by almost two for a page that is brand new. */
const DATE_ROUNDING_MS = 2000
/** Machines must agree on a page's age even when their clocks do not. */
const CLUSTER_SKEW_MS = 120_000

function compile(config: Config): Rules {
  const tracking = trackingSchema.parse(read('tracking'))
  const { personal, cookies, ...preset } = presetSchema.parse(config.preset ? read(config.preset) : {})
  return compileRules({
    ...preset,
    routes: config.routes,
    cookies: {
      ignore: [...tracking.cookies, ...cookies.ignore, ...config.cookies.ignore],
      vary: [...cookies.vary, ...config.cookies.vary],
      pass: [...personal.cookies, ...config.cookies.pass],
    },
    ignoredQuery: [...tracking.query, ...config.query.ignore],
    personal: {
      paths: personal.paths,
      query: [...personal.query, ...config.query.pass],
      headers: [...personal.headers, ...config.headers.pass],
    },
    trustedProxies: config.trustedProxies,
    purgeAllow: config.purge.allow,
    clockTolerance: config.cluster ? CLUSTER_SKEW_MS : DATE_ROUNDING_MS,
  })
}

const compiled = new WeakMap<Config, Rules>()

/** The rules in force: the user's settings on top of the preset and the built-in tracking lists. */
export function rulesFor(config: Config): Rules {
  const rules = compiled.get(config) ?? compile(config)
  compiled.set(config, rules)
  return rules
}
