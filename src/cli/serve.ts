import { isFrugal, workerCount } from '../config/shares.js'
import { holdBackV8, spareMemory, tuneHeap } from '../heap.js'
import type { Herdgate } from '../runtime/herdgate.js'
import { Exit, UsageError } from './failure.js'
import { chosenSettings, DEFAULT_FILE, type InlineSettings } from './options.js'
import { readSettingsToServe } from './settings-reader.js'

export async function serve(options: InlineSettings & { config?: string }): Promise<void> {
  const settings = chosenSettings(options)
  if (!settings)
    throw new UsageError(
      `there is no ${DEFAULT_FILE} here; give --config FILE or --origin URL, or run herdgate init`,
    )
  tuneHeap()
  const releaseV8 = holdBackV8()
  const [config, { createLogger }, runtime] = await Promise.all([
    readSettingsToServe(settings),
    import('../log/logger.js'),
    import('../runtime/herdgate.js'),
  ])
  if (workerCount(config) > 1) spareMemory(isFrugal(config))
  const log = await createLogger(config.log)
  const started: Promise<Herdgate> = runtime.Herdgate.start(config, {
    log,
    ownsProcess: true,
    reloadFile: typeof settings === 'string' ? () => reload() : undefined,
  })

  // Reloads and signals are taken one at a time, and those that come during the start wait for it.
  let handled: Promise<unknown> = started.catch(() => {})
  const inTurn = <T>(act: (proxy: Herdgate) => Promise<T>): Promise<T> => {
    const done = handled.then(() => started).then(act)
    handled = done.catch(() => {})
    return done
  }
  /** A reload that has yet to read the file stands for all that are asked for meanwhile. */
  let nextReload: Promise<string[]> | undefined
  const reload = () =>
    (nextReload ??= inTurn(async (proxy) => {
      nextReload = undefined
      const needRestart = await readSettingsToServe(settings)
        .then((next) => proxy.reload(next))
        .catch((error: Error) => {
          log.error(`not reloaded, so nothing has changed: ${error.message}`)
          throw error
        })
      if (needRestart.length > 0)
        log.warn({ keys: needRestart }, `restart to change ${needRestart.join(', ')}`)
      log.info('reloaded')
      return needRestart
    }))
  process.on('SIGHUP', reload)
  const stop = () =>
    inTurn(async (proxy) => {
      log.info('finishing the requests in hand')
      const failure = await proxy.close().catch((error: Error) => error)
      if (failure) log.error({ err: failure }, 'cannot stop cleanly')
      else log.info('stopped')
      process.exit(failure ? Exit.failed : 0)
    })
  // A second Ctrl-C ends the process at once.
  process.on('SIGTERM', stop).once('SIGINT', stop)

  await started.catch((error: Error) => {
    // By its message, since a worker's error arrives without its `syscall`.
    if (!/^(listen|bind|getaddrinfo) E/.test(error.message)) throw error
    throw new Error(
      `cannot start: ${error.message}. Free the address, or choose another under listen or admin.listen`,
    )
  })
  releaseV8(workerCount(config) === 1)
}
