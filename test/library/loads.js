import { execFile } from 'node:child_process'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { until } from '../support/waiting.js'

export const TTLS = { softTtl: '60s', hardTtl: '300s' }
export const ROOT = fileURLToPath(new URL('../..', import.meta.url))

/** A load that ends when the test says so. `call(n)` resolves with the nth call's `resolve` and `reject`. */
export function heldLoad() {
  const load = () => new Promise((resolve, reject) => load.calls.push({ resolve, reject }))
  return Object.assign(load, { calls: [], call: (nth) => until(() => load.calls[nth - 1]) })
}

/** Runs Node where 'herdgate' can be imported, and resolves with its output once it has exited by itself. */
export async function runNode(args, env) {
  const options = { cwd: ROOT, env: { ...process.env, NODE_OPTIONS: '', ...env }, timeout: 50_000 }
  return (await promisify(execFile)(process.execPath, args, options)).stdout
}

export const runProgram = (source) => runNode(['--input-type=module', '-e', source])
