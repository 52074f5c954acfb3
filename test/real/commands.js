import { execFile, spawn } from 'node:child_process'
import { once } from 'node:events'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'

export const ROOT = fileURLToPath(new URL('../../', import.meta.url))

/** The environment of a user's shell, without what `npm run` and the test runner add to it. */
const plainEnv = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) =>
      !/^(TAP|_TAPJS|NODE_OPTIONS$|npm_(package|lifecycle|config_(local_|global_)?prefix))/.test(name),
  ),
)

// Debian keeps servers off an ordinary user's PATH.
plainEnv.PATH += ':/usr/sbin'

/** Resolves with `stdout` and `stderr`. A failure's message holds both. */
export function run(command, args, { cwd = ROOT, env } = {}) {
  return promisify(execFile)(command, args, { cwd, env: { ...plainEnv, ...env }, maxBuffer: 2 ** 26 }).catch(
    (error) => {
      error.message += (error.stdout ?? '').slice(-5000)
      throw error
    },
  )
}

/** `stop` sends SIGTERM and resolves with the exit code. */
export function startServer(command, args, { cwd } = {}) {
  const child = spawn(command, args, { cwd, env: plainEnv, stdio: ['ignore', 'ignore', 'inherit'] })
  const exited = once(child, 'exit')
  return {
    async stop() {
      child.kill()
      return (await exited)[0]
    },
  }
}
