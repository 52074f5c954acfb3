// Starts the programs of a run, each in its own process group, and leaves no process or file behind.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { appendFileSync, closeSync, existsSync, mkdtempSync, openSync, readFileSync, rmSync } from 'node:fs'
import { connect } from 'node:net'
import { tmpdir } from 'node:os'
import { delimiter, join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'

const START_LIMIT_MS = 30_000
const STOP_LIMIT_MS = 15_000

/** What is still to be undone, oldest first. */
const cleanups = []

/** Ends every program and removes every directory made so far. */
export function cleanUp() {
  for (const cleanup of cleanups.splice(0).reverse()) cleanup()
}

process.on('exit', cleanUp)
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => process.exit(130))

/** Debian keeps servers in /usr/sbin, which is not on an ordinary user's PATH. */
export function findProgram(name) {
  const directories = [...process.env.PATH.split(delimiter), '/usr/sbin']
  return directories.map((directory) => join(directory, name)).find(existsSync)
}

export function scratchDirectory(parent = tmpdir()) {
  const directory = mkdtempSync(join(parent, 'herdgate-load-'))
  cleanups.push(() => rmSync(directory, { recursive: true, force: true, maxRetries: 5 }))
  return directory
}

/** On tmpfs where there is one. */
export function memoryDirectory() {
  return scratchDirectory(existsSync('/dev/shm') ? '/dev/shm' : tmpdir())
}

/** taskset and prlimit replace themselves with the command, so the pid is the program's own. */
export function confined(command, { cpus, maxDescriptors }) {
  return [
    ...(cpus ? ['taskset', '-c', cpus.join()] : []),
    ...(maxDescriptors ? ['prlimit', `--nofile=${maxDescriptors}`] : []),
    ...command,
  ].map(String)
}

export function launch([program, ...args], options) {
  const child = spawn(program, args, { ...options, detached: true })
  const killGroup = () => {
    try {
      process.kill(-child.pid, 'SIGKILL')
    } catch {
      // Already gone.
    }
  }
  // Once the group is gone its id may be given to a stranger, so it is signalled only once.
  let ended = false
  const end = () => {
    if (!ended) killGroup()
    ended = true
  }
  child.once('exit', end)
  cleanups.push(end)
  return child
}

function isRunning(child) {
  return child.exitCode === null && child.signalCode === null
}

async function accepts(port) {
  const socket = connect(port, '127.0.0.1')
  try {
    await once(socket, 'connect')
    return true
  } catch {
    return false
  } finally {
    socket.destroy()
  }
}

/** Runs `command` until the next cleanUp, and resolves once it listens on `port` and `otherPorts`. */
export async function startServer(command, { port, otherPorts = [], env, tls, ...limits }) {
  const logFile = join(scratchDirectory(), 'output.log')
  let child

  async function start() {
    const log = openSync(logFile, 'a')
    child = launch(confined(command, limits), {
      stdio: ['ignore', log, log],
      env: { ...process.env, ...env },
    })
    child.on('error', (error) => appendFileSync(logFile, error.message))
    closeSync(log)
    const deadline = Date.now() + START_LIMIT_MS
    while (!(await Promise.all([port, ...otherPorts].map(accepts))).every(Boolean)) {
      if (!isRunning(child) || Date.now() > deadline) {
        throw new Error(`${command.join(' ')} did not start:\n${readFileSync(logFile, 'utf8').slice(-2000)}`)
      }
      await sleep(20)
    }
  }

  await start()
  return {
    url: `${tls ? 'https' : 'http'}://127.0.0.1:${port}`,
    port,
    get pid() {
      return child.pid
    },
    get running() {
      return isRunning(child)
    },
    async restart(signal) {
      child.kill(signal)
      await once(child, 'exit', { signal: AbortSignal.timeout(STOP_LIMIT_MS) })
      await start()
    },
  }
}
