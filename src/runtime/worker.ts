// The program that each worker process runs.
import type { Logger } from 'pino'
import { connect } from '../cluster/channel.js'
import { WorkerLink } from '../cluster/worker-link.js'
import { isFrugal } from '../config/shares.js'
import { longestTimeout } from '../config/sites.js'
import { spareMemory, tuneHeap } from '../heap.js'
import { systemClock } from '../herd/clock.js'
import { createLogger } from '../log/logger.js'
import { channelToPrimary } from './fork.js'
import { Member } from './member.js'
import { POOL_TOPIC, type PrimaryCalls, type WorkerMembers } from './worker-pool.js'

tuneHeap()

const channel = channelToPrimary()
const link = new WorkerLink(channel)
let member: Member
let log: Logger
let closed: Promise<void> | undefined

const calls: WorkerMembers = {
  async open(config, ticketSecret) {
    spareMemory(isFrugal(config))
    log = await createLogger(config.log)
    member = new Member(
      config,
      {
        coordinator: link,
        accessOf: (site) => link.accessOf(site),
        clock: systemClock,
        log,
      },
      { ownsProcess: true, ticketSecret },
    )
    process.on('SIGTERM', () => calls.close(longestTimeout(member.server.config)).then(() => process.exit()))
  },
  listen: (ranking) => member.listen(ranking),
  leaveRoom: (bytes) => member.leaveRoom(bytes),
  stats: () => member.stats(),
  pages: (limit, site) => member.pages(limit, site),
  read: () => member.read(),
  findPages: (texts, limit, site) => member.findPages(texts, limit, site),
  explain: (url) => member.explain(url),
  useIssued: (issued) => member.useIssued(issued),
  warm: (url, horizon) => member.warm(url, horizon),
  download: (url, maxBytes) => member.download(url, maxBytes),
  async reload(config) {
    await member.reload(config)
    log.level = config.log.level
  },
  close: (patience) => (closed ??= member.close(patience)),
}

// A terminal sends these to the whole process group. The primary decides what they mean.
process.on('SIGINT', () => {}).on('SIGHUP', () => {})
process.on('disconnect', () => process.exit())
connect<PrimaryCalls>(channel, POOL_TOPIC, calls, ['hello']).hello()
